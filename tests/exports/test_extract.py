import gzip
import json
import re
import shutil
import struct
import zipfile
from collections import Counter
from operator import itemgetter

import dpkt
import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures.files import SECOND, Frame, pcap
from flowlab import FlowlabError
from flowlab.exports.flow_files import class_folders
from tests.exports.support import CAPTURES, needs_tshark, tshark
from tests.meter.support import PLACE, WEEK, flows_of, rows_in, without
from tests.meter.traffic import busy, busy_packets, shifted, steady
from tests.reference import captures
from tests.support import call_flowlab, needs_real_data

FRAME = ("frame.time_epoch", "frame.len", "frame.cap_len", "frame.encap_type", "frame.md5_hash")
HASHES = ("-o", "frame.generate_md5_hash:TRUE")
DEPENDS_ON_OTHERS = (*PLACE, "piece", "end_reason")


def extract_all(lab, paths, **settings):
    dataset, out = lab.folder / "dataset", lab.folder / "out.pcapng"
    manifest = flowlab.build(paths, out=dataset, rules=None, force=True, **settings)
    ids = flowlab.read(dataset)["flow_id"].to_pylist()
    extracted = flowlab.extract(dataset, pcap_dir=paths, flow_id=ids, out=out, force=True)
    assert extracted == {"flows": manifest["flows"], "packets": manifest["packets"]["in_flows"]}
    return out


def test_the_packets_give_the_chosen_flows_again(week, tmp_path):
    rows = rows_in(flowlab.read(week))
    rule, benign = next(row["rule"] for row in rows if row["label"] == "Heartbleed"), rows[0]["flow_id"]
    choice = ("--label", "ssh patator", "--label", "Botnet", "--rule", rule, "--flow", benign)
    done = call_flowlab("extract", week, "--pcap-dir", WEEK, *choice, "--out", tmp_path / "out.pcapng")
    assert done.returncode == 0, done.stderr
    chosen = [
        row
        for row in rows
        if row["label"] in ("SSH-Patator", "Bot") or row["rule"] == rule or row["flow_id"] == benign
    ]
    again = flows_of(tmp_path / "out.pcapng", rules="cicids2017", features="cic,sequence:4,community-id,app")
    assert without(again, DEPENDS_ON_OTHERS) == without(chosen, DEPENDS_ON_OTHERS)


@needs_tshark
def test_tshark_finds_the_label_in_each_comment(week, tmp_path):
    flowlab.extract(week, pcap_dir=WEEK, label="DoS Hulk", out=tmp_path / "out.pcapng")
    wanted = {
        f"DoS Hulk; {'attempted; ' * row['attempted']}rule {row['rule']}; flow {row['flow_id']}": row[
            "pkt_count"
        ]
        for row in flowlab.read(week).to_pylist()
        if row["label"] == "DoS Hulk"
    }
    assert Counter(comment for [comment] in tshark(tmp_path / "out.pcapng", "frame.comment")) == wanted


@needs_tshark
def test_link_types_times_and_lengths_are_kept(lab, shrink_batches):
    shrink_batches()
    raw = pcap(shifted(busy_packets(2, 200), 10**6 * SECOND + 7), link=101, nano=True, order=">", snap=71)
    paths = [lab.save(busy(1, 200)), lab.save(gzip.compress(raw), "raw.pcap.gz")]
    original = [fields for path in paths for fields in tshark(path, *FRAME, options=HASHES)]
    assert tshark(extract_all(lab, paths), *FRAME, options=HASHES) == original


@needs_tshark
@needs_real_data
@pytest.mark.parametrize(
    "name", ["pcapng-mixed-link-types-comments.pcapng", "fragments-ipv4-afs.pcap", "link-nflog-http.pcap"]
)
def test_real_frames_are_kept(lab, name):
    timeless = FRAME[1:]  # some have impossible times, which become those of the frames before
    original = iter(tshark(CAPTURES / name, *timeless, options=HASHES))
    written = tshark(extract_all(lab, [CAPTURES / name]), *timeless, options=HASHES)
    assert written
    assert all(fields in original for fields in written)


def test_slices_and_taps_come_out_as_one_capture_without_dropped_copies(lab, shrink_batches):
    shrink_batches()
    packets = steady(600, gap=SECOND // 10)
    left, right = packets[::2], [Frame(time + 1000, data) for time, data in packets[::2]] + packets[1::2]
    paths = [lab.save(left[:100]), lab.save(left[100:]), lab.save(sorted(right))]
    out = extract_all(lab, paths, merge=True, idle_timeout=2, active_timeout=1)
    assert [record.time for record in captures.read(out)] == [frame.time for frame in packets]


def test_only_the_captures_in_need_must_be_there_and_be_the_same(week, tmp_path):
    wednesday = shutil.copy(WEEK / "Wednesday-workingHours.pcap", tmp_path / "Wednesday-workingHours.pcap")
    out = tmp_path / "out.pcapng"
    with pytest.raises(FlowlabError, match=r"'Friday-WorkingHours\.pcap' is not in"):
        flowlab.extract(week, pcap_dir=tmp_path, label="DDoS", out=out)
    with pytest.raises(FlowlabError, match="one of the dataset's captures"):
        flowlab.extract(week, pcap_dir=tmp_path, label="Heartbleed", out=wednesday, force=True)
    assert flowlab.extract(week, pcap_dir=tmp_path, label="Heartbleed", out=out)["flows"] >= 16
    before, contents = out.read_bytes(), wednesday.read_bytes()
    wednesday.write_bytes(contents[:-12] + bytes([contents[-12] ^ 1]) + contents[-11:])
    with pytest.raises(FlowlabError, match="its hash differs"):
        flowlab.extract(week, pcap_dir=tmp_path, label="Heartbleed", out=out, force=True)
    assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "Choose flows"),
        ({"label": "Hartbleed"}, "Did you mean 'Heartbleed'"),
        ({"rule": "nothing"}, "no rule 'nothing'"),
        ({"flow_id": [2**70]}, "has no flow"),
        ({"flow_id": 2**39, "label": "DDoS"}, "has no flow"),
    ],
)
def test_a_choice_that_picks_nothing_is_an_error(week, tmp_path, choice, message):
    with pytest.raises(FlowlabError, match=message):
        flowlab.extract(week, pcap_dir=WEEK, out=tmp_path / "out.pcapng", **choice)
    assert not list(tmp_path.iterdir())


