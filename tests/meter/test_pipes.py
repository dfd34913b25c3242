"""Traffic that is still arriving."""

import io
import os
import sys
import threading
import time
from pathlib import Path
from random import Random
from types import SimpleNamespace

import dpkt
import pyarrow as pa
import pytest

import flowlab
from fixtures import frames
from fixtures.files import SECOND, Frame, pcap
from flowlab.meter import array_files, fed
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import Framer
from flowlab.meter.fed import FedMeter, FedState
from flowlab.schema.settings import FlowSettings
from tests.meter.recordings import RECORDINGS, in_two_vlans
from tests.meter.support import WEEK, assert_agree, column, flows_of, rows_in, without
from tests.meter.traffic import START, A, B, busy, steady
from tests.reference import flows as reference

needs_fifos = pytest.mark.skipif(sys.platform == "win32", reason="named pipes are made by mkfifo")


@pytest.fixture
def piped(lab):
    """A named pipe, and a thread that writes this content into it and closes it once `until` is set."""

    def pipe_of(content, until=None):
        os.mkfifo(path := lab.folder / f"pipe{next(lab.numbers)}")

        def write():
            with path.open("wb") as pipe:
                pipe.write(content)
                pipe.flush()
                if until:
                    until.wait(60)
                    until.set()

        threading.Thread(target=write, daemon=True).start()
        return path

    return pipe_of


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(fed, "BEAT", 0)
    monkeypatch.setattr(fed, "time", SimpleNamespace(**vars(time) | {"monotonic": lambda: 0}))


def chunk_of(capture, name="live"):
    framer = Framer(salvage=False)
    framer.begin(CaptureFile(Path(name), name))
    return framer.push(pcap(capture, nano=True))


def rows_of(tables):
    return rows_in(pa.concat_tables([each.table for each in tables], promote_options="permissive"))


def restarted(meter, settings):
    array_files.save(meter.state(), saved := io.BytesIO())
    return FedMeter(settings, state=array_files.load(FedState, io.BytesIO(saved.getvalue()), Storage()))


@pytest.mark.parametrize(
    ("seed", "record"),
    [*enumerate([list, in_two_vlans, RECORDINGS["routed into another VLAN"], RECORDINGS["one-way tags"]])],
)
def test_pushed_chunks_give_the_rows_of_the_file_across_restarts(lab, no_pause, seed, record):
    rng, settings = Random(seed), FlowSettings()
    capture = sorted(record(busy(seed, 700)), key=lambda frame: frame.time + rng.randint(0, 5 * SECOND))
    meter, tables = FedMeter(settings), []
    for start in range(0, len(capture), 20):
        tables += meter.feed(chunk_of(capture[start : start + 20]))
        meter = restarted(meter, settings) if start % 200 == 0 else meter
    assert (len(tables) > 10, meter.notes["late"]) == (True, 0)
    assert without(rows_of([*tables, *meter.finish()]), ["capture"]) == without(
        [{name: row[name] for name in tables[0].table.column_names} for row in lab.rows(capture)], ["capture"]
    )


def test_a_restart_keeps_what_a_feature_set_has_noted(lab, no_pause):
    with (WEEK / "Monday-WorkingHours.pcap").open("rb") as file:
        capture = [Frame(int(time * SECOND), data) for time, data in dpkt.pcap.UniversalReader(file)][:600]
    settings = FlowSettings(features=("app",))
    meter, tables = FedMeter(settings), []
    for start in range(0, len(capture), 50):
        tables += meter.feed(chunk_of(capture[start : start + 50]))
        meter = restarted(meter, settings)
    lengths = column(rows_of([*tables, *meter.finish()]), "http_uri_len")
    assert any(lengths)
    assert lengths == column(lab.rows(capture, features="app"), "http_uri_len")


