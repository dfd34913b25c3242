"""A folder of rotating captures, and going on after a restart."""

import gzip
import json
import os
import threading

import pytest

import flowlab
from fixtures.files import pcap, pcapng
from flowlab import FlowlabError
from tests.live.support import built_rows, rows_of, watching
from tests.meter.traffic import busy, by_time

FRAMES = by_time(frame._replace(time=frame.time // 1000 * 1000) for frame in busy(5, 900))[:900]
SLICES = [FRAMES[start : start + 300] for start in range(0, 900, 300)]
# The wall clock may end the last flows, which in a file end with the capture.
UNSTABLE = ("capture", "end_reason")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "captures").mkdir()
    return tmp_path / "captures"


@pytest.fixture
def expected(lab):
    rows = built_rows(lab.save(FRAMES))
    return {key: {name: row[name] for name in row if name not in UNSTABLE} for key, row in rows.items()}


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_flows_continue_across_files_that_grow_and_rotate(folder, expected, write):
    (folder / "notes.txt").write_text("not a capture")
    with watching(folder) as watcher:
        for number, frames in enumerate(SLICES):
            content = write(frames)
            with (folder / f"ring{number % 2}").open("wb") as file:  # the third is written over the first
                file.write(content[: len(content) // 2])
                file.flush()
                watcher.until_read(300 * number + 1)
                file.write(content[len(content) // 2 :])
            watcher.until_read(300 * (number + 1))
        events = watcher.stop()
    assert rows_of(events, UNSTABLE) == expected
    assert (events[-1]["status"]["flows"], events[-1]["status"]["lost_files"]) == (len(expected), 0)


def test_files_are_read_in_order_of_time_and_a_compressed_copy_counts_once(folder, expected):
    (folder / "c.gz").write_bytes(gzip.compress(pcap(SLICES[0])))
    (folder / "b").write_bytes(pcap(SLICES[1]))
    (folder / "b.gz").write_bytes(gzip.compress(pcap(SLICES[1])))
    (folder / "a").write_bytes(pcap(SLICES[2]))
    with watching(folder) as watcher:
        watcher.until_read(900)
        events = watcher.stop()
    assert (rows_of(events, UNSTABLE), events[-1]["status"]["packets"]) == (expected, 900)


def test_a_file_that_is_removed_unread_is_counted(folder):
    for number, frames in enumerate(SLICES):
        (folder / str(number)).write_bytes(pcap(frames))
    events = flowlab.watch(folder, status_every=1e-9)
    next(events)
    (folder / "1").unlink()
    status = next(each["status"] for each in events if each.get("status", {}).get("packets") == 600)
    assert status["lost_files"] == 1


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_restart_loses_nothing_and_repeats_under_the_same_id(
    folder, tmp_path, expected, is_killed, monkeypatch
):
    outputs = {"out": tmp_path / "eve.json", "keep": tmp_path / "kept"}
    (folder / "0").write_bytes(pcap(SLICES[0]))
    (folder / "1").write_bytes(pcap(SLICES[1][:100]))
    if is_killed:
        monkeypatch.setattr("flowlab.live.watcher.CHECKPOINT_SECONDS", 0)
        events = flowlab.watch(folder, status_every=1e-9, **outputs)
        next(each for each in events if each.get("status", {}).get("packets") == 400)
        events.close()
    else:
        with watching(folder, **outputs) as watcher:
            watcher.until_read(400)
            watcher.stop()
    (folder / "0").unlink()
    (folder / "1").write_bytes(pcap(SLICES[1]))
    (folder / "2").write_bytes(pcap(SLICES[2]))
    with watching(folder, **outputs) as watcher:
        watcher.until_read(600 if is_killed else 500)
        watcher.stop()
    assert rows_of(map(json.loads, outputs["out"].read_bytes().splitlines()), UNSTABLE) == expected
    assert flowlab.verify(outputs["keep"])["ok"]
    for source in outputs.values():
        rows = flowlab.read(source, columns=["flow_id", "pkt_count"]).sort_by("flow_id").to_pylist()
        assert rows == [{"flow_id": key, "pkt_count": expected[key]["pkt_count"]} for key in sorted(expected)]


def test_a_state_serves_one_watcher_with_one_set_of_timeouts(folder, tmp_path):
    (folder / "0").write_bytes(pcap(SLICES[0]))
    with watching(folder, state=tmp_path / "state") as watcher:
        watcher.until_read(300)
        with pytest.raises(FlowlabError, match="Another watcher"):
            next(flowlab.watch(folder, state=tmp_path / "state"))
        watcher.stop()
    with pytest.raises(FlowlabError, match="other timeouts"):
        next(flowlab.watch(folder, state=tmp_path / "state", idle_timeout=5))


def test_another_dataset_is_not_added_to(folder, week_copy):
    with pytest.raises(FlowlabError, match="new folder"):
        next(flowlab.watch(folder, keep=week_copy))


def test_a_name_that_once_held_no_capture_is_read_when_it_does(folder):
    (folder / "ring0").write_bytes(bytes(512))
    with watching(folder) as watcher:
        watcher.until_read(0)
        (folder / "ring0").write_bytes(pcap(SLICES[0]))
        assert watcher.until_read(300)


def test_a_file_that_went_while_the_watcher_was_down_is_counted_once(folder, tmp_path):
    lost = []
    for number, frames in enumerate(SLICES[:2]):
        (folder / os.fsdecode(b"caf\xe9")).write_bytes(pcap(frames))
        for _ in range(number + 1):
            with watching(folder, state=tmp_path / "state") as watcher:
                watcher.until_read(300 if len(lost) < 2 else 0)
                lost.append(watcher.stop()[-1]["status"]["lost_files"])
    assert lost == [0, 1, 0]


def test_an_error_in_mid_sweep_leaves_the_last_checkpoint(folder, tmp_path, expected, monkeypatch):
    def no_room(*_):
        raise FlowlabError("no room")

    (folder / "0").write_bytes(pcap(FRAMES))
    out = tmp_path / "eve.json"
    with monkeypatch.context() as broken, pytest.raises(FlowlabError, match="no room"):
        broken.setattr("flowlab.meter.fed.rows_of", no_room)
        list(flowlab.watch(folder, out=out))
    with watching(folder, out=out) as watcher:
        watcher.until_read(900)
        assert rows_of(watcher.stop(), UNSTABLE) == expected


def test_a_kept_dataset_that_is_moved_away_starts_anew(folder, tmp_path, expected, monkeypatch):
    monkeypatch.setattr("flowlab.live.kept.PART_ROWS", 1)
    (folder / "0").write_bytes(pcap(FRAMES))
    stop = threading.Event()
    events = flowlab.watch(folder, keep=tmp_path / "kept", stop=stop)
    next(events)
    (tmp_path / "kept").rename(tmp_path / "monday")
    stop.set()
    list(events)
    assert len(flowlab.read([tmp_path / "monday", tmp_path / "kept"])) == len(expected)
