"""Whatever does not fit in --memory waits on disk, and changes nothing."""

import pytest

import flowlab
from fixtures.files import SECOND
from flowlab import FlowlabError
from flowlab.meter.assemble import storage
from flowlab.meter.assemble.storage import parse_size
from tests.exports.support import files_in
from tests.meter.recordings import RECORDINGS
from tests.meter.support import limited
from tests.meter.traffic import busy, steady
from tests.support import run_flowlab


@pytest.fixture
def temporary_files(monkeypatch):
    made, make = [], storage._mapped_file
    monkeypatch.setattr(
        storage, "_mapped_file", lambda size, folder: made.append(folder) or make(size, folder)
    )
    return made


@pytest.mark.parametrize("name", ["routed", "joined backwards"])
def test_the_same_bytes_with_every_array_on_disk(lab, shrink_batches, monkeypatch, temporary_files, name):
    recording = RECORDINGS[name](busy(1))
    paths = [*map(lab.save, recording.values() if isinstance(recording, dict) else [recording])]
    shrink_batches(piece_packets=500, batch_flows=500, batch_packets=2000)
    flowlab.build(paths, out=lab.folder / "roomy", features="cic,sequence")
    assert not temporary_files
    monkeypatch.setattr(storage, "SMALL_ARRAY", 0)
    flowlab.build(paths, out=lab.folder / "tight", features="cic,sequence", memory="1MB")
    assert {folder.parent for folder in temporary_files} == {lab.folder}
    assert files_in(lab.folder / "tight") == files_in(lab.folder / "roomy")


def test_memory_that_is_let_go_is_used_again(lab, shrink_batches, temporary_files):
    shrink_batches(piece_packets=100, batch_flows=200, batch_packets=1000)
    path, fixed = lab.save(steady(5000, gap=SECOND)), storage.PROGRAM_BYTES + storage.THREAD_BYTES
    lab.build_files([path], jobs=1, memory=fixed + 50_000)  # its packets alone take 200,000
    assert not temporary_files
    lab.build_files([path], jobs=1, memory=fixed + 50_000, active_timeout=0)
    assert temporary_files


def test_a_full_disk_is_a_clear_error_that_loses_nothing(lab):
    path, out = lab.save(steady(100)), lab.folder / "out"
    flowlab.build(path, out=out)
    before = files_in(lab.folder)
    done = run_flowlab("build", path, "--out", out, "--force", "--memory", "1MB", **limited("FSIZE", 2**22))
    assert (done.returncode, "Free some space there, or raise --memory" in done.stderr) == (2, True)
    assert files_in(lab.folder) == before


@pytest.mark.parametrize(
    ("size", "wanted"), [("2GB", 2e9), ("1.5 GiB", 1.5 * 2**30), ("800m", 8e8), (".5G", 5e8), (3e9, 3e9)]
)
def test_sizes(size, wanted):
    assert parse_size(size) == wanted


@pytest.mark.parametrize("size", ["2", "lots", "0GB", "-1GB", "2,5GB", 0])
def test_what_is_no_size(size):
    with pytest.raises(FlowlabError, match="--memory"):
        parse_size(size)
