"""`--features bytes`, `mac` and `tcp-flags`, and `flowlab.arrays`."""

from random import Random

import numpy as np
import pytest

import flowlab
from fixtures import frames
from fixtures.files import SECOND, Frame, pcap
from fixtures.frames import ACK, RST, SYN, Endpoint, ethernet
from flowlab import FlowlabError, arrays, split
from flowlab.meter.features.sets.packet_bytes import mask, masks_for
from tests.exports.support import CAPTURES, needs_tshark, tshark
from tests.meter.features import plain_bytes
from tests.meter.support import WEEK, column, flows_of, rows_in
from tests.meter.test_real_captures import DECODABLE
from tests.meter.traffic import A6, B6, START, A, B, busy
from tests.meter.wrappings import fragments
from tests.reference import captures, packets
from tests.support import needs_real_data

AS_RECORDED = {"keep_duplicates": True, "tunnels": False}
OPTIONS = bytes.fromhex("0101 080a 1111111122222222 0101 050a 3333333344444444")


def build(lab, path, features="bytes", **settings):
    out = lab.folder / f"dataset{next(lab.numbers)}"
    flowlab.build(path, out=out, features=features, **{"rules": "none"} | settings)
    return out


def assert_equals_the_reference(lab, path, *sizes):
    dataset = build(lab, path, ":".join(map(str, ["bytes", *sizes])), **AS_RECORDED)
    found, rows = arrays(dataset), rows_in(flowlab.read(dataset))
    order = np.argsort(found["flow_id"])
    np.testing.assert_array_equal(found["bytes"][order], plain_bytes.arrays(path, rows, *sizes))
    count = found["bytes"].shape[1]
    assert found["bytes_lengths"][order].tolist() == [min(row["pkt_count"], count) for row in rows]


@pytest.mark.parametrize("sizes", [(), (3, 30, 7), (40, 0, 100), (2, 100, 0)])
def test_random_traffic_gives_the_bytes_of_the_reference(lab, shrink_batches, sizes):
    shrink_batches()
    assert_equals_the_reference(lab, lab.save(busy(len(sizes), 1500)), *sizes)


@needs_real_data
@pytest.mark.parametrize("path", DECODABLE, ids=lambda path: path.name)
def test_real_captures_give_the_bytes_of_the_reference(lab, path):
    assert_equals_the_reference(lab, path)


def varied():
    ping = [frames.icmp(a.ip, b.ip, kind, b"ping", 9) for a, b, kind in ((A, B, (8, 0)), (A6, B6, (128, 0)))]
    talk = [frames.tcp(*ends, ACK, b"text", 7, seq=5, ack=6, opts=OPTIONS) for ends in ((A, B), (A6, B6))]
    pieces = [each for ends in ((A, B), (A6, B6)) for each in fragments(frames.udp(*ends, b"x" * 900), 800)]
    return [Frame(START + n * 1000, ethernet(each)) for n, each in enumerate(ping + talk + pieces)]


@pytest.mark.parametrize("name", ["synthetic", pytest.param("app-http-browsing.pcap", marks=needs_real_data)])
def test_rewriting_the_masked_fields_changes_no_byte(lab, name):
    """Each packet gets values of its own, and so becomes a flow of its own."""
    rng, records = Random(1), captures.read(lab.save(varied()) if name == "synthetic" else CAPTURES / name)
    originals, rewritten = [], []
    for packet in (each for each in packets.decode(records) if each.header):
        record, time = records[packet.number], START + len(originals) * 2000 * SECOND
        data = plain_bytes.ip_packet(record)
        originals.append(Frame(time, data))
        rewritten.append(Frame(time, b"".join(plain_bytes.parts(data, packet, rng.randbytes))))
    assert all(one != other for one, other in zip(originals, rewritten, strict=True))
    before, after = (arrays(build(lab, lab.save(pcap(each, link=101)))) for each in (originals, rewritten))
    assert len(before["bytes"]) == len(originals)
    np.testing.assert_array_equal(*(each["bytes"][np.argsort(each["flow_id"])] for each in (before, after)))


