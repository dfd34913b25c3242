"""A label is proven by the truth or asked about, and the advice in each question can be followed.

lab.pcap is synthetic: three connections from 192.0.2.20, ten seconds apart, then three from 192.0.2.66.
"""

import csv
import datetime
import json
import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.report.labels import label_summary
from flowlab.report.render.text import as_text
from tests.labels.support import capture, stored, written
from tests.support import call_flowlab

CASES, LAB = Path(__file__).parent / "cases", Path(__file__).parent / "lab.pcap"
HEADER = "Date,Attacker,Victim,Start,End,Attack\n"
THREE_AND_THREE = {"BENIGN": 3, "Scan": 3}


@pytest.fixture
def build(tmp_path):
    def build(rules, source=LAB, **options):
        return flowlab.build(source, rules=rules, timezone="UTC", out=tmp_path / "out", force=True, **options)

    return build


def log(folder, *rows):
    return written(folder, HEADER + "".join(f"2025-03-10,{row}\n" for row in rows), "log.csv")


def summary(manifest):
    return as_text(label_summary(manifest))


@pytest.mark.parametrize(
    ("name", "labels", "words"),
    [
        ("heading-row", THREE_AND_THREE, "from the attack log heading-row.csv"),
        ("legitimate", THREE_AND_THREE, "attack log"),
        ("attackers", {"BENIGN": 3, "syn_scan": 3}, "matched no flow: 1 of 2 (row 3)"),
        ("column-twice", {"BENIGN": 3, "PortScan": 3}, "from the labelled flows"),
        ("headed-src", {"Scan": 1}, "does not mention: 5, left unlabelled"),
        ("headed-attacker", {"Scan": 1}, "does not mention: 5, left unlabelled"),
    ],
)
def test_what_the_truth_proves_is_labelled(build, name, labels, words):
    manifest = build(CASES / f"{name}.csv")
    assert manifest["labels"] == labels
    assert words in summary(manifest)


def following_the_advice(tmp_path, *arguments):
    """The labels, once the first option that the refusal names is given."""
    command = "build", *arguments, "--timezone", "UTC", "--out", tmp_path / "out"
    refused = call_flowlab(*command)
    assert refused.returncode == 2
    advice = re.search(r'--[a-z-]+ ("[^"]+"|[\w:=-]+)', refused.stderr.partition("error:")[2])[0]
    assert call_flowlab(*command, *shlex.split(advice)).returncode == 0
    return json.loads((tmp_path / "out" / "manifest.json").read_text())["labels"]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("baseline", THREE_AND_THREE),
        ("day-first", {"BENIGN": 1, "Scan": 1}),
        ("two-labels", {"BENIGN": 3, "Network Scan": 3}),
    ],
)
def test_the_option_in_a_question_answers_it(tmp_path, name, labels):
    assert following_the_advice(tmp_path, LAB, "--rules", CASES / f"{name}.csv") == labels


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "2025-03-10,192.0.2.20,*,*,*,No attack\n2025-03-10,192.0.2.66,*,*,*,Scan\n",
        "Source IP,Src,Victim,Start,End,Attack\n192.0.2.66,192.0.2.20,*,*,*,Scan\n",
        "src_ip,src_port,dst_ip,dst_port,protocol,start_time,end_time,label\n"
        + "".join(
            f"192.0.2.{host},4000{port},192.0.2.10,80,6,2025-03-10 10:00,2025-03-10 10:00,{label}\n"
            for port, (host, label) in enumerate([(20, "Idle")] * 3 + [(66, "Scan")] * 3)
        ),
    ],
    ids=["negated", "two sources", "list of connections"],
)
def test_other_questions_can_be_answered_too(tmp_path, text):
    assert following_the_advice(tmp_path, LAB, "--rules", written(tmp_path, text, "a.csv")) == THREE_AND_THREE


def test_a_benign_word_before_an_attacks_is_asked_about_in_any_table(tmp_path):
    text = (CASES / "column-twice.csv").read_text().replace("BENIGN", "Normal scan")
    labels = following_the_advice(tmp_path, LAB, "--rules", written(tmp_path, text, "flows.csv"))
    assert labels == {"BENIGN": 3, "PortScan": 3}


