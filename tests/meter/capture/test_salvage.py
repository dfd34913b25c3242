"""What a salvage keeps, frame by frame."""

import gzip
import os
import struct
from itertools import accumulate
from pathlib import Path
from random import Random

import pytest

from fixtures.files import Frame, pcap, pcapng
from flowlab import FlowlabError
from flowlab.meter.capture.files import CaptureFile, find_captures
from flowlab.meter.capture.framer import Framer
from flowlab.meter.capture.reader import Reader
from tests.meter.capture.support import frames_in, read_frames
from tests.meter.support import without
from tests.meter.traffic import busy

FRAMES = [Frame(time // 1000 * 1000, data) for time, data in busy(4, 400)]
WRITERS = pytest.mark.parametrize("write", [pcap, pcapng])


def bounds(write, frames):
    empty = len(write([]))
    return list(accumulate((len(write([frame])) - empty for frame in frames), initial=empty))


def pushed(content, rng):
    framer, found, at = Framer(salvage=True), [], 0
    framer.begin(CaptureFile(Path("growing"), "growing"))
    while at < len(content):
        size = rng.choice([1, 17, 500, 6000, 10**6])
        found += frames_in(framer.push(content[at : at + size]))
        at += size
    return found + frames_in(framer.push(b"", is_last=True)), framer.accounts[0]


@WRITERS
@pytest.mark.parametrize("seed", range(30))
def test_only_the_records_that_damage_touched_are_lost(write, seed):
    rng, content, edges = Random(seed), bytearray(write(FRAMES)), bounds(write, FRAMES)
    touched = set()
    for first in (rng.randrange(1, 100), rng.randrange(200, 300)):
        at, size = rng.randrange(edges[first], edges[first + 1]), rng.choice([512, 4096])
        content[at : at + size] = rng.choice([bytes(size), b"\xa5" * size, rng.randbytes(size)])
        touched |= {n for n in range(len(FRAMES)) if edges[n] < at + size and edges[n + 1] > at}
    found, account = pushed(bytes(content), rng)
    sound = [frame for n, frame in enumerate(FRAMES) if n not in touched]
    assert [frame for frame in found if frame in set(sound)] == sound
    assert len(found) <= len(sound) + 2  # pcap cannot show damage within a frame
    assert 0 < account.lost_bytes <= len(content) - bounds(write, sound)[-1]
    assert pushed(bytes(content), rng) == (found, account)


@WRITERS
def test_bytes_that_went_missing_or_came_in_cost_only_their_neighbours(write):
    content, at = write(FRAMES), bounds(write, FRAMES)[200] + 30
    for edited in (content[:at] + content[at + 3 :], content[:at] + b"odd" + content[at:]):
        found, _ = pushed(edited, Random(0))
        assert (found[:200], found[-len(FRAMES[202:]) :]) == (FRAMES[:200], FRAMES[202:])


def test_a_captured_length_that_grew_swallows_no_records():
    content, at = bytearray(pcap(FRAMES)), len(pcap(FRAMES[:20]))
    content[at + 8 : at + 12] = struct.pack("<I", len(FRAMES[20].data) + 2**13)
    assert pushed(bytes(content), Random(0))[0] == FRAMES[:20] + FRAMES[21:]


def zeroed(content):
    return bytes(512) + content[512:]


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (pcap, "part_{}.pcap"),
        (pcapng, "part_{}"),
        (lambda frames: pcap(frames, order=">", nano=True), "{}{}.dump"),
        (lambda frames: pcap(frames, nano=True), "host-{1}"),
        (pcapng, "host-{1}"),
    ],
)
def test_a_slice_with_a_ruined_header_is_damage(lab, write, name):
    parts = FRAMES[:100], FRAMES[100:200], FRAMES[200:]
    for number, part in enumerate(parts):
        lab.save(
            zeroed(write(part)) if number == 1 else write(part), "in/" + name.format(number, "abc"[number])
        )
    with pytest.raises(FlowlabError, match=name.format(1, "b") + " is damaged at offset 0.*--salvage"):
        lab.build_files(pcap_dir=lab.folder / "in")
    lost = sum(edge < 512 for edge in bounds(write, parts[1]))
    built = lab.build_files(pcap_dir=lab.folder / "in", salvage=True)
    assert without(built.rows) == without(lab.rows(FRAMES[:100] + FRAMES[100 + lost :]))


def test_a_ruined_slice_takes_the_link_type_of_its_series(lab):
    raw = [Frame(time, data[14:]) for time, data in FRAMES]
    paths = lab.save(pcap(raw[:100], link=101), "x1"), lab.save(zeroed(pcap(raw[100:], link=101)), "x2")
    chunks = Reader(find_captures([*paths])[0], salvage=True).chunks()
    assert {link for chunk in chunks for link in chunk.frames["link"].tolist()} == {101}
    assert read_frames(*paths, salvage=True)[-200:] == raw[-200:]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x2.pcap.gz", zeroed(gzip.compress(pcap(FRAMES)))),
        ("other.pcap", bytes(9000)),
        ("x2.pcap.gz", b"<html>"),
    ],
    ids=["compressed", "all zeros", "an error page"],
)
def test_a_slice_with_nothing_left_to_read_is_damage_too(lab, name, content):
    lab.save(gzip.compress(pcap(FRAMES)), "in/x1.pcap.gz")
    lab.save(content, f"in/{name}")
    with pytest.raises(FlowlabError, match=f"{name} is damaged"):
        read_frames(lab.folder / "in")


def test_other_binary_files_are_not_taken_for_ruined_captures(lab):
    lab.save(FRAMES, "in/x1.pcap")
    others = [struct.pack("<I", 20) * 5000, bytes(5000), Random(0).randbytes(50_000)]
    for number, content in enumerate(others):
        lab.save(content, f"in/x{number}.bin")
    assert len(find_captures([lab.folder / "in"])[1]) == len(others)


def test_positions_run_on_from_file_to_file():
    framer, firsts = Framer(salvage=False), []
    for name, content in {"a": pcap(FRAMES[:30]), "b": pcapng(FRAMES[30:])}.items():
        framer.begin(CaptureFile(Path(name), name))
        firsts.append(framer.push(content, is_last=True).first_frame)
    assert firsts == [0, 30]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_open_pipe_hands_on_what_has_arrived(tmp_path, pack):
    os.mkfifo(path := tmp_path / "pipe")
    content, edges = pcap(FRAMES), bounds(pcap, FRAMES)
    chunks = Reader(find_captures([path])[0], salvage=False).chunks()
    with os.fdopen(os.open(path, os.O_RDWR), "wb", buffering=0) as pipe:
        pipe.write(pack(content[: edges[3] + 5]))
        assert frames_in(next(chunks)) == FRAMES[:3]
        assert frames_in(next(chunks)) == []  # silence
        pipe.write(pack(content[edges[3] + 5 : edges[4]]))
        assert frames_in(next(chunks)) == FRAMES[3:4]
    assert [frame for chunk in chunks for frame in frames_in(chunk)] == []