def test_on_a_silent_link_a_flow_comes_out_after_its_timeout_and_the_window(no_pause):
    meter = FedMeter(FlowSettings())
    assert not [*meter.feed(chunk_of([Frame(START, frames.ethernet(frames.udp(A, B)))]))]
    assert not [*meter.wait(35 * SECOND)]
    assert meter.held_packets == 1
    assert column(rows_of(meter.wait(35 * SECOND + SECOND // 2)), "end_reason") == ["idle"]
    assert (meter.frames, meter.held_packets) == (1, 0)


@pytest.mark.parametrize("leap", [40, 3600, 200 * 86_400, 900 * 86_400, -3600])
@pytest.mark.parametrize(("place", "strays"), [(0, 1), (1, 1), (30, 1), (30, 8)])
def test_a_stray_date_ends_no_open_flow(no_pause, leap, place, strays):
    capture = [Frame(START + n * 1000, frames.ethernet(frames.udp(A, B, b"%d" % n))) for n in range(60)]
    stray = Frame(START + leap * SECOND, frames.ethernet(frames.udp(A._replace(port=9), B)))
    capture[place:place] = [stray] * strays
    meter, tables = FedMeter(FlowSettings()), []
    for frame in capture:
        tables += [*meter.feed(chunk_of([frame])), *meter.wait(SECOND)]
    rows = rows_of([*tables, *meter.finish()])
    assert [row["pkt_count"] for row in rows if row["src_port"] == A.port] == [60]


def test_a_leap_that_only_silence_follows_is_believed_in_the_end(no_pause):
    meter = FedMeter(FlowSettings())
    assert not [*meter.feed(chunk_of(steady(20) + steady(1, start=START + 3600 * SECOND)))]
    assert not [*meter.wait(SECOND)]
    assert sum(column(rows_of(meter.wait(36 * SECOND)), "pkt_count")) == 21


def test_the_names_of_old_files_are_let_go(monkeypatch, no_pause):
    monkeypatch.setattr(fed, "_NAMES_KEPT", 4)
    meter, tables = FedMeter(FlowSettings()), []
    for number in range(40):
        packet = frames.ethernet(frames.udp(A._replace(port=number), B))
        tables += meter.feed(chunk_of([Frame(START + number * 10 * SECOND, packet)], f"slice{number}"))
    assert len(meter.state().names) <= 24
    assert column(rows_of([*tables, *meter.finish()]), "capture") == [
        f"slice{number}" for number in range(40)
    ]


@needs_fifos
def test_flows_come_out_while_the_pipe_is_open(piped):
    closed = threading.Event()
    batches = flowlab.flows(piped(pcap(steady(20) + steady(9, start=START + 40 * SECOND)), closed))
    assert (len(next(batches)), closed.is_set()) == (10, False)
    closed.set()
    assert sum(map(len, batches)) == 9


@needs_fifos
def test_a_pipe_builds_the_rows_of_the_file(lab, piped, shrink_batches):
    shrink_batches()
    rng = Random(0)
    path = lab.save(sorted(busy(0), key=lambda frame: frame.time + rng.randint(0, 5 * SECOND)))
    built = lab.build_files([piped(path.read_bytes())])
    assert_agree(built.rows, reference.rows(path))
    assert "late" not in built.notes


@needs_fifos
@pytest.mark.parametrize("command", ["build", "flows"])
def test_what_falls_outside_the_window_is_reported_and_kept(lab, piped, shrink_batches, caplog, command):
    shrink_batches()
    capture = steady(3000, gap=SECOND // 10)
    pipe = piped(pcap([*capture[:100], *capture[103:2900], *capture[100:103], *capture[2900:]]))
    rows = lab.build_files([pipe]).rows if command == "build" else flows_of([pipe])
    assert sum(column(rows, "pkt_count")) == 3000
    assert "3 packets came more than 5 s late" in caplog.text


@needs_fifos
def test_the_pack_is_chosen_from_a_pipes_first_packets(lab, piped):
    path = WEEK / "Tuesday-WorkingHours.pcap"
    built = lab.build_files([piped(path.read_bytes())], rules="auto")
    assert built.manifest["rules"]["name"] == "cicids2017"
    assert without(built.rows) == without(flows_of([path], rules="cicids2017"))
