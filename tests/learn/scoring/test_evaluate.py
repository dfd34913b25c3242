import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import flowlab
from flowlab import FlowlabError, ReadOptions
from flowlab.learn.models.folder import load_model
from flowlab.learn.models.model import labelled_batches
from flowlab.learn.models.scores import gathered
from flowlab.learn.scoring.assessment import assess
from tests.learn.traffic import CLASSES, quick_recipe, saved, traffic
from tests.support import call_flowlab


def test_scores_are_those_of_the_predictions_and_a_new_class_counts(trained, tmp_path):
    frame = traffic(3, {**CLASSES, "Novel": 20})
    frame.loc[:9, "label"] = None
    source = saved(frame, tmp_path / "other.parquet")
    metrics = flowlab.evaluate(trained, source, tmp_path / "evaluation")
    flowlab.predict(trained, source, tmp_path / "out.parquet")
    rows = pd.read_parquet(tmp_path / "out.parquet").assign(label=frame["label"])[10:]
    attack, test = rows["label"] != "BENIGN", metrics["test"]

    assert test["detection"]["cost"] == 10 * (attack & ~rows["alert"]).sum() + (rows["alert"] & ~attack).sum()
    family = rows["label"].str.replace(r"DoS .*", "DoS", regex=True)
    for tier, truth, written in (
        ("family", family, "predicted_family"),
        ("fine", rows["label"], "predicted_label"),
    ):
        expected = f1_score(truth, rows[written].fillna("none"), labels=truth.unique(), average="macro")
        assert test["tiers"][tier]["macro_f1"] == pytest.approx(expected)
    novel = rows[rows["label"] == "Novel"]
    misnamed = (novel["alert"] & novel["predicted_label"].notna()).sum()
    assert test["unseen_classes"] == {
        "Novel": {"flows": len(novel), "alerts": novel["alert"].sum(), "misnamed": misnamed}
    }
    assert (metrics["unlabelled"], metrics["new_classes"]) == (10, ["Novel"])
    assert "cannot name them: Novel" in (tmp_path / "evaluation/report.html").read_text()


def test_drift_names_the_features_that_moved(trained, tmp_path, no_page):
    frame = traffic(4).assign(service="quic", dst_port=22)
    frame["noise"] += 1
    drift = flowlab.evaluate(trained, saved(frame, tmp_path / "other.parquet"), tmp_path / "out")["drift"]
    assert {name for name, index in drift["benign"].items() if index > 0.25} == {
        "service",
        "dst_port",
        "noise",
    }
    assert drift["all"]["size"] < 0.1


def test_against_fails_when_any_class_got_worse(trained, model, flows, tmp_path, no_page):
    assert flowlab.evaluate(model, flows, tmp_path / "same", against=trained)["against"]["worse"] == []
    flowlab.thresholds(model, fn_cost=1, fp_cost=1000)
    done = call_flowlab("evaluate", model, flows, "--against", trained, "--out", tmp_path / "worse")
    assert done.returncode == 1, done.stderr
    assert "DoS Hulk" in done.stdout.partition("Worse than model:")[2]
    assert (
        flowlab.evaluate(model, flows, tmp_path / "lax", against=trained, tolerance=1)["against"]["worse"]
        == []
    )


def test_force_never_replaces_the_model_with_its_evaluation(model, flows):
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.evaluate(model, flows, model, force=True)


def test_against_compares_every_class_however_the_old_model_spelt_it(tmp_path, no_page):
    for name, benign, worm in (("old", "BENIGN", "worm"), ("new", "legit", "Worm")):
        source = saved(traffic(classes={benign: 200, worm: 100}), tmp_path / "flows.parquet")
        flowlab.train(source, tmp_path / name, recipe=quick_recipe(tmp_path), benign=[benign])
    flowlab.thresholds(tmp_path / "new", fn_cost=1, fp_cost=1000)
    source = traffic(1, {"legit": 200, "Worm": 200})
    against = flowlab.evaluate(tmp_path / "new", source, tmp_path / "out", against=tmp_path / "old")[
        "against"
    ]
    assert list(against["classes"]) == ["BENIGN", "Worm"]
    assert "Worm" in against["worse"]


def test_rows_that_shaped_the_model_are_left_out_and_counted(trained, tmp_path, no_page):
    """In another order and another kind of file."""
    traffic()[::-1].to_csv(tmp_path / "again.csv", index=False)
    metrics = flowlab.evaluate(trained, tmp_path / "again.csv", tmp_path / "out")
    stored = json.loads((trained / "metrics.json").read_bytes())
    assert metrics["seen"] == stored["data"]["parts"]["train"] + stored["data"]["parts"]["validation"]
    assert metrics["test"]["tiers"] == stored["test"]["tiers"]
    assert f"{metrics['seen']} flows are left out" in metrics._repr_html_()


def test_counts_stay_exact_when_scores_are_too_many_to_keep(trained, monkeypatch):
    model = load_model(trained)
    source = model.open(traffic(8, {"BENIGN": 20_000, "Bot": 4000}), ReadOptions())
    [(batch, *_)] = labelled_batches(model, source, attempted_apart=True)
    flows = model.detector.scored(batch)
    monkeypatch.setattr("flowlab.learn.models.scores._MOST_BYTES", 100_000)
    merged = gathered(map(flows.only, np.array_split(np.arange(len(batch)), 20)), model.rule.outcomes)
    assert len(merged.truth) < len(flows.truth) / 2
    whole, brief = (assess(model.rule, each, each, model.costs) for each in (flows, merged))
    areas = [each.pop("rankings")["attack_probability"]["roc_auc"] for each in (whole, brief)]
    assert brief == whole
    assert areas[1] == pytest.approx(areas[0], abs=1e-4)


def test_leaving_out_seen_rows_is_no_drift(tmp_path, no_page):
    """Half of the flows are one ordinary kind, whose every row the model has seen."""

    def flows(seed):
        frame = traffic(seed)
        frame.loc[(frame["label"] == "BENIGN") & (frame.index % 2 == 0), ["size", "gap", "noise"]] = 3.0
        return frame

    flowlab.train(flows(0), tmp_path / "model", recipe=quick_recipe(tmp_path), split="random")
    metrics = flowlab.evaluate(tmp_path / "model", flows(1), tmp_path / "out")
    assert metrics["seen"] > 250
    assert max(metrics["drift"]["benign"].values()) < 0.1
