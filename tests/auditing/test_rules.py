"""Faults of the pack: rules that match nothing and why, and windows that cut an attack short."""

import pandas as pd
import pytest

from tests.auditing.testbed import ATTACKER, SERVER, at, by_check, picked

CAUSES = {"rule-clock", "rule-nat", "rule-direction", "rule-service", "rule-silent", "rule-unused"}


@pytest.fixture(params=["labelled", "unlabelled"])
def either(request, bed):
    """A cause must show with or without stored labels to confirm it."""

    def findings():
        if request.param == "unlabelled":
            bed.forget_labels()
        return bed.findings()

    return findings


def corrections(found, check):
    assert CAUSES & set(found) == {check}
    return picked(found[check].details, "rule", "correction", "would_match")


@pytest.mark.parametrize(
    ("zone", "correction"),
    [("+03:00", "3 h later"), ("-07:00", "7 h earlier"), ("+05:30", "5 h 30 min later")],
)
def test_a_wrong_zone(bed, either, zone, correction):
    bed.pack["timezone"] = zone
    assert corrections(either(), "rule-clock") == [("flood", correction, 120), ("guessing", correction, 120)]


def test_a_wrong_zone_that_makes_one_rule_catch_anothers_attack(bed, either):
    bed.add(300, "11:00", "11:19:50", "Guessing")
    bed.pack["rules"].append(bed.rule("second", "Guessing", "11:00:00", "11:19:59", dst_port=80))
    bed.pack["timezone"] = "+01:00"
    assert corrections(either(), "rule-clock") == [
        ("flood", "1 h later", 120),
        ("guessing", "1 h later", 120),
        ("second", "1 h later", 300),
    ]


def test_a_twelve_hour_clock_in_one_rule(bed, either):
    bed.guessing |= {"start": "2024-03-05 02:00:00", "end": "2024-03-05 02:19:59"}
    assert corrections(either(), "rule-clock") == [("guessing", "12 h later", 120)]


def test_a_wrong_zone_in_a_ground_truth_csv(bed, tmp_path):
    truth = bed.flows[bed.flows.label == "Flood"].iloc[:, :6].assign(label="Flood")
    truth["start_time"] = truth["end_time"] = truth.start_time - pd.Timedelta(hours=2)
    truth["end_time"] += pd.Timedelta(seconds=1)
    truth["start_time"] -= pd.Timedelta(seconds=1)
    truth.to_csv(tmp_path / "truth.csv", index=False)
    found = by_check(bed.audit(rules=tmp_path / "truth.csv"))
    assert corrections(found, "rule-clock") == [("truth", "2 h later", 120)]


@pytest.mark.parametrize(
    ("public", "correction"),
    [
        ({"src": "198.51.100.7"}, f"src {ATTACKER}"),
        ({"dst": "198.51.100.8"}, f"dst {SERVER}"),
        ({"src": "198.51.100.7", "dst": "198.51.100.8"}, f"src {ATTACKER} and dst {SERVER}"),
    ],
)
def test_addresses_before_nat(bed, either, public, correction):
    bed.flood |= public
    assert corrections(either(), "rule-nat") == [("flood", correction, 120)]


def test_a_stray_match_does_not_hide_the_cause(bed):
    bed.flood["src"] = "198.51.100.7"
    bed.add(2, "10:01", "10:02", "BENIGN", src_ip="198.51.100.7")
    assert corrections(bed.findings(), "rule-nat") == [("flood", f"src {ATTACKER}", 120)]


def test_swapped_hosts(bed, either):
    bed.flood |= {"src": SERVER, "dst": ATTACKER}
    assert corrections(either(), "rule-direction") == [("flood", "src and dst swapped", 120)]


def test_a_forward_rule_written_from_the_other_side(bed, either):
    bed.flood |= {
        "src": SERVER,
        "dst": ATTACKER,
        "src_port": bed.flood.pop("dst_port"),
        "direction": "forward",
    }
    assert corrections(either(), "rule-direction") == [("flood", "read the other way", 120)]


def test_a_wrong_port(bed, either):
    bed.flood["dst_port"] = 8080
    assert corrections(either(), "rule-service") == [("flood", "without its dst_port", 120)]


def test_an_absent_attack_is_not_blamed_on_another_attack_or_a_busy_client(bed, either):
    bed.pack["rules"].append(bed.rule("absent", "Guessing", "12:00:00", "12:19:59"))
    bed.add(3000, "08:00", "18:00", "BENIGN", src_ip="10.0.0.77")
    found = either()
    assert CAUSES & set(found) == {"rule-silent"}
    assert picked(found["rule-silent"].details, "rule") == [("absent",)]


def test_rules_for_other_days_and_idle_exceptions_are_only_noted(bed):
    bed.pack["rules"].append(bed.flood | {"id": "next-week", "start": "2024-03-12", "end": "2024-03-12"})
    bed.pack["rules"].insert(
        0, bed.flood | {"id": "empty", "attempted": "no-payload", "where": "duration < 0"}
    )
    found = bed.findings()
    assert set(found) == {"rule-unused"}
    assert picked(found["rule-unused"].details, "rule", "reason") == [
        ("empty", "no flow passes its tests"),
        ("next-week", "no flow starts in its window"),
    ]


def test_flows_that_the_pack_calls_unknown_are_no_sign_of_a_wrong_clock(bed):
    bed.flood |= {"start": "2024-03-05 11:00:00", "end": "2024-03-05 11:19:59"}
    bed.pack["rules"].append(bed.rule("doubtful", "unknown", "10:00:00", "10:19:59"))
    assert set(bed.findings()) == {"rule-silent", "unchecked"}


def test_a_rule_is_not_moved_onto_another_attacks_rule(bed):
    bed.set("Flood", 120, label="Guessing")
    bed.pack["rules"].append(bed.rule("later", "Guessing", "11:00:00", "11:19:59", dst_port=80))
    assert "rule-clock" not in bed.findings()


def test_an_attack_runs_past_both_edges(bed, either):
    bed.flood |= {"start": "2024-03-05 10:02:00", "end": "2024-03-05 10:14:59"}
    found = either()["window-edge"]
    assert picked(found.details, "rule", "window", "by", "attack_reaches", "flows") == [
        ("flood", "ends early", "4 min 50 s", "2024-03-05 10:19:50.000001Z", 30),
        ("flood", "starts late", "1 min 59 s", "2024-03-05 10:00:00.000001Z", 12),
    ]
    assert found.severity == ("error" if "label" in bed.flows else "warning")


def test_an_attack_in_bursts_goes_on_after_a_pause_like_its_own(bed):
    bed.forget_labels()
    for start, end in (("12:00:00", "12:00:30"), ("12:01:30", "12:02:00"), ("12:02:40", "12:03:00")):
        bed.add(200, start, end, None)
    bed.pack["rules"].append(bed.rule("bursts", "Flood", "12:00:00", "12:02:10"))
    assert bed.findings()["window-edge"].flows == 200


def test_after_a_pause_only_a_stored_label_extends_the_attack(bed):
    bed.add(5, "10:50", "10:51", "BENIGN")
    assert set(bed.findings()) == {"unclaimed-attacker"}
    bed.flows.loc[840:, "label"] = "Flood"
    assert bed.findings()["window-edge"].flows == 5


def test_traffic_that_never_stops_is_no_overrun(bed):
    bed.add(2000, "07:00", "13:00", "BENIGN")
    bed.flows.loc[
        (bed.flows.src_ip == ATTACKER) & bed.flows.start_time.between(at("10:00"), at("10:20")), "label"
    ] = "Flood"
    assert set(bed.findings()) == {"unclaimed-attacker"}
