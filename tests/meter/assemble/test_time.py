"""Packets out of order, and stray and missing times."""

from random import Random

import pytest

from fixtures import frames
from fixtures.files import SECOND, Blocks, Frame, pcapng
from fixtures.frames import Endpoint, ethernet
from tests.meter.support import PLACE, assert_agree, column, flows_of, without
from tests.meter.traffic import MILLISECOND, START, A, B, busy, shifted, steady
from tests.reference import flows as reference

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


def wild(seed):
    rng, capture, drift = Random(seed), [], 0
    for time, data in busy(seed):
        drift += rng.randint(-3000, 3000) * SECOND if rng.random() < 0.004 else 0
        error = rng.choice([-7, -40, -200, -2000, 7, 40, 2000]) * SECOND if rng.random() < 0.05 else 0
        capture.append(Frame(time + drift + error, data))
    return capture


def one_packet_late(_seed):
    return [*STEADY[:100], *STEADY[101:1400], STEADY[100], *STEADY[1400:]]


def shuffled_whole(seed):
    return Random(seed).sample(busy(seed), 1500)


@pytest.mark.parametrize(("seed", "disordered"), [*enumerate([wild, wild, one_packet_late, shuffled_whole])])
def test_a_file_gives_the_rows_of_the_sorted_capture_whatever_the_disorder(
    lab, shrink_batches, seed, disordered
):
    path = lab.save(disordered(seed))
    wanted = reference.rows(path)
    shrink_batches()
    built = lab.build_files([path])
    assert_agree(built.rows, wanted)
    assert "late" not in built.notes
    assert_agree(flows_of([path]), wanted)


def test_a_lasting_jump_ahead_is_an_ordinary_silence(lab, shrink_batches):
    shrink_batches()
    capture = STEADY[:700] + shifted(STEADY[700:], 86_400 * SECOND)
    assert_agree(lab.rows(capture), reference.rows(lab.save(capture)))


def test_captures_joined_in_the_wrong_order(lab, shrink_batches):
    """As in `cat today.pcapng yesterday.pcapng`."""
    shrink_batches()
    yesterday = shifted(STEADY, -86_400 * SECOND)
    built = lab.build(pcapng(STEADY) + pcapng(yesterday))
    assert without(built.rows) == without(lab.rows(yesterday + STEADY))
    assert built.notes == {"backward_jumps": 1}


def test_a_capture_joined_to_itself_counts_once(lab):
    assert without(lab.rows(pcapng(STEADY) * 2)) == without(lab.rows(STEADY))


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
    built = lab.build(
        b"".join([blocks.section(), blocks.interface(options={9: b"\x09"}), *packets]), keep_duplicates=True
    )
    assert column(built.rows, "pkt_count") == [3]