@pytest.mark.parametrize(
    ("field", "places"),
    [
        ("addresses", range(12, 20)),
        ("ports", range(20, 24)),
        ("ip-id", [4, 5]),
        ("ttl", [8]),
        ("checksums", [10, 11, 36, 37]),
        ("sequence-numbers", [*range(24, 32), *range(56, 64)]),
        ("timestamps", range(44, 52)),
    ],
)
def test_a_field_can_be_kept_by_name(lab, field, places):
    ends = Endpoint("11.2.3.4", 4321), Endpoint("5.6.7.8", 1234)
    packet = frames.tcp(*ends, ACK, b"text", 0x0707, seq=0x05050505, ack=0x06060606, opts=OPTIONS)
    [masked], [kept] = (
        lab.rows([Frame(START, ethernet(packet))], features=each)[0]["pkt_headers"]
        for each in ("bytes", f"bytes+{field}")
    )
    assert [at for at in range(len(kept)) if kept[at] != masked[at]] == [*places]
    assert [kept[at] for at in places] == [packet[at] for at in places]


def test_no_header_makes_the_masks_step_out_of_bounds():
    """Called from Python, they run uncompiled, and numpy checks each index."""
    rng = Random(0)
    for _ in range(2000):
        before = bytes(rng.choices([0, 1, 2, 5, 8, 43, 44, 51, 0x45, 0x60, 255], k=rng.randrange(90)))
        headers = np.frombuffer(bytearray(before), np.uint8)
        mask(headers, rng.randint(0, len(before)), rng.choice([1, 6, 17, 132]), masks_for(()))
        assert all(now in (0, was) for now, was in zip(headers.tolist(), before, strict=True))


def test_large_rows_are_measured_fewer_at_a_time(lab):
    path = lab.save([Frame(START + n, ethernet(frames.udp(A._replace(port=n), B))) for n in range(3000)])
    sizes = [len(batch) for batch in flowlab.flows(path, features="bytes:8:48:2000")]
    assert (sum(sizes), max(sizes) <= 1024) == (3000, True)


def test_copies_disorder_taps_and_the_disk_change_no_byte(lab, shrink_batches):
    clean = [
        Frame(START + n * 10**7, ethernet(frames.udp(A._replace(port=n % 70), B, b"%d" % n, n + 1)))
        for n in range(900)
    ]
    mirrored = [copy for time, data in clean for copy in (Frame(time, data), Frame(time + 1000, data))]

    def payloads(*contents, **settings):
        rows = lab.rows(*contents, features="bytes", active_timeout=4, **settings)
        return sorted(column(rows, "pkt_payloads"))

    wanted = payloads(clean)
    assert wanted[0] == [b"0", b"70", b"140", b"210", b"280"]
    shrink_batches()
    assert payloads(mirrored, jobs=2) == wanted
    assert payloads(clean[450:] + clean[:450], memory="300MB") == wanted
    assert payloads(clean[::3], clean[1::3], clean[2::3], merge=True) == wanted


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("bytes:0", "from 1 to"),
        ("bytes:99:80:1500", "16,384"),
        ("bytes:x", "as in"),
        ("bytes+port", "'ports'"),
    ],
)
def test_a_wrong_spelling_is_refused(lab, word, message):
    with pytest.raises(FlowlabError, match=message):
        lab.rows(varied(), features=word)


@pytest.fixture(scope="module")
def friday(tmp_path_factory):
    out = tmp_path_factory.mktemp("arrays") / "dataset"
    days = [WEEK / f"{day}-WorkingHours.pcap" for day in ("Tuesday", "Friday")]
    flowlab.build(days, out=out, rules="cicids2017", features="bytes,sequence:4")
    return out