def test_blank_cells_under_filled_ones_are_asked_about_and_a_star_answers(build, tmp_path):
    with pytest.raises(FlowlabError, match=r"row 3 has no attacker.*Fill it in, or write \*"):
        build(CASES / "merged-cells.csv")
    text = (CASES / "merged-cells.csv").read_text()
    filled = build(written(tmp_path, text.replace(",,,", ",192.0.2.66,192.0.2.10,"), "filled.csv"))
    assert filled["labels"] == {"BENIGN": 3, "Scan": 1, "Guessing": 2}
    assert "two classes claimed: 1" in summary(filled)
    assert build(written(tmp_path, text.replace(",,,", ",*,*,"), "any.csv"))["labels"] == {
        "Scan": 1,
        "Guessing": 5,
    }


@pytest.mark.parametrize("name", ["short-rows.csv", "labels.xml", "events.txt"])
def test_a_file_of_another_kind_is_called_that(build, name):
    with pytest.raises(FlowlabError, match=r"of a kind that flowlab does not read.*an attack log"):
        build(CASES / name)


def test_labelling_stops_at_a_hidden_row_but_not_at_one_said_twice(build, tmp_path):
    with pytest.raises(FlowlabError, match=r"row 3 is shadowed.* row 2"):
        build(CASES / "shadowed.csv")
    assert build(log(tmp_path, *["192.0.2.66,*,10:00,10:00,Scan"] * 2))["labels"] == THREE_AND_THREE
    with pytest.raises(FlowlabError, match="row 3 is shadowed"):
        flowlab.label(tmp_path / "out", rules=CASES / "shadowed.csv", timezone="UTC", out=tmp_path / "again")
    assert (
        flowlab.audit(tmp_path / "out", rules=CASES / "shadowed.csv", timezone="UTC").outcomes["agree"] == 6
    )


def test_a_workbook_with_a_title_headings_and_merged_cells(build, tmp_path):
    book, day = openpyxl.Workbook(), datetime.date(2025, 3, 10)
    for row in [
        ["Our experiment"],
        *csv.reader([HEADER]),
        ["Morning"],
        [day, "192.0.2.66", "192.0.2.10", datetime.time(10, 0, 25), datetime.time(10, 0, 35), "Scan"],
        [None, None, None, datetime.time(10, 0, 36), datetime.time(10, 0, 59), "Guessing"],
    ]:
        book.active.append(row)
    for cells in ("A3:F3", "A4:A5", "B4:B5", "C4:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "log.xlsx")
    assert build(tmp_path / "log.xlsx")["labels"] == {"BENIGN": 3, "Scan": 1, "Guessing": 2}
    assert stored(tmp_path / "out", "rule")[3:] == ["row-4", "row-5", "row-5"]
    book.active["F5"].font = openpyxl.styles.Font(strike=True)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(FlowlabError, match="row 5 is struck through"):
        build(tmp_path / "log.xlsx")


def test_options_about_the_truths_columns_serve_every_source(tmp_path):
    flowlab.build(LAB, out=tmp_path / "dataset")
    flowlab.export(tmp_path / "dataset", out=tmp_path / "flows.csv")
    rules = written(tmp_path, "Who,Victim,Date,Attack,NAT\n192.0.2.66,*,2025-03-10,Scan,192.0.2.1\n", "a.csv")
    options = {"rules": rules, "timezone": "UTC", "column": {"src_ip": "Who"}, "ignore_column": ["NAT"]}
    for source in (LAB, tmp_path / "dataset", tmp_path / "flows.csv"):
        manifest = flowlab.label(source, out=tmp_path / "out", force=True, **options)
        assert manifest["labels"] == THREE_AND_THREE
    assert flowlab.audit(tmp_path / "out", **options).outcomes["agree"] == 6
    assert flowlab.read(LAB, **options)["label"].to_pylist() == stored(tmp_path / "out")


@pytest.mark.parametrize("by_label", [False, True])
def test_unmentioned_overrides_the_form_and_the_dataset_remembers(build, tmp_path, by_label):
    for name, fate, benign in ("heading-row", "unknown", None), ("headed-src", "benign", 5):
        build(CASES / f"{name}.csv", unmentioned=None if by_label else fate)
        flowlab.label(tmp_path / "out", unmentioned=fate if by_label else None, out=tmp_path / name)
        again = flowlab.label(tmp_path / name, out=tmp_path / "again", force=True)
        assert (again["labels"].get("BENIGN"), [*again["rules"]["unmentioned"]]) == (benign, [fate])


def test_a_whole_capture_is_called_benign(build):
    assert build("benign")["labels"] == {"BENIGN": 6}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("map.csv", "old,new\nscan,Recon\nProbe,Recon\nNoise,unknown\n"),
        ("map.csv", "scan,Recon\nProbe,Recon\nNoise,unknown\n"),
        ("map.csv", "to,from\nRecon,scan\nRecon,Probe\nunknown,Noise\n"),
        ("map.yaml", "scan: Recon\nProbe: Recon\nNoise: unknown\n"),
    ],
)
def test_a_label_map_renames_and_merges(build, tmp_path, name, text):
    rows = "192.0.2.66,*,10:00:30,10:00:30,Scan", "192.0.2.66,*,10:00:40,10:00:40,Probe"
    rules, names = log(tmp_path, *rows, "192.0.2.66,*,10:00:50,10:00:50,Noise"), written(tmp_path, text, name)
    assert build(rules, label_map=names)["labels"] == {"BENIGN": 3, "Recon": 2}
    build(rules)
    flowlab.label(tmp_path / "out", label_map=names, out=tmp_path / "mapped")
    flowlab.label(tmp_path / "mapped", label_map={"Recon": "Attack"}, out=tmp_path / "twice")
    assert stored(tmp_path / "twice")[2:] == ["BENIGN", "Attack", "Attack", None]
    assert flowlab.audit(tmp_path / "twice").outcomes["disagree"] == 0


