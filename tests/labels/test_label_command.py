import json

import pyarrow.parquet as pq
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.report.labels import coverage_notice, label_summary
from flowlab.report.render.text import as_text
from flowlab.report.rules import explanation_text
from flowlab.truth.packs import load_pack
from tests.labels.support import pack_of, written
from tests.support import ROOT, call_flowlab
from tests.truth.test_ground_truth import HEADER, ROW

WEEK = ROOT / "fixtures" / "week"
LABELS = ["label", "family", "is_attack", "attempted", "rule"]
OTHER_TOOL = """\
src_ip,src_port,dst_ip,dst_port,protocol,start_time,label
172.16.0.1,1,192.168.10.50,80,6,2017-07-05 13:43Z,DoS Hulk
172.16.0.1,2,192.168.10.50,80,6,2017-07-05 13:51Z,BENIGN
172.16.0.1,3,192.168.10.50,81,6,2017-07-05 13:51Z,BENIGN
192.168.10.8,54119,205.174.165.73,444,6,2017-07-06 17:45Z,BENIGN
172.16.0.1,4,192.168.10.50,80,6,2017-08-05 13:51Z,BENIGN
"""


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week") / "dataset"
    flowlab.build(pcap_dir=WEEK, out=folder)
    return folder


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("rules", "attempted"), [("cicids2017-liu", "benign"), ("cicids2017-lycos", "keep"), ("none", "keep")]
)
def test_labelling_again_gives_the_dataset_that_a_build_would(week, tmp_path, rules, attempted):
    built = flowlab.build(pcap_dir=WEEK, out=tmp_path / "built", rules=rules, attempted=attempted)
    labelled = flowlab.label(week, out=tmp_path / "labelled", rules=rules, attempted=attempted)
    assert labelled == built
    assert files(tmp_path / "labelled") == files(tmp_path / "built")


def test_in_place_labelling_keeps_the_users_files_and_refuses_to_lose_rows(week, tmp_path):
    copy = tmp_path / "copy"
    flowlab.label(week, rules="none", out=copy)
    notes = written(copy, "mine", "notes.txt")
    before = files(copy)
    with pytest.raises(FlowlabError, match="Pass --force"):
        flowlab.label(copy, rules="cicids2017", out=copy)
    with pytest.raises(FlowlabError, match="would lose them for good"):
        flowlab.label(copy, rules="cicids2017-lycos", out=copy, force=True)
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.label(min((copy / "flows").iterdir()), rules="none", out=copy, force=True)
    assert files(copy) == before
    assert list(tmp_path.iterdir()) == [copy]

    flowlab.label(copy / "flows", rules="cicids2017", out=copy, force=True)
    flowlab.label(copy, rules=copy / "rules" / "cicids2017.yaml", out=copy, force=True)
    assert notes.read_text() == "mine"
    assert files(copy / "flows") == files(week / "flows")
    assert files(copy / "rules") == files(week / "rules")


def test_flows_that_were_dropped_earlier_stay_counted(week, tmp_path, caplog):
    first = flowlab.label(week, rules="cicids2017", attempted="drop", out=tmp_path / "first")
    second = flowlab.label(tmp_path / "first", rules="cicids2017-lycos", out=tmp_path / "second")
    third = flowlab.label(tmp_path / "second", rules="none", out=tmp_path / "third")
    everything = len(pq.read_table(week / "flows"))
    assert everything > first["flows"] > second["flows"] == third["flows"]
    assert all(each["flows"] + sum(each["dropped"].values()) == everything for each in (first, second, third))
    assert f"An earlier labelling dropped {everything - first['flows']} flows" in caplog.text


