"""Models on the synthetic week: captures, timeouts, and the model of format version 1."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from tests.support import ROOT, call_flowlab

WEEK = ROOT / "fixtures" / "week"
WEDNESDAY = WEEK / "Wednesday-workingHours.pcap"
# Trained on the synthetic Tuesday and Wednesday. Never make it again: users keep such models too.
VERSION_1 = Path(__file__).parent / "version-1"


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """A dataset cut with unusual timeouts and extra feature sets, and the default recipe's model of it."""
    folder = tmp_path_factory.mktemp("week")
    flowlab.build([WEEK], out=folder / "dataset", idle_timeout=5, active_timeout=60, features="cic,app")
    metrics = flowlab.train(folder / "dataset", folder / "model")
    assert {"duration", "fwd_rst_flag_count"} < set(metrics["data"]["features"])
    assert not {"src_port", "piece", "connection_id", "attempted"} & set(metrics["data"]["features"])
    assert metrics["test"]["tiers"]["binary"]["macro_f1"] > 0.85
    return folder


def test_captures_are_cut_with_the_models_own_timeouts(week, tmp_path):
    done = call_flowlab("predict", week / "model", WEEK, "--out", tmp_path / "captures.parquet")
    assert done.returncode == 0, done.stderr
    summary = flowlab.predict(week / "model", week / "dataset", tmp_path / "dataset.parquet")
    direct, stored = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("captures", "dataset"))
    pd.testing.assert_frame_equal(direct, stored)
    assert f"{stored['alert'].sum():,} of {len(stored):,} flows alert." in done.stdout
    assert summary["families"] == stored.query("alert")["predicted_family"].value_counts().to_dict()


def test_a_capture_without_flows_gives_the_same_columns_and_no_rows(week, tmp_path):
    (tmp_path / "quiet.pcap").write_bytes(WEDNESDAY.read_bytes()[:24])
    for name, capture in (("quiet", tmp_path / "quiet.pcap"), ("busy", WEDNESDAY)):
        flowlab.predict(week / "model", capture, tmp_path / f"{name}.parquet")
    quiet, busy = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("quiet", "busy"))
    pd.testing.assert_frame_equal(quiet, busy[:0])


def test_flows_cut_with_other_timeouts_are_refused(week, tmp_path):
    for command in (flowlab.predict, flowlab.evaluate):
        with pytest.raises(
            FlowlabError, match=r"--idle-timeout 30 --active-timeout 120, and .* --idle-timeout 5"
        ):
            command(VERSION_1 / "model", week / "dataset", tmp_path / "out.parquet")


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Two datasets with the default timeouts."""
    folder = tmp_path_factory.mktemp("days")
    flowlab.build([WEEK / "Tuesday-WorkingHours.pcap"], out=folder / "tuesday")
    flowlab.build([WEDNESDAY], out=folder / "wednesday")
    return [folder / "tuesday", folder / "wednesday"]


def test_other_timeouts_are_refused_among_several_datasets_too(week, days, tmp_path):
    flowlab.predict(VERSION_1 / "model", days, tmp_path / "alike.parquet")
    with pytest.raises(FlowlabError, match="--idle-timeout 5"):
        flowlab.predict(VERSION_1 / "model", [*days, week / "dataset"], tmp_path / "mixed.parquet")


def test_datasets_do_not_share_connections_by_their_numbers(days):
    def connections(sources):
        return len(set(flowlab.split(sources).intake.index.connections))

    assert connections(days) == sum(map(connections, days))


def test_predictions_never_join_a_datasets_flows(week):
    flows = week / "dataset" / "flows"
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.predict(week / "model", flows, flows / "alerts.parquet")


def test_force_never_replaces_the_dataset_with_its_model(week):
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.train(week / "dataset", week / "dataset", force=True)


def test_a_model_of_another_meter_refuses_captures(trained, tmp_path):
    with pytest.raises(FlowlabError, match="cannot measure captures for it"):
        flowlab.predict(trained, WEDNESDAY, tmp_path / "out.parquet")


def test_a_model_of_format_version_1_still_gives_its_predictions_and_tunes(tmp_path):
    flowlab.predict(VERSION_1 / "model", VERSION_1 / "flows.csv", tmp_path / "out.parquet")
    expected = pd.read_csv(VERSION_1 / "predictions.csv")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet")[expected.columns], expected, atol=1e-5
    )
    assert (
        flowlab.thresholds(VERSION_1 / "model", fn_cost=50, dry_run=True)["test"]["detection"]["recall"] > 0.9
    )


def test_an_old_models_report_does_not_vouch_for_flows_that_it_cannot_recognise(days, tmp_path):
    model = shutil.copytree(VERSION_1 / "model", tmp_path / "model")
    flowlab.thresholds(model, days)
    page = (model / "report.html").read_text("utf-8")
    assert "that tuned it flatter" in page
    assert "shaped neither" not in page


def test_a_filtered_frame_gives_the_arrays_of_its_rows(tmp_path):
    flowlab.build(WEDNESDAY, out=tmp_path / "dataset", features="bytes,sequence")
    whole, frame = flowlab.arrays(tmp_path / "dataset"), flowlab.read(tmp_path / "dataset", to="pandas")
    frame = frame[frame["protocol"] == 6]
    part = flowlab.split(frame).test
    for given, rows in ((frame, frame.index), (part, frame.index[part.rows])):
        for name, values in flowlab.arrays(given).items():
            assert (values == whole[name][rows]).all(), name


def test_captures_are_labelled_for_training_as_build_would(days, tmp_path):
    for name, capture in (("Quiet", WEEK / "Tuesday-WorkingHours.pcap"), ("Storm", WEDNESDAY)):
        (tmp_path / name).mkdir()
        shutil.copy(capture, tmp_path / name)
    parts = flowlab.split(tmp_path, rules="by-folder", benign="Quiet", label_map={"Storm": "DoS"})
    assert parts.classes == ["BENIGN", "DoS"]
    with pytest.raises(FlowlabError, match="--rules is for captures"):
        flowlab.split(days, rules="by-folder")
