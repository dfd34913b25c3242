import json

import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.learn.data.classes import Classes
from flowlab.learn.thresholds.costs import read_class_costs
from flowlab.report.model import thresholds_summary
from flowlab.report.render.text import as_text
from tests.learn.traffic import CLASSES, saved, traffic
from tests.support import call_flowlab

KNOWN = Classes(("BENIGN", "Bot", "DoS Hulk", "DoS slowloris"), ("BENIGN", "Bot", "DoS", "DoS"))


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def alerts(model, source):
    flowlab.predict(model, source, model.parent / "out.parquet", force=True)
    return pd.read_parquet(model.parent / "out.parquet")["alert"]


def test_new_costs_move_the_threshold_and_touch_no_weight(model, flows):
    before, alerts_before = contents(model), alerts(model, flows).sum()
    done = call_flowlab("thresholds", model, "--fn-cost", 1, "--fp-cost", 50)
    assert done.returncode == 0, done.stderr
    assert "A miss costs 1 and a false alarm 50." in done.stdout
    changed = {name for name, data in contents(model).items() if data != before[name]}
    assert {"model.json", "metrics.json", "report.html", "tables/detection.csv", "figures/roc.svg"} <= changed
    assert not any(name.startswith(("weights", "held-out")) for name in changed)
    assert alerts(model, flows).sum() < alerts_before


def test_the_same_costs_give_the_trained_thresholds_and_a_dry_run_saves_nothing(model):
    before = contents(model)
    trained = json.loads(before["metrics.json"])["tuning"]
    assert flowlab.thresholds(model, dry_run=True)["tuning"] == trained | {
        "lost": {},
        "seen": 0,
        "may_hold_test_rows": False,
    }
    flowlab.thresholds(model, fn_cost=500, dry_run=True)
    assert contents(model) == before


def test_a_dear_class_is_not_missed_and_its_cost_is_remembered(model, tmp_path, no_page):
    frame = traffic(5)
    source = saved(frame, tmp_path / "ours.parquet")
    (tmp_path / "costs.csv").write_text("class,cost\nDoS,10000\n")

    def missed_floods(**options):
        tuning = flowlab.thresholds(model, source, **options)["tuning"]
        assert tuning["flows"] == len(frame)
        return (frame["label"].str.startswith("DoS") & ~alerts(model, source)).sum()

    assert missed_floods(fn_cost=1) > 0
    assert missed_floods(fn_cost=1, costs=tmp_path / "costs.csv") == 0
    assert missed_floods() == 0


@pytest.mark.parametrize("classes", [CLASSES, {**CLASSES, "Novel": 50}, {"BENIGN": 600}])
def test_a_budget_holds_on_the_users_own_traffic(model, tmp_path, classes, no_page):
    frame = traffic(6, classes)
    source = saved(frame, tmp_path / "ours.parquet")
    metrics = flowlab.thresholds(model, source, max_false_alarms=0.02)
    assert 0 < alerts(model, source)[frame["label"] == "BENIGN"].sum() <= 12
    assert metrics["test"]["detection"]["recall"] > 0.7


@pytest.mark.parametrize(("kept", "message"), [("==", "no attack"), ("!=", "no benign flow")])
def test_traffic_of_one_kind_cannot_weigh_costs(model, tmp_path, kept, message):
    source = saved(traffic().query(f"label {kept} 'BENIGN'"), tmp_path / "ours.parquet")
    with pytest.raises(FlowlabError, match=message):
        flowlab.thresholds(model, source)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("costs.yaml", "DoS: 2.5\ndos_hulk: 40\nBotnet: 1000\n"),
        ("costs.csv", "class,cost\nDoS Hulk,40\nDoS,2.5\nBot,1e3\n"),
        ("costs.csv", "\ufeffCost;Label;Why\r\n2,5; DoS ;noisy\r\n;;\r\n40;DoS Hulk;\r\n1000;bot;\r\n"),
    ],
)
def test_a_class_overrides_its_family_however_the_file_is_written(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_class_costs(tmp_path / name, KNOWN) == {"Bot": 1000, "DoS Hulk": 40, "DoS slowloris": 2.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,cost\nDoS Hulck,5", "row 2: .* Did you mean 'DoS Hulk'"),
        ("class,cost\nBot,5\nBotnet,6", "row 3: 'Bot' already has a cost"),
        ("class,cost\nBENIGN,5", "--fp-cost"),
        ("class,cost\nBot,-1", "number above 0"),
        ("class,cost\nBot,nan", "number above 0"),
        ('class,cost\nBot,"1,000"', "thousands or a fraction"),
        ("class;cost\nBot;1.000", "thousands or a fraction"),
        ("class,price\nBot,5", "headed 'cost'"),
        ("class,cost\n", "gives no cost"),
    ],
)
def test_a_doubtful_cost_file_is_refused(text, message, tmp_path):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(FlowlabError, match=message):
        read_class_costs(tmp_path / "costs.csv", KNOWN)


def test_the_training_data_tunes_as_the_validation_rows_do(model, flows):
    trained = json.loads((model / "metrics.json").read_bytes())
    metrics, parts = flowlab.thresholds(model, flows, dry_run=True), trained["data"]["parts"]
    assert metrics["tuning"]["seen"] == parts["train"] + parts["test"]
    assert metrics["tuning"]["flows"] == parts["validation"]
    assert metrics["tuning"]["curve"] == trained["tuning"]["curve"]


def test_what_a_model_was_tuned_on_stays_until_it_is_replaced(model, tmp_path, no_page):
    trained = flowlab.thresholds(model, dry_run=True)["tuning"]
    ours = saved(traffic(7, {**CLASSES, "Novel": 30}), tmp_path / "ours.parquet")
    tuned = flowlab.thresholds(model, ours)["tuning"]
    with pytest.raises(FlowlabError, match="All 1,020 labelled flows"):
        flowlab.evaluate(model, ours, tmp_path / "evaluation")
    ours.unlink()
    assert flowlab.thresholds(model)["tuning"] == tuned | {"lost": {}} != trained
    assert flowlab.thresholds(model, fn_cost=3)["tuning"]["tuned_on"] == "ours.parquet"
    assert flowlab.thresholds(model, validation_rows=True, fn_cost=10)["tuning"]["curve"] == trained["curve"]
    assert flowlab.thresholds(model)["tuning"]["tuned_on"] == "the validation rows"


def test_every_class_that_a_new_threshold_loses_is_named(model):
    before = flowlab.thresholds(model, dry_run=True)["test"]["alerts"]
    metrics = flowlab.thresholds(model, fn_cost=1, fp_cost=1000, dry_run=True)
    fewer = {
        name for name, count in metrics["test"]["alerts"].items() if count["alerts"] < before[name]["alerts"]
    }
    assert fewer - {"BENIGN"}
    assert all(
        name in as_text(thresholds_summary(metrics)).partition("lose alerts on")[2]
        for name in fewer - {"BENIGN"}
    )
    assert "lose alerts on" in metrics._repr_html_()
