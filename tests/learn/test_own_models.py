"""A user's own model: `split`, `score`, and estimators in `train`."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

import flowlab
from flowlab import FlowlabError
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.own import differences
from flowlab.learn.thresholds.costs import Costs
from tests.learn.traffic import quick_recipe, traffic
from tests.support import ROOT


@pytest.fixture(scope="module")
def parts(flows, tmp_path_factory):
    return flowlab.split(flows, recipe=quick_recipe(tmp_path_factory.mktemp("recipe")))


def predicted(parts, answer):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        parts.train.X, getattr(parts.train, answer)
    )
    return model, {name: model.predict_proba(getattr(parts, name).X) for name in ("validation", "test")}


def test_split_and_score_give_the_parts_and_the_model_of_train(parts, trained):
    metrics = json.loads((trained / "metrics.json").read_bytes())
    assert parts.census == metrics["data"]
    assert list(parts.test.X.columns) == metrics["data"]["features"]
    result = flowlab.score(parts, **predicted(parts, "label")[1])
    assert result.metrics["ours"]["test"]["detection"] == metrics["test"]["detection"]
    assert result.differences["cost"]["difference"] == pytest.approx(
        result.cost - metrics["test"]["detection"]["cost"]
    )
    assert "Beside flowlab" in result._repr_html_()


def test_the_threshold_is_the_cheapest_on_validation_and_owes_nothing_to_the_test(parts):
    validation, test = (each[:, 1] for each in predicted(parts, "is_attack")[1].values())

    def cost(part, scores, threshold):
        alerts = scores >= threshold
        return 10 * (part.is_attack & ~alerts).sum() + (~part.is_attack & alerts).sum()

    result = flowlab.score(parts, validation=validation, test=test, compare=False)
    least = min(cost(parts.validation, validation, each) for each in validation)
    assert cost(parts.validation, validation, result.threshold) == least
    assert result.cost == cost(parts.test, test, result.threshold)
    expected = f1_score(parts.test.is_attack, test >= result.threshold, average="macro")
    assert result.macro_f1 == {"binary": pytest.approx(expected)}
    assert (
        flowlab.score(parts, validation=validation, test=1 - test, compare=False).threshold
        == result.threshold
    )


@pytest.mark.parametrize(("answer", "tiers"), [("is_attack", 1), ("family", 2), ("label", 3)])
@pytest.mark.parametrize("classes", [{"BENIGN": 300, "Analysis": 90}, None])
def test_columns_are_understood_with_and_without_their_names(parts, answer, tiers, classes):
    if classes:  # scikit-learn sorts this attack before BENIGN
        parts, tiers = flowlab.split(traffic(classes=classes)), None
    model, given = predicted(parts, answer)
    frames = {name: pd.DataFrame(each, columns=model.classes_).iloc[:, ::-1] for name, each in given.items()}
    bare, named = (flowlab.score(parts, **each, compare=False) for each in (given, frames))
    assert (bare.cost, bare.thresholds) == (named.cost, pytest.approx(named.thresholds))
    assert min(bare.macro_f1.values()) > 0.6
    assert len(bare.macro_f1) == tiers or classes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda each: each[1:], "has 197 rows, and the validation part has 198"),
        (np.log, "must hold probabilities"),
        (lambda each: each * np.nan, "must hold probabilities"),
        (lambda each: np.tile(each, 2) / 2, "10 columns, and training has 5 classes in 4 families"),
        (lambda each: pd.DataFrame(each, columns=["BENIGN", "Bott", *"abc"]), "Did you mean 'Bot'"),
        (lambda each: ["Bot"] * len(each), "must be numbers"),
    ],
)
def test_what_is_no_probability_for_each_flow_is_refused(parts, change, message):
    with pytest.raises(FlowlabError, match=message):
        flowlab.score(parts, **{name: change(each) for name, each in predicted(parts, "label")[1].items()})


def test_any_tables_headings_say_what_its_columns_are(parts):
    given = {name: each[:, 1] for name, each in predicted(parts, "is_attack")[1].items()}
    shapes = (
        list,
        lambda p: pa.table({"attack": p, "benign": 1 - p}),
        lambda p: pd.DataFrame({"BENIGN": 1 - p}),
    )
    results = [
        flowlab.score(parts, **{name: shape(each) for name, each in given.items()}, compare=False)
        for shape in shapes
    ]
    assert [each.cost for each in results] == [results[0].cost] * 3


@pytest.mark.parametrize("groups", [np.zeros(400, int), np.arange(400) // 100])
def test_a_few_connections_do_not_show_that_a_model_is_better(groups):
    classes, caught = Classes(("BENIGN", "a"), ("BENIGN", "a")), np.ones(400, bool)
    yours = Examples.of(caught, np.ones(400), classes, groups=groups)
    found = differences(yours, yours.having(groups > 1), Costs())
    assert all(each["low"] < 0 < each["high"] for each in found.values())


def test_no_threshold_is_tuned_without_a_validation_attack():
    parts = flowlab.split(traffic(classes={"BENIGN": 50, "rare": 2}))
    with pytest.raises(FlowlabError, match="no threshold can be tuned"):
        flowlab.score(parts, validation=parts.validation.is_attack, test=parts.test.is_attack)


def test_a_paired_interval_covers_the_true_difference_though_flows_come_in_groups():
    rng, classes, covered = np.random.default_rng(0), Classes(("BENIGN", "a"), ("BENIGN", "a")), 0
    groups = np.repeat(np.arange(200), 10)
    for _ in range(300):
        luck = rng.random(200)[groups]
        yours = Examples.of(luck < 0.8, np.ones(2000), classes, groups=groups)
        found = differences(yours, yours.having(luck < 0.6), Costs())
        covered += found["detection_rate"]["low"] <= 0.2 <= found["detection_rate"]["high"]
    assert 0.92 < covered / 300 < 0.98


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (RandomForestClassifier(10), "random-forest"),
        (XGBClassifier(n_estimators=10), "xgboost"),
        (LGBMClassifier(n_estimators=20, verbosity=-1), "lightgbm"),
        (
            make_pipeline(StandardScaler(), MLPClassifier((8,), learning_rate_init=0.05, tol=0.01)),
            "estimator",
        ),
        (RidgeClassifier(), "estimator"),
    ],
)
def test_an_estimator_is_compared_saved_and_predicts_the_same_after_loading(
    parts, estimator, kind, tmp_path, no_page
):
    model, name = tmp_path / "model", type(estimator).__name__
    metrics = flowlab.train(traffic(), model, recipe=quick_recipe(tmp_path), models=[estimator])
    assert (metrics["model"], list(metrics["summary"])) == (name, ["xgboost", name])
    assert json.loads((model / "model.json").read_bytes())["namer"]["kind"] == kind
    assert not hasattr(estimator, "classes_")
    flowlab.predict(model, traffic(), tmp_path / "alerts.parquet")
    alerts = pd.read_parquet(tmp_path / "alerts.parquet")["alert"].to_numpy()[parts.test.rows]
    found = metrics["test"]["detection"]
    assert (alerts != parts.test.is_attack).sum() == found["missed"] + found["false_alarms"] < 90


def test_an_estimator_that_needs_pickle_is_compared_and_not_saved(tmp_path, no_page, caplog):
    estimator = make_pipeline(FunctionTransformer(lambda frame: frame[["size"]]), RidgeClassifier())
    recipe = quick_recipe(tmp_path)
    metrics = flowlab.train(traffic(), tmp_path / "model", recipe=recipe, models={"mine": estimator})
    assert (metrics["model"], list(metrics["summary"])) == ("xgboost", ["xgboost", "mine"])
    assert "mine is compared but not saved" in caplog.text
    with pytest.raises(FlowlabError, match="is no model"):
        flowlab.train(traffic(), tmp_path / "other", models=[LogisticRegression])


def test_the_guide(flows, tmp_path, monkeypatch, no_page):
    (tmp_path / "week").mkdir()
    shutil.copy(flows, tmp_path / "week")
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "guides" / "your-own-model.md").read_text("utf-8"), {}
    for block in re.findall(r"(?ms)^```python\n(.*?)^```", page):
        exec(block, names)
    assert names["result"].detection_rate > 0.9
    parts = names["parts"]
    flowlab.score(
        parts, validation=parts.validation.is_attack, test=parts.test.is_attack, out="two", compare=False
    )
    assert [path.name for path in tmp_path.glob("two/tables/*fine*")] == []
    assert "Binary macro-F1" in (tmp_path / "two" / "report.html").read_text()
    comparison = pd.read_csv(tmp_path / "report" / "tables" / "comparison.csv")
    assert comparison.iloc[2, 1] == pytest.approx(names["result"].cost)
    assert (
        json.loads((tmp_path / "forest" / "metrics.json").read_bytes())["model"] == "RandomForestClassifier"
    )


def test_a_part_has_all_that_the_guide_lists(parts):
    names = ("X", "is_attack", "family", "label", "flows", "rows", "groups", "weight")
    assert {len(getattr(parts.sample, name)) for name in names} == {len(parts.train)}