def test_a_label_map_serves_a_shipped_pack(week, tmp_path):
    names = {"FTP-Patator": "Guessing", "SSH-Patator": "Guessing", "Bot": "BENIGN"}
    flowlab.label(week, label_map=names, out=tmp_path / "out")
    families = dict(stored(week, "label", "family"))
    assert stored(tmp_path / "out") == [names.get(label, label) for label in stored(week)]
    assert dict(stored(tmp_path / "out", "label", "family"))["Guessing"] == families["FTP-Patator"]


def test_diff_reads_both_sides_by_the_label_map(build, tmp_path):
    build(CASES / "attackers.csv")
    flowlab.label(tmp_path / "out", label_map={"syn_scan": "Office"}, out=tmp_path / "other")
    command = "diff", tmp_path / "out", tmp_path / "other", "--out", tmp_path / "d", "--force"
    names = written(tmp_path, "old,new\nOffice,syn_scan\n", "map.csv")
    options = [], ["--label-map", names], ["--benign", "Office", "--benign", "syn_scan"]
    assert [call_flowlab(*command, "--fail-on", "labels", *each).returncode for each in options] == [1, 0, 0]


def test_a_mistyped_class_is_refused_and_an_absent_one_is_told(build, tmp_path, caplog):
    with pytest.raises(FlowlabError, match=r"No class is called 'syn_scna'. Did you mean 'syn_scan'"):
        build(CASES / "attackers.csv", label_map={"syn_scna": "Recon"})
    assert build(CASES / "legitimate.csv", benign=["Skype"])["labels"] == THREE_AND_THREE
    assert "No class is called 'Skype'" in caplog.text
    with pytest.raises(FlowlabError, match="Did you mean 'Scan'"):
        flowlab.label(tmp_path / "out", benign=["Scann"], out=tmp_path / "again")


@pytest.mark.parametrize("command", ["audit", "diff", "train"])
def test_a_mistyped_class_is_refused_where_labels_are_only_read(tmp_path, command):
    sources = [CASES / "column-twice.csv"] * (2 if command == "diff" else 1)
    refused = call_flowlab(command, *sources, "--benign", "PortScna", "--out", tmp_path / "out")
    assert refused.returncode == 2
    assert "Did you mean 'PortScan'" in refused.stderr


def test_a_mistyped_column_is_refused_for_every_source(build, tmp_path):
    rules = CASES / "legitimate.csv"
    with pytest.raises(FlowlabError, match="Did you mean 'label'"):
        build(rules, column={"lable": "Attack"})
    build(rules)
    for source in (LAB, tmp_path / "out", CASES / "column-twice.csv"):
        with pytest.raises(FlowlabError, match=r"has no column '[aA]tack'"):
            flowlab.label(source, rules=rules, column={"label": "Atack"}, out=tmp_path / "again")
    with pytest.raises(FlowlabError, match="keeps its columns"):
        flowlab.label(tmp_path / "out", ignore_column=["duration"], out=tmp_path / "again")


def test_a_time_with_dots_is_not_taken_for_a_date(build, tmp_path):
    with pytest.raises(FlowlabError, match=r"row 2: .* could be a date or a time of day"):
        build(log(tmp_path, "192.0.2.66,*,10.10.25,10.10.55,Scan"))


