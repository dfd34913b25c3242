"""However a source arrives, the findings are the same; and every form of truth can be audited."""

import shutil
import tempfile
from dataclasses import asdict

import pandas as pd
import pytest

import flowlab
from flowlab.auditing.checks import repeats
from flowlab.auditing.features import sample
from tests.auditing.testbed import ATTACKER, SERVER, by_check, picked


def faulty(bed):
    bed.flood["end"] = "2024-03-05 10:14:59"
    bed.guessing["src"] = "198.51.100.7"
    bed.add(30, "16:00", "16:01", "BENIGN", src_ip=SERVER, dst_ip=ATTACKER)
    bed.flows["ttl"] = bed.flows.label.map({"Flood": 64}).fillna(128)
    bed.flows["sensor"] = "north"
    bed.set("BENIGN", 3, duration=float("inf"))
    bed.flows = pd.concat([bed.flows, bed.flows[::50]]).sample(frac=1, random_state=0, ignore_index=True)


def without_places(audit):
    findings = [asdict(each) for each in audit.findings]
    for example in (row for each in findings for row in each["examples"]):
        del example["flow"]
        example.pop("same_as", None)
    return findings, audit.matrix, audit.timeline


def test_many_batches_give_the_findings_of_one(bed, monkeypatch):
    faulty(bed)
    whole = bed.audit()
    expected = {"rule-nat", "window-edge", "unclaimed-attacker", "duplicate-rows", "give-away", "non-finite"}
    assert expected <= set(by_check(whole))
    monkeypatch.setattr(repeats, "_SORTED_AT_ONCE", 300)
    frames = [bed.flows[start : start + 97] for start in range(0, len(bed.flows), 97)]
    assert without_places(flowlab.audit(frames, rules=bed.folder / "pack.yaml")) == without_places(whole)


def test_a_give_away_found_in_a_sample_is_counted_in_all_flows(bed, monkeypatch):
    monkeypatch.setattr(sample, "MOST_FLOWS", 150)
    bed.flows["ttl"] = bed.flows.label.map({"Flood": 64}).fillna(128)
    bed.set("BENIGN", 1, ttl=64)
    found = bed.findings()["give-away"]
    assert picked(found.details, "label", "precision", "recall") == [("Flood", 120 / 121, 1)]
    bed.set("BENIGN", 4, ttl=64)
    assert "give-away" not in bed.findings()


def test_temporary_files_go_where_the_user_says_and_are_removed(bed, monkeypatch):
    (folder := bed.folder / "a=1 [*]'").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert bed.audit().outcomes["agree"] == 840
    assert not list(folder.iterdir())


def test_a_rule_may_test_a_column_that_is_named_like_one_of_the_audits(bed):
    bed.flows["Outcome"] = bed.flows["stored"] = (bed.flows.label == "Flood").astype(int)
    bed.pack["extra_columns"] = ["stored"]
    bed.flood |= {"where": "stored == 1", "end": "2024-03-05 10:14:59"}
    assert bed.findings()["window-edge"].flows == 30


def test_a_part_that_fails_its_hash_is_refused(week, tmp_path):
    copy = shutil.copytree(week, tmp_path / "copy")
    part = min((copy / "flows").glob("*.parquet"))
    contents = bytearray(part.read_bytes())
    contents[len(contents) // 2] ^= 1
    part.write_bytes(contents)
    with pytest.raises(flowlab.FlowlabError, match=part.name):
        flowlab.audit(copy, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("no_page")
def test_labels_by_folder(bed):
    bed.flows["folder"] = bed.flows.label
    bed.set("Flood", 3, label="BENIGN")
    for name, flows in bed.flows.groupby("folder"):
        (bed.folder / "sorted" / name).mkdir(parents=True)
        flows.drop(columns="folder").to_csv(bed.folder / "sorted" / name / "flows.csv", index=False)
    audit = flowlab.audit(bed.folder / "sorted", rules="by-folder", out=bed.folder / "sorted" / "audit")
    assert (audit.outcomes["agree"], audit.outcomes["disagree"]) == (837, 3)


def test_flows_that_another_tools_log_does_not_mention_are_unchecked(bed):
    bed.flows[10:].to_parquet(bed.folder / "truth.parquet")
    bed.set("Guessing", 2, label="BENIGN")
    audit = bed.audit(rules=bed.folder / "truth.parquet")
    assert (audit.outcomes["unchecked"], audit.outcomes["disagree"]) == (10, 2)
    assert "does not know the class of 10 flows" in by_check(audit)["unchecked"].meaning


def test_a_notebook_shows_the_findings_as_text_in_a_table(bed):
    bed.flood |= {"label": "<b>", "end": "2024-03-05 10:14:59"}
    del bed.pack["classes"]
    bed.set("Flood", 120, label="<b>")
    page = bed.audit()._repr_html_()
    assert "<td>window-edge</td>" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
