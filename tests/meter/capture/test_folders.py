"""Many files: slices, vantage points, taps, repeats and clutter."""

import gzip
import json
import os
import sys
from itertools import pairwise
from random import Random

import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures.files import SECOND, Frame, pcap, pcapng
from fixtures.frames import Endpoint, ethernet, udp
from flowlab import FlowlabError
from tests.meter.recordings import directions
from tests.meter.support import assert_agree, column, limited, rows_in, without
from tests.meter.traffic import MILLISECOND, START, busy, by_time, is_outbound, shifted, steady
from tests.reference import flows as reference
from tests.support import call_flowlab, run_flowlab


def cut(capture, places):
    return [capture[start:stop] for start, stop in pairwise([0, *sorted(places), len(capture)])]


def names(entries):
    return sorted(entry["name"].rpartition("/")[2] for entry in entries)


def streams(built):
    return len({entry["stream"] for entry in built.manifest["inputs"]})


def test_captures_are_found_by_content_and_the_rest_is_listed(lab):
    first, second, third = cut(busy(0), [500, 1000])
    lab.save(pcap(first), "in/day 1/capEC2AMAZ-O4EL3NG-172.31.69.24")
    lab.save(gzip.compress(pcapng(second)), "in/day 1/deeper/[é].txt")
    lab.save(pcap(third), "in/third.pcap")
    clutter = {
        "notes.pcap": b"not a capture at all, whatever its name",
        "empty": b"",
        "flows.csv.gz": gzip.compress(b"a,b\n" * 50),
        "._third.pcap": b"\0\5\x16\7" + bytes(60),
    }
    for name, content in clutter.items():
        lab.save(content, f"in/{name}")
    built = lab.build_files(pcap_dir=lab.folder / "in")
    assert_agree(built.rows, reference.rows(lab.save(busy(0))))
    assert names(built.manifest["passed_over"]) == sorted(clutter)
    assert all(entry["reason"] for entry in built.manifest["passed_over"])


def test_the_summary_lists_what_was_passed_over(lab):
    lab.save(busy(0, 10), "in/one.pcap")
    lab.save(b"checksums", "in/md5.txt")
    done = call_flowlab("build", "--pcap-dir", lab.folder / "in", "--out", lab.folder / "out")
    assert done.returncode == 0
    assert "md5.txt" in done.stdout + done.stderr


def test_inputs_that_hold_no_capture_are_named(lab):
    text = lab.save(b"Flow ID, Source IP, Source Port\n", "in/flows.pcap")
    for inputs, name in [
        ({"paths": [text]}, "flows.pcap"),
        ({"paths": [lab.folder / "absent.pcap"]}, "absent.pcap"),
        ({"pcap_dir": text.parent}, str(text.parent)),
        ({"pcap_dir": lab.folder / "absent"}, "absent"),
    ]:
        with pytest.raises(FlowlabError, match=name):
            lab.build_files(**inputs)


def test_linked_folders_are_searched_and_a_loop_ends(lab):
    first, second = cut(busy(0), [700])
    lab.save(first, "in/first")
    (lab.folder / "in" / "other disk").symlink_to(lab.save(second, "elsewhere/second").parent)
    (lab.folder / "in" / "loop").symlink_to(lab.folder / "in")
    (lab.folder / "in" / "dangling").symlink_to(lab.folder / "gone")
    assert_agree(lab.build_files(pcap_dir=lab.folder / "in").rows, reference.rows(lab.save(busy(0))))


@pytest.mark.parametrize("seed", range(5))
def test_slices_give_the_rows_of_the_uncut_capture_whatever_their_names(lab, shrink_batches, seed):
    capture, rng = busy(seed), Random(seed)
    wanted = without(lab.rows(capture), ["capture"])
    if seed % 2:
        shrink_batches()
    slices = cut(capture, rng.sample(range(1, len(capture)), 12 * seed + 1))
    names = [f"{number}.pcap" for number in rng.sample(range(1000), len(slices))]
    for name, frames in zip(names, slices, strict=True):
        lab.save(rng.choice([pcap, pcapng])(frames), f"in/{name}")
    built = lab.build_files(pcap_dir=lab.folder / "in")
    assert without(built.rows, ["capture"]) == wanted
    homes = [name for name, frames in zip(names, slices, strict=True) for _ in frames]
    assert column(built.rows, "capture") == [homes[row["flow_id"]] for row in built.rows]


def test_a_slice_without_packets_changes_no_row(lab):
    """`tcpdump -G` leaves them after a quiet period."""
    first, second = cut(steady(100), [50])
    assert_agree(lab.rows(first, [], second), reference.rows(lab.save(first + second)))


