"""The command as users run it: which pack it takes, what it writes, and how it exits."""

import json
import re
import shutil
from itertools import product

import pandas as pd
import pytest

import flowlab
from flowlab.auditing.flow_store import IDENTITY
from tests.auditing.testbed import by_check, picked
from tests.support import REAL_DATA, ROOT, call_flowlab, needs_real_data, run_flowlab

WEEK = ROOT / "fixtures" / "week"
CIC = REAL_DATA / "cicids2017"


def test_files_summary_and_exit_codes(bed, tmp_path):
    bed.set("Flood", 2, label="=1+1")
    source, pack = bed.write()
    command = ["audit", source, "--rules", pack, "--out"]
    passed = call_flowlab(*command, tmp_path / "one", "--fail-on", "rule-nat")
    failed = call_flowlab(*command, tmp_path / "two", "--fail-on", "error")
    assert (passed.returncode, failed.returncode) == (0, 1)
    assert failed.stdout.startswith("2 of 840 labels (0.24%) disagree with pack.")
    assert "disagreement" in failed.stderr
    for name in ("report.html", "audit.json", "changes.csv"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()
    assert json.loads((tmp_path / "one" / "audit.json").read_bytes())["outcomes"]["disagree"] == 2
    changes = pd.read_csv(tmp_path / "one" / "changes.csv").to_dict("records")
    assert picked(changes, "row", "change", "stored_label", "pack_label", "rule") == [
        (602, "label", "'=1+1", "Flood", "flood"),
        (603, "label", "'=1+1", "Flood", "flood"),
    ]


def test_a_mistyped_gate_is_refused_before_any_work(tmp_path):
    done = call_flowlab("audit", tmp_path / "absent.csv", "--out", tmp_path / "out", "--fail-on", "warnings")
    assert "Did you mean 'warning'?" in done.stderr
    assert done.returncode == 2


def test_a_severity_takes_in_the_graver_ones(bed):
    bed.set("Flood", 2, fwd_byte_count=0)
    audit = bed.audit()
    gates = ("error", "warning", "note", "empty-attacks", "give-away")
    assert [bool(audit.failures(gate)) for gate in gates] == [False, True, True, True, False]


def test_no_flows_is_an_error_and_writes_nothing(bed, tmp_path):
    bed.flows = bed.flows[:0]
    with pytest.raises(flowlab.FlowlabError, match="no flows"):
        bed.audit(out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_unknown_source_gets_no_pack(bed, tmp_path):
    audit = bed.audit(rules=None, out=tmp_path / "out")
    assert (audit.pack, audit.outcomes) == (None, {})
    assert "not checked against a pack" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("attempted", ["keep", "benign", "drop"])
def test_a_dataset_is_audited_by_its_own_pack_and_settings(bed, tmp_path, attempted):
    bed.pack["rules"].insert(0, bed.flood | {"id": "brief", "attempted": "faulty", "where": "duration < 0.1"})
    source, pack = bed.write()
    flowlab.label(source, rules=pack, out=tmp_path / "dataset", attempted=attempted)
    pack.unlink()
    audit = flowlab.audit(tmp_path / "dataset")
    assert (audit.pack, audit.pack_origin, audit.outcomes["agree"]) == ("pack", "stored", audit.flows)
    assert not audit.failures("error", "attempted-differs")


def test_published_flows_are_recognised_by_their_days(week, tmp_path):
    pd.read_parquet(week / "flows").to_parquet(tmp_path / "flows.parquet")
    audit = flowlab.audit(tmp_path / "flows.parquet")
    assert (audit.pack, audit.pack_origin, audit.outcomes["agree"]) == (
        "cicids2017",
        "recognised",
        audit.flows,
    )


@pytest.mark.parametrize("rules", ["cicids2017-lycos", "cicids2017-official"])
@pytest.mark.usefixtures("no_page")
def test_changes_are_those_that_labelling_again_makes(week, tmp_path, rules):
    flowlab.audit(week, rules=rules, out=tmp_path / "audit")
    flowlab.label(week, rules=rules, out=tmp_path / "again")
    old, new = (pd.read_parquet(each / "flows").set_index("flow_id") for each in (week, tmp_path / "again"))
    changes = pd.read_csv(tmp_path / "audit" / "changes.csv", index_col="flow_id")
    assert set(changes.index[changes.change == "dropped"]) == set(old.index) - set(new.index)
    changed = new[new.label != old.label[new.index]]
    assert len(changed)
    assert changes.pack_label[changes.change == "label"].to_dict() == changed.label.to_dict()


def test_the_timeline_holds_every_flow_on_its_local_day(bed):
    bed.pack["timezone"] = "+10:00"  # midnight falls at 14:00 UTC
    days = bed.audit().timeline.days
    local = bed.flows.groupby([bed.flows.start_time.dt.tz_convert("+10:00").dt.day, "label"]).size()
    drawn = {
        (5 + number, lane.label): sum(lane.flows) for number, day in enumerate(days) for lane in day.lanes
    }
    assert {key: count for key, count in drawn.items() if count} == local.to_dict()


def test_other_timeouts_than_the_packs(week, tmp_path):
    assert "timeouts" not in by_check(flowlab.audit(week))
    flowlab.build(WEEK / "Tuesday-WorkingHours.pcap", out=tmp_path / "built", idle_timeout=60)
    found = by_check(flowlab.audit(tmp_path / "built"))["timeouts"]
    assert picked(found.details, "timeout", "pack", "flows") == [("idle", "30 s", "60 s")]


@needs_real_data
def test_lycos_ends_goldeneye_and_ssh_early(cicids2017):
    found = by_check(flowlab.audit(cicids2017[[*IDENTITY, "label"]], rules="cicids2017-lycos"))
    assert picked(found["window-edge"].details, "label", "window", "flows")[:2] == [
        ("DoS GoldenEye", "ends early", 259),
        ("SSH-Patator", "ends early", 11),
    ]
    assert not {"rule-clock", "rule-nat", "rule-direction", "rule-service"} & set(found)


@needs_real_data
def test_the_official_schedule_is_blamed_on_nat(cicids2017):
    first = flowlab.audit(cicids2017[[*IDENTITY, "label"]], rules="cicids2017-official").findings[0]
    assert first.check == "rule-nat"
    assert picked(first.details, "correction") == [("src 172.16.0.1",)] * 13


@needs_real_data
def test_lius_own_rules_raise_no_error(cicids2017):
    audit = flowlab.audit(cicids2017, rules="cicids2017-liu")
    assert (audit.outcomes["agree"], audit.failures("error")) == (21_786, [])


@needs_real_data
def test_rows_without_addresses_are_unchecked():
    audit = flowlab.audit(CIC / "original" / "seven-families.csv")
    assert audit.outcomes["unchecked"] == audit.flows == 6311
    assert "constant-columns" in by_check(audit)


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        *product(["src_ip", "dst_port", "protocol", "start_time", "duration", "label"], ["some", "all"]),
        ("start_time", "one"),
    ],
)
def test_empty_cells_lose_no_flow_and_make_no_disagreement(bed, column, rows):
    bed.guessing["src"] = "198.51.100.7"  # so that the search for causes meets them too
    bed.flows = bed.flows[600:601] if rows == "one" else bed.flows[:720]
    bed.flows[column] = bed.flows[column].astype(object).mask((bed.flows.index % 7 == 0) | (rows != "some"))
    audit = bed.audit()
    assert (sum(audit.outcomes.values()), audit.outcomes["disagree"]) == (len(bed.flows), 0)


