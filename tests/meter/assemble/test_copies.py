"""Copies count once where something proves them, and what was really sent again stays."""

import time as clock
from itertools import accumulate
from random import Random
from types import SimpleNamespace

import pytest

from fixtures import frames
from fixtures.files import SECOND, Frame, pcap
from fixtures.frames import ACK, FIN, PSH, RST, SYN, Endpoint, ethernet
from flowlab.meter import fed
from flowlab.schema.settings import FlowSettings
from tests.meter.support import assert_agree, column, without
from tests.meter.test_pipes import chunk_of, rows_of
from tests.meter.traffic import (
    A6,
    B6,
    MICROSECOND,
    MILLISECOND,
    START,
    A,
    B,
    busy,
    by_time,
    one_hop_on,
    tagged,
    with_copies,
)
from tests.reference import flows as reference

COPIERS = {"same": bytes, "routed": one_hop_on, "tagged": lambda data: tagged(data, 5)}


def timed(packets, gap=MILLISECOND, start=START):
    return [Frame(start + n * gap, ethernet(packet)) for n, packet in enumerate(packets)]


def upload(ends=(A, B), count=20, **timing):
    """Ordinary traffic, which shows how often its sender is recorded."""
    client = ends[0]._replace(port=41000)
    segments = (frames.tcp(client, ends[1], PSH | ACK, bytes(10), 100 + n, seq=10 * n) for n in range(count))
    return timed(segments, **{"gap": 20 * MILLISECOND} | timing)


def each_sent(times, packets, gap=15 * MICROSECOND, pause=5 * MILLISECOND, start=START):
    return by_time(
        Frame(start + n * pause + again * gap, ethernet(packet))
        for n, packet in enumerate(packets)
        for again in range(times)
    )


def really_repeated(rng, a=A, b=B, start=START):
    """Ways in which a sender repeats itself. Over IPv6, the ids are not sent."""
    ports = [a._replace(port=42000 + n) for n in range(40)]
    syn, nothing = frames.tcp(a, b, SYN, b"", 1), frames.udp(a, b, bytes(64), 0)
    jitter = accumulate(rng.choices(range(0, MILLISECOND, MICROSECOND), k=300), initial=start)
    states = [frames.udp(a, b, b"state %06d" % n, 0) for n in range(40)]
    return {
        "each datagram thrice": each_sent(3, states, start=start),
        "datagrams that open alike": each_sent(1, [frames.udp(a, b, bytes(99), 0)] * 5, start=start),
        "a flood in pairs": each_sent(2, [nothing] * 150, pause=MILLISECOND, start=start),
        "a flood with jitter": [Frame(time, ethernet(syn)) for time in jitter],
        "a slow flood": timed([syn] * 60, 30 * MILLISECOND, start),
        "resets in pairs": each_sent(2, [frames.tcp(end, b, RST, b"", 0) for end in ports], 0, start=start),
        "a scan in pairs": each_sent(2, [frames.tcp(end, b, SYN, b"", 1) for end in ports], start=start),
        "duplicate ACKs": each_sent(4, [frames.tcp(a, b, ACK, b"", 0, ack=n) for n in range(9)], start=start),
    }


KINDS = [*really_repeated(Random(0))]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ends", [(A, B), (A6, B6)], ids=["IPv4", "IPv6"])
def test_what_was_sent_again_stays_and_its_copies_go(lab, kind, ends):
    repeats = really_repeated(Random(1), *ends)[kind]
    capture = by_time(repeats + upload(ends))
    alone, mirrored = lab.build(repeats), lab.build(with_copies(capture, 5 * MICROSECOND))
    assert alone.skipped == lab.build(capture).skipped == 0
    assert alone.notes["repeats"] == mirrored.notes["repeats"] > 0
    assert mirrored.skipped == len(capture)


def test_a_mirrored_flood_stays_whole_if_nothing_proves_it(lab):
    built = lab.build(with_copies(really_repeated(Random(1))["a flood with jitter"], 5 * MICROSECOND))
    assert (built.skipped, built.notes["repeats"]) == (0, 601)


@pytest.mark.parametrize("kind", ["each datagram thrice", "a flood in pairs", "a flood with jitter"])
def test_other_senders_copies_explain_a_pair_and_no_flood(lab, kind):
    lone = timed([frames.udp(Endpoint("2001:db8::77", 123), B6, b"time")])
    repeats = really_repeated(Random(1), A6, B6)[kind]
    built = lab.build(by_time(with_copies(upload() + lone, 5 * MICROSECOND) + repeats))
    assert built.skipped == len(upload() + lone)


