"""Loading a model runs no code, and a damaged one gets a plain message."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import AdaBoostClassifier
from sklearn.preprocessing import FunctionTransformer

import flowlab
from flowlab import FlowlabError
from flowlab.learn.models.folder import load_model, probe
from flowlab.learn.models.learners.boosters import XGBoost
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.scikit import Scikit


@pytest.fixture
def old_model(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "version-1/model", tmp_path / "old")


def edit(model, change, name="model.json"):
    stored = json.loads((model / name).read_bytes())
    change(stored)
    (model / name).write_text(json.dumps(stored))


def test_a_newer_format_is_refused(model):
    edit(model, lambda stored: stored.update(format_version=4, gate="of another shape"))
    with pytest.raises(FlowlabError, match=r"format version 4.*Upgrade flowlab"):
        load_model(model)


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: stored.pop("encoder"),
        lambda stored: stored["encoder"]["features"].pop(0),
        lambda stored: stored.update(gate=None),
        lambda stored: stored["classes"].pop("Heartbleed"),
        lambda stored: stored["policy"].update(thresholds=[0.1, 0.2]),
        lambda stored: stored["policy"].update(thresholds=[float("nan")], kind="global"),
        lambda stored: stored["namer"].update(targets=[1, 2, 3, 99]),
        lambda stored: stored["gate"].update(kind="../../elsewhere"),
        lambda stored: stored["meaning"].update(timeouts="long"),
        lambda stored: stored["profiles"]["all"].update(duration=[]),
    ],
)
def test_parts_that_do_not_fit_are_refused_without_a_checksum_too(old_model, change):
    edit(old_model, change)
    with pytest.raises(FlowlabError, match="damaged"):
        load_model(old_model)


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: stored["policy"].update(thresholds=[0.123] * len(stored["policy"]["thresholds"])),
        lambda stored: stored["encoder"]["features"].reverse(),
        lambda stored: stored.update(format_version=1),
        lambda stored: stored.pop("checksum"),
    ],
)
def test_damage_that_still_fits_is_refused(model, change):
    edit(model, lambda stored: None)  # another layout of the same values is no damage
    load_model(model)
    edit(model, change)
    with pytest.raises(FlowlabError, match=r"model\.json is missing or damaged"):
        load_model(model)


def test_a_model_that_would_predict_otherwise_is_refused(trained, monkeypatch):
    """As by a library that misreads the trees' starting score."""
    faithful = XGBoost.probabilities
    monkeypatch.setattr(XGBoost, "probabilities", lambda self, inputs: faithful(self, inputs) ** 1.05)
    with pytest.raises(FlowlabError, match=r"other probabilities .* xgboost"):
        load_model(trained)


def test_an_old_model_is_refused_by_the_xgboost_that_misreads_it(old_model, monkeypatch):
    monkeypatch.setattr("xgboost.__version__", "3.0.5")
    with pytest.raises(FlowlabError, match=r"other probabilities .* xgboost-cpu 3\.2\.0"):
        load_model(old_model)
    edit(old_model, lambda stored: stored["versions"].update({"xgboost-cpu": "3.0.2"}))
    load_model(old_model)


def test_an_old_model_keeps_its_copies_and_its_scores_when_tuned_again(old_model):
    before = load_model(old_model)
    flowlab.thresholds(old_model, fn_cost=50)
    after = load_model(old_model)
    assert probe(after).tolist() == probe(before).tolist()
    assert after.costs.fn_cost == 50
    assert after.meaning.build_options()["keep_duplicates"] is True


def test_an_old_model_does_not_silently_lose_its_tuning(old_model):
    edit(old_model, lambda stored: stored["tuning"].update(tuned_on="our-traffic"), "metrics.json")
    with pytest.raises(FlowlabError, match=r"tuned on our-traffic, and kept no scores"):
        flowlab.thresholds(old_model)
    assert flowlab.thresholds(old_model, validation_rows=True, dry_run=True)["tuning"]["flows"]


def test_a_model_of_format_2_predicts_remembers_and_tunes_as_it_did(tmp_path, no_page):
    """The sample was trained on synthetic flows, and tuned on others. Never make it again."""
    stored = Path(__file__).parents[1] / "version-2"
    model, flows = shutil.copytree(stored / "model", tmp_path / "model"), stored / "flows.csv"
    expected = pd.read_csv(stored / "predictions.csv")
    before = json.loads((model / "metrics.json").read_bytes())["tuning"]
    for _ in ("as stored", "as saved again"):
        flowlab.predict(model, flows, tmp_path / "out.csv", force=True)
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / "out.csv")[expected.columns], expected, atol=1e-5
        )
        assert (
            flowlab.evaluate(model, [flows, stored / "own.csv"], tmp_path / "out", force=True)["seen"] == 280
        )
        after = flowlab.thresholds(model)["tuning"]
        assert [after[key] for key in ("thresholds", "suspicion")] == [
            before["thresholds"],
            before["suspicion"],
        ]
    assert json.loads((model / "model.json").read_bytes())["format_version"] == 3


def test_metrics_of_another_shape_are_refused(model):
    edit(model, lambda stored: stored["runs"][0]["test"].update(tiers=[]), "metrics.json")
    with pytest.raises(FlowlabError, match=r"metrics\.json is missing or damaged .*runs\[0\]\.test\.tiers"):
        flowlab.thresholds(model)


@pytest.mark.parametrize(
    "name", ["model.json", "metrics.json", "weights/gate.ubj", "held-out/validation.npz"]
)
def test_a_file_cut_short_is_named(model, name):
    (model / name).write_bytes((model / name).read_bytes()[:-40])
    with pytest.raises(FlowlabError, match=f"{name.rpartition('/')[2]} is missing or damaged"):
        flowlab.thresholds(model)


def test_scores_that_hold_a_pickle_are_not_unpickled(model):
    np.savez(model / "held-out/test.npz", attack=np.array([Counter()]))
    with pytest.raises(FlowlabError, match="allow_pickle"):
        flowlab.thresholds(model)


@pytest.mark.parametrize("array", ["truth", "route"])
def test_held_out_scores_of_unknown_classes_are_refused(model, array):
    with np.load(model / "held-out/validation.npz") as stored:
        arrays = dict(stored)
    arrays[array][0] = -1
    np.savez(model / "held-out/validation.npz", **arrays)
    with pytest.raises(FlowlabError, match="damaged"):
        flowlab.thresholds(model)


def test_skops_files_may_hold_only_our_estimators_and_sound_trees(tmp_path):
    astray = AdaBoostClassifier().fit([[0], [1]], [0, 1])
    astray.estimators_[0].tree_.children_left[0] = 99
    for contents, message in [
        (FunctionTransformer(json.loads), "Untrusted"),
        (astray.estimators_[0], "holds a sklearn.tree"),
        (astray, "points outside"),
    ]:
        skops.io.dump(contents, tmp_path / "gate.skops")
        with pytest.raises(Exception, match=message):
            Scikit.load(tmp_path / "gate.skops")


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [("roots", 0, -1), ("children", (0, 0), 0), ("children", (-1, 1), 10**6), ("features", 0, 10**6)],
)
def test_a_forest_that_points_outside_itself_is_refused(trained, tmp_path, array, place, value):
    forest = Forest.load(trained / "weights/namer.npz")
    getattr(forest, array)[place] = value
    forest.save(tmp_path / "namer.npz")
    with pytest.raises(ValueError, match="points outside"):
        Forest.load(tmp_path / "namer.npz")
