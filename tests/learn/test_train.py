import json
import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.learn.data.splits import split_rows
from flowlab.learn.models.classifier import KINDS, MODELS
from flowlab.learn.models.folder import load_held_out, load_model
from flowlab.learn.models.learners.boosters import LightGBM
from flowlab.learn.recipe import SHIPPED, load_recipe
from flowlab.report.model import training_summary
from flowlab.report.model_tables import models_table
from flowlab.report.render.text import as_text
from tests.learn.traffic import CLASSES, quick_recipe, saved, traffic
from tests.support import REAL_DATA, call_flowlab, needs_real_data


@pytest.fixture
def train(tmp_path, no_page):
    def run(frame, lines="", **options):
        source, recipe = saved(frame, tmp_path / "flows.parquet"), quick_recipe(tmp_path, lines)
        return flowlab.train(source, tmp_path / "model", recipe=recipe, force=True, **options)

    return run


def test_the_default_recipe_learns_and_reports(trained):
    metrics = json.loads((trained / "metrics.json").read_bytes())
    assert metrics["data"]["features"] == ["dst_port", "size", "gap", "noise", "service"]
    assert metrics["data"]["classes"]["DoS Hulk"] == {
        "family": "DoS",
        "train": 90,
        "validation": 30,
        "test": 30,
    }
    assert metrics["test"]["tiers"]["fine"]["macro_f1"] > 0.8
    assert [next(iter(shares)) for shares in metrics["importance"].values()] == ["size", "gap"]
    page = (trained / "report.html").read_text()
    assert page.count("<svg") == 6
    assert page.count('class="matrix"') == 3


def test_unlabelled_and_attempted_flows_shape_nothing(train, tmp_path):
    frame = traffic().assign(attempted=False).drop(columns="start_time")  # every flow counts for the stage
    train(frame)
    plain = (tmp_path / "model/model.json").read_bytes()
    extra = traffic(1).assign(attempted=True).drop(columns="start_time").query("label != 'BENIGN'")
    metrics = train(
        pd.concat([frame, extra, extra[:7].assign(label=None, attempted=None)], ignore_index=True)
    )
    assert (tmp_path / "model/model.json").read_bytes() == plain
    assert metrics["data"]["left_out"] == {"unlabelled": 7, "attempted": 390, "repeats of another part": 0}
    assert metrics["test"]["attempted"]["Bot"]["flows"] == 40


def test_the_papers_recipes_keep_attempted_flows_and_the_source_port(train):
    frame = traffic()
    metrics = train(
        frame.assign(attempted=frame["label"] == "Bot"),
        "extends: multi-tier\nablation: []",
        models=["xgboost"],
    )
    assert metrics["data"]["classes"]["Bot"] == {"family": "Bot", "train": 28, "validation": 6, "test": 6}
    assert "src_port" in metrics["data"]["features"]


def test_columns_that_give_the_answer_away_are_left_out(train):
    frame = traffic()
    frame["kind"] = frame["label"].factorize()[0]
    frame["verdict"] = np.where(frame["label"] == "BENIGN", "ok", "bad")
    frame["serial"] = np.arange(len(frame))
    frame["peer"] = np.where(frame["size"] > 12, "10.0.0.9", "10.0.0.8")
    frame["session"] = [f"s{number}" for number in range(len(frame))]
    data = train(frame)["data"]
    assert data["features"] == ["dst_port", "size", "gap", "noise", "service"]
    roles = [data["columns"][name]["role"] for name in ("kind", "verdict", "serial", "peer", "session")]
    assert roles == ["label", "label", "id", "address", "id"]


