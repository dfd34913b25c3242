"""Captures that resemble something else: damage that looks like a cut, two sensors that look like one."""

import gzip
import lzma
import struct
from random import Random

import pytest

from fixtures import frames
from fixtures.files import SECOND, Frame, pcap
from fixtures.frames import ACK, ethernet
from flowlab import FlowlabError
from tests.meter.support import column, without
from tests.meter.traffic import A6, B6, MILLISECOND, START, A, B, busy, shifted, steady
from tests.meter.wrappings import gre


def slices(capture, size):
    return [capture[start : start + size] for start in range(0, len(capture), size)]


@pytest.mark.parametrize("size", [40, 600], ids=["4 s slices", "60 s slices"])
@pytest.mark.parametrize(
    "name",
    ["{sensor}/x.pcap{number}", "{sensor}/2017-07-14_02-{number:02}-00.pcap", "{sensor}_{number:02}-00.pcap"],
)
@pytest.mark.parametrize("offset_ms", [-70, 30])
def test_two_sensors_that_rotate_together_stay_apart(lab, name, size, offset_ms):
    here = steady(1800, gap=100 * MILLISECOND)
    there = shifted(here, offset_ms * MILLISECOND)
    for sensor, capture in {"here": here, "there": there}.items():
        for number, part in enumerate(slices(capture, size)):
            lab.save(part, "in/" + name.format(sensor=sensor, number=number))
    assert without(lab.build_files(pcap_dir=lab.folder / "in").rows) == without(lab.build(here, there).rows)


def test_short_slices_of_one_capture_may_lie_in_alternate_folders(lab):
    capture = steady(1000, gap=20 * MILLISECOND)
    for number, part in enumerate(slices(capture, 100)):
        lab.save(part, f"in/disk{number % 2}/x{number}.pcap")
    assert without(lab.build_files(pcap_dir=lab.folder / "in").rows) == without(lab.rows(capture))


@pytest.mark.parametrize(("place", "seconds"), [(99, 10), (99, 3600), (100, -10), (100, -3600)])
def test_a_stray_at_the_edge_of_a_slice_cuts_no_flow(lab, place, seconds):
    capture = steady(200)
    capture[place] = Frame(capture[place].time + seconds * SECOND, ethernet(frames.udp(A, B)))
    assert without(lab.rows(*slices(capture, 100))) == without(lab.rows(capture))


@pytest.mark.parametrize("place", [97, 98, 99, 101, 102, 103])
def test_a_cut_beside_a_silence_of_years_cuts_no_flow(lab, place):
    capture = steady(100) + shifted(steady(100), 3650 * 86_400 * SECOND)
    assert without(lab.rows(capture[:place], capture[place:])) == without(lab.rows(capture))


def test_a_short_slice_keeps_its_place_when_the_next_one_starts_early(lab):
    capture = steady(600, gap=100 * MILLISECOND)
    parts = capture[:99], capture[100:110], [capture[99], *capture[110:]]
    assert without(lab.rows(*parts)) == without(lab.rows(capture))


def test_packets_that_were_buffered_for_a_while_cut_no_other_flow(lab):
    capture, buffered = steady(1000, gap=100 * MILLISECOND), steady(100, gap=SECOND // 2, network=2)
    built = lab.build(capture[:800] + shifted(buffered, 15 * SECOND) + capture[800:])
    assert without(built.rows) == without(lab.rows(sorted(capture + shifted(buffered, 15 * SECOND))))


def test_ipv6_datagrams_with_offloaded_checksums_are_not_copies(lab):
    def datagram(number):
        packet = frames.udp(A6, B6, bytes(24) + number.to_bytes(4) + bytes(100))
        return Frame(START + number * 1000, ethernet(packet[:46] + b"\x12\x34" + packet[48:]))

    built = lab.build([*map(datagram, range(50)), datagram(49)])
    assert (column(built.rows, "pkt_count"), built.notes["repeats"]) == ([51], 1)


def test_a_mirror_that_truncates_still_gives_the_length_in_the_headers(lab):
    mirrored = ethernet(frames.tcp(A, B, ACK, bytes(1460), 1))[:128]
    capture = [Frame(START, ethernet(gre("1000 88be 00000001 10010401 00000000", mirrored)))]
    assert column(lab.rows(capture), "byte_count") == [1460]


def test_a_record_longer_than_its_wire_length_is_read(lab):
    """scapy writes these for packets that were edited."""
    content = bytearray(pcap([Frame(START, ethernet(frames.udp(A, B, bytes(500)))), *steady(5)]))
    content[36:40] = struct.pack("<I", 60)
    assert lab.build(bytes(content)).manifest["packets"]["in_flows"] == 6


def test_bytes_missing_in_mid_file_never_pass_for_a_cut(lab):
    content, rng = pcap(busy(0, 200)), Random(0)
    for _ in range(60):
        at, size = rng.randrange(24, len(content) * 3 // 4), rng.choice([1, 4, 4, 512])
        with pytest.raises(FlowlabError, match="damaged at offset"):
            lab.rows(content[:at] + content[at + size :])


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_salvage_keeps_what_precedes_bad_compressed_data_whatever_is_read_at_a_time(
    lab, shrink_batches, compress
):
    content = bytearray(compress(pcap(busy(0, 3000))))
    content[-30:] = b"\xff" * 30
    built = lab.build(bytes(content), salvage=True)
    assert built.manifest["packets"]["read"] > 2500
    shrink_batches()
    assert lab.build(bytes(content), salvage=True).manifest["packets"] == built.manifest["packets"]
