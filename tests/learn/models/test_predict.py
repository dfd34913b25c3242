import numpy as np
import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from tests.learn.traffic import quick_recipe, saved, traffic

FAMILY = {"BENIGN": "BENIGN", "DoS Hulk": "DoS", "DoS GoldenEye": "DoS", "PortScan": "PortScan", "Bot": "Bot"}


def predicted(model, frame, folder, **options):
    flowlab.predict(
        model, saved(frame, folder / "new.parquet"), folder / "out.parquet", force=True, **options
    )
    return pd.read_parquet(folder / "out.parquet")


def test_one_row_for_each_flow_in_order_and_the_tiers_agree(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("flowlab.learn.models.model.BATCH_ROWS", 300)
    frame = traffic(2)
    rows = predicted(trained, frame.drop(columns="label"), tmp_path)
    named = rows["predicted_label"].notna()

    assert rows["src_port"].tolist() == frame["src_port"].tolist()
    assert (rows["alert"] == (rows["predicted_family"] != "BENIGN")).all()
    assert (rows["predicted_label"].map(FAMILY) == rows["predicted_family"])[named].all()
    assert named[~rows["alert"] | (rows["confidence"] > 0.9)].all()
    assert not named[rows["alert"] & (rows["confidence"] < 0.7)].any()
    assert 0 < (~named).sum() < len(rows) / 2
    assert (rows["predicted_label"] == frame["label"])[named].mean() > 0.95


def test_no_flows_give_an_empty_file_with_the_columns(trained, tmp_path):
    rows = predicted(trained, traffic()[:0], tmp_path, explain=2)
    assert len(rows) == 0
    assert {"alert", "top_features"} <= set(rows)


@pytest.mark.parametrize(
    ("kind", "tiers"), [("xgboost", "staged"), ("lightgbm", "staged"), ("xgboost", "single")]
)
def test_alerts_are_explained_by_what_makes_them_attacks(kind, tiers, flows, tmp_path, no_page):
    flowlab.train(flows, tmp_path / "model", recipe=quick_recipe(tmp_path, f"tiers: {tiers}"), models=[kind])
    rows = predicted(tmp_path / "model", traffic(2), tmp_path, explain=2)
    assert (rows["top_features"].notna() == rows["alert"]).all()
    sure = rows[rows["attack_probability"] > 0.9]
    assert np.mean(["size" in names for names in sure["top_features"]]) > 0.95
    assert all(first >= second and first > 0 for first, second in sure["top_shap"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="gap"), "lacks 1 of the model's features: gap"),
        (lambda frame: frame.assign(gap=frame["start_time"]), "'gap' .* holds timestamp"),
        (lambda frame: frame.assign(service=6), "holds numbers, where the model learnt text"),
        (lambda frame: frame.assign(spkts=1, dpkts=1, sttl=1, label=0), "features mean something else"),
    ],
)
def test_other_features_are_refused(trained, tmp_path, change, message):
    source = saved(change(traffic()), tmp_path / "new.parquet")
    for command in (flowlab.predict, flowlab.evaluate):
        with pytest.raises(FlowlabError, match=message):
            command(trained, source, tmp_path / "out.parquet")
    assert not (tmp_path / "out.parquet").exists()


def test_the_sieve_settles_benign_flows_and_no_attack_that_it_has_seen(tmp_path, no_page):
    frame = traffic(classes={"BENIGN": 4000, "Bot": 400})
    rows = {}
    for sieve in (True, False):
        recipe = quick_recipe(tmp_path, f"sieve: {sieve}\nshares: [60, 39, 1]")
        flowlab.train(saved(frame, tmp_path / "flows.parquet"), tmp_path / "model", recipe=recipe, force=True)
        rows[sieve] = predicted(tmp_path / "model", frame, tmp_path)
    settled = rows[True]["attack_probability"] != rows[False]["attack_probability"]
    assert settled.mean() > 0.25
    assert not (settled & rows[False]["alert"] & (frame["label"] == "Bot")).any()


def test_force_never_replaces_a_file_of_a_source_folder(trained, tmp_path):
    source = saved(traffic(), tmp_path / "monday.parquet")
    before = source.read_bytes()
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.predict(trained, tmp_path, source, force=True)
    assert source.read_bytes() == before


def test_flows_that_name_their_own_origin_keep_it(trained, tmp_path):
    rows = predicted(trained, traffic()[:2].assign(source_file="monday.csv", source_row=[7, 3]), tmp_path)
    assert rows[["source_file", "source_row"]].to_numpy().tolist() == [["monday.csv", 7], ["monday.csv", 3]]


def test_missing_and_infinite_numbers_score_as_zero(trained, tmp_path):
    frame = traffic()[:3]
    zeros = predicted(trained, frame.assign(size=0), tmp_path)
    for values in (None, [np.nan, np.inf, -np.inf], pd.array([0, None, 0], "Int64")):
        pd.testing.assert_frame_equal(predicted(trained, frame.assign(size=values), tmp_path), zeros)


def test_a_column_ignored_in_a_dataset_is_neither_written_nor_used(trained, tmp_path):
    dataset, out = tmp_path / "dataset", tmp_path / "out.parquet"
    flowlab.label(saved(traffic(2), tmp_path / "new.parquet"), rules="none", out=dataset)
    flowlab.predict(trained, dataset, out)
    assert "src_ip" in pd.read_parquet(out)
    flowlab.predict(trained, dataset, out, options=flowlab.ReadOptions(ignore=("src_ip",)), force=True)
    assert "src_ip" not in pd.read_parquet(out)
    with pytest.raises(FlowlabError, match="duration"):
        flowlab.predict(trained, dataset, out, options=flowlab.ReadOptions(ignore=("duration",)), force=True)
