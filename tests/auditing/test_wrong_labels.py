"""Wrong labels that the flows themselves show, and sources without labels."""

import numpy as np
import pandas as pd
import pytest

import flowlab
from benchmarks.wrong_labels import FLIPS, flagged_rows, labelled_flows, recall_and_precision
from flowlab.auditing.features import sample
from flowlab.report.audit import audit_summary
from flowlab.report.render.text import as_text
from tests.auditing.testbed import by_check, picked
from tests.support import REAL_DATA, needs_real_data


def clouds(sizes, spacing, seed=0):
    """Synthetic classes whose centres lie `spacing` standard deviations apart."""
    rng = np.random.default_rng(seed)
    centres = np.repeat(np.arange(len(sizes)), list(sizes.values())) * spacing
    flows = pd.DataFrame(rng.normal(size=(len(centres), 3)) + centres[:, None] / 3**0.5, columns=[*"abc"])
    flows["label"] = np.repeat(list(sizes), list(sizes.values()))
    return flows.sample(frac=1, random_state=seed, ignore_index=True)


@pytest.mark.usefixtures("no_page")
def test_suspects_are_listed_with_the_class_that_they_look_like(tmp_path):
    flows = clouds({"BENIGN": 900, "=Flood": 400}, 12)
    wrong = flows.index[flows.label == "=Flood"][:4]
    flows.loc[wrong, "label"] = "BENIGN"
    flows.to_csv(tmp_path / "flows.csv", index=False)
    found = by_check(flowlab.audit(tmp_path / "flows.csv", out=tmp_path / "out"))["suspect-labels"]
    assert picked(found.details, "label", "looks_like", "flows") == [("BENIGN", "=Flood", 4)]
    listed = pd.read_csv(tmp_path / "out" / "suspects.csv").to_dict("records")
    assert picked(listed, "row", "label", "looks_like") == [(row + 2, "BENIGN", "'=Flood") for row in wrong]


@pytest.mark.parametrize(("rare", "spacing"), [(2000, 0), (2000, 2), (60, 0)])
def test_classes_that_overlap_are_not_called_wrong(rare, spacing):
    assert len(flagged_rows(clouds({"BENIGN": 4000, "Flood": rare}, spacing))) <= 6


def test_a_sample_serves_to_judge_every_flow(monkeypatch):
    monkeypatch.setattr(sample, "MOST_FLOWS", 1500)
    flows = clouds({"BENIGN": 20_000, "Flood": 5000, "Rare": 200}, 12)
    wrong = flows.index[flows.label != "Rare"][::200]
    flows.loc[wrong, "label"] = flows.label[wrong].map({"BENIGN": "Flood", "Flood": "BENIGN"})
    flagged = flagged_rows(flows)
    assert flagged <= set(wrong)
    assert len(flagged) > 0.85 * len(wrong)


def test_a_thin_sample_does_not_make_a_large_class_look_like_a_rare_one(monkeypatch):
    monkeypatch.setattr(sample, "MOST_FLOWS", 400)
    flows = clouds({"BENIGN": 60_000, "Rare": 400}, 12)
    flows.loc[flows.index[flows.label == "Rare"][::2], "label"] = "BENIGN"  # half of that cloud is benign
    assert not flagged_rows(flows)


@needs_real_data
@pytest.mark.parametrize("seed", range(len(FLIPS)))
def test_flipped_labels_of_cicids2017_are_found(cicids2017, seed):
    assert min(recall_and_precision(cicids2017, FLIPS[seed], seed)) >= 0.9


@needs_real_data
def test_untouched_labels_of_cicids2017_are_left_alone(cicids2017):
    assert len(flagged_rows(cicids2017)) < 0.002 * len(cicids2017)


@needs_real_data
def test_flipped_labels_of_iot23_are_found():
    flows = labelled_flows(REAL_DATA / "other" / "iot23-34-1-conn.log.labeled")
    assert min(recall_and_precision(flows, FLIPS[0], 0)) >= 0.9


@pytest.mark.parametrize(
    ("label", "misfits"), [("DrDoS_NTP", [("tcp", 110)]), ("SSH-Patator", [("udp", 10)]), ("SYN scan", None)]
)
def test_a_protocol_that_does_not_fit_the_name(bed, label, misfits):
    bed.set("Flood", 10, protocol=17)
    bed.set("Flood", 120, label=label)
    found = bed.findings(rules="none").get("protocol-misfit")
    assert (found and picked(found.details, "protocol", "flows")) == misfits


@needs_real_data
def test_tcp_rows_in_the_published_ntp_flood():
    path = REAL_DATA / "other" / "cic-ddos2019" / "DrDoS_NTP.csv"
    rows = pd.read_csv(path, skipinitialspace=True).query("Label != 'BENIGN'")
    found = by_check(flowlab.audit(path, rules="none"))["protocol-misfit"]
    assert found.flows == (rows.Protocol != 17).sum() > 0


@pytest.mark.parametrize(
    ("label", "lookups", "expected"),
    [("Flood", 9, [("DNS (53)", 9)]), ("DNS tunnel", 9, None), ("Flood", 100, None), ("Recon", 9, None)],
)
def test_background_services_under_an_attacks_label(bed, label, lookups, expected):
    bed.set("Flood", lookups, dst_port=53, protocol=17)
    bed.set("Flood", 120, label=label)
    found = bed.findings(rules="none").get("background-service")
    assert (found and picked(found.details, "service", "flows")) == expected


def test_a_flood_on_random_ports_hits_services_by_chance(bed):
    bed.set("Flood", 120, dst_port=range(10, 130), protocol=17)
    assert "background-service" not in bed.findings(rules="none")


def test_classes_that_rest_on_one_host_window_or_connection(bed):
    bed.set("Guessing", 120, src_port=40_000)
    bed.set("Flood", 120, src_ip=[f"198.51.100.{each}" for each in range(120)])
    bed.add(100, "08:00", "18:00", "Bot", src_ip=["10.0.1.1", "10.0.1.2"] * 50)
    assert picked(by_check(bed.audit(rules="none"))["narrow-classes"].details, "label", "rests_on_one") == [
        ("Flood", "window"),
        ("Guessing", "host, window, connection"),
    ]


@pytest.mark.parametrize("rules", [{}, {"rules": "none"}])
@pytest.mark.parametrize("column", ["absent", "empty"])
def test_labels_that_were_not_found_get_no_all_clear(bed, column, rules):
    bed.flows = bed.flows.assign(label=None) if column == "empty" else bed.flows.drop(columns="label")
    audit = bed.audit(**rules)
    assert [each.check for each in audit.failures("error")] == ["no-labels"]
    assert as_text(audit_summary(audit)).startswith("Gravest finding: No labels were found")


def test_benign_is_what_it_is_to_train(bed):
    bed.set("BENIGN", 200, label="From-Normal-V42-Grill")
    bed.set("BENIGN", 200, label="0")
    audit = bed.audit()
    assert (audit.outcomes["agree"], audit.labels["BENIGN"]) == (840, 600)
