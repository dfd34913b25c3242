"""Copies count once, and what was really sent again stays."""

from itertools import accumulate
from random import Random

import pytest

from fixtures import frames
from fixtures.files import Frame
from fixtures.frames import ACK, FIN, MACS, RST, ethernet
from tests.meter.support import assert_agree, column, without
from tests.meter.traffic import (
    A6,
    B6,
    MICROSECOND,
    MILLISECOND,
    START,
    A,
    B,
    busy,
    one_hop_on,
    tagged,
    with_copies,
)
from tests.reference import flows as reference


@pytest.mark.parametrize(
    "copy", [bytes, one_hop_on, lambda data: tagged(data, 5)], ids=["same", "routed", "tagged"]
)
def test_copies_are_counted_whether_they_are_kept_or_not(lab, shrink_batches, copy):
    shrink_batches(batch_flows=100, batch_packets=1000)
    capture = busy(2)
    path = lab.save(with_copies(capture, 20 * MICROSECOND, copy))
    kept, dropped = lab.build_files([path], keep_duplicates=True), lab.build_files([path])
    assert (kept.notes["duplicates"], kept.skipped) == (len(capture), 0)
    assert_agree(kept.rows, reference.rows(path, keep_duplicates=True))
    assert dropped.manifest["packets"]["skipped"] == {"duplicate": len(capture)}
    assert without(dropped.rows) == without(lab.rows(capture))


def segment(ends=(A, B), payload=b"data", ip_id=1, **fields):
    return frames.tcp(*ends, ACK, payload, ip_id, **{"seq": 100, "ack": 200, **fields})


def with_fin(packet):
    """Where the network card fills in checksums, an ACK and the FIN after it have the same one."""
    return packet[:53] + bytes([FIN | ACK]) + packet[54:]


def routed(packet):
    return packet[:8] + bytes([packet[8] - 1]) + packet[9:]


@pytest.mark.parametrize(
    ("first", "second", "gap", "is_duplicate"),
    [
        pytest.param(segment(), segment(), 500_000, True, id="at 500 microseconds"),
        pytest.param(segment(), segment(), 500_001, False, id="just after"),
        pytest.param(segment(), routed(segment()), 1000, True, id="one hop on"),
        pytest.param(segment(), routed(segment()), 100_000_000, True, id="one hop on, at 100 ms"),
        pytest.param(segment(), routed(segment()), 100_000_001, False, id="one hop on, just after"),
        pytest.param(segment(), segment(ip_id=2), 1000, False, id="fast retransmission"),
        pytest.param(segment(), segment(seq=200, ack=100), 1000, False, id="same checksum, other numbers"),
        pytest.param(segment(), segment(payload=b"DATA"), 1000, False, id="other content"),
        pytest.param(segment(), segment((B, A)), 1000, False, id="other direction"),
        pytest.param(segment((A6, B6)), segment((A6, B6)), 1000, True, id="IPv6 copy"),
        pytest.param(segment((A6, B6)), with_fin(segment((A6, B6))), 1000, False, id="other flags"),
        pytest.param(segment((A6, B6)), segment((A6, B6)), 200_000_000, False, id="IPv6 retransmission"),
    ],
)
def test_what_counts_as_a_duplicate(lab, first, second, gap, is_duplicate):
    capture = [Frame(START, ethernet(first)), Frame(START + gap, ethernet(second))]
    assert lab.build(capture).skipped == is_duplicate


def test_a_copy_is_found_behind_a_burst_of_other_packets(lab):
    burst = [ethernet(segment(ip_id=n, seq=n)) for n in range(200)]
    capture = [Frame(START + n * MICROSECOND, data) for n, data in enumerate(burst + burst)]
    assert lab.build(capture).skipped == 200


