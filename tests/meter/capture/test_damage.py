"""Damaged and hopeless files, stated limits, and builds that are stopped half way."""

import gzip
import json
import re
import signal
import struct
import subprocess
import sys
import time
from itertools import accumulate

import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures import frames
from fixtures.files import Blocks, Frame, pcap, pcapng
from fixtures.frames import Endpoint, ethernet
from flowlab import FlowlabError
from flowlab.meter.capture.files import CaptureFile
from tests.meter import wrappings
from tests.meter.support import COMPRESSORS, assert_agree, limited
from tests.meter.traffic import START, A, B, busy, steady
from tests.reference import flows as reference
from tests.support import call_flowlab, run_flowlab

FRAMES = sorted({frame.data: frame for frame in busy(4, 400)}.values())  # none is a copy
WRITERS = pytest.mark.parametrize("write", [pcap, pcapng])


def rows_of_first(lab, count):
    return reference.rows(lab.save(FRAMES[:count]))


@WRITERS
@pytest.mark.parametrize("kept", [1, 7, 16, 30, -1])
def test_a_file_cut_in_its_last_packet_keeps_everything_before(lab, write, kept):
    whole = write(FRAMES[:300])
    built = lab.build(whole + write(FRAMES[:301])[len(whole) :][:kept])
    assert_agree(built.rows, rows_of_first(lab, 300))
    assert built.manifest["inputs"][0]["cut_short"]


def test_a_cut_is_a_warning_and_the_next_slice_is_still_read(lab):
    paths = lab.save(pcap(FRAMES[:301])[:-5], "cut.pcap"), lab.save(FRAMES[301:], "whole.pcap")
    done = call_flowlab("build", *paths, "--out", lab.folder / "out")
    assert done.returncode == 0
    assert "cut.pcap" in done.stderr
    manifest = json.loads((lab.folder / "out" / "manifest.json").read_bytes())
    assert manifest["packets"]["in_flows"] == len(FRAMES) - 1
    assert [bool(entry.get("cut_short")) for entry in manifest["inputs"]] == [True, False]


@pytest.mark.parametrize("name", COMPRESSORS)
def test_an_interrupted_compressed_download_keeps_what_arrived(lab, name):
    content, compress = pcap(FRAMES), COMPRESSORS[name]
    arrived = len(pcap(FRAMES[:300]))
    built = lab.build(compress(content[:arrived]) + compress(content[arrived:])[:20])
    assert_agree(built.rows, rows_of_first(lab, 300))
    assert built.manifest["inputs"][0]["cut_short"]


