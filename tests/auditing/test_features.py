"""The checks that need no pack. The clean testbed, on which none of them fires, is in test_labels.py."""

import numpy as np
import pandas as pd
import pytest

import flowlab
from tests.auditing.testbed import FEATURES, by_check, picked


def test_copies_of_rows(bed):
    bed.flows = pd.concat([bed.flows, bed.flows.iloc[[600, 600, 601]]])
    found = by_check(flowlab.audit(bed.write()[0]))
    assert set(found) == {"duplicate-rows", "narrow-classes"}
    assert picked(found["duplicate-rows"].examples, "flow", "same_as") == [
        ("flows.csv:842", "flows.csv:602"),
        ("flows.csv:843", "flows.csv:602"),
        ("flows.csv:844", "flows.csv:603"),
    ]


def test_other_flows_with_the_same_features(bed):
    bed.set("Flood", 4, **bed.flows.loc[600, FEATURES])
    assert {check: found.flows for check, found in bed.findings().items()} == {"repeated-features": 3}


def test_the_same_features_under_two_labels(bed):
    bed.set("Flood", 1, **bed.flows.loc[0, FEATURES])
    found = bed.findings()
    assert set(found) == {"conflicting-labels"}
    assert found["conflicting-labels"].flows == 2
    assert picked(found["conflicting-labels"].details, "label", "other_label") == [("BENIGN", "Flood")]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["flows.parquet", "flows.csv"])
def test_repeats_are_those_that_pandas_finds(tmp_path, seed, name):
    rng = np.random.default_rng(seed)
    features = {name: rng.choice([0.0, -0.0, 1.0, np.nan, np.inf], 900) for name in "abcde"}
    features["count"] = rng.choice([1, 65_537], 900, p=[0.9, 0.1])
    features["kind"] = rng.choice(["x", "y"], 900)
    table = pd.DataFrame(features | {"src_ip": "10.0.0.1", "dst_ip": rng.choice(["10.0.0.2", "::1"], 900)})
    table["label"] = rng.choice(["BENIGN", "A", "B"], 900, p=[0.8, 0.1, 0.1])
    (table.to_csv if name.endswith("csv") else table.to_parquet)(tmp_path / name, index=False)
    found = {check: each.flows for check, each in by_check(flowlab.audit(tmp_path / name)).items()}
    assert found["duplicate-rows"] == table.duplicated().sum()
    assert (
        found["repeated-features"] == table.duplicated([*features, "label"]).sum() - table.duplicated().sum()
    )
    labels = table.groupby(list(features), dropna=False).label.transform("nunique")
    assert found["conflicting-labels"] == (labels > 1).sum()
    assert found["non-finite"] == (~np.isfinite(table[list("abcde")])).any(axis=1).sum()


def test_constant_and_non_finite_columns(bed):
    bed.flows = bed.flows.assign(idle_min=7.5, sensor="north")
    bed.set("Flood", 2, duration=np.inf)
    bed.set("Guessing", 1, duration=np.nan)
    found = bed.findings()
    assert picked(found["constant-columns"].details, "column", "value") == [
        ("idle_min", "7.5"),
        ("sensor", "north"),
    ]
    assert picked(found["non-finite"].details, "column", "flows") == [("duration", 3)]


@pytest.mark.parametrize(("kept", "expected"), [(99, [("Guessing", 99)]), (100, None)])
def test_small_classes(bed, kept, expected):
    bed.flows = bed.flows[: 720 + kept]
    found = bed.findings().get("small-classes")
    assert (found and picked(found.details, "label", "flows")) == expected


def test_a_range_of_one_feature_gives_a_class_away(bed):
    bed.flows["ttl"] = np.where(bed.flows.index % 2, 32, 128)
    bed.set("Flood", 120, ttl=[62, 63, 64] * 40)
    bed.set("Flood", 1, ttl=255)
    bed.set("BENIGN", 1, ttl=63)
    assert picked(
        bed.findings()["give-away"].details, "label", "feature", "values", "precision", "recall"
    ) == [("Flood", "ttl", "62 to 64", 119 / 120, 119 / 120)]
    bed.set("BENIGN", 10, ttl=63)
    assert "give-away" not in bed.findings()


def test_a_word_gives_a_class_away(bed):
    bed.flows["service"] = np.where(bed.flows.index % 2, "http", "dns")
    bed.set("Guessing", 120, service="ssh")
    assert picked(bed.findings()["give-away"].details, "label", "values") == [("Guessing", "ssh")]


def test_a_class_is_not_given_away_by_being_nearly_everything(bed):
    bed.add(30_000, "08:00", "18:00", "BENIGN", src_ip="10.0.0.77")
    assert "give-away" not in bed.findings(rules="none")


@pytest.mark.parametrize("rules", [{}, {"rules": "none"}])
def test_attack_flows_with_no_payload(bed, rules):
    bed.set("Flood", 12, fwd_byte_count=0)
    bed.set("BENIGN", 12, fwd_byte_count=0)
    found = bed.findings(**rules)["empty-attacks"]
    assert picked(found.details, "label", "flows", "share_of_class") == [("Flood", 12, 0.1)]


@pytest.mark.parametrize("excuse", [{"label": "Flood - Attempted"}, {"label": "PortScan"}, {"piece": 1}])
def test_attempts_scans_and_later_pieces_may_be_empty(bed, excuse):
    bed.flows["piece"] = 0
    bed.set("Flood", 12, fwd_byte_count=0, **excuse)
    assert "empty-attacks" not in bed.findings(rules="none")


def test_rows_that_hold_no_flow(bed):
    source, pack = bed.write()
    lines = source.read_text().splitlines(keepends=True)
    source.write_text("".join([*lines[:300], lines[0], *lines[300:]]))
    assert picked(by_check(flowlab.audit(source, rules=pack))["skipped-rows"].details, "rows") == [(1,)]