def test_a_damaged_part_is_not_given_a_new_hash(week, tmp_path):
    flowlab.label(week, rules="none", out=tmp_path / "copy")
    part = max((tmp_path / "copy" / "flows").iterdir())
    part.write_bytes(part.read_bytes()[:50] + b"?" + part.read_bytes()[51:])
    with pytest.raises(FlowlabError, match=f"{part.name} is not the file that the manifest lists"):
        flowlab.label(tmp_path / "copy", rules="none", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_two_datasets_get_new_ids_and_keep_their_connections(week, tmp_path):
    flowlab.label(week, rules="none", out=tmp_path / "twin")
    flowlab.label([week, tmp_path / "twin"], rules="cicids2017", out=tmp_path / "both")
    one, both = (pq.read_table(each / "flows").to_pandas() for each in (week, tmp_path / "both"))
    assert both.flow_id.is_unique
    assert both.source_flow_id.tolist() == one.flow_id.tolist() * 2
    assert (
        both.set_index("flow_id").source_flow_id[both.connection_id].tolist()
        == one.connection_id.tolist() * 2
    )
    assert both.connection_id.nunique() == 2 * one.connection_id.nunique()


def test_another_tools_rows_are_labelled_as_far_as_they_can_be(tmp_path):
    source = written(tmp_path, OTHER_TOOL, "flows.csv")
    done = call_flowlab("label", source, "--rules", "cicids2017", "--out", tmp_path / "out")
    table = pq.read_table(tmp_path / "out" / "flows")
    assert table["label"].to_pylist() == [None, "DoS Hulk", "BENIGN", "Infiltration", None]
    assert table["attempted"].to_pylist() == [None, None, False, True, None]
    assert table["source_row"].to_pylist() == [2, 3, 4, 5, 6]
    assert table.column_names[-5:] == LABELS
    assert "(undecidable) 1" in " ".join(done.stdout.split())
    assert "lacks bwd_byte_count" in done.stderr and "needed by rule 'ftp-patator-empty'" in done.stderr

    again = flowlab.label(tmp_path / "out", rules="cicids2017", out=tmp_path / "again")
    assert (again["undecidable"], again["unlabelled"]) == (1, 2)


def test_a_source_without_the_columns_that_decide_is_counted(tmp_path):
    source = written(tmp_path, "dst_port,protocol,start_time\n80,6,2017-07-05 13:51Z\n", "flows.csv")
    manifest = flowlab.label(source, rules="cicids2017", out=tmp_path / "out")
    assert (manifest["undecidable"], manifest["rules"]["lacking"]["src_ip"]) == (1, 1)
    assert "the flows lack" in as_text(label_summary(manifest))


def test_the_summary_says_when_the_pack_covers_nothing(week, tmp_path):
    pack = pack_of(tmp_path, "id: a, label: A", head="covers: {start: 2020-01-01Z, end: 2020-01-02Z}")
    manifest = flowlab.label(week, rules=pack.path, out=tmp_path / "out")
    assert "covers 2020-01-01 00:00 to 2020-01-02 23:59 UTC" in coverage_notice(manifest)
    assert "flowlab rules init" in coverage_notice(manifest)
    unmatched = flowlab.label(week, rules=written(tmp_path, HEADER + ROW, "truth.csv"), out=tmp_path / "gt")
    assert "No attack in the list of connections truth.csv matches any flow" in coverage_notice(unmatched)
    liu = flowlab.label(week, rules="cicids2017-liu", out=tmp_path / "liu")
    assert coverage_notice(liu) is None
    assert "idle timeout of 120 s; these flows have 30 s" in as_text(label_summary(liu))


def test_explain_agrees_with_the_stored_label_of_each_rules_flows(week):
    flows = pq.read_table(week / "flows").to_pandas().fillna({"rule": ""}).drop_duplicates("rule")
    assert len(flows) > 20
    for flow in flows[::4].itertuples():
        why = flowlab.explain(week, flow.flow_id)
        assert (why.label, why.deciding.rule.id if why.deciding else "") == (flow.label, flow.rule)
        assert "differs" not in explanation_text(why)


def test_explain_uses_the_datasets_own_copy_of_a_ground_truth(tmp_path):
    source = written(tmp_path, HEADER + ROW.replace("10:00:00Z", "10:00:01.25Z"), "flows.csv")
    truth = written(tmp_path, HEADER + ROW, "truth.csv")
    flowlab.label(source, rules=truth, out=tmp_path / "out")
    truth.unlink()
    assert "row 2 has this 5-tuple" in explanation_text(flowlab.explain(tmp_path / "out", 1))
    assert load_pack(tmp_path / "out" / "rules" / "truth.csv").rules[0].label == "Scan"


@pytest.mark.parametrize(
    ("row", "phrases"),
    [
        (2, ["Label: undecidable", "May match first: hulk", "known only to 1 min"]),
        (3, ["Label: DoS Hulk", "Stored label: BENIGN, which differs", "Decided by: hulk (DoS Hulk; line"]),
        (4, ["no rule claims it", "Near miss: hulk", "NO  dst_port == 80  [dst_port is 81"]),
        (
            "flows.csv:5",
            ["Near miss: infiltration ", "row 3 has this 5-tuple; the flow starts 4.439 min too late"],
        ),
        (6, ["outside the time that cicids2017 covers"]),
    ],
)
def test_explain_shows_the_deciding_rule_and_what_failed(tmp_path, row, phrases):
    text = explanation_text(flowlab.explain(written(tmp_path, OTHER_TOOL, "flows.csv"), row))
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def test_explain_says_when_only_the_direction_is_wrong(tmp_path):
    pack = pack_of(tmp_path, "id: a, label: A, src: 192.168.10.50, dst: 172.16.0.1, direction: forward")
    done = call_flowlab("explain", written(tmp_path, OTHER_TOOL, "flows.csv"), 2, "--rules", pack.path)
    assert "NO  direction: forward  [the flow is recorded the other way round]" in done.stdout


def test_explain_refuses_an_unknown_or_ambiguous_flow(tmp_path):
    for name in ("a.csv", "b.csv"):
        written(tmp_path, OTHER_TOOL, name)
    with pytest.raises(FlowlabError, match="has no flow 99"):
        flowlab.explain(tmp_path, 99)
    with pytest.raises(FlowlabError, match=r"a\.csv:2 or b\.csv:2"):
        flowlab.explain(tmp_path, 2)


def test_the_summary_says_when_a_pack_covers_the_flows_but_finds_no_attack(week, tmp_path):
    rules = ["id: dns, label: BENIGN, dst_port: 53", "id: a, label: A, src: 203.0.113.9"]
    pack = pack_of(tmp_path, *rules, head="covers: {start: 2017-07-03Z, end: 2017-07-07Z}")
    manifest = flowlab.label(week, rules=pack.path, out=tmp_path / "out")
    assert manifest["rules"]["flows_by_rule"]["dns"]
    assert "No attack rule of pack matches any flow" in coverage_notice(manifest)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_manifest_that_has_lost_parts_loses_no_rows(week, tmp_path, kept):
    copy = tmp_path / "copy"
    manifest = flowlab.label(week, rules="none", out=copy)
    written(copy, json.dumps(manifest | {"parts": manifest["parts"][:kept]}), "manifest.json")
    with pytest.raises(FlowlabError, match="is damaged"):
        flowlab.label(copy, rules="cicids2017", out=copy, force=True)
    with pytest.raises(FlowlabError, match="is damaged"):
        flowlab.export(copy, out=tmp_path / "out.csv")
    assert len(pq.read_table(copy / "flows")) == manifest["flows"]


def test_each_file_keeps_its_own_clock_in_a_dataset(tmp_path):
    exact = written(tmp_path, OTHER_TOOL.replace("13:43Z", "13:43:15.25Z"), "exact.csv")
    first = flowlab.label(
        [written(tmp_path, OTHER_TOOL, "minutes.csv"), exact], rules="cicids2017", out=tmp_path / "first"
    )
    assert first["undecidable"] == 1
    assert flowlab.label(tmp_path / "first", rules="cicids2017", out=tmp_path / "again") == first
    assert flowlab.audit(tmp_path / "first").outcomes["undecidable"] == 1
    outcomes = [flowlab.explain(tmp_path / "first", flow_id).outcome for flow_id in (1, 6)]
    assert outcomes == ["undecidable", "labelled"]
    joined = flowlab.label(
        [tmp_path / "first", tmp_path / "again"], rules="cicids2017", out=tmp_path / "both"
    )
    assert joined["undecidable"] == flowlab.audit(tmp_path / "both").outcomes["undecidable"] == 2


def test_the_summary_names_an_attack_rule_that_matches_nothing_in_captured_time(week, tmp_path):
    pack = pack_of(
        tmp_path,
        "id: works, label: A, src: 172.16.0.1",
        "id: beaten, label: A, dst: 192.168.10.50, src: 172.16.0.0/24, dst_port: 21",
        "id: mistyped, label: B, src: 172.16.0.11, start: 2017-07-05, end: 2017-07-05",
        "id: at-night, label: B, src: 172.16.0.12, start: 2017-07-05 02:00, end: 2017-07-05 03:00",
        "id: attempt, label: A, src: 172.16.0.11, attempted: startup",
        "id: exception, label: BENIGN, src: 172.16.0.13",
    )
    built = flowlab.build(pcap_dir=WEEK, rules=pack.path, out=tmp_path / "built")
    assert built["rules"]["silent"] == ["mistyped"]
    done = call_flowlab("label", week, "--rules", pack.path, "--out", tmp_path / "out")
    assert "match nothing, though flows start in their time: mistyped." in done.stdout.splitlines()[-1]
    assert "match nothing" not in as_text(label_summary(json.loads((week / "manifest.json").read_text())))


def test_another_tools_manifest_does_not_make_a_folder_a_dataset(tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    written(theirs, OTHER_TOOL, "flows.csv")
    written(theirs, '{"files": ["flows.csv"]}', "manifest.json")
    assert flowlab.label(theirs, rules="cicids2017", out=tmp_path / "out")["flows"] == 5