@pytest.mark.parametrize("seconds", [29, 31, 899, 901, 86_400])
def test_a_cut_in_a_silence_changes_no_row(lab, seconds):
    first, second = steady(100), steady(100, start=START + (1 + seconds) * SECOND)
    assert without(lab.rows(first, second)) == without(lab.rows(first + second))


def test_slices_may_meet_on_equal_times(lab):
    capture = [frame._replace(time=frame.time // SECOND * SECOND) for frame in steady(900)]
    assert_agree(lab.rows(*reversed(cut(capture, [250, 620]))), reference.rows(lab.save(capture)))


@pytest.mark.parametrize("files", [3, 40, 200])
def test_slices_of_a_slightly_shuffled_capture_give_the_sorted_rows(lab, files):
    """`tcpdump -C` on a fast link: each file may be shorter than the disorder."""
    capture, rng = steady(2000, gap=40 * MILLISECOND), Random(files)
    shuffled = sorted(capture, key=lambda frame: frame.time + rng.randint(0, 2 * SECOND))
    slices = cut(shuffled, range(len(capture) // files, len(capture), len(capture) // files + 1))
    built = lab.build(*slices)
    assert streams(built) == 1
    assert without(built.rows) == without(lab.build(capture).rows)


def overlapping(capture, seconds):
    """Two slices: the first ends that long after the second begins. No packet is in both."""
    begin = len(capture) // 3
    end = next(n for n, frame in enumerate(capture) if frame.time >= capture[begin].time + seconds * SECOND)
    assert (end - begin) % 2 == 0
    first = capture[:begin] + capture[begin + 1 : end : 2] + [capture[end]]
    return first, capture[begin:end:2] + capture[end + 1 :]


def test_slices_may_overlap_by_five_seconds(lab, shrink_batches):
    shrink_batches()
    capture = steady(3000, gap=50 * MILLISECOND)
    built = lab.build(*overlapping(capture, 5))
    assert (streams(built), built.notes) == (1, {})
    assert without(built.rows) == without(lab.build(capture).rows)


def test_files_that_overlap_by_more_are_assembled_apart(lab):
    first, second = overlapping(steady(3000, gap=50 * MILLISECOND), 5.1)
    built = lab.build(second, first)
    wanted = reference.rows(lab.save(first))
    for row in reference.rows(lab.save(second)):
        wanted.append(row | {name: row[name] + 2**40 for name in ("flow_id", "connection_id")})
    assert streams(built) == 2
    assert_agree(built.rows, wanted)


def test_each_vantage_point_keeps_its_own_slices(lab):
    """Both sensors rotate their files, at different moments."""
    here, there = steady(2000, gap=100 * MILLISECOND), steady(2000, gap=100 * MILLISECOND, network=2)
    built = lab.build(*cut(here, [600, 1300]), *cut(there, [620, 1290]))
    assert without(built.rows) == without(lab.build(here, there).rows)


@pytest.mark.parametrize("slices", [[], [300, 301, 555]], ids=["whole", "sliced"])
def test_merge_joins_two_taps_of_one_link(lab, shrink_batches, slices):
    shrink_batches()
    capture = busy(3)
    taps = [[frame for frame in capture if frame.data[29] % 2 == side] for side in (0, 1)]
    assert min(map(len, taps)) > 556
    built = lab.build(*cut(taps[0], slices), taps[1], merge=True)
    assert (streams(built), built.notes.get("late")) == (1, None)
    assert without(built.rows) == without(lab.build(capture).rows)


@pytest.mark.parametrize("count", [20, 1500], ids=["brief", "long"])
@pytest.mark.parametrize("merge", [False, True])
def test_a_repeated_file_is_skipped_and_listed(lab, count, merge):
    content = pcap(steady(count))
    original = lab.save(content, "in/a.pcap")
    lab.save(content, "in/copy/a.pcap")
    lab.save(gzip.compress(content), "in/a.pcap.gz")
    built = lab.build_files(pcap_dir=lab.folder / "in", merge=merge)
    assert_agree(built.rows, reference.rows(original))
    assert (len(built.manifest["inputs"]), len(built.manifest["passed_over"])) == (1, 2)
    assert_agree(lab.build_files([original, original]).rows, reference.rows(original))


def test_files_that_differ_only_far_inside_are_no_repeats(lab):
    capture = busy(0, 6000)
    other = [*capture[:3000], capture[3000]._replace(data=capture[3000].data[:-1] + b"!"), *capture[3001:]]
    assert lab.build(capture, other).manifest["packets"]["read"] == 2 * len(capture)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems insist on Unicode names")
def test_a_file_name_in_another_encoding(lab):
    lab.save(steady(20), "in/" + os.fsdecode(b"caf\xe9.pcap"))
    lab.save(b"notes", "in/" + os.fsdecode(b"caf\xe9.txt"))
    assert lab.build_files(pcap_dir=lab.folder / "in").manifest["packets"]["in_flows"] == 20


def test_a_dataset_inside_the_capture_folder_is_no_input(lab):
    folder = lab.save(busy(0), "in/one.pcap").parent
    first, second = (flowlab.build([], pcap_dir=folder, out=folder / "out", force=True) for _ in range(2))
    assert (second["inputs"], second["parts"]) == (first["inputs"], first["parts"])


def test_files_of_one_name_stay_distinguishable(lab):
    paths = [
        lab.save(steady(20, start=START + day * 86_400 * SECOND), f"in/{day}/dump.pcap") for day in (1, 2)
    ]
    for built in (lab.build_files(paths), lab.build_files(pcap_dir=lab.folder / "in")):
        assert len(set(column(built.rows, "capture"))) == 2


def build_with_256_open_files(lab):
    out = lab.folder / "out"
    done = run_flowlab("build", "--pcap-dir", lab.folder / "in", "--out", out, **limited("NOFILE", 256))
    assert done.returncode == 0, done.stderr
    return json.loads((out / "manifest.json").read_bytes()), rows_in(pq.read_table(out / "flows"))


def test_thousands_of_slices_under_a_limit_of_256_open_files(lab):
    capture = steady(4000, gap=100 * MILLISECOND)
    for number, frames in enumerate(cut(capture, range(2, 4000, 2))):
        lab.save(frames, f"in/dump{number}")
    _, rows = build_with_256_open_files(lab)
    assert_agree(rows, reference.rows(lab.save(capture)))


def test_hundreds_of_vantage_points_under_a_limit_of_256_open_files(lab):
    for number in range(260):
        lab.save(shifted(steady(3, gap=10 * SECOND), number * MILLISECOND), f"in/host{number}")
    manifest, rows = build_with_256_open_files(lab)
    assert (manifest["packets"]["in_flows"], len(rows)) == (780, 780)
    with pytest.raises(FlowlabError, match=r"--merge.*at most \d+"):
        lab.build_files(pcap_dir=lab.folder / "in", merge=True)


def with_one_way_opening(capture, packets, network):
    """A busy stream that nobody answers comes first, and says nothing about any other file."""
    stream = steady(packets, gap=MILLISECOND, start=capture[0].time - 8 * SECOND, network=network)
    return by_time([frame for frame in stream if is_outbound(frame)] + capture)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("opening", [3000, 15_000])
def test_two_directions_are_joined_whatever_they_open_with(lab, opening, pack):
    ways = [with_one_way_opening(way, opening, 7 + n) for n, way in enumerate(directions(busy(1)))]
    built = lab.build(*(pack(pcap(way, nano=True)) for way in ways))
    assert streams(built) == 1
    assert without(built.rows) == without(lab.rows(by_time(ways[0] + ways[1])))


@pytest.mark.parametrize("shared", [slice(4000, 4003), slice(5990, None), slice(2000, None, 7)])
def test_files_that_share_only_later_packets_are_joined(lab, shared):
    capture = steady(6000, gap=10 * MILLISECOND)
    own = steady(0 if shared.stop else 1500, gap=10 * MILLISECOND, network=2)
    built = lab.build(capture, by_time(own + capture[shared]))
    assert (streams(built), built.skipped) == (1, len(capture[shared]))


def test_files_that_only_open_like_two_directions_stay_apart(lab):
    here, there = directions(steady(1200, gap=MILLISECOND))
    between = steady(3000, gap=10 * MILLISECOND, start=START + 2 * SECOND, network=2)
    assert streams(lab.build(here + between, there + shifted(between, MILLISECOND // 3))) == 2


def unprovable(count, gap):
    """IPv6 datagrams have no id, so only their being in two files shows a copy."""
    ends = Endpoint("2001:db8::1", 5000), Endpoint("2001:db8::2", 514)
    return [Frame(START + n * gap, ethernet(udp(*ends, b"%d" % n))) for n in range(count)]


@pytest.mark.parametrize("copied", [slice(None), slice(None, None, 3), slice(50, 51)])
def test_a_brief_capture_and_its_copy_count_once(lab, copied):
    capture = unprovable(100, MILLISECOND // 10)
    built = lab.build(capture, pcapng(capture[copied]))
    assert without(built.rows) == without(lab.rows(capture))


def test_what_long_slices_share_counts_once(lab):
    capture = unprovable(9000, 100 * MILLISECOND)
    built = lab.build(capture[:3005], capture[3000:6020], capture[6000:])
    assert without(built.rows) == without(lab.rows(capture))