def test_no_report_replaces_the_dataset_that_it_is_about(week, tmp_path):
    copy = shutil.copytree(week, tmp_path / "copy")
    with pytest.raises(flowlab.FlowlabError, match="which is read"):
        flowlab.audit(copy, out=copy, force=True)
    with pytest.raises(flowlab.FlowlabError, match="which is read"):
        flowlab.diff(week, copy / "flows", out=copy, force=True)
    assert flowlab.read(copy) == flowlab.read(week)


@pytest.mark.usefixtures("no_page")
def test_a_report_beside_its_source_is_not_read_as_flows(bed):
    bed.set("Flood", 2, label="BENIGN")
    _, pack = bed.write()
    for _ in range(2):
        found = flowlab.audit(bed.folder, rules=pack, out=bed.folder / "audit", force=True)
        assert found.flows == len(bed.flows)


def test_a_capture_is_audited_in_one_step_and_a_log_is_spoken_of_in_its_own_words(tmp_path):
    log = tmp_path / "attacks.csv"
    log.write_text("Attack,Attacker,Start,End\nSSH,172.16.0.1,2017-07-04 14:05,2017-07-04 15:15\n")
    capture = ROOT / "fixtures" / "week" / "Tuesday-WorkingHours.pcap"
    found = flowlab.audit(capture, rules=log, timezone="America/Halifax", out=tmp_path / "out")
    assert (found.findings[0].check, found.corrections) == ("window-edge", 1)
    assert sum(sum(lane.disagreeing) for lane in found.timeline.days[0].lanes) == found.findings[0].flows
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "No row claims" in page and "labels agree" not in page
    assert not re.search(r"\b([Pp]ack|Rule)\b|\$|`", page)
    saved = {"tables/window-edge.csv", "tables/window-edge.tex", "figures/timeline-2017-07-04.pdf"}
    assert all((tmp_path / "out" / name).is_file() for name in saved)


@pytest.mark.parametrize("attempted", ["benign", "drop"])
def test_a_capture_is_labelled_as_the_audit_is_told(attempted):
    found = flowlab.audit(WEEK / "Thursday-WorkingHours.pcap", attempted=attempted)
    assert found.outcomes["agree"] == found.flows


def test_named_rules_that_cover_none_of_a_capture_are_an_error():
    found = flowlab.audit(WEEK / "Tuesday-WorkingHours.pcap", rules="cicids2018-liu")
    assert by_check(found)["unchecked"].severity == "error"


def test_another_process_draws_the_same_timeline(bed, tmp_path):
    source, pack = bed.write()
    done = run_flowlab("audit", source, "--rules", pack, "--out", tmp_path / "there")
    import matplotlib.figure  # noqa: F401 - once it is loaded, charts are drawn in this process

    flowlab.audit(source, rules=pack, out=tmp_path / "here")
    assert done.returncode == 0
    for name in ("report.html", *(f"figures/{each.name}" for each in (tmp_path / "here/figures").iterdir())):
        assert (tmp_path / "there" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()


def test_labels_are_renamed_without_a_pack(bed):
    bed.set("BENIGN", 600, label="Office")
    found = bed.audit(rules="none", benign="Office", label_map={"Guessing": "Flood"})
    assert found.labels == {"BENIGN": 600, "Flood": 240}