def test_random_ids_that_meet_by_chance_are_no_copies(lab):
    rng, packet = Random(1), ethernet(frames.udp(A, B, bytes(64)))
    flood = [Frame(START + n * 2000, packet[:18] + rng.randbytes(2) + packet[20:]) for n in range(40_000)]
    built = lab.build(flood)
    assert built.skipped == 0
    assert built.notes["repeats"] > 5000


def test_retransmissions_without_ids_stay(lab):
    sent = upload((A6, B6), gap=MILLISECOND)
    assert lab.build(by_time(sent + with_copies(sent[5:12], 30 * MILLISECOND)[7:])).skipped == 0


@pytest.mark.parametrize("copy", COPIERS)
def test_copies_are_counted_whether_they_are_kept_or_not(lab, shrink_batches, copy):
    shrink_batches(batch_flows=100, batch_packets=1000)
    capture = busy(2)
    path = lab.save(with_copies(capture, 20 * MICROSECOND, COPIERS[copy]))
    kept, dropped = lab.build_files([path], keep_duplicates=True), lab.build_files([path])
    assert (kept.notes["duplicates"], kept.skipped) == (len(capture), 0)
    assert_agree(kept.rows, reference.rows(path, keep_duplicates=True))
    assert dropped.manifest["packets"]["skipped"] == {"duplicate": len(capture)}
    assert without(dropped.rows) == without(lab.rows(capture))


def segment(ends=(A, B), payload=b"data", ip_id=2, flags=ACK, **fields):
    return ethernet(frames.tcp(*ends, flags, payload, ip_id, **{"seq": 100, "ack": 200, **fields}))


@pytest.mark.parametrize(
    ("again", "gap", "is_copy"),
    [
        pytest.param(segment(), 100 * MILLISECOND, True, id="late"),
        pytest.param(segment(), 100 * MILLISECOND + 1, False, id="too late"),
        pytest.param(one_hop_on(segment()), 1000, True, id="one hop on"),
        pytest.param(tagged(segment(), 5), 10 * MILLISECOND, True, id="tagged by the mirror"),
        pytest.param(tagged(segment(), 5), 50 * MILLISECOND, False, id="replayed in another network"),
        pytest.param(tagged(one_hop_on(segment()), 5), 50 * MILLISECOND, True, id="routed there"),
        pytest.param(segment(ip_id=4), 1000, False, id="fast retransmission"),
        pytest.param(segment(seq=200, ack=100), 1000, False, id="same checksum, other numbers"),
        pytest.param(segment(payload=b"DATA"), 1000, False, id="other content"),
        pytest.param(segment(flags=FIN | ACK), 1000, False, id="other flags"),
        pytest.param(segment((B, A)), 1000, False, id="other direction"),
    ],
)
def test_a_lone_copy_goes_if_the_ids_count_up(lab, again, gap, is_copy):
    capture = [Frame(START, segment()), Frame(START + gap, again), Frame(START + SECOND, segment(ip_id=3))]
    assert lab.build(capture).skipped == is_copy


def test_a_switch_floods_everybodys_broadcasts_alike(lab):
    def to_all(capture):
        return [Frame(time, b"\xff" * 6 + data[6:]) for time, data in capture]

    names = each_sent(12, [frames.udp(A, B, b"name", ip_id) for ip_id in (5000, 300, 20000)])
    without_ids = each_sent(12, [frames.udp(A6, B6, b"name")])
    snooped = timed([frames.udp(B, A._replace(port=1), b"join", 7)])
    built = lab.build(by_time(to_all(names + without_ids + snooped) + upload()))
    assert built.manifest["packets"]["in_flows"] == 3 + 1 + 1 + 20


def test_a_filtered_file_beside_its_original_needs_no_other_proof(lab):
    repeats = really_repeated(Random(1), start=START + 9 * SECOND)["resets in pairs"]
    capture = by_time(repeats + upload(gap=SECOND))
    assert without(lab.build(pcap(capture), pcap(repeats)).rows) == without(lab.rows(capture))


