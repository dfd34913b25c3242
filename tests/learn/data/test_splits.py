from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import flowlab
from flowlab.learn.data.splits import Split
from flowlab.learn.recipe import load_recipe
from tests.learn.traffic import CLASSES, quick_recipe, saved, traffic

FEATURES = ["size", "gap", "noise", "service"]
SHARES = (60, 20, 20)


def split_of(frame, method="grouped", seed=0, shares=SHARES):
    """The frame's row numbers in each part."""
    unused = tuple({"dst_port", "connection"}.intersection(frame.columns))
    recipe = replace(load_recipe("default"), shares=shares, leave_out=unused)
    return Split(*(part.rows for part in flowlab.split(frame, recipe=recipe, split=method, seed=seed)))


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
    split = split_of(frame, method, seed)
    used = pd.concat(frame.iloc[rows].assign(part=part) for part, rows in split._asdict().items())
    assert used.index.is_unique
    assert used.groupby("connection")["part"].nunique().max() == 1
    assert used.groupby(FEATURES)["part"].nunique().max() == 1
    assert min(map(len, split)) > len(frame) / 10


def test_a_last_packet_that_all_connections_share_does_not_fuse_them():
    first = traffic()
    frame = pd.concat([first, first.assign(size=0.0, gap=0.0, noise=0.0, service="")], ignore_index=True)
    split = split_of(frame)
    assert [len(rows) for rows in split] == [2 * 594, 198, 198]


@pytest.mark.parametrize("method", ["grouped", "time", "random"])
def test_rare_classes_reach_every_part_that_they_can(method):
    frame = traffic(classes={"BENIGN": 100, "three": 3, "two": 2, "one": 1})
    split = split_of(frame, method, 1, (70, 15, 15))
    counts = {
        name: [(frame["label"].iloc[rows] == name).sum() for rows in split] for name in set(frame["label"])
    }
    assert counts == {"BENIGN": [70, 15, 15], "three": [1, 1, 1], "two": [1, 0, 1], "one": [1, 0, 0]}


def test_a_time_split_tests_each_class_on_its_latest_flows():
    frame = traffic()
    split = split_of(frame, "time")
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
    parts = flowlab.split(frame, split="random", seed=7)
    assert [each.rows.tolist() for each in parts.to_fit()] == [rows.tolist() for rows in expected[:2]]
    assert parts.test.rows.tolist() == sorted(expected[2])


@pytest.mark.parametrize("recipe", ["default", "cost"])
def test_changing_the_test_rows_changes_no_model_and_no_threshold(recipe, tmp_path, no_page):
    frame = traffic()
    frame["count"] = np.random.default_rng(0).integers(0, 100, len(frame))
    frame["recount"] = np.where(frame["noise"] > 0, frame["count"], 5)
    path = quick_recipe(tmp_path, f"extends: {recipe}\nmodels: [xgboost, decision-tree]\nseeds: [42]")
    split = split_of(frame, load_recipe(path).split, 42)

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


def test_what_a_model_is_fitted_on_holds_no_test_flow():
    parts = flowlab.split(traffic())
    for flows, part in zip(parts.to_fit(), (parts.train, parts.validation), strict=True):
        assert flows.rows.tolist() == part.rows.tolist()
        assert np.allclose(flows.data.column("size"), traffic()["size"][part.rows])


def test_no_test_row_saves_a_column_that_gives_the_answer_away():
    frame = traffic()
    last = split_of(frame, seed=42).test[-1]
    frame["kind"], frame["serial"] = frame["label"].factorize()[0], np.arange(len(frame))
    frame.loc[last, ["kind", "serial"]] = -1
    assert set(flowlab.split(frame).census["screened_columns"]) == {"kind", "serial"}


@pytest.mark.parametrize("seed", range(4))
def test_one_huge_connection_neither_fills_a_part_nor_keeps_other_flows_out(seed):
    frame = traffic(classes={"BENIGN": 300, "flood": 1000})
    flood = frame.index[frame["label"] == "flood"]
    frame.loc[flood[:900], "src_port"] = 7
    frame.loc[flood[900:910], ["src_port", "dst_port"]] = 8, 6667
    parts = flowlab.split(frame, seed=seed)
    train, validation, test = (part.flows.query("label == 'flood'")["src_port"] for part in parts)
    assert {7, 8} <= set(train)
    assert min((train > 8).sum() / 2.5, len(validation), len(test)) > 18
    [warning] = parts.census["unfair"]
    assert warning.startswith("No fair split of flood exists: 900 of its 1,000 flows are one connection")
    assert flowlab.split(traffic(), seed=seed).census["unfair"] == []


@pytest.mark.parametrize("method", ["grouped", "time"])
def test_kept_counts_across_flows_hold_each_minute_in_one_part_and_warn_of_sampled_rows(method, tmp_path):
    frame = traffic().assign(src_port=lambda frame: frame["src_port"] % 900)
    frame["start_time"] += pd.to_timedelta(frame.index // 10, unit="min")
    assert "client_flows" not in flowlab.split(frame).features
    recipe = quick_recipe(tmp_path, "keep: [context]")
    parts = flowlab.split(frame, recipe=recipe, split=method)
    assert parts.train.X["client_flows"].max() > 1
    for unit in (frame["start_time"].dt.floor("min"), frame["src_port"]):
        assert (
            sum(unit[part.rows].nunique() for part in parts)
            == unit[np.hstack([each.rows for each in parts])].nunique()
        )
    assert min(map(len, parts)) > 80
    assert "were sampled" in parts.census["unfair"][-1]
    for source, options, message in [
        (frame, {"split": "random"}, "--split grouped"),
        (frame.drop(columns="dst_ip"), {}, "lacks the addresses"),
    ]:
        with pytest.raises(flowlab.FlowlabError, match=message):
            flowlab.split(source, recipe=recipe, **options)
