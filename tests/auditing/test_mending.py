"""mended.yaml. The test of a mended pack is that it labels the flows as they really are."""

import difflib

import pandas as pd
import pytest

import flowlab
from flowlab.auditing.flow_store import IDENTITY
from flowlab.labels.engine.check import check_pack
from flowlab.report.audit import audit_report, audit_summary
from flowlab.report.render.text import as_text
from flowlab.truth.packs import load_pack
from tests.auditing.testbed import ATTACKER, SERVER, by_check, flows
from tests.support import needs_real_data

HEAD = "timezone: UTC\ncovers: always\n"
FLOOD = f"label: Flood, src: {ATTACKER}, dst_port: 80, start: 2024-03-05 10:00"

pytestmark = pytest.mark.usefixtures("no_page")


def mend(source, rules, folder, **options):
    """The text of the mended pack, and the labels that it gives."""
    flowlab.audit(source, rules=rules, out=folder / "audit", **options)
    mended = folder / "audit" / "mended.yaml"
    assert not [each for each in check_pack(load_pack(mended)) if each.severity == "error"]
    flowlab.label(source, rules=mended, out=folder / "labelled")
    return mended.read_text(encoding="utf-8"), flowlab.read(folder / "labelled")["label"].to_pylist()


def is_left_alone(bed):
    found = flowlab.audit(bed.flows, rules=bed.write_pack(), out=bed.folder / "audit")
    return not found.corrections and not (bed.folder / "audit" / "mended.yaml").exists()


FAULTS = {
    "window-edge": {"start": "2024-03-05 10:02:00", "end": "2024-03-05 10:14:59"},
    "rule-clock": {"start": "2024-03-05 22:00:00", "end": "2024-03-05 22:19:59"},
    "rule-nat": {"src": ["198.51.100.7", "198.51.100.9"], "dst": "198.51.100.8"},
    "rule-direction": {"src": SERVER, "dst": ATTACKER},
}


@pytest.mark.parametrize("is_labelled", [True, False])
@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_is_mended_with_its_evidence(bed, check, is_labelled):
    truth = bed.flows.label.tolist()
    bed.flood |= FAULTS[check]
    if not is_labelled:
        bed.forget_labels()
    source, pack = bed.flows, bed.write_pack()
    before = pack.read_bytes()
    text, labels = mend(source, pack, bed.folder)
    assert labels == truth
    assert f"# {check}: " in text
    assert pack.read_bytes() == before


def test_a_wrong_zone_moves_the_whole_pack(bed):
    bed.pack |= {"timezone": "+03:00", "covers": "always"}
    text, labels = mend(bed.flows, bed.write_pack(), bed.folder)
    assert labels == bed.flows.label.tolist()
    assert "clock_offset: 10800\n" in text


def test_backward_flows_that_are_stored_as_the_attack(bed):
    bed.add(3, "10:05", "10:06", "Flood", src_ip=SERVER, dst_ip=ATTACKER, src_port=80, dst_port=40000)
    bed.flood["direction"] = "forward"
    assert mend(bed.flows, bed.write_pack(), bed.folder)[1] == bed.flows.label.tolist()


def test_a_slow_attack_is_followed_past_its_window(bed):
    bed.add(30, "16:00", "17:27", "Slow", dst_port=21)
    truth = bed.flows.label.tolist()
    bed.pack["classes"]["Slow"] = "Brute"
    bed.pack["rules"].append(bed.rule("slow", "Slow", "16:00", "16:45", dst_port=21))
    bed.forget_labels()
    assert mend(bed.flows, bed.write_pack(), bed.folder)[1] == truth


def test_traffic_that_fills_a_short_capture_does_not_stretch_a_window(bed):
    bed.flows = flows(181, "09:55", "10:25", "BENIGN")
    bed.forget_labels()
    assert is_left_alone(bed)


def test_a_stray_label_does_not_stretch_a_window_over_other_traffic(bed):
    bed.flood["end"] = "2024-03-05 10:14:59"
    bed.add(20, "10:40", "10:50", "BENIGN")
    bed.add(1, "11:00", "11:00", "Flood")
    assert mend(bed.flows, bed.write_pack(), bed.folder)[1] == [*bed.flows.label[:-1], "BENIGN"]


def test_two_flows_that_no_label_confirms_move_no_edge(bed):
    bed.forget_labels()
    bed.flood["end"] = "2024-03-05 10:19:35"
    assert is_left_alone(bed)


def test_a_correction_that_would_break_the_pack_is_only_named(bed, caplog):
    caplog.set_level("INFO")
    bed.pack["covers"] = {"start": "2024-03-05 12:00", "end": "2024-03-05"}
    bed.flood |= FAULTS["rule-clock"]
    assert is_left_alone(bed)
    assert "Not corrected: Corrected (12 h earlier)" in caplog.text