@pytest.mark.parametrize(("ends", "flags"), [((A, B), RST), ((A6, B6), ACK)], ids=["resets", "IPv6 ACKs"])
@pytest.mark.parametrize("copy", [None, lambda data: tagged(data, 5)], ids=["once", "also tagged"])
def test_a_burst_of_bare_segments_stays_if_the_senders_other_packets_come_once(lab, ends, flags, copy):
    request, bare = ethernet(segment(ends)), ethernet(frames.tcp(*ends, flags, seq=104))
    capture = [
        Frame(START, request),
        *(Frame(START + (40_000 + 30 * n) * MICROSECOND, bare) for n in range(3)),
    ]
    path = lab.save(with_copies(capture, 8 * MICROSECOND, copy) if copy else capture)
    rows = lab.build_files([path]).rows
    assert column(rows, "pkt_count") == [4]
    assert_agree(rows, reference.rows(path))


def test_a_bare_segment_counts_once_if_it_is_mirrored_or_two_slices_share_it(lab):
    sent = [segment((A6, B6)), frames.tcp(A6, B6, ACK, seq=104)]
    capture = [Frame(START + n * MILLISECOND, ethernet(data)) for n, data in enumerate(sent)]
    assert lab.build(with_copies(capture, 8 * MICROSECOND)).skipped == 2
    assert lab.build([*capture, capture[-1]]).skipped == 1


SAME = ethernet(frames.udp(A, B, bytes(64)))


def flood(gaps, data=SAME):
    times = accumulate(gaps, initial=START)
    return [Frame(time, data) for time in times]


STEADY_FLOOD = flood([100 * MICROSECOND] * 2999)
FLOODS = {
    "steady": STEADY_FLOOD,
    "jittery": flood(Random(1).choices(range(0, MILLISECOND, MICROSECOND), k=2999)),
    "in bursts": flood([MICROSECOND, MICROSECOND, 5 * MILLISECOND] * 999 + [0, 0]),
    "faster than the clock": flood([0, MICROSECOND] * 1499 + [0]),
    "with made-up MAC addresses": [
        Frame(time, data[:6] + b"\2" + number.to_bytes(5) + data[12:])
        for number, (time, data) in enumerate(STEADY_FLOOD)
    ],
}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_of_one_packet_stays(lab, shrink_batches, kind):
    shrink_batches(piece_packets=500)
    assert column(lab.rows(FLOODS[kind]), "pkt_count") == [3000]


@pytest.mark.parametrize(("delay", "copy"), [(8 * MICROSECOND, bytes), (2 * MILLISECOND, one_hop_on)])
def test_a_flood_that_is_seen_twice_counts_once(lab, delay, copy):
    assert without(lab.rows(with_copies(STEADY_FLOOD, delay, copy))) == without(lab.rows(STEADY_FLOOD))


@pytest.mark.parametrize(
    ("to", "sightings", "kept"),
    [(MACS[:6], 8, 1), (MACS[:6], 9, 9), (b"\xff" * 6, 64, 1), (b"\xff" * 6, 65, 65)],
)
def test_how_often_a_mirror_can_show_one_packet(lab, to, sightings, kept):
    assert column(lab.rows(flood([MICROSECOND] * (sightings - 1), to + SAME[6:])), "pkt_count") == [kept]


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_are_the_references_wherever_sweeps_fall(lab, shrink_batches, seed):
    rng = Random(seed)
    variants = [copy(ethernet(segment(seq=n))) for n in range(2) for copy in (bytes, bytes, one_hop_on)]
    gaps = rng.choices([0, 10, 400, 600, 30_000, 99_000, 900_000], [3, 3, 3, 2, 2, 1, 1], k=1500)
    path = lab.save(
        [frame._replace(data=rng.choice(variants)) for frame in flood(gap * MICROSECOND for gap in gaps)]
    )
    shrink_batches(piece_packets=7)
    timeouts = {"idle_timeout": 0.3, "active_timeout": 0.05}
    assert_agree(lab.build_files([path], **timeouts).rows, reference.rows(path, **timeouts))
