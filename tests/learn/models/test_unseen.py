"""Attacks and networks that the model never saw, and the user's own benign traffic."""

import numpy as np
import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.folder import load_held_out, load_model
from flowlab.learn.models.rarity import Rarity
from flowlab.learn.models.trainer import traffic_folds, traffic_groups
from tests.learn.traffic import quick_recipe, saved, traffic
from tests.support import REAL_DATA, ROOT, needs_real_data


def predicted(model, flows):
    flowlab.predict(model, flows, model.parent / "out.parquet", force=True)
    return pd.read_parquet(model.parent / "out.parquet")


def test_an_unseen_attack_alerts_within_the_budget_and_gets_no_known_name(tmp_path, no_page):
    known = traffic(classes={"BENIGN": 2000, "Bot": 300, "PortScan": 300})
    known["size"] += 4 * (known["label"] != "BENIGN")
    benign = traffic(1, {"BENIGN": 2000})
    unseen = benign[:200].assign(dst_port=4444)  # in all that tells the known attacks, it is benign
    for novelty, detected in ((False, (0, 0.05)), (True, (0.95, 1))):
        recipe, model = quick_recipe(tmp_path, f"novelty: {novelty}\nkeep: [size]"), tmp_path / "model"
        metrics = flowlab.train(known, model, recipe=recipe, max_false_alarms=0.02, force=True)
        assert metrics["tuning"]["detection"]["false_alarm_rate"] <= 0.02
        assert metrics["test"]["detection"]["recall"] > 0.99
        rows = predicted(model, unseen)
        assert detected[0] <= rows["alert"].mean() <= detected[1]
    assert predicted(model, benign)["alert"].mean() < 0.04
    assert (rows.query("alert")["predicted_family"] == "UNKNOWN").mean() > 0.95
    assert rows.query("predicted_family == 'UNKNOWN'")["predicted_label"].isna().all()


def test_an_alert_outside_all_that_its_class_has_shown_is_not_named(tmp_path, no_page):
    def with_more_features(frame, shift):
        noise = np.random.default_rng(len(frame)).normal(shift, size=(8, len(frame)))
        return frame.assign(
            **{f"noise_{letter}": each for letter, each in zip("abcdefgh", noise, strict=True)}
        )

    flowlab.train(with_more_features(traffic(), 0), tmp_path / "model", recipe=quick_recipe(tmp_path))
    floods = traffic(1).query("label == 'DoS Hulk' and size > 13.5")
    assert (
        predicted(tmp_path / "model", with_more_features(floods, 0))["predicted_family"] == "DoS"
    ).mean() > 0.9
    assert (
        predicted(tmp_path / "model", with_more_features(floods, 50))["predicted_family"] == "UNKNOWN"
    ).all()


def test_the_surprise_at_a_value_is_that_of_the_share_of_benign_flows_with_one_as_rare():
    rng = np.random.default_rng(0)
    benign, new = (rng.geometric([0.3, 0.9, 0.05], (size, 3)).astype(np.float32) for size in (400, 30))

    def surprise(column, value):
        column = column.tolist()
        as_rare = sum(column.count(each) - 1 <= column.count(value) for each in column)
        return -np.log((as_rare + 1) / (len(column) + 1))

    expected = [max(map(surprise, benign.T, row)) for row in new]
    assert Rarity.fit(benign).surprises(new)[0] == pytest.approx(expected)


def test_a_new_value_surprises_only_where_new_values_are_unusual():
    benign = np.array([[1, 443]] * 950 + [[0, 50_000 + each] for each in range(50)], np.float32)
    with_handshake, without = Rarity.fit(benign).surprises(np.array([[1, 8080], [0, 8080]], np.float32))[1]
    assert (with_handshake, without) == pytest.approx((np.log(952), np.log(52 / 51)))


def our_network(seed, hosts):
    """Benign flows as large as attacks. Only their service tells them apart."""
    frame = traffic(seed, {"BENIGN": 600}).drop(columns="label")
    host = np.arange(len(frame)) % hosts
    return frame.assign(
        src_ip=[f"10.1.{seed}.{each}" for each in host], size=frame["size"] + 3.5, service="quic"
    )


def test_benign_traffic_teaches_the_fit_and_a_budget_holds_on_new_traffic(trained, flows, tmp_path, no_page):
    model, ours, later = tmp_path / "model", our_network(1, 6), our_network(2, 6)
    assert predicted(trained, later)["alert"].mean() > 0.5
    metrics = flowlab.train(
        flows, model, recipe=quick_recipe(tmp_path), benign_traffic=ours, max_false_alarms=0.02
    )
    assert metrics["tuning"]["tuned_on"] == "held-out hosts of a table and the validation attacks"
    assert predicted(model, later)["alert"].mean() <= 0.03
    assert metrics["test"]["detection"]["recall"] > 0.8
    assert flowlab.thresholds(model)["tuning"]["thresholds"] == metrics["tuning"]["thresholds"]
    with pytest.raises(FlowlabError, match="besides 600 flows that the model was fitted"):
        flowlab.thresholds(model, benign_traffic=ours)