DAMAGE = {
    "pcap: absurd length": (pcap, 8, struct.pack("<I", 0xFFFF_FFF0)),
    "pcap: length beyond the file's end": (pcap, 8, struct.pack("<I", 200_000)),
    "pcap: overwritten with text": (pcap, 0, b"<html><body>502 Bad Gateway</body></html>"),
    "pcap: a hole of zeros": (pcap, 0, bytes(4096)),
    "pcapng: absurd length": (pcapng, 4, struct.pack("<I", 0xFFFF_FFF0)),
    "pcapng: length beyond the file's end": (pcapng, 4, struct.pack("<I", 200_000)),
    "pcapng: a hole of zeros": (pcapng, 0, bytes(4096)),
    "pcapng: lengths that disagree": (pcapng, 4, struct.pack("<I", 4000)),
    "pcapng: packet longer than its block": (pcapng, 20, struct.pack("<I", 60_000)),
    "pcapng: undeclared interface": (pcapng, 8, struct.pack("<I", 5)),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_in_mid_file_stops_the_build_unless_salvaged(lab, name):
    write, within, rubbish = DAMAGE[name]
    content, offset = bytearray(write(FRAMES)), len(write(FRAMES[:200]))
    content[offset + within : offset + within + len(rubbish)] = rubbish
    path = lab.save(bytes(content), "broken.pcap")
    with pytest.raises(FlowlabError, match=rf"broken\.pcap.*({offset}|{offset:,}).*--salvage"):
        lab.build_files([path])
    assert list(lab.folder.iterdir()) == [path]
    built = lab.build_files([path], salvage=True)
    ends = accumulate((len(write([frame])) - len(write([])) for frame in FRAMES[200:]), initial=offset)
    resumed, end = next((n, end) for n, end in enumerate(ends, 200) if end >= offset + within + len(rubbish))
    assert_agree(built.rows, reference.rows(lab.save(FRAMES[:200] + FRAMES[resumed:])))
    assert f"{end - offset:,} bytes were passed over" in built.manifest["inputs"][0]["damage"]


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz"])
def test_damage_inside_compressed_data_stops_the_build_unless_salvaged(lab, name):
    content, compress, intact = pcap(FRAMES), COMPRESSORS[name], len(pcap(FRAMES[:200]))
    broken = bytearray(compress(content[intact:]))
    broken[30:60] = bytes(30)
    path = lab.save(compress(content[:intact]) + broken, "broken.z")
    with pytest.raises(FlowlabError, match=r"broken\.z"):
        lab.build_files([path])
    built = lab.build_files([path], salvage=True)
    assert built.manifest["inputs"][0]["damage"]
    assert built.manifest["packets"]["read"] >= 200


@pytest.mark.parametrize("jobs", [1, 2, 7])
def test_a_damaged_compressed_file_is_closed_by_the_time_of_the_error(lab, shrink_batches, monkeypatch, jobs):
    path = lab.save(gzip.compress(pcap(FRAMES[:200]) + b"\xff" * 2**20))
    opened = []
    monkeypatch.setattr(CaptureFile, "open", lambda file: opened.append(file.path.open("rb")) or opened[-1])
    shrink_batches()
    with pytest.raises(FlowlabError, match="keep the 200 packets"):
        list(flowlab.flows([path], jobs=jobs))
    assert {file.closed for file in opened} == {True}


def test_pcap_files_joined_with_cat_are_read_whole(lab):
    """The second file's header lands in mid-file."""
    built = lab.build(pcap(FRAMES[:200]) + pcap(FRAMES[200:]))
    assert_agree(built.rows, rows_of_first(lab, len(FRAMES)))


def test_a_failed_gzip_checksum_is_damage(lab):
    content = bytearray(gzip.compress(pcap(FRAMES), compresslevel=0))
    content[-20] ^= 1
    with pytest.raises(FlowlabError, match="--salvage"):
        lab.build(bytes(content))


def test_a_capture_broken_at_its_start_is_not_passed_over_in_silence(lab):
    lab.save(FRAMES, "in/good.pcap")
    lab.save(pcap([]) + b"\xff" * 5000, "in/broken.pcap")
    with pytest.raises(FlowlabError, match=r"broken\.pcap"):
        lab.build_files(pcap_dir=lab.folder / "in")


@WRITERS
def test_an_unknown_link_type_is_an_error_that_names_it(lab, write):
    with pytest.raises(FlowlabError, match=r"bluetooth\.pcap.*\b201\b|\b201\b.*bluetooth\.pcap"):
        lab.build_files([lab.save(FRAMES), lab.save(write(steady(30), link=201), "bluetooth.pcap")])


def test_one_unknown_interface_among_known_ones_is_a_counted_skip(lab):
    blocks = Blocks()
    built = lab.build(
        pcapng(FRAMES) + blocks.interface(201) + blocks.packet(FRAMES[-1].time // 1000, bytes(40), 1)
    )
    assert (built.skipped, built.manifest["packets"]["in_flows"]) == (1, len(FRAMES))


@pytest.mark.parametrize(
    ("content", "why"),
    [(pcapng([]), "no packets"), (pcap([Frame(START, frames.arp(A.ip, B.ip))]), r"\bIP\b")],
    ids=["empty", "ARP only"],
)
def test_a_capture_without_flows_gives_a_valid_dataset_and_says_why(lab, content, why):
    done = call_flowlab("build", lab.save(content), "--out", lab.folder / "none")
    assert done.returncode == 0, done.stderr
    assert re.search(why, done.stdout + done.stderr, re.IGNORECASE)
    flowlab.build([lab.save(FRAMES)], out=lab.folder / "some")
    empty, ordinary = (pq.read_table(lab.folder / name / "flows") for name in ("none", "some"))
    assert (len(empty), empty.schema) == (0, ordinary.schema)


def test_a_refusal_is_a_sentence_and_exit_2(lab):
    done = call_flowlab(
        "build", lab.save(pcap(FRAMES) + b"\xff" * 500, "broken.pcap"), "--out", lab.folder / "out"
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "broken.pcap" in done.stderr
    assert "Traceback" not in done.stderr


def test_endless_nesting_is_a_counted_skip(lab):
    packet = frames.udp(A, B)
    for _ in range(100):
        packet = wrappings.ip_in_ip(packet)
    built = lab.build([Frame(START, ethernet(packet))])
    assert (built.skipped, built.rows) == (1, [])


def test_a_flood_of_first_fragments_loses_none_and_spares_later_datagrams(lab):
    first, last = map(ethernet, wrappings.fragments(frames.udp(A, B, bytes(20)), 16))
    flood = [
        Frame(
            START + n,
            first[:18] + (n % 65536).to_bytes(2) + first[20:29] + bytes([100 + n // 65536]) + first[30:],
        )
        for n in range(150_000)
    ]
    built = lab.build([*flood, Frame(START + 200_000, first), Frame(START + 200_001, last)])
    assert (built.skipped, built.rows[-1]["pkt_count"]) == (0, 2)


def test_addresses_that_collide_under_simple_hashes_stay_apart(lab):
    """Their sum, their exclusive or, and all their low bits are the same."""
    template = ethernet(frames.udp(Endpoint("::1", 1), Endpoint("::2", 1)))
    pairs = ((n << 100, (2**20 - 1 - n) << 100) for n in range(50_000))
    capture = [
        Frame(START, template[:22] + a.to_bytes(16) + b.to_bytes(16) + template[54:]) for a, b in pairs
    ]
    assert sum(map(len, flowlab.flows([lab.save(capture)]))) == 50_000


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def previous(lab):
    out = lab.folder / "datasets" / "out"
    flowlab.build([lab.save(steady(30))], out=out)
    return out


def test_a_dataset_is_replaced_only_with_force(lab, previous):
    before, path = contents(previous), lab.save(FRAMES)
    with pytest.raises(FlowlabError, match="--force"):
        flowlab.build([path], out=previous)
    assert contents(previous) == before
    assert (
        flowlab.build([path], out=previous, force=True)["flows"]
        == len(pq.read_table(previous / "flows"))
        > 10
    )


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_stopped_build_leaves_the_previous_dataset(lab, previous, name):
    before = contents(previous)
    command = [sys.executable, "-m", "flowlab", "build", "-", "--out", previous, "--force"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as build:
        try:
            build.stdin.write(pcap(busy(0, 6000)))  # more than a pipe holds, so the build is under way
            build.stdin.flush()
            time.sleep(0.3)
            build.send_signal(getattr(signal, name))
            assert build.wait(timeout=20) != 0
        finally:
            build.kill()
        assert b"Traceback" not in build.stderr.read()
    assert contents(previous) == before
    assert list(previous.parent.rglob("manifest.json")) == [previous / "manifest.json"]
    if name == "SIGKILL":  # it had no chance to tidy up; the next build does
        flowlab.build([lab.save(FRAMES)], out=previous, force=True)
    assert list(previous.parent.iterdir()) == [previous]


def test_a_full_disk_leaves_the_previous_dataset(lab, previous):
    before = contents(previous)
    done = run_flowlab("build", lab.save(busy(0)), "--out", previous, "--force", **limited("FSIZE", 20_000))
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert contents(previous) == before
    assert list(previous.parent.iterdir()) == [previous]