def test_utc_in_a_title_holds_for_a_list_of_connections(tmp_path):
    header = "src_ip,src_port,dst_ip,dst_port,protocol,Start (UTC),End (UTC),label\n"
    row = "192.0.2.66,40003,192.0.2.10,80,6,2025-03-10 10:00,2025-03-10 10:00,Scan\n"
    flows = flowlab.read(LAB, rules=written(tmp_path, header + row, "a.csv"), timezone="Europe/Paris")
    assert flows["label"].to_pylist().count("Scan") == 1


def test_codes_get_their_meaning_from_the_options(build, tmp_path):
    rules = written(tmp_path, "ip,label\n192.0.2.20,1\n192.0.2.66,0\n", "coded.csv")
    build(rules, benign=["1"])
    assert stored(tmp_path / "out")[2:4] == ["BENIGN", "Attack"]
    assert build(rules, label_map={"0": "Scan", "1": "normal"})["labels"] == THREE_AND_THREE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("old,new\nA,B\na,C\n", "row 3: 'a' already becomes 'B'"),
        ("old,new\nA,B\nB,C\n", "row 2: 'B' is itself renamed"),
        ("id,label,family\n1,A,B\n", "needs two columns, headed old,new"),
        ("old,new\nA,\n", "row 2: the new name is missing"),
        ("old,new\nA,7\n", "row 2: '7' does not say"),
    ],
)
def test_a_mistake_in_a_label_map_is_named(build, tmp_path, text, message):
    with pytest.raises(FlowlabError, match=message):
        build("benign", label_map=written(tmp_path, text, "map.csv"))


def lab_of(folder, *names):
    for port, name in enumerate(names):
        capture(folder / name, {"src_port": port})
    return folder


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (("DoS/day1/a.pcap", "Scan/day1/b.pcap"), {"DoS": 1, "Scan": 1}),
        (("Normal/Weibo/a.pcap", "Scan/b.pcap"), {"BENIGN": 1, "Scan": 1}),
        (("Legitimate/a.pcap", "Scan/b.pcap"), {"BENIGN": 1, "Scan": 1}),
    ],
)
def test_by_folder_never_looks_above_what_it_was_given(build, tmp_path, names, labels):
    assert build("by-folder", lab_of(tmp_path / "normal" / "lab", *names))["labels"] == labels


@pytest.mark.parametrize(
    ("given", "names", "labels"),
    [
        ("lab", ("PortScan/slow/a.pcap", "PortScan/normal/b.pcap"), {"PortScan": 2}),
        ("PortScan", ("slow/a.pcap", "normal/b.pcap"), {"PortScan": 2}),
        ("Hydra", ("slow/a.pcap", "normal/b.pcap"), {"Hydra": 2}),
        ("lab", ("DoS/monday/a.pcap", "Scan/monday/b.pcap"), {"DoS": 1, "Scan": 1}),
        ("Benign", ("FTP/a.pcap", "Skype/b.pcap"), {"BENIGN": 2}),
        ("lab", ("Baseline/a.pcap", "Scan/b.pcap"), {"BENIGN": 1, "Scan": 1}),
    ],
)
def test_by_folder_asks_where_a_path_leaves_it_open(tmp_path, given, names, labels):
    assert following_the_advice(tmp_path, lab_of(tmp_path / given, *names), "--rules", "by-folder") == labels


def test_by_folder_on_named_files_archives_and_tables(build, tmp_path):
    lab = lab_of(tmp_path / "normal" / "lab", "DoS/day1/a.pcap", "row-scan/b.pcap")
    labels = {"DoS": 1, "row-scan": 1}
    assert build("by-folder", sorted(lab.rglob("*.pcap")))["labels"] == labels
    assert build("by-folder", shutil.make_archive(lab.with_name("all"), "zip", lab))["labels"] == labels
    for port, path in enumerate(sorted(lab.rglob("*.pcap"))):
        path.with_suffix(".csv").write_text(f"dst_port,duration\n{port},1\n")
        path.unlink()
    assert flowlab.label(lab, rules="by-folder", out=tmp_path / "tables")["labels"] == labels


def test_a_level_counts_from_each_folder_given_and_serves_a_dataset_too(build, tmp_path):
    labs = [lab_of(tmp_path / name, "DoS/slow/a.pcap", f"{name}/Scan/a.pcap") for name in ("x", "y")]
    assert build("by-folder:2", labs)["labels"] == {"slow": 2, "Scan": 2}
    again = flowlab.label(tmp_path / "out", rules="by-folder:1", out=tmp_path / "again")
    assert again["labels"] == {"DoS": 2, "x": 1, "y": 1}


def test_a_pack_that_knows_none_of_the_files_says_so(build, caplog):
    build("ctu13")
    assert "ctu13 knows none of these files" in caplog.text