def test_thresholds_meet_only_captures_that_the_fit_did_not_see(flows, tmp_path, no_page):
    """Each file has a port of its own, by which a detector that has seen the file knows it as harmless."""
    model = tmp_path / "model"
    files = [
        saved(our_network(1, 1).assign(dst_port=port), tmp_path / f"{port}.parquet") for port in (22, 443)
    ]
    metrics = flowlab.train(flows, model, recipe=quick_recipe(tmp_path), benign_traffic=files)
    assert (
        metrics["tuning"]["tuned_on"]
        == "held-out captures of 22.parquet, 443.parquet and the validation rows"
    )
    tuned_on = load_held_out(model, load_model(model).classes).own.data
    detector = load_model(model).detector
    matrix = Matrix.of(flowlab.read(files), detector.encoder.features)
    assert tuned_on.suspicion.min() > np.quantile(detector.score(matrix).suspicion, 0.9)


def test_the_sources_own_rows_do_not_pass_for_new_benign_traffic(flows, tmp_path, no_page):
    model, recipe = tmp_path / "model", quick_recipe(tmp_path)
    with pytest.raises(FlowlabError, match="two flows or more that the source lacks"):
        flowlab.train(flows, model, recipe=recipe, benign_traffic=flows)


def test_folds_keep_captures_whole_or_else_hosts():
    def folds(origins, hosts):
        return traffic_folds(traffic_groups(np.array(origins), np.array(hosts)))

    assert (folds([7, 7, 3, 7], [1, 2, 1, 2])[0].tolist(), folds([7, 3], [1, 1])[1]) == (
        [0, 0, 1, 0],
        "captures",
    )
    assert (folds([7] * 4, [1, 2, 1, 1])[0].tolist(), folds([7, 7], [1, 2])[1]) == ([0, 1, 0, 0], "hosts")
    assert folds([7] * 5, [1] * 5)[0].tolist() == [0, 1, 2, 3, 4]


def test_labelled_attacks_are_never_taken_as_benign(model, caplog, no_page):
    tuning = flowlab.thresholds(model, benign_traffic=traffic(3), max_false_alarms=0.05)["tuning"]
    assert "390 flows of a table are labelled as attacks" in caplog.text
    assert tuning["detection"]["recall"] > 0.8


@pytest.mark.parametrize("layout", ["cicflowmeter", "cicflowmeter-2022"])
def test_a_model_of_cicflowmeters_files_scores_captures_as_it_would_their_rows(layout, tmp_path, no_page):
    capture, rows = ROOT / "fixtures/week/Wednesday-workingHours.pcap", tmp_path / "rows.csv"
    flowlab.build(capture, out=tmp_path / "dataset", features="cic", idle_timeout=120, keep_duplicates=True)
    flowlab.export(tmp_path / "dataset", format=layout, out=rows)
    flowlab.train(rows, tmp_path / "model", recipe=quick_recipe(tmp_path))
    direct, exported = (predicted(tmp_path / "model", each) for each in (capture, rows))
    assert 0 < direct["alert"].sum() < len(direct)
    columns = ["src_ip", "src_port", "alert", "attack_probability", "predicted_label", "suspicion"]
    pd.testing.assert_frame_equal(direct[columns], exported[columns], check_dtype=False)
    pd.testing.assert_frame_equal(direct, predicted(tmp_path / "model", tmp_path / "dataset"))
    of_rows, of_dataset = (
        flowlab.evaluate(tmp_path / "model", each, tmp_path / "out", force=True)
        for each in (rows, tmp_path / "dataset")
    )
    assert (of_dataset["seen"], of_dataset["test"]["detection"]) == (
        of_rows["seen"],
        of_rows["test"]["detection"],
    )


@needs_real_data
def test_a_model_of_the_published_files_names_the_attack_in_a_real_capture(tmp_path, no_page):
    files = [
        REAL_DATA / f"cicids2017/improved/{name}.csv"
        for name in ("benign", "web-attack-sql-injection", "botnet")
    ]
    flowlab.train(files, tmp_path / "model", recipe=quick_recipe(tmp_path))
    rows = predicted(tmp_path / "model", REAL_DATA / "cicids2017/sql-injection.pcap")
    assert rows["alert"].mean() > 0.8
    assert (rows["predicted_family"] == "WebAttack").mean() > 0.7