def test_only_the_corrected_lines_change_and_attempts_follow(bed):
    lines = [
        "# My own note.",
        *HEAD.splitlines(),
        "rules:",
        f"  - src: {ATTACKER}  # Kali",
        "    label: Flood",
        "    dst_port: 80",
        "    start: 2024-03-05 10:00",
        "    end: 2024-03-05 10:14",
        "    rules:",
        "      - {id: brief, attempted: faulty, where: duration < 0.5}",
        "      - id: flood",
    ]
    (pack := bed.folder / "mine.yaml").write_bytes("\r\n".join(lines).encode("utf-16"))
    text, labels = mend(bed.flows, pack, bed.folder)
    assert labels.count("Flood") == 120
    end = "end: 2024-03-05 10:19:50.000001999Z"
    changes = [line for line in difflib.ndiff(lines, text.splitlines()) if line[0] in "+-"]
    assert [line for line in changes if not line[1:].strip().startswith("#")] == [
        "-       - {id: brief, attempted: faulty, where: duration < 0.5}",
        f"+       - {{id: brief, {end}, attempted: faulty, where: duration < 0.5}}",
        f"+         {end}",
    ]
    assert not [line for line in changes if line.startswith("- #")]


def test_a_value_that_other_rules_refer_to_stays_theirs(bed):
    (pack := bed.folder / "mine.yaml").write_text(
        f"{HEAD}rules:\n- {{id: flood, {FLOOD}, end: &end 2024-03-05 10:14}}\n"
        "- {id: early, label: Early, protocol: udp, end: *end}\n"
    )
    labels = pd.Series(mend(bed.flows, pack, bed.folder)[1])
    assert (labels == "Flood").sum() == 120
    assert bed.flows.start_time[labels == "Early"].max() < pd.Timestamp("2024-03-05 10:15Z")


def test_an_attack_log_is_mended_with_its_options_and_its_text_stays_text(bed):
    name = "Flood: {a} #b 'c' &d"
    bed.set("Flood", 120, label=name)
    log = bed.folder / "log\u2028rules: [].csv"
    log.write_text(
        "attacker,victim,start,end,attack\n"
        f"{ATTACKER},{SERVER},2024-03-05 10:50,2024-03-05 11:00,{name}\n"
        f"198.51.100.7,{SERVER},2024-03-05 14:50,2024-03-05 15:10,Guessing\n"
    )
    text, labels = mend(bed.flows, log, bed.folder, timezone="Europe/Paris", slack=5, clock_offset=600)
    assert labels == bed.flows.label.tolist()
    assert {"slack: 5", "clock_offset: 600"} <= set(text.splitlines())


@pytest.mark.parametrize("form", ["connections", "flows"])
def test_the_clock_of_a_table_is_measured(bed, form):
    rows = bed.flows[bed.flows.label != "BENIGN"] if form == "connections" else bed.flows
    truth = rows.assign(start_time=rows.start_time - pd.Timedelta(seconds=97))
    if form == "connections":
        truth.assign(end_time=truth.start_time).to_csv(path := bed.folder / "truth.csv", index=False)
    else:
        truth.to_parquet(path := bed.folder / "truth.parquet")
    text, labels = mend(bed.flows, path, bed.folder)
    assert labels == bed.flows.label.tolist()
    assert "1 min 37 s later" in text


def test_the_pack_is_never_written_over(bed):
    bed.flood["end"] = "2024-03-05 10:14:59"
    source, pack = bed.write()
    flowlab.audit(source, rules=pack, out=bed.folder / "audit")
    with pytest.raises(flowlab.FlowlabError, match="which is read"):
        flowlab.audit(
            source, rules=bed.folder / "audit" / "mended.yaml", out=bed.folder / "audit", force=True
        )


def test_a_fault_of_the_datasets_own_pack_leads_the_summary(bed):
    bed.flood["end"] = "2024-03-05 10:14:59"
    source, pack = bed.write()
    flowlab.label(source, rules=pack, out=bed.folder / "dataset")
    found = flowlab.audit(bed.folder / "dataset")
    assert found.failures("window-edge") and not found.failures("unclaimed-attacker")
    assert as_text(audit_summary(found)).splitlines()[:2] == [
        "Gravest finding: 1 attack runs past a window's edge, by 30 flows: Flood.",
        "The labels were made from 'pack'. For a second opinion, name another truth with --rules.",
    ]
    assert [block.title for block in audit_report(found).blocks] == ["Timeline", "Findings"]


@needs_real_data
@pytest.mark.parametrize("hidden", [[], ["label"]])
def test_the_mended_lycos_pack_leaves_no_goldeneye_row_benign(cicids2017, tmp_path, hidden):
    mend(cicids2017[[*IDENTITY, "label"]].drop(columns=hidden), "cicids2017-lycos", tmp_path)
    labelled = flowlab.read(tmp_path / "labelled").to_pandas()
    published = cicids2017.label.to_numpy()[labelled.source_row - 1]
    assert labelled.label[published == "DoS GoldenEye"].tolist() == ["DoS GoldenEye"] * 2500
    assert set(labelled.label[published == "BENIGN"]) == {"BENIGN"}


@needs_real_data
def test_the_official_schedule_is_mended_for_nat(cicids2017, tmp_path):
    flows = cicids2017[[*IDENTITY, "label"]]
    before = flowlab.audit(flows, rules="cicids2017-official", out=tmp_path / "audit")
    after = flowlab.audit(flows, rules=tmp_path / "audit" / "mended.yaml")
    assert "rule-nat" not in by_check(after)
    assert after.outcomes["disagree"] < before.outcomes["disagree"] / 2