def test_nflog_attributes_take_the_byte_order_of_the_new_file(lab):
    def nflog(packet):
        prefix = struct.pack(">HH", 9, 10) + b"drop\0" + bytes(3)
        payload = struct.pack(">HH", 4 + len(packet), 9) + packet + bytes(-len(packet) % 4)
        return bytes([2, 0, 0, 1]) + prefix + payload

    frames = [Frame(time, nflog(packet)) for time, packet in busy_packets(2, 50)]
    path = lab.save(pcap(frames, link=239, order=">"), "big-endian.pcap")
    assert without(flows_of(extract_all(lab, [path])), PLACE) == without(flows_of(path), PLACE) != []


def test_each_flow_gets_a_pcap_in_the_folder_of_its_class(week, tmp_path):
    chosen = [row for row in rows_in(flowlab.read(week)) if row["label"] in ("DoS Hulk", "Bot")]
    flowlab.extract(week, pcap_dir=WEEK, label=["DoS Hulk", "Bot"], per_flow=True, out=tmp_path / "out")
    wanted = {
        f"{row['label']}{' - Attempted' * row['attempted']}/{row['flow_id']}.pcap": (
            row["pkt_count"],
            row["start_time"],
        )
        for row in chosen
    }
    found = {}
    for path in (tmp_path / "out").rglob("*.pcap"):
        with path.open("rb") as file:
            found[path.relative_to(tmp_path / "out").as_posix()] = (
                len(list(dpkt.pcap.Reader(file))),
                captures.read(path)[0].time,
            )
    assert found == wanted


def test_a_flows_file_is_in_order_of_time_even_from_an_archive(lab, shrink_batches):
    shrink_batches()
    packets = shifted(steady(300, gap=SECOND // 10), 7)
    with zipfile.ZipFile(path := lab.folder / "download.zip", "w") as archive:
        archive.writestr("day", pcap(packets[150:] + packets[:150], nano=True))
    flowlab.build(path, out=lab.folder / "dataset", rules="none")
    assert flowlab.verify(lab.folder / "dataset", pcap_dir=path)["ok"]
    for force in (False, True):
        flowlab.extract(
            lab.folder / "dataset", pcap_dir=path, per_flow=True, out=lab.folder / "out", force=force
        )
    files = [
        [Frame(each.time, each.data) for each in captures.read(file)]
        for file in lab.folder.glob("out/unlabelled/*")
    ]
    assert all(frames == sorted(frames) for frames in files)
    assert sorted(frame for frames in files for frame in frames) == packets


def test_a_label_never_becomes_a_path():
    labels = [
        "../up",
        "/etc",
        "..",
        ".",
        "a/b",
        "a_b",
        "A_B",
        "C:\\x",
        "nul",
        "",
        "x" * 999,
        "x" * 998,
        "Bot",
        "é\0",
    ]
    folders = class_folders(labels)
    assert len({name.casefold() for name in folders.values()}) == len(labels)
    assert all(re.fullmatch(r"\w[\w .()]{0,70}", name) for name in folders.values())
    assert (folders["Bot"], folders["nul"]) == ("Bot", "_nul")


def test_an_older_row_gets_the_packets_of_its_endpoints_and_times(lab):
    """As if the older meter had cut flows after 10 s, where today's leaves them whole."""
    path, dataset, out = (
        lab.save(steady(400, gap=SECOND // 10)),
        lab.folder / "old",
        lab.folder / "out.pcapng",
    )
    flowlab.build(path, out=dataset, rules="none", active_timeout=10)
    manifest = json.loads((dataset / "manifest.json").read_bytes())
    manifest["settings"] |= {"definitions": 1, "active_timeout": 120.0}
    (dataset / "manifest.json").write_text(json.dumps(manifest))
    chosen = rows_in(pq.read_table(dataset / "flows"))[3::7]
    extracted = flowlab.extract(dataset, pcap_dir=path, out=out, flow_id=[row["flow_id"] for row in chosen])
    assert extracted["packets"] == sum(row["pkt_count"] for row in chosen)
    spans = itemgetter("start_time", "end_time", "pkt_count", "byte_count")
    assert sorted(map(spans, flows_of(out, idle_timeout=2))) == sorted(map(spans, chosen))
