"""Stored labels against the pack: what disagrees, what does not, and what cannot be told."""

import pytest

import flowlab
from tests.auditing.testbed import ATTACKER, SERVER, at, by_check, picked


def test_the_clean_testbed_has_no_finding(bed):
    audit = bed.audit()
    assert list(by_check(audit)) == ["narrow-classes"]
    assert audit.outcomes["agree"] == audit.flows == 840


def test_disagreements_come_with_matrix_and_rule(bed):
    bed.set("Flood", 7, label="BENIGN")
    bed.set("BENIGN", 2, label="Guessing")
    audit = bed.audit()
    found = by_check(audit)["disagreement"]
    assert picked(found.details, "stored_label", "pack_label", "rule", "flows") == [
        ("BENIGN", "Flood", "flood", 7),
        ("Guessing", "BENIGN", None, 2),
    ]
    assert found.examples[0]["flow"] == "<DataFrame>:601"
    cells = {(cell.stored_label, cell.pack_label): (cell.flows, cell.disagrees) for cell in audit.matrix}
    assert cells == {
        ("BENIGN", "BENIGN"): (598, False),
        ("BENIGN", "Flood"): (7, True),
        ("Flood", "Flood"): (113, False),
        ("Guessing", "BENIGN"): (2, True),
        ("Guessing", "Guessing"): (120, False),
    }


@pytest.mark.parametrize("spelling", ["flood", "DoS attacks-Flood", "dos_attacks_flood", "DoS", "Malicious"])
def test_a_spelling_or_a_coarser_name_is_no_disagreement(bed, spelling):
    bed.set("Flood", 50, label=spelling)
    bed.set("BENIGN", 50, label="Normal")
    assert bed.audit().outcomes["agree"] == 840


@pytest.mark.parametrize("name", ["Brute", "Deluge"])
def test_another_family_or_an_unknown_name_disagrees(bed, name):
    bed.set("Flood", 50, label=name)
    found = bed.findings()["disagreement"]
    assert found.flows == 50
    assert repr(name) in found.meaning


@pytest.mark.parametrize("column", ["label", "is_attack"])
def test_binary_labels_are_compared_as_attack_or_not(bed, column):
    bed.set("Flood", 3, label="BENIGN")
    bed.flows[column] = (bed.flows.pop("label") != "BENIGN").astype(int)
    assert bed.audit().outcomes["disagree"] == 3


def test_attempted_is_compared_only_where_the_source_marks_some(bed):
    bed.pack["rules"].insert(
        0, bed.flood | {"id": "tried", "attempted": "startup", "end": "2024-03-05 10:00:39"}
    )
    assert bed.findings() == {}
    bed.set("Flood", 1, label="Flood - Attempted")
    assert picked(bed.findings()["attempted-differs"].details, "rule", "flows") == [("tried", 3)]
    bed.set("Flood", 3, label="Flood - Attempted")
    assert bed.findings() == {}


def test_attempted_flows_may_be_stored_as_benign(bed):
    bed.pack["rules"].insert(
        0, bed.flood | {"id": "tried", "attempted": "startup", "end": "2024-03-05 10:00:39"}
    )
    bed.set("Flood", 4, label="BENIGN")
    assert bed.audit().outcomes["disagree"] == 4
    assert bed.audit(attempted="benign").outcomes["agree"] == 840
    assert bed.audit(attempted="drop").outcomes["dropped"] == 4


def test_a_missing_column_leaves_only_that_rules_flows_unchecked(bed):
    bed.flood["where"] = "pkt_count > 2"
    bed.set("Guessing", 1, label="BENIGN")
    audit = bed.audit()
    found = by_check(audit)["unchecked"]
    assert (found.flows, found.severity, audit.outcomes["disagree"]) == (120, "warning", 1)
    assert picked(found.details, "rule", "reason") == [("flood", "needs pkt_count")]


