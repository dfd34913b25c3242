"""A watcher with a model: the alerts of `predict`, in Suricata's form, and a model that is kept right."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from functools import partial

import dpkt
import pandas as pd
import pyarrow as pa
import pytest

import flowlab
from fixtures import schedule
from fixtures.files import Frame, pcap
from fixtures.generate import Day
from fixtures.schedule import office
from flowlab import FlowlabError
from flowlab.meter.features.sets import community_id
from tests.live.support import WEDNESDAY, of_type, replayed, watching
from tests.meter.support import WEEK
from tests.support import REAL_DATA, ROOT, call_flowlab, needs_real_data, run_flowlab


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensor")
    flowlab.build(pcap_dir=WEEK, out=folder / "cicids2017")
    flowlab.train(folder / "cicids2017", out=folder / "model")
    return folder


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "model", tmp_path / "model")


def test_its_alerts_are_those_of_predict(model, tmp_path):
    events = replayed(WEDNESDAY, tmp_path, model=model, max_alerts=0)
    flowlab.predict(model, WEDNESDAY, tmp_path / "rows.parquet")
    rows = pd.read_parquet(tmp_path / "rows.parquet").query("alert").set_index("flow_id")
    alerts = {each["flow_id"]: each for each in of_type("alert", events)}
    assert len(rows) > 100
    for name, ours in (("predicted_family", "family"), ("confidence", "confidence")):
        assert {key: each["flowlab"][ours] for key, each in alerts.items()} == rows[name].to_dict()
    assert {len(each["flowlab"]["top_features"]) for each in alerts.values()} == {3}

    flowlab.predict(model, WEDNESDAY, tmp_path / "events.json", explain=3, max_alerts=0)
    written = map(json.loads, (tmp_path / "events.json").read_bytes().splitlines())
    assert {each["flow_id"]: each for each in of_type("alert", written)} == alerts


def test_alerts_beyond_the_cap_are_counted_in_their_incident(model, tmp_path):
    events = replayed(WEDNESDAY, tmp_path, model=model, max_alerts=2)
    closed = [
        each["incident"] for each in of_type("incident", events) if each["incident"]["state"] == "close"
    ]
    assert sum(each["alerts"] for each in closed) == events[-1]["status"]["alerts"] > 5 * len(closed)
    assert sum(each["alerts"] - each["alerts_not_shown"] for each in closed) == len(of_type("alert", events))


@needs_real_data
@pytest.mark.parametrize("name", ["cid-combined.pcap.gz", "cid-icmp6.pcap", "igmp-ip-options.pcap"])
def test_an_alerts_community_id_is_that_of_its_flow(name):
    rows = pa.Table.from_batches(flowlab.flows(REAL_DATA / "captures" / name, features="community-id"))
    ours, theirs = (community_id.of_rows(rows, has_our_ports=each).to_pylist() for each in (True, False))
    assert ours == rows["community_id"].to_pylist()
    has_ports = (protocol in (6, 17, 132) for protocol in rows["protocol"].to_pylist())
    assert theirs == [each if is_known else None for each, is_known in zip(ours, has_ports, strict=True)]


def test_a_model_that_is_still_being_copied_is_taken_up_once_it_is_whole(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with watching(tmp_path / "pipe", model=model) as watcher:
        watcher.until_read(0)
        (model / "weights").rename(tmp_path / "weights")
        (model / "model.json").touch()
        assert watcher.until(lambda event: "model" in event)["model"]["state"] == "refused"
        (tmp_path / "weights").rename(model / "weights")
        assert watcher.until(lambda event: "model" in event)["model"]["state"] == "loaded"


def test_an_incident_that_comes_again_after_a_kill_keeps_its_id(model, tmp_path, monkeypatch):
    """The second run cuts its sweep into other pieces, so other alerts come first."""
    rows = pa.Table.from_batches(flowlab.flows(WEDNESDAY, rules="cicids2017")).to_pandas()
    start = rows.query("label == 'DoS Hulk'")["start_time"].min().value
    with WEDNESDAY.open("rb") as file:
        frames = [Frame(int(time * 10**9), data) for time, data in dpkt.pcap.UniversalReader(file)]
    frames = [each for each in frames if 0 <= each.time - start < 290 * 10**9]
    (folder := tmp_path / "captures").mkdir()
    (folder / "0").write_bytes(pcap(frames))
    runs = []
    for batch_flows in (1000, 3):
        monkeypatch.setattr("flowlab.meter.assemble.flows.BATCH_FLOWS", batch_flows)
        with closing(flowlab.watch(folder, model=model, state=tmp_path / "state")) as events:
            runs.append(next(each for each in events if each.get("incident", {}).get("family") == "DoS"))
    assert runs[0]["incident"]["incident_id"] == runs[1]["incident"]["incident_id"]


def types_of(record, prefix=""):
    for name, value in record.items():
        yield prefix + name, type(value)
        if isinstance(value, dict) and name not in ("metadata", "flowlab"):
            yield from types_of(value, f"{prefix}{name}.")


@needs_real_data
@pytest.mark.parametrize(("kind", "protocol"), [("alert", "TCP"), ("flow", "TCP"), ("flow", "UDP")])
def test_records_have_the_fields_and_types_of_real_ones(kind, protocol, model, tmp_path):
    real = map(json.loads, (REAL_DATA / "other" / "suricata-eve.json").read_bytes().splitlines())
    ours = replayed(WEDNESDAY, tmp_path, model=model if kind == "alert" else None)
    real, ours = (
        [dict(types_of(each)) for each in of_type(kind, events) if each["proto"] == protocol]
        for events in (real, ours)
    )
    known = defaultdict(set)
    for name, value_type in (item for record in real for item in record.items()):
        known[name].add(value_type)
    always = set.intersection(*map(set, real)) - {"app_proto"}  # we do not dissect applications
    assert ours
    for record in ours:
        assert always <= record.keys()
        assert all(value_type in known[name] for name, value_type in record.items() if name in known)
        assert record.keys() - known.keys() <= {"flowlab", "community_id", "tcp.ecn", "tcp.cwr", "tcp.urg"}


def test_other_timeouts_than_the_models_are_refused(model):
    with pytest.raises(FlowlabError, match="Leave --idle-timeout out"):
        next(flowlab.watch("-", model=model, idle_timeout=5))


def test_a_changed_model_is_taken_up_and_a_damaged_one_is_not(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with watching(tmp_path / "pipe", model=model) as watcher:
        with (tmp_path / "pipe").open("wb") as pipe:
            pipe.write(WEDNESDAY.read_bytes()[:100])
            pipe.flush()
            flowlab.thresholds(model, fn_cost=1e6)
            assert watcher.until(lambda event: "model" in event)["model"]["state"] == "loaded"
            expected = flowlab.predict(model, WEDNESDAY, tmp_path / "rows.parquet")
            (model / "model.json").write_text("{")
            assert watcher.until(lambda event: "model" in event)["model"]["state"] == "refused"
            pipe.write(WEDNESDAY.read_bytes()[100:])
        watcher.until(lambda _: False)
    status = watcher.events[-1]["status"]
    assert (status["flows"], status["alerts"]) == (expected["flows"], expected["alerts"])


def test_traffic_unlike_the_training_traffic_is_drift(model, tmp_path, monkeypatch):
    monkeypatch.setattr("flowlab.live.alerts.DRIFT_FLOWS", 150)
    usual, attacked = (
        replayed(WEEK / name, tmp_path, model=model) for name in ("Monday-WorkingHours.pcap", WEDNESDAY)
    )
    assert (usual[-1]["status"]["flows"] >= 150, of_type("drift", usual)) == (True, [])
    assert of_type("drift", attacked)[0]["drift"]["features_moved"] > 10


def test_the_guide_to_a_sensor(trained, model, tmp_path, no_page):
    (tmp_path / "cicids2017").symlink_to(trained / "cicids2017")
    day = Day("2021-03-03")  # the model has seen none of its flows
    links = (link for scene in [*office(), *schedule.WEEK[WEDNESDAY.name][1]()] for link in day.play(scene))
    (tmp_path / "today.pcap").write_bytes(
        pcap(sorted(frame for link in links for piece in link.pieces for frame in piece))
    )
    (tmp_path / "other-labs" / "flood").mkdir(parents=True)
    shutil.copy(tmp_path / "today.pcap", tmp_path / "other-labs" / "flood")
    page = (ROOT / "docs" / "guides" / "run-a-sensor.md").read_text("utf-8")
    for language, block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page):
        if language == "python":
            subprocess.run([sys.executable, "-c", block], cwd=tmp_path, check=True)
            sheet = pd.read_csv(tmp_path / "verdicts.csv").assign(verdict="confirmed")
            (tmp_path / "verdicts.csv").write_text(sheet.to_csv(index=False) + "none,,,,,,benign\n")
            continue
        command, is_piped, _ = block.partition(" < ")
        with (tmp_path / "today.pcap").open("rb") as capture:
            run = partial(run_flowlab, stdin=capture) if is_piped else call_flowlab
            done = run(*shlex.split(command)[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    reviewed = flowlab.read(tmp_path / "reviewed", to="pandas")
    assert reviewed.is_attack.tolist() == reviewed.incident_id.notna().tolist()
    assert (tmp_path / "candidate" / "report.html").is_file()
