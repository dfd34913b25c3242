"""Captures, given to the commands that take flows."""

import pytest

import flowlab
from tests.learn.traffic import quick_recipe
from tests.support import ROOT, call_flowlab

TUESDAY = ROOT / "fixtures" / "week" / "Tuesday-WorkingHours.pcap"


@pytest.fixture
def truth(tmp_path):
    log = tmp_path / "attacks.csv"
    log.write_text("Attack,Attacker,Start,End\nGuessing,172.16.0.1,2017-07-04 14:05,2017-07-04 15:15\n")
    return {"rules": log, "timezone": "America/Halifax", "slack": 5}


def test_diff_labels_a_capture_by_the_rules(tmp_path, truth):
    flowlab.build(TUESDAY, out=tmp_path / "built", **truth)
    assert not flowlab.diff(TUESDAY, tmp_path / "built", **truth).has("any")
    assert not flowlab.diff(tmp_path / "built", TUESDAY, **truth).has("any")
    assert flowlab.diff(TUESDAY, tmp_path / "built").has("labels")
    assert not flowlab.diff(tmp_path / "built", tmp_path / "built", **truth | {"slack": 0}).has("any")
    with pytest.raises(flowlab.FlowlabError, match="--slack is for captures"):
        flowlab.diff(tmp_path / "built", tmp_path / "built", slack=5)


def test_thresholds_are_tuned_on_a_capture_as_on_its_dataset(week, tmp_path, monkeypatch):
    monkeypatch.setattr("flowlab.commands.train.write_report", lambda *_: None)
    flowlab.train(week, tmp_path / "model", recipe=quick_recipe(tmp_path))
    capture, rules = ROOT / "tests" / "truth" / "lab.pcap", tmp_path / "lab.csv"
    rules.write_text("Attack,Attacker,Date\nPortScan,192.0.2.66,2025-03-10\n")
    flowlab.build(capture, rules=rules, timezone="UTC", features="cic,sequence:4,app", out=tmp_path / "built")
    direct = flowlab.thresholds(tmp_path / "model", capture, rules=rules, timezone="UTC", dry_run=True)
    built = flowlab.thresholds(tmp_path / "model", tmp_path / "built", dry_run=True)
    assert direct["tuning"] | {"tuned_on": ""} == built["tuning"] | {"tuned_on": ""}


@pytest.mark.parametrize("command", ["label", "combine", "export"])
def test_what_was_lost_is_told_though_no_manifest_is_kept(tmp_path, command):
    folder, whole = tmp_path / "captures", (ROOT / "tests" / "truth" / "lab.pcap").read_bytes()
    folder.mkdir()
    half_an_ip_header = bytes(12) + b"\x08\x00\x45" + bytes(5)
    (folder / "a.pcap").write_bytes(whole + whole[24:32] + (20).to_bytes(4, "little") * 2 + half_an_ip_header)
    (folder / "b.bin").write_bytes(bytes(range(256)))
    done = call_flowlab(command, folder, "--out", tmp_path / "flows.csv", "--quiet")
    assert "skipped 1 packet" in done.stderr and "Passed over b.bin" in done.stderr


def test_a_label_map_with_no_rules_does_not_cost_flows_their_labels(tmp_path):
    (tmp_path / "flows.csv").write_text("duration,label\n1,BENIGN\n2,Scan\n")
    with pytest.raises(flowlab.FlowlabError, match="flowlab combine --label-map"):
        flowlab.label(tmp_path / "flows.csv", label_map={"Scan": "Probe"}, out=tmp_path / "out")
