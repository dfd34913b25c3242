"""Going on from a checkpoint, and spreading one stream over workers. Both must give a plain build's bytes."""

import errno
import gzip
import pickle
from functools import partial
from random import Random

import pytest

import flowlab
from fixtures import frames
from fixtures.files import Blocks, Frame, pcap
from flowlab.building import array_files, checkpoints, gather, spread, written
from flowlab.meter.decode.tap import Tap
from tests.exports.support import files_in
from tests.meter.recordings import RECORDINGS, in_slices, numbered
from tests.meter.traffic import A, B, busy, by_time
from tests.meter.wrappings import fragments


def with_fragments(capture):
    """Each datagram's fragments are shuffled, and lie a few packets apart."""
    rng, added = Random(1), []
    for at in range(0, len(capture) - 30, 25):
        pieces = fragments(frames.udp(A._replace(port=at + 1), B, bytes(2000)), 800, at + 1)
        rng.shuffle(pieces)
        added += [
            Frame(capture[at + 9 * n].time + 1000, frames.ethernet(each)) for n, each in enumerate(pieces)
        ]
    return by_time(capture + added)


def with_untimed_frames(capture):
    """Each later slice begins with a block that has no time."""

    def file(number, part, blocks=Blocks()):  # noqa: B008
        untimed = [blocks.simple_packet(part[0].data[:-1] + b"?")] * (number > 0)
        timed = (blocks.packet(time // 1000, data) for time, data in part)
        return b"".join([blocks.section(), blocks.interface(), *untimed, *timed])

    return {f"part_{number}.pcapng": file(number, part) for number, part in enumerate(in_slices(capture))}


INPUTS = {
    "one file": lambda capture: capture,
    "one compressed file": lambda capture: {"day.pcap.gz": gzip.compress(pcap(capture))},
    "slices with fragments": lambda capture: numbered(with_fragments(capture)),
    "slices with untimed frames": with_untimed_frames,
    **{
        name: RECORDINGS[name]
        for name in ("mirrored", "joined backwards", "two directions in slices", "slices in an archive")
    },
}


@pytest.fixture
def build(lab, shrink_batches, monkeypatch):
    shrink_batches(piece_packets=100, batch_flows=64, batch_packets=256, stretch_packets=250)
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", -1000)

    def save_and_build(kind, out, **options):
        if not (lab.folder / "in").exists():
            files = INPUTS[kind](busy(3))
            for name, content in (files if isinstance(files, dict) else {"day.pcap": files}).items():
                lab.save(content, f"in/{name}")
        flowlab.build(pcap_dir=lab.folder / "in", out=lab.folder / out, rules=None, **options)
        assert not list(lab.folder.glob(".*"))
        return files_in(lab.folder / out)

    return save_and_build


def stop_after_checkpoints(count, build, monkeypatch):
    saved, save = [], checkpoints.DraftCheckpoints.save

    def save_and_stop(progress, state):
        save(progress, state)
        saved.append(state.parts)
        if len(saved) == count:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.DraftCheckpoints, "save", save_and_stop)
        build()
    return saved[-1]


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


@pytest.mark.parametrize("kind", INPUTS)
def test_a_build_that_is_stopped_twice_gives_the_same_bytes(build, monkeypatch, kind):
    build = partial(build, kind, features="mac,bytes:2", jobs=2)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "LEAST_SECONDS", 1000)
        whole = build("whole")
    for count in (2, 3):
        stop_after_checkpoints(count, partial(build, "resumed", resume=True), monkeypatch)
    assert build("resumed", resume=True) == whole


def test_what_was_done_before_the_checkpoint_is_not_done_again(build, monkeypatch):
    build = partial(build, "one file", "out", jobs=1)
    parts_before = stop_after_checkpoints(4, build, monkeypatch)
    writes, takes = counted(monkeypatch, written, "write_part"), counted(monkeypatch, Tap, "take")
    build(resume=True)
    assert min(number for *_, number in writes) == parts_before > 0
    assert 0 < sum(len(chunk.times) for _, chunk in takes) <= len(busy(3)) - 4 * 250


@pytest.mark.parametrize("damaged", [checkpoints.CHECKPOINT_FILES, "flows/*"])
def test_a_damaged_checkpoint_or_part_starts_the_stream_again(build, lab, monkeypatch, damaged):
    stop_after_checkpoints(4, partial(build, "one file", "out"), monkeypatch)
    path = min(lab.folder.glob(f".out.resume/*/{damaged}"))
    path.write_bytes(path.read_bytes()[:-40] + b"\xff" * 40)
    assert build("one file", "out", resume=True) == build("one file", "whole")


def no_room(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_build_goes_on_if_its_checkpoints_do_not_fit(build, monkeypatch):
    whole = build("one file", "whole")
    monkeypatch.setattr(array_files, "save", no_room)
    assert build("one file", "out") == whole


def test_a_disk_that_fills_at_the_very_end_costs_no_work(build, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(gather, "write_manifest", no_room)
        build("one file", "out")
    writes = counted(monkeypatch, written, "write_part")
    assert len(build("one file", "out", resume=True)) > 10
    assert not writes


def test_open_flows_that_pile_up_are_saved_in_the_end(build, monkeypatch):
    monkeypatch.setattr(checkpoints, "BYTES_PER_SECOND", 0)
    assert stop_after_checkpoints(2, partial(build, "one file", "out"), monkeypatch)


class Elsewhere:
    """Workers that share nothing with the caller but files."""

    def __init__(self):
        self.ran = set()

    def mapping(self, function):
        self.ran.add(function.func.__name__)
        return lambda arguments: (sent(sent(function)(sent(each))) for each in arguments)


def sent(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("kind", INPUTS)
def test_a_spread_stream_gives_the_same_bytes_even_if_it_is_stopped(build, monkeypatch, kind):
    local, workers = build(kind, "local", features="cic"), Elsewhere()

    def run_spread(storage, jobs, plan, advance):
        new_meter = partial(spread.SpreadMeter, workers, storage.folder / "spread", plan)
        for job in jobs:
            job.run(plan, storage, 2, advance, new_meter)

    monkeypatch.setattr("flowlab.commands.build.run_locally", run_spread)
    monkeypatch.setattr(spread, "TASK_BYTES", 100_000)
    stop_after_checkpoints(3, partial(build, kind, "spread", features="cic"), monkeypatch)
    assert build(kind, "spread", features="cic", resume=True) == local
    assert workers.ran == ({"_decode", "_finish"} if "slices" in kind else {"_finish"})
