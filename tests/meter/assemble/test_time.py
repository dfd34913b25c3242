"""Packets out of order, stray and missing times, and duplicates."""

from random import Random

import pytest

from fixtures import frames
from fixtures.files import SECOND, Blocks, Frame, pcapng
from fixtures.frames import ACK, FIN, MACS, Endpoint, ethernet
from tests.meter.support import PLACE, assert_agree, column, without
from tests.meter.traffic import A6, B6, MICROSECOND, MILLISECOND, START, A, B, busy, shifted, steady
from tests.reference import flows as reference
from tests.support import run_flowlab

STRAY = Endpoint("10.9.9.9", 9)
STRAY_FRAME = ethernet(frames.udp(STRAY, B, b"stray"))
STRAY_TIMES = pytest.mark.parametrize("time", [0, (2**31 + 5) * SECOND], ids=["1970", "2038"])
STEADY = steady(1500, gap=100 * MILLISECOND)


def others(rows, ip=STRAY.ip):
    return without([row for row in rows if row["src_ip"] != ip])


@pytest.mark.parametrize("seed", range(6))
def test_shuffling_within_five_seconds_changes_no_row(lab, shrink_batches, seed):
    capture, rng = busy(seed) if seed < 4 else STEADY, Random(seed)
    wanted = without(lab.rows(capture))
    delay = (lambda: rng.choice([0, 5 * SECOND])) if seed % 2 else (lambda: rng.randint(0, 5 * SECOND))
    shuffled = sorted(capture, key=lambda frame: (frame.time + delay(), -frame.time))
    assert shuffled != capture
    assert without(lab.rows(shuffled)) == wanted
    shrink_batches()
    assert_agree(lab.rows(shuffled), reference.rows(lab.save(shuffled)))
    assert "late" not in lab.build(shuffled).notes


