from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.model_selection import train_test_split

import flowlab
from flowlab.learn.data.classes import ONLY_BENIGN
from flowlab.learn.data.examples import examples_of
from flowlab.learn.data.intake import training_examples
from flowlab.learn.data.splits import split_rows
from flowlab.learn.data.truth import read_truth
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.recipe import load_recipe
from flowlab.learn.thresholds.costs import Costs
from flowlab.tables.options import NO_OPTIONS
from tests.learn.traffic import CLASSES, quick_recipe, saved, traffic

FEATURES = ["size", "gap", "noise", "service"]
SHARES = (60, 20, 20)


def examples(frame):
    table = pa.Table.from_pandas(frame)
    return examples_of(table, read_truth(table, ONLY_BENIGN, ()), FEATURES, attempted_apart=True)


def tangled(seed):
    """Connections of several flows, some recorded backwards, and feature rows that repeat across them."""
    frame, rng = traffic(seed), np.random.default_rng(seed)
    frame["connection"] = frame["src_port"] = 1024 + rng.integers(0, 400, len(frame))
    copies = rng.integers(0, len(frame), (2, 300))
    frame.loc[copies[0], FEATURES] = frame.loc[copies[1], FEATURES].to_numpy()
    back, ends = rng.random(len(frame)) < 0.3, ["src_ip", "src_port", "dst_ip", "dst_port"]
    frame.loc[back, ends] = frame.loc[back, ends[2:] + ends[:2]].to_numpy()
    return frame


@pytest.mark.parametrize("method", ["grouped", "time"])
@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_no_connection_and_no_feature_row_lies_in_two_parts(method, numbered, seed):
    frame = tangled(seed)
    if numbered:
        frame = frame.assign(connection_id=frame["connection"], src_port=np.arange(len(frame)))
    split = split_rows(examples(frame), method, SHARES, seed)
    used = pd.concat(frame.iloc[rows].assign(part=part) for part, rows in split._asdict().items())
    assert used.index.is_unique
    assert used.groupby("connection")["part"].nunique().max() == 1
    assert used.groupby(FEATURES)["part"].nunique().max() == 1
    assert min(map(len, split)) > len(frame) / 10


def test_a_last_packet_that_all_connections_share_does_not_fuse_them():
    first = traffic()
    frame = pd.concat([first, first.assign(size=0.0, gap=0.0, noise=0.0, service="")], ignore_index=True)
    split = split_rows(examples(frame), "grouped", SHARES, 0)
    assert [len(rows) for rows in split] == [2 * 594, 198, 198]


@pytest.mark.parametrize("method", ["grouped", "time", "random"])
def test_rare_classes_reach_every_part_that_they_can(method):
    frame = traffic(classes={"BENIGN": 100, "three": 3, "two": 2, "one": 1})
    split = split_rows(examples(frame), method, (70, 15, 15), 1)
    counts = {
        name: [(frame["label"].iloc[rows] == name).sum() for rows in split] for name in set(frame["label"])
    }
    assert counts == {"BENIGN": [70, 15, 15], "three": [1, 1, 1], "two": [1, 0, 1], "one": [1, 0, 0]}


def test_a_time_split_tests_each_class_on_its_latest_flows():
    frame = traffic()
    split = split_rows(examples(frame), "time", SHARES, 0)
    for name in CLASSES:
        train, validation, test = (
            frame.iloc[rows].query(f"label == '{name}'")["start_time"] for rows in split
        )
        assert train.max() < validation.min() <= validation.max() < test.min()


def test_a_random_split_is_the_papers():
    frame = traffic(classes={"Normal": 300, "Exploits": 100, "Worms": 50})
    labels = frame["label"].to_numpy()
    train, rest = train_test_split(np.arange(len(frame)), test_size=0.4, stratify=labels, random_state=7)
    expected = [train, *train_test_split(rest, test_size=0.5, stratify=labels[rest], random_state=7)]
    assert [rows.tolist() for rows in split_rows(examples(frame), "random", SHARES, 7)] == [
        rows.tolist() for rows in expected
    ]


@pytest.mark.parametrize("recipe", ["default", "cost"])
def test_changing_the_test_rows_changes_no_model_and_no_threshold(recipe, tmp_path, no_page):
    frame = traffic()
    frame["count"] = np.random.default_rng(0).integers(0, 100, len(frame))
    frame["recount"] = np.where(frame["noise"] > 0, frame["count"], 5)
    path = quick_recipe(tmp_path, f"extends: {recipe}\nmodels: [xgboost, decision-tree]\nseeds: [42]")
    split = split_rows(examples(frame), load_recipe(path).split, SHARES, 42)

    def train(name, rows):
        changed = frame.copy()
        changed.loc[rows, ["size", "gap", "count"]] *= -3
        changed.loc[rows, "service"] = "all-new"
        metrics = flowlab.train(saved(changed, tmp_path / "flows.parquet"), tmp_path / name, recipe=path)
        files = [tmp_path / name / "model.json", *sorted((tmp_path / name / "weights").iterdir())]
        return [file.read_bytes() for file in files], metrics["test"]["detection"]["cost"]

    (before, cost), (after, new_cost) = train("before", []), train("after", split.test)
    assert after == before
    assert new_cost > cost
    assert train("control", split.validation)[0] != before


def test_changing_the_test_labels_changes_no_score_and_no_threshold(tmp_path):
    honest = examples(traffic())
    split, recipe = split_rows(honest, "grouped", SHARES, 0), load_recipe(quick_recipe(tmp_path))
    truth = honest.truth.copy()
    truth[split.test] = (truth[split.test] + 1) % len(CLASSES)
    one, other = (
        Trainer(each, split, recipe, 0).train("xgboost", Costs())
        for each in (honest, replace(honest, truth=truth))
    )
    assert one.tuning == other.tuning
    assert np.array_equal(one.validation.scores.given_attack, other.validation.scores.given_attack)


def test_no_test_row_saves_a_column_that_gives_the_answer_away(tmp_path):
    frame = traffic()
    frame["kind"], frame["serial"] = frame["label"].factorize()[0], np.arange(len(frame))
    frame.loc[split_rows(examples(frame), "grouped", SHARES, 42).test[-1], ["kind", "serial"]] = -1
    found, _ = training_examples(saved(frame, tmp_path / "flows.parquet"), NO_OPTIONS, load_recipe("default"))
    assert set(found.screened) == {"kind", "serial"}
