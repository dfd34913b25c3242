"""Live flows are the rows of `build`, in Suricata's form, and come out in time."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path
from random import Random

import pytest

import flowlab
from fixtures.files import SECOND, Frame, pcap
from flowlab import FlowlabError
from flowlab.live.eve import EventLog
from tests.live.support import (
    WEDNESDAY,
    built_rows,
    of_type,
    replayed,
    rows_of,
    watching,
    watching_as_command,
)
from tests.meter.traffic import busy, steady
from tests.support import call_flowlab


@pytest.mark.parametrize("seed", range(3))
def test_a_pipe_with_disorder_inside_the_window_gives_the_rows_of_build(lab, seed, monkeypatch):
    monkeypatch.setattr("flowlab.meter.capture.reader.CHUNK_BYTES", 4096)
    monkeypatch.setattr("flowlab.meter.fed.BEAT", 0)
    random = Random(seed)
    capture = lab.save(sorted(busy(seed, 600), key=lambda frame: frame.time + random.randrange(4 * SECOND)))
    events = replayed(capture, lab.folder)
    assert rows_of(events) == built_rows(capture)
    assert len(of_type("flow", events)) == events[-1]["status"]["flows"] == len(rows_of(events))


def test_its_flow_records_read_back_as_the_same_flows(tmp_path):
    replayed(WEDNESDAY, tmp_path, out=tmp_path / "eve.json")
    flowlab.build(WEDNESDAY, out=tmp_path / "built", rules="none")
    columns = ["flow_id", "src_ip", "start_time", "end_time", *(each.name for each in flowlab.FEATURES)]
    live, built = (
        flowlab.read(tmp_path / name, columns=columns).sort_by("flow_id") for name in ("eve.json", "built")
    )
    assert live.to_pylist() == built.to_pylist()


def test_the_wall_clock_ends_a_flow_on_a_silent_link(tmp_path, short_window):
    os.mkfifo(tmp_path / "pipe")
    with watching(tmp_path / "pipe", idle_timeout=0.1) as watcher, (tmp_path / "pipe").open("wb") as pipe:
        sent = time.monotonic()
        pipe.write(pcap(steady(1)))
        pipe.flush()
        flow = watcher.until(lambda event: event["event_type"] == "flow")
    assert time.monotonic() - sent > 0.1 + short_window
    assert flow["flow"]["reason"] == "timeout"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_writes_out_the_open_flows_and_exits_with_0(stop, lab):
    capture = lab.save(steady(50))
    with watching_as_command("-", stdin=subprocess.PIPE) as (process, watcher):
        process.stdin.write(capture.read_bytes())
        process.stdin.flush()
        assert watcher.until_read(50)["status"]["flows"] == 0
        process.send_signal(stop)
        watcher.until(lambda _: False)
        assert process.wait() == 0
    assert rows_of(watcher.events) == built_rows(capture)


def test_runs_on_a_pipe_that_share_a_log_share_no_id(tmp_path):
    runs = [rows_of(replayed(pcap(steady(20)), tmp_path, out=tmp_path / "eve.json")) for _ in range(2)]
    lines = map(json.loads, (tmp_path / "eve.json").read_bytes().splitlines())
    assert len(rows_of(lines)) == len(runs[0]) + len(runs[1]) > 0


def test_damage_in_a_pipe_is_counted_and_passed_over(tmp_path):
    frames = steady(200)
    content = bytearray(pcap(frames))
    record = len(pcap(frames[:100]))
    content[record : record + 16] = b"\xff" * 16
    status = replayed(bytes(content), tmp_path)[-1]["status"]
    assert (status["packets"], status["damaged_bytes"]) == (199, 16 + len(frames[100].data))


def test_text_in_a_pipe_is_refused(tmp_path):
    with pytest.raises(FlowlabError, match="Pipe in pcap"):
        replayed(b"12:00:00.000000 IP 10.0.0.1.80 > 10.0.0.2.4000: Flags [S]\n" * 9, tmp_path)


def test_packets_from_beyond_the_window_are_counted(tmp_path):
    frames = steady(300, gap=SECOND)
    status = replayed(pcap([*frames, Frame(frames[0].time + 1000, frames[1].data)]), tmp_path)[-1]["status"]
    assert status["late"] == 1


def test_the_log_follows_logrotate_and_mends_half_a_line(tmp_path):
    path = tmp_path / "eve.json"
    path.write_text('{"timestamp":"cut sho')
    log = EventLog(path)
    log.write([{"timestamp": 1}])
    path.rename(tmp_path / "eve.json.1")
    log.write([{"timestamp": 2}])
    assert (tmp_path / "eve.json.1").read_text().splitlines()[1:] == ['{"timestamp":1}']
    assert path.read_text() == '{"timestamp":2}\n'
    log.close()


def test_events_are_not_appended_to_another_kind_of_file(lab):
    capture = lab.save(steady(3))
    with pytest.raises(FlowlabError, match="not an EVE log"):
        next(flowlab.watch(lab.folder, out=capture))
    assert capture.read_bytes() == pcap(steady(3), nano=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "Name one thing"), ([WEDNESDAY], "is a file"), (["-", "--filter", "udp"], "is for --interface")],
)
def test_wrong_usage_names_the_cure(arguments, message):
    done = call_flowlab("watch", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_named_pipe_without_a_writer_gives_status_and_can_be_stopped(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with watching(tmp_path / "pipe") as watcher:
        watcher.until_read(0)
        assert watcher.stop()[-1]["status"]["packets"] == 0


def test_a_pipe_that_closes_before_its_header_is_an_error_unless_the_watcher_is_stopping(tmp_path):
    with pytest.raises(FlowlabError, match="nothing was written"):
        replayed(b"", tmp_path)
    stop = threading.Event()
    stop.set()
    events = flowlab.watch(os.devnull, stop=stop)
    assert [event["status"]["packets"] for event in events] == [0]


def test_a_full_disk_names_the_log(tmp_path):
    if not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    with pytest.raises(OSError, match="/dev/full"):
        replayed(pcap(steady(3)), tmp_path, out="/dev/full")