def test_file_order_breaks_ties(lab, shrink_batches):
    shrink_batches()
    capture = [frame._replace(time=frame.time // SECOND * SECOND) for frame in busy(1)]
    assert_agree(lab.rows(capture), reference.rows(lab.save(capture)))


@STRAY_TIMES
@pytest.mark.parametrize("place", [0, 1, 700, 1472, 1500])
def test_a_stray_time_is_counted_and_touches_no_other_flow(lab, shrink_batches, time, place):
    shrink_batches()
    built = lab.build([*STEADY[:place], Frame(time, STRAY_FRAME), *STEADY[place:]])
    assert others(built.rows) == without(lab.build(STEADY).rows)
    assert built.skipped == 0
    assert built.notes


@STRAY_TIMES
def test_a_stray_time_in_a_tiny_capture_cuts_no_other_flow(lab, time):
    capture = [Frame(START + n * SECOND, ethernet(frames.udp(A, B, b"x", n))) for n in range(2)]
    rows = lab.rows([capture[0], Frame(time, STRAY_FRAME), capture[1]])
    assert column(rows, "pkt_count") == [2, 1]


@STRAY_TIMES
def test_a_stray_time_inside_a_conversation_leaves_its_flows_whole(lab, shrink_batches, time):
    shrink_batches()
    built = lab.build([*STEADY[:700], STEADY[700]._replace(time=time), *STEADY[701:]])
    lifted_out = lab.build(STEADY[:700] + STEADY[701:])
    ordinary = [row for row in built.rows if row["start_time"] != time]
    ignored = (*PLACE, "end_reason")
    assert without(ordinary, ignored) == without(lifted_out.rows, ignored)
    assert len(built.rows) == len(ordinary) + 1


@STRAY_TIMES
@pytest.mark.parametrize("place", [0, 250, 500])
def test_a_stray_time_does_not_part_a_slice_from_its_neighbours(lab, time, place):
    middle = STEADY[500:1000]
    middle.insert(place, Frame(time, STRAY_FRAME))
    assert others(lab.rows(STEADY[:500], middle, STEADY[1000:])) == without(lab.rows(STEADY))


@pytest.mark.parametrize("sweep_packets", [50, 100_000])
def test_a_late_packet_is_counted_and_still_lands_in_a_flow(lab, shrink_batches, sweep_packets):
    shrink_batches(sweep_packets=sweep_packets)
    capture = [*STEADY[:100], *STEADY[101:1400], STEADY[100], *STEADY[1400:]]
    built = lab.build(capture)
    assert (built.notes["late"], built.skipped) == (1, 0)
    late_host = "10.1.0.0"
    assert others(built.rows, late_host) == others(lab.build(STEADY).rows, late_host)


@pytest.mark.parametrize("seed", range(3))
def test_wild_times_lose_no_packet_and_batch_size_still_changes_no_row(lab, shrink_batches, seed):
    rng, capture, drift = Random(seed), [], 0
    for time, data in busy(seed):
        drift += rng.randint(-3000, 3000) * SECOND if rng.random() < 0.004 else 0
        error = rng.choice([-7, -40, -200, -2000, 7, 40, 2000]) * SECOND if rng.random() < 0.05 else 0
        capture.append(Frame(time + drift + error, data))
    # Where a late packet lands depends on when flows expire, so the sweep interval stays the same.
    shrink_batches(chunk_bytes=1 << 20, batch_flows=10_000, batch_packets=100_000)
    built = lab.build(capture, jobs=1)
    assert built.skipped == 0
    shrink_batches(batch_flows=100, batch_packets=1000)
    again = lab.build(capture, jobs=3)
    assert (without(again.rows, ["capture"]), again.notes) == (without(built.rows, ["capture"]), built.notes)


def test_a_lasting_jump_ahead_is_an_ordinary_silence(lab, shrink_batches):
    shrink_batches()
    capture = STEADY[:700] + shifted(STEADY[700:], 86_400 * SECOND)
    assert_agree(lab.rows(capture), reference.rows(lab.save(capture)))


@pytest.mark.parametrize("length", [1280, 1290, 1330])
def test_when_time_goes_back_for_good_the_clock_restarts(lab, shrink_batches, length):
    """As in `cat today.pcapng yesterday.pcapng`."""
    shrink_batches()
    today, yesterday = STEADY[:length], shifted(STEADY, -86_400 * SECOND)
    built = lab.build(pcapng(today) + pcapng(yesterday))
    ignored = (*PLACE, "end_reason")
    assert without(built.rows, ignored) == without(lab.build(today).rows + lab.build(yesterday).rows, ignored)
    assert (built.notes["clock_restarts"], built.notes["backward_jumps"]) == (1, 1)


@pytest.mark.parametrize("length", [400, 1290])
def test_a_capture_played_twice_gives_its_flows_twice(lab, length):
    once = lab.build(STEADY[:length])
    twice = lab.build(pcapng(STEADY[:length]) * 2)
    ignored = (*PLACE, "end_reason")
    assert without(twice.rows, ignored) == without(once.rows * 2, ignored)


def test_frames_without_ip_show_that_time_went_on(lab):
    rows = lab.rows([Frame(START, STRAY_FRAME), Frame(START + 31 * SECOND, frames.arp(A.ip, B.ip))])
    assert column(rows, "end_reason") == ["idle"]


def test_a_packet_without_a_usable_time_takes_the_previous_one(lab):
    blocks, data = Blocks(), [ethernet(frames.udp(A._replace(port=port), B)) for port in range(1, 6)]
    packets = [
        blocks.simple_packet(data[0]),
        blocks.packet(START // 1000, data[1]),
        blocks.simple_packet(data[2]),
        blocks.packet(2**64 - 1, data[3]),
        blocks.packet(2**63 // 1000 + 1, data[4]),
    ]
    built = lab.build(b"".join([blocks.section(), blocks.interface(), *packets]))
    assert column(built.rows, "start_time") == [0, START, START, START, START]
    assert built.notes["no_time"] == 4


def test_the_last_representable_times_overflow_nothing(lab):
    blocks = Blocks()
    packets = (blocks.packet(2**63 - 1 - early, STRAY_FRAME) for early in (2 * SECOND, SECOND, 0))
    built = lab.build(b"".join([blocks.section(), blocks.interface(options={9: b"\x09"}), *packets]))
    assert column(built.rows, "pkt_count") == [3]


def mirrored(capture):
    """Each packet again, as a mirror port shows it on its way out: a little later, and under a tag."""
    copies = [
        Frame(time + 20 * MICROSECOND, MACS[::-1] + b"\x81\0\0\5" + data[12:]) for time, data in capture
    ]
    return sorted(capture + copies)


def test_duplicates_are_counted_and_kept_unless_dropped(lab, shrink_batches):
    shrink_batches(batch_flows=100, batch_packets=1000)
    capture = busy(2)
    kept, dropped = lab.build(mirrored(capture)), lab.build(mirrored(capture), drop_duplicates=True)
    assert (kept.notes["duplicates"], kept.skipped) == (len(capture), 0)
    assert_agree(kept.rows, reference.rows(lab.save(mirrored(capture))))
    assert (dropped.notes["duplicates"], dropped.skipped) == (len(capture), len(capture))
    assert without(dropped.rows) == without(lab.build(capture).rows)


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
    assert lab.build(capture, drop_duplicates=True).skipped == is_duplicate


def test_a_copy_is_found_behind_a_burst_of_other_packets(lab):
    burst = [ethernet(segment(ip_id=n, seq=n)) for n in range(200)]
    capture = [Frame(START + n * MICROSECOND, data) for n, data in enumerate(burst + burst)]
    assert lab.build(capture, drop_duplicates=True).skipped == 200


@pytest.mark.parametrize("many", [False, True])
def test_the_summary_suggests_dropping_duplicates_when_many_are_seen(lab, many):
    copied = len(STEADY) if many else 1
    done = run_flowlab(
        "build", lab.save(mirrored(STEADY[:copied]) + STEADY[copied:]), "--out", lab.folder / "out"
    )
    assert done.returncode == 0
    assert ("--drop-duplicates" in done.stdout + done.stderr) == many