def test_arrays_are_the_dataset_padded(friday):
    found, rows = arrays(friday), flowlab.read(friday).to_pylist()
    assert (found["bytes"].shape, found["bytes"].dtype) == ((len(rows), 5, 320), np.uint8)
    for name in ("flow_id", "label", "is_attack"):
        assert found[name].tolist() == column(rows, name)
    for row, sequence, length in zip(rows, found["sequence"], found["sequence_lengths"], strict=True):
        wanted = [*zip(row["pkt_lens"], row["pkt_directions"], row["pkt_gaps"], strict=True)]
        assert length == len(wanted)
        np.testing.assert_allclose(sequence, wanted + [(0, 0, 0)] * (4 - length), rtol=1e-6)


def test_unlabelled_flows_do_not_pass_for_benign(friday, caplog):
    frame = flowlab.read(friday, to="pandas")[:3].astype({"is_attack": "boolean"})
    frame.loc[1, ["label", "family", "is_attack"]] = None
    assert arrays(frame)["is_labelled"].tolist() == [True, False, True]
    assert "no label on 1 of 3 flows" in caplog.text


def test_batches_add_up_to_the_whole(friday):
    whole, batches = arrays(friday), list(arrays(friday, batch_size=64))
    assert {len(batch["label"]) for batch in batches[:-1]} == {64}
    for name, wanted in whole.items():
        np.testing.assert_array_equal(np.concatenate([batch[name] for batch in batches]), wanted)


def test_a_part_of_a_split_lines_up_with_its_inputs(friday):
    part, whole = split(friday).test, arrays(friday, only="bytes")
    found, places = arrays(part, only="bytes"), {each: n for n, each in enumerate(whole["flow_id"])}
    assert "sequence" not in found
    assert (found["flow_id"].tolist(), found["label"].tolist()) == (
        list(part.flows.flow_id),
        list(part.label),
    )
    np.testing.assert_array_equal(found["bytes"], whole["bytes"][[places[each] for each in found["flow_id"]]])


def test_arrays_of_nothing(lab):
    assert arrays(build(lab, lab.save([])))["bytes"].shape == (0, 5, 320)
    with pytest.raises(FlowlabError, match="Build it with --features bytes"):
        arrays(build(lab, lab.save(varied()), "cic"), only="bytes")


def test_mac_addresses_follow_the_client_and_the_server(lab):
    reply = frames.tcp(B, A, SYN | ACK)
    ends = [
        (row["src_mac"], row["dst_mac"]) for row in lab.rows([Frame(START, ethernet(reply))], features="mac")
    ]
    assert ends == [("02:00:00:00:00:02", "02:00:00:00:00:01")]
    assert column(lab.rows(pcap([Frame(START, reply)], link=101), features="mac"), "src_mac") == [None]


@needs_tshark
@needs_real_data
@pytest.mark.parametrize("pattern", ["app-dns.pcap", "link-radiotap*", "link-80211*"])
def test_mac_addresses_are_those_of_tshark(pattern):
    path = min(each for each in CAPTURES.glob(pattern) if each.suffix != ".json")
    theirs = [
        set(filter(None, fields)) for fields in tshark(path, "eth.src", "eth.dst", "wlan.sa", "wlan.da")
    ]
    rows = flows_of(path, features="mac")
    assert (
        [{row["src_mac"], row["dst_mac"]} for row in rows] == [theirs[row["flow_id"]] for row in rows] != []
    )


def test_each_sides_tcp_flags_are_joined(lab):
    talk = [frames.tcp(A, B, SYN), frames.tcp(B, A, RST | ACK), frames.tcp(A, B, ACK, seq=1)]
    [row] = lab.rows([Frame(START + n, ethernet(each)) for n, each in enumerate(talk)], features="tcp-flags")
    assert (row["fwd_tcp_flags"], row["bwd_tcp_flags"]) == (SYN | ACK, RST | ACK)