@pytest.mark.parametrize("ends", [(A, B), (A6, B6)], ids=["IPv4", "IPv6"])
def test_a_relayed_packet_counts_once_and_leaves_its_evidence(lab, ends):
    def relayed(data):
        return b"\2\0\0\0\0\7" + data[:6] + data[12:]

    sent = upload(ends)
    spoofed = lab.rows(by_time(sent[:4] + with_copies(sent[4:], MILLISECOND, relayed)), features="mac")
    mirrored = lab.rows(with_copies(sent, MILLISECOND), features="mac")
    assert column(spoofed + mirrored, "pkt_count") == [20, 20]
    assert column(spoofed + mirrored, "relayed_pkt_count") == [16, 0]


def with_mirrored_senders(seed):
    """Senders that repeat themselves, some of them recorded several times; and how much they sent."""
    rng, capture, sent = Random(seed), [], 0
    for host in range(1, 9):
        ends = (
            (Endpoint(f"10.7.0.{host}", 40000), B) if host % 2 else (Endpoint(f"2001:db8:7::{host}", 9), B6)
        )
        start = START + rng.randrange(100) * SECOND
        repeats = really_repeated(rng, *ends, start + rng.randrange(-5 * SECOND, 30 * SECOND))
        its = upload(ends, 60, gap=SECOND // 2, start=start) + repeats[rng.choice(KINDS)]
        sent += len(its)
        capture += its
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            copy = rng.choice([bytes, one_hop_on])
            capture += [Frame(time + rng.randrange(2 * MILLISECOND), copy(data)) for time, data in its]
    return by_time(capture), sent


@pytest.mark.parametrize("seed", range(8))
def test_each_sender_is_judged_by_its_own_traffic(lab, shrink_batches, seed):
    capture, sent = with_mirrored_senders(seed)
    others = busy(seed, 200)
    path = lab.save(by_time(capture + others))
    timeouts = {"idle_timeout": 2, "active_timeout": 3}
    whole = lab.build_files([path], **timeouts)
    assert whole.manifest["packets"]["in_flows"] == sent + len(others)
    shrink_batches(piece_packets=20)
    assert lab.build_files([path], jobs=2, **timeouts).rows == whole.rows
    assert_agree(whole.rows, reference.rows(path, **timeouts))


@pytest.mark.parametrize("seed", range(6))
def test_verdicts_are_the_references_wherever_sweeps_fall(lab, shrink_batches, seed):
    rng, time, capture = Random(seed), START, []
    for number in range(900):
        ends = rng.choice([(A, B), (A, B), (B, A), (A, B._replace(ip="10.0.0.3")), (A6, B6)])
        ip_id = rng.choice([0, 1, number + 2, number + 2, 40_000 + number])
        data = segment(ends, rng.choice([b"", b"data"]), ip_id, seq=rng.randrange(3))
        data = b"\xff" * 6 + data[6:] if rng.random() < 0.1 else data
        for _ in range(rng.choices([1, 2, 3, 10], [number // 150 % 2 * 9, 6, 2, 1])[0]):
            time += rng.choices([0, 10, 600, 30_000, 99_000], [3, 9, 3, 2, 1])[0] * MICROSECOND
            capture.append(Frame(time, rng.choice([bytes, bytes, one_hop_on])(data)))
        time += rng.choices([0, 1, 40], [30, 20, 1])[0] * SECOND
    path, timeouts = lab.save(capture), {"idle_timeout": 0.3, "active_timeout": 0.05}
    shrink_batches(piece_packets=7)
    built = lab.build_files([path], **timeouts)
    assert_agree(built.rows, reference.rows(path, **timeouts))
    assert built.notes["repeats"] == reference.count_unproven(path)


def test_a_pipe_gives_the_rows_of_the_file(lab, monkeypatch):
    monkeypatch.setattr(fed, "BEAT", 0)
    monkeypatch.setattr(fed, "time", SimpleNamespace(**vars(clock) | {"monotonic": lambda: 0}))
    capture, _ = with_mirrored_senders(3)
    meter, rows = fed.FedMeter(FlowSettings(idle_timeout=2, active_timeout=3)), []
    for at in range(0, len(capture), 25):
        promised = meter.swept_until - 2 * SECOND - SECOND // 2
        new = [row for each in meter.feed(chunk_of(capture[at : at + 25])) for row in rows_of([each])]
        assert all(row["end_time"] >= promised for row in new)
        rows += new
    assert len(rows) > 20
    rows += rows_of(meter.finish())
    wanted = lab.rows(capture, idle_timeout=2, active_timeout=3)
    assert_agree(
        sorted(rows, key=lambda row: row["flow_id"]),
        [
            {name: row[name] for name in ("flow_id", "pkt_count", "end_time", "flow_iat_std")}
            for row in wanted
        ],
    )
