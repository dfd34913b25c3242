"""The counts and the stage through the commands, on synthetic captures."""

import json
import shutil

import dpkt
import pandas as pd
import pyarrow as pa
import pytest

import flowlab
from fixtures.files import Frame, pcap
from flowlab import FlowlabError
from flowlab.context.window import NAMES
from tests.context import reference
from tests.context.support import SECOND, START
from tests.live.support import WEDNESDAY, of_type, replayed, watching
from tests.meter.support import WEEK
from tests.support import call_flowlab

ME, YOU = bytes([203, 0, 113, 66]), bytes([203, 0, 113, 1])


def capture(path, packets):
    """Each is a SYN, given by its sender, receiver and port. A hundred come in a second."""
    frames = []
    for number, (sender, receiver, port) in enumerate(packets):
        segment = dpkt.tcp.TCP(sport=40000, dport=port, flags=dpkt.tcp.TH_SYN)
        packet = dpkt.ip.IP(src=sender, dst=receiver, p=6, id=number, data=segment)
        frames.append(Frame(START + number * SECOND // 100, bytes(dpkt.ethernet.Ethernet(data=packet))))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pcap(frames))
    return path


def scan(path, scanner=ME, ports=300):
    return capture(path, [(scanner, YOU, port) for port in range(1, ports + 1)])


def flood(path):
    return capture(
        path, [(bytes([198, 18, number // 200, number % 200]), YOU[:3] + b"\2", 80) for number in range(400)]
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    flowlab.build(pcap_dir=WEEK, out=folder / "week")
    flowlab.train(folder / "week", folder / "model")
    return folder / "model"


def by_id(table):
    return dict(zip(table["flow_id"].to_pylist(), table.select(NAMES).to_pylist(), strict=True))


def test_every_way_in_gives_the_defined_counts(tmp_path):
    flowlab.build(WEDNESDAY, out=tmp_path / "counted", features="context", jobs=2)
    assert call_flowlab("verify", tmp_path / "counted").returncode == 0
    built = flowlab.read(tmp_path / "counted")
    rows = built.to_pandas().astype({"start_time": "int64", "end_time": "int64"}).to_dict("records")
    defined = [each or dict.fromkeys(NAMES, 0) for each in reference.counts(rows)]
    assert built.select(NAMES).to_pylist() == defined

    streamed = pa.Table.from_batches(flowlab.flows(WEDNESDAY, features="context", jobs=1))
    built.drop_columns(list(NAMES)).to_pandas().sample(frac=1).to_csv(tmp_path / "shuffled.csv", index=False)
    from_text = flowlab.read(tmp_path / "shuffled.csv", features=["context"])
    events = of_type("flow", replayed(WEDNESDAY, tmp_path, features="context"))
    watched = pa.Table.from_pylist([event["flowlab"] for event in events])
    assert by_id(streamed) == by_id(from_text) == by_id(watched) == by_id(built)


def test_a_restarted_watcher_remembers_its_window(tmp_path):
    whole = capture(tmp_path / "whole.pcap", [(ME, YOU, port) for port in range(1, 6001)]).read_bytes()
    (folder := tmp_path / "captures").mkdir()
    for packets in (5000, 6000):
        (folder / "0.pcap").write_bytes(whole[: 24 + (len(whole) - 24) // 6000 * packets])
        with watching(folder, features="context", state=tmp_path / "state") as watcher:
            watcher.until(lambda event: event.get("status", {}).get("flows"))
            watcher.until_read(5000 if packets == 5000 else 1000)
            rows = [event["flowlab"] for event in of_type("flow", watcher.stop())]
    assert 1000 < len(rows) < 6000
    assert all(row["pair_failed_ports"] == row["dst_port"] for row in rows)


@pytest.mark.parametrize(
    ("attack", "family", "evidence"),
    [
        (scan, "PortScan", "300 ports tried in 60 s"),
        (flood, "DDoS", "400 hosts sent failed flows to one host in 60 s"),
    ],
)
def test_an_attack_is_one_incident_with_its_evidence(attack, family, evidence, model, tmp_path):
    path = attack(tmp_path / "attack.pcap")
    flowlab.predict(model, path, tmp_path / "events.json")
    written = list(map(json.loads, (tmp_path / "events.json").read_bytes().splitlines()))
    for events in (written, replayed(path, tmp_path, model=model)):
        [closed] = [
            each["incident"] for each in of_type("incident", events) if each["incident"]["state"] == "close"
        ]
        assert (closed["family"], closed["evidence"]) == (family, evidence)


def test_evaluate_takes_folders_of_captures_and_tells_the_stages_share(model, tmp_path):
    scan(tmp_path / "labs/scan/a.pcap"), flood(tmp_path / "labs/flood/b.pcap")
    with pytest.raises(FlowlabError, match="--rules by-folder"):
        flowlab.evaluate(model, tmp_path / "labs", tmp_path / "out")
    result = flowlab.evaluate(model, tmp_path / "labs", tmp_path / "out", rules="by-folder")
    by = result["test"]["stage"]["detected"]
    assert {name: each["flows"] for name, each in result["test"]["alerts"].items()} == {
        "scan": 300,
        "flood": 400,
    }
    assert by["stage_alone"] + by["both"] == 700 - 7 - 19  # each attack's first flows come before its count
    assert "Stage alone" in (tmp_path / "out/report.html").read_text("utf-8")


def signs(model, capture):
    flowlab.predict(model, capture, capture.with_suffix(".parquet"), force=True)
    return pd.read_parquet(capture.with_suffix(".parquet"))["evidence"].count()


def test_tuning_raises_the_limit_of_its_own_host_alone_until_it_is_tuned_on_others(model, tmp_path, no_page):
    tuned = shutil.copytree(model, tmp_path / "model")
    before = json.loads((model / "metrics.json").read_bytes())["test"]["stage"]
    own, other = scan(tmp_path / "own.pcap"), scan(tmp_path / "other.pcap", ME[:3] + b"\7")
    after = flowlab.thresholds(tuned, benign_traffic=scan(tmp_path / "usual.pcap", ports=150))["test"][
        "stage"
    ]
    assert (signs(tuned, own), signs(tuned, other)) == (0, 293)
    flowlab.thresholds(tuned, fn_cost=20)
    assert signs(tuned, own) == 0
    assert flowlab.thresholds(tuned, validation_rows=True, fn_cost=10)["test"]["stage"] == before != after
    assert signs(tuned, own) == 293


def test_a_victims_benign_flow_in_a_file_of_its_own_raises_no_limit(model, tmp_path, no_page):
    tuned, attack = shutil.copytree(model, tmp_path / "model"), flood(tmp_path / "flood.pcap")
    flows = flowlab.read(attack, rules="by-file", to="pandas").drop(columns=["family", "is_attack"])
    flowlab.thresholds(tuned, [flows[:-1], flows[-1:].assign(label="BENIGN", duration=0.123)])
    assert signs(tuned, attack) == 381


def test_the_report_says_that_the_stage_is_off_without_addresses(model, tmp_path):
    flows = flowlab.read(scan(tmp_path / "scan.pcap"), rules="by-file", to="pandas").drop(columns="src_ip")
    assert flowlab.evaluate(model, flows, tmp_path / "out")["test"]["stage"] is None
    assert "across flows is off" in (tmp_path / "out/report.html").read_text("utf-8")


def test_rules_cannot_read_the_counts_while_flows_are_built(tmp_path):
    (pack := tmp_path / "pack.yaml").write_text(
        "covers: always\nrules:\n- {id: scan, label: Scan, where: pair_flows > 9}\n"
    )
    with pytest.raises(FlowlabError, match="flowlab label"):
        flowlab.build(path := scan(tmp_path / "scan.pcap"), out=tmp_path / "out", rules=pack)
    flowlab.build(path, out=tmp_path / "counted", features="context", rules="none")
    flowlab.label(tmp_path / "counted", out=tmp_path / "out", rules=pack)
    assert sum(flowlab.read(tmp_path / "out")["is_attack"].to_pylist()) == 291
