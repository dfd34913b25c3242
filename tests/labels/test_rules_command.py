import pytest

import flowlab
from flowlab.labels.engine.check import check_pack
from tests.labels.support import pack_of, written
from tests.support import call_flowlab
from tests.truth.test_ground_truth import HEADER, ROW

HEAD = "timezone: UTC\ncovers: {start: 2020-01-01, end: 2020-01-01}"


def between(start, end):
    return f"start: 2020-01-01 {start}, end: 2020-01-01 {end}"


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("src: 10.0.0.0/24", "src: 10.0.0.1, dst_port: 80", "shadowed"),
        ("src: 10.0.0.1", "dst: 10.0.0.1", "shadowed"),
        ("src: 10.0.0.1, direction: forward", "src: 10.0.0.1", "overlap"),
        ("dst_port: [1-79, 80-99]", "dst_port: 70-90", "shadowed"),
        ("where: duration > 5", "where: duration >= 6 and piece == 0", "shadowed"),
        ("where: duration > 5", "where: duration >= 5", "overlap"),
        ("where: piece > 5", "where: piece <= 5", None),
        ("where: piece == 1 or duration > 1", "where: not (piece == 1 or duration > 1)", None),
        (between("09:00", "10:00"), between("10:00", "11:00"), "overlap"),
        (between("09:00", "10:00"), between("10:01", "11:00"), None),
        ("src: 10.0.0.1, dst: 10.0.0.2", "src: 10.0.0.1, dst: 10.0.0.3", None),
        ("protocol: icmp", "dst_port: 8", None),
        ("protocol: udp", "protocol: icmp, dst_port: 8", "impossible"),
        ("protocol: udp", "where: piece > 1 and piece < 2", "impossible"),
        ("protocol: udp", "protocol: tcp, start: 2021-01-01", "uncovered"),
    ],
)
def test_check_finds_rules_that_compete_or_cannot_match(tmp_path, first, second, kind):
    pack = pack_of(tmp_path, f"id: a, label: A, {first}", f"id: b, label: B, {second}", head=HEAD)
    assert [(each.rule.id, each.kind) for each in check_pack(pack)] == ([("b", kind)] if kind else [])


def test_two_windows_together_shadow_a_third(tmp_path):
    windows = {"a": ("09:00", "10:00"), "b": ("10:00", "11:00"), "c": ("09:30", "10:30")}
    pack = pack_of(
        tmp_path, *(f"id: {name}, label: A, {between(*window)}" for name, window in windows.items())
    )
    assert "goes to 'a' and 'b'" in check_pack(pack)[-1].message


def test_an_exception_or_an_attempt_is_no_overlap(tmp_path):
    texts = [
        "id: a, label: BENIGN, dst_port: 1",
        "id: b, label: A, attempted: true, protocol: icmp",
        "id: c, label: A",
    ]
    assert check_pack(pack_of(tmp_path, *texts)) == []


def test_check_finds_rows_that_contradict_each_other_or_a_rule(tmp_path):
    written(tmp_path, HEADER + ROW + ROW.replace("40000", "1") + ROW.replace("Scan", "DoS"), "truth.csv")
    pack = pack_of(tmp_path, "id: a, label: DoS, src_port: 1", "id: b, exact: truth.csv")
    with_rule, with_row = (problem.message for problem in check_pack(pack))
    assert "overlaps 'a' (line 4) on row 3 of truth.csv" in with_rule
    assert "row 4 of truth.csv" in with_row and "(first: row 2)" in with_row


def test_init_writes_a_sound_pack_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert call_flowlab("rules", "init").returncode == 0
    assert flowlab.rules("check", tmp_path / "my-rules.yaml").problems == []
    with pytest.raises(flowlab.FlowlabError, match="already exists"):
        flowlab.rules("init", tmp_path / "my-rules.yaml")


def test_check_exits_with_1_for_a_dead_rule_and_2_for_an_invalid_pack(tmp_path):
    shadowed = call_flowlab("rules", "check", pack_of(tmp_path, "id: a, label: A", "id: b, label: B").path)
    assert shadowed.returncode == 1
    assert "pack.yaml, line 5: error: rule 'b' is shadowed" in shadowed.stdout
    invalid = call_flowlab("rules", "check", written(tmp_path, "covers: always\nrule: []"))
    assert (invalid.returncode, invalid.stdout) == (2, "")
    assert "line 2: unknown key 'rule'" in invalid.stderr


def test_list_and_show():
    listed = call_flowlab("rules", "list").stdout.splitlines()[2:]
    assert [line.split()[0] for line in listed] == [pack.name for pack in flowlab.rules("list")]
    assert len(listed) == 9
    lines = [
        " ".join(line.split())
        for line in call_flowlab("rules", "show", "cicids2017-lycos").stdout.splitlines()
    ]
    assert "8 2017-07-05 11:10:00 11:19:00 goldeneye DoS GoldenEye attacker -> server port 80" in lines