def test_a_class_too_small_to_score_is_named_and_not_averaged(train):
    frame = traffic(classes={**CLASSES, "Heartbleed": 11})
    frame.loc[frame["label"] == "Heartbleed", "src_port"] = 45022
    metrics = train(frame)
    fine = metrics["test"]["tiers"]["fine"]
    assert metrics["test"]["unscored"] == ["Heartbleed"]
    assert fine["macro_f1"] == pytest.approx(np.mean([fine["classes"][name]["f1"] for name in CLASSES]))
    assert re.search("Too small to score.*Heartbleed", as_text(training_summary(metrics)))


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["Benign", "PortScan", "portscan"], {}, ["BENIGN", "PortScan"]),
        (["1", "-1", "-1"], {"benign": ["1"]}, ["BENIGN", "-1"]),
        (["0", "1", "1"], {}, ["BENIGN", "1"]),
        (["legit", "worm", " Worm"], {"benign": ["Legit"]}, ["BENIGN", "Worm"]),
        (["normal", "unlabeled", "worm"], {}, ["BENIGN", "worm"]),
    ],
)
def test_spellings_of_a_class_are_one_class(train, labels, options, expected):
    metrics = train(
        traffic(classes=dict(zip(labels, (100, 30, 30), strict=False)) | {labels[0]: 100}), **options
    )
    assert [name.casefold() for name in metrics["data"]["classes"]] == [name.casefold() for name in expected]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.drop(columns="label"), {}, "no labels"),
        (lambda frame: frame.assign(label=None), {}, "none is labelled"),
        (lambda frame: frame.replace("BENIGN", "office"), {}, "name it with --benign"),
        (lambda frame: frame.assign(label="BENIGN"), {}, "no attack to learn"),
        (lambda frame: frame.assign(src_port=1), {}, "at least three distinct"),
        (lambda frame: frame.drop(columns="start_time"), {"split": "time"}, "needs a start time"),
        (lambda frame: frame, {"models": ["xgbost"]}, "Did you mean 'xgboost'"),
        (lambda frame: frame, {"fn_cost": float("nan")}, "--fn-cost is nan"),
        (lambda frame: frame, {"seeds": [-1]}, "--seeds takes"),
    ],
)
def test_what_cannot_be_trained_is_refused_and_leaves_nothing(train, tmp_path, change, options, message):
    with pytest.raises(FlowlabError, match=message):
        train(change(traffic()), **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flows.parquet", "quick.yaml"]


@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_of_model_scores_the_same_after_loading(train, kind, tmp_path):
    if kind in KINDS and not find_spec(KINDS[kind].module):
        pytest.skip("needs the zoo extra")
    metrics = train(traffic(), "namer: same\nsieve: false", models=[kind])
    flowlab.predict(tmp_path / "model", tmp_path / "flows.parquet", tmp_path / "out.parquet")
    loaded = pd.read_parquet(tmp_path / "out.parquet")["attack_probability"].to_numpy()
    before = load_held_out(tmp_path / "model", load_model(tmp_path / "model").classes).test.data.attack
    assert metrics["model"] == kind
    assert np.abs(before[:, None] - loaded).min(axis=1).max() < 1e-6
    assert np.ptp(before) > 0.01


def test_multi_tier_compares_models_and_one_that_fails_loses_no_other(train, monkeypatch):
    monkeypatch.setattr(LightGBM, "fit", classmethod(lambda *_: 1 / 0))
    frame = traffic().assign(**{f"zero_{number}": 0 for number in range(3)})
    metrics = train(frame, "extends: multi-tier", models=["lightgbm", "naive-bayes", "xgboost", "vote"])
    assert [failure["model"] for failure in metrics["failures"]] == ["lightgbm", "vote"]
    assert list(metrics["summary"]) == ["naive-bayes", "xgboost"]
    assert metrics["model"] == max(metrics["runs"], key=lambda run: run["validation_macro_f1"])["model"]
    assert [len(tier["classes"]) for tier in metrics["runs"][0]["test"]["tiers"].values()] == [2, 4, 5]
    ablation = metrics["ablation"]["rows"]
    assert [len(row["dropped"]) for row in ablation] == [0, 3, 4]
    assert set(ablation[2]["dropped"]) == {"dst_port", "zero_0", "zero_1", "zero_2"}
    assert "these are flowlab's own" in models_table(metrics).note


@pytest.mark.skipif(not find_spec("imblearn"), reason="needs the zoo extra")
def test_smote_changes_the_model_and_no_held_out_row(train):
    plain, grown = train(traffic()), train(traffic(), smote=True)
    assert grown["data"] == plain["data"]
    assert grown["importance"] != plain["importance"]


def test_the_cost_recipe_writes_its_tables_over_five_seeds(flows, tmp_path, caplog):
    caplog.set_level("INFO", "flowlab")
    recipe = quick_recipe(tmp_path, "extends: cost")
    done = call_flowlab("train", flows, "--recipe", recipe, "--out", tmp_path / "model")
    assert done.returncode == 0, done.stderr
    assert "(20 of 20)" in caplog.text
    runs = json.loads((tmp_path / "model/metrics.json").read_bytes())["runs"]
    costs = [run["paper"]["per_class"]["cost"] for run in runs if run["model"] == "xgboost"]
    page = (tmp_path / "model/report.html").read_text(encoding="utf-8")
    assert re.findall(r"Tables? (\d)", page) == ["1", "2", "3", "5"]
    assert f"{np.mean(costs):.1f} \u00b1 {np.std(costs):.1f}" in page


def test_labels_stay_text_on_the_page(tmp_path):
    source = saved(traffic().replace("Bot", "<script>$x$"), tmp_path / "flows.parquet")
    flowlab.train(source, tmp_path / "model", recipe=quick_recipe(tmp_path))
    page = (tmp_path / "model/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x$" in page


@pytest.mark.parametrize("command", ["train", "thresholds", "evaluate", "predict"])
def test_without_the_extra_each_command_names_the_install_line(command, monkeypatch):
    monkeypatch.setattr("flowlab.learn.extras.find_spec", lambda _module: None)
    with pytest.raises(FlowlabError, match=re.escape('pip install ".[train]"')):
        getattr(flowlab, command)(*"abc"[: 3 if command in ("evaluate", "predict") else 2])


@pytest.mark.parametrize("name", SHIPPED)
def test_a_saved_recipe_reads_back_as_the_same_training(name, tmp_path):
    (tmp_path / "recipe.yaml").write_text(load_recipe(name).as_yaml())
    assert load_recipe(tmp_path / "recipe.yaml").as_yaml() == load_recipe(name).as_yaml()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: [1]\nmodel: [xgboost]", "line 2: unknown key 'model'. Did you mean 'models'"),
        ("shares: [0.6, 0.2, 0.2]", "add up to 100"),
        ("seeds: 42, 0", "needs brackets"),
        ("settings:\n  xgboost: {leaves: 4}", "line 2: unknown key 'leaves'"),
        ("settings:\n  xgboost: {trees: 0}", "must be from 1 to 10000"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(text, message, tmp_path):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(FlowlabError, match=message):
        load_recipe(tmp_path / "recipe.yaml")


@needs_real_data
def test_unsw_nb15_trains_on_the_papers_42_features_and_split(tmp_path, no_page):
    options = {"recipe": "cost", "models": ["decision-tree"], "seeds": [42]}
    metrics = flowlab.train(REAL_DATA / "unsw-nb15", tmp_path / "model", **options)
    assert len(metrics["data"]["features"]) == 42
    assert metrics["data"]["parts"] == {"train": 49_399, "validation": 16_466, "test": 16_467}
    assert metrics["data"]["classes"]["BENIGN"]["train"] == 22_200


def test_a_later_seed_with_an_unfit_split_loses_no_other(train, monkeypatch):
    def no_validation_for_seed_2(index, method, shares, seed, spellings):
        split = split_rows(index, method, shares, seed, spellings)
        return split._replace(validation=split.validation[:0]) if seed == 2 else split

    monkeypatch.setattr("flowlab.learn.data.intake.split_rows", no_validation_for_seed_2)
    metrics = train(traffic(), seeds=[1, 2, 3])
    assert [run["seed"] for run in metrics["runs"]] == [1, 3]
    assert [failure["seed"] for failure in metrics["failures"]] == [2]