def test_without_addresses_or_times_the_other_checks_still_run(bed):
    bed.flows = bed.flows.drop(columns=["src_ip", "dst_ip", "start_time"]).assign(idle_min=0)
    found = bed.findings()
    assert set(found) == {"unchecked", "constant-columns"}
    assert (found["unchecked"].flows, found["unchecked"].severity) == (840, "error")
    assert "dst_ip, src_ip, start_time" in found["unchecked"].meaning


def test_flows_outside_the_cover_are_unchecked_not_benign(bed):
    bed.pack["covers"]["end"] = "2024-03-05 16:59:59"
    assert bed.findings()["unchecked"].flows == (bed.flows.start_time >= at("17:00")).sum()


def test_a_coarse_time_at_an_edge_is_undecidable_not_wrong(bed):
    bed.flood["end"] = "2024-03-05 10:19:55"
    assert bed.findings() == {}
    bed.flows["start_time"] = bed.flows.start_time.dt.floor("min")
    found = bed.findings()
    assert set(found) == {"undecidable"}
    assert picked(found["undecidable"].details, "rule", "flows") == [("flood", 6)]


def test_each_file_keeps_its_own_time_resolution(bed, tmp_path):
    bed.flood["end"] = "2024-03-05 10:19:55"
    fine, pack = bed.write()
    coarse = bed.flows.assign(start_time=bed.flows.start_time.dt.floor("min"))
    coarse.to_csv(tmp_path / "coarse.csv", index=False)
    assert flowlab.audit([fine, tmp_path / "coarse.csv"], rules=pack).outcomes["undecidable"] == 6


def test_dropped_and_unlabelled_flows_are_counted_apart(bed):
    bed.pack["rules"].insert(0, {"id": "noise", "drop": True, "protocol": "udp"})
    bed.set("Flood", 5, label=None)
    audit = bed.audit()
    assert {check: found.flows for check, found in bed.findings().items()} == {
        "dropped": 200,
        "unlabelled": 5,
    }
    assert sum(audit.outcomes.values()) == sum(cell.flows for cell in audit.matrix) == 840


def test_two_classes_claim_the_same_flows(bed):
    bed.pack["rules"].append(bed.rule("wide", "Guessing", "10:15:00", "10:30:00"))
    assert picked(bed.findings()["two-classes"].details, "rule", "later_rule", "flows") == [
        ("flood", "wide", 30)
    ]


def test_an_exception_or_a_second_rule_of_the_class_is_no_rival(bed):
    bed.pack["rules"].append(bed.rule("wide", "Flood", "10:15:00", "10:30:00"))
    bed.pack["rules"].insert(0, bed.rule("test-run", "BENIGN", "10:00:00", "10:00:09"))
    bed.set("Flood", 1, label="BENIGN")
    assert bed.findings() == {}


def test_backward_flows_are_matched_or_missed(bed):
    bed.add(3, "10:05", "10:06", "Flood", src_ip=SERVER, dst_ip=ATTACKER, src_port=80, dst_port=40000)
    assert {check: found.flows for check, found in bed.findings().items()} == {"reversed-match": 3}
    bed.flood["direction"] = "forward"
    assert {check: found.flows for check, found in bed.findings().items()} == {
        "missed-backwards": 3,
        "disagreement": 3,
    }


def test_attacker_traffic_that_no_rule_claims(bed):
    bed.add(30, "16:00", "16:01", "BENIGN", dst_ip="10.0.0.99", dst_port=range(30))
    bed.add(2, "12:30", "12:31", "BENIGN", src_ip=SERVER, dst_ip=ATTACKER, dst_port=4444)
    assert picked(bed.findings()["unclaimed-attacker"].details, "from", "to", "ports", "flows") == [
        (ATTACKER, "10.0.0.99", "30 ports", 30),
        (SERVER, ATTACKER, "4444", 2),
    ]
    bed.pack["rules"].append({"id": "known", "label": "BENIGN", "src": ATTACKER})
    assert bed.findings() == {}


def test_a_workstations_ordinary_day_is_not_attacker_traffic(bed):
    bed.add(100, "08:00", "18:00", "BENIGN", dst_ip="198.51.100.1")
    assert bed.findings() == {}
