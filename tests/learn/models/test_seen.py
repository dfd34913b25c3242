"""A model knows its rows again, however they were saved."""

import numpy as np
import pandas as pd
import pytest

import flowlab
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.seen import Sketcher
from tests.learn.traffic import quick_recipe
from tests.support import REAL_DATA, needs_real_data


def as_spreadsheet(number):
    """Excel's General format has room for 11 characters."""
    plain = f"{number:.9f}"[:11] if abs(number) >= 1e-4 else f"{number:.5E}"
    return plain if abs(number) < 1e10 else f"{number:.0f}"


@pytest.fixture(scope="module")
def exported(week, tmp_path_factory):
    """The week's rows, a model of them, and how it does on their exact copy."""
    folder = tmp_path_factory.mktemp("exported")
    flowlab.export(week, out=folder / "exact.csv")
    flowlab.train(week, folder / "model", recipe=quick_recipe(folder))
    exact = flowlab.evaluate(folder / "model", folder / "exact.csv", folder / "evaluation")
    return pd.read_csv(folder / "exact.csv"), folder / "model", exact


@pytest.mark.parametrize(
    ("written", "most_mistaken"), [(as_spreadsheet, 0), ("%g", 0), ("%.6f", 0), ("%.4g", 9), ("%.2f", 30)]
)
def test_a_rounded_export_of_the_training_rows_is_left_out_too(
    exported, written, most_mistaken, tmp_path, no_page
):
    frame, model, exact = exported
    frame[::-1].to_csv(tmp_path / "rounded.csv", index=False, float_format=written)
    rounded = flowlab.evaluate(model, tmp_path / "rounded.csv", tmp_path / "out")
    assert 0 <= rounded["seen"] - exact["seen"] <= most_mistaken  # test rows that now look like known ones
    assert exact["seen"] > 3 * exact["test"]["flows"] > 0


def test_thresholds_are_not_tuned_on_a_rounded_copy_of_the_test_rows(exported, tmp_path):
    frame, model, _ = exported
    exact, rounded = (
        flowlab.thresholds(model, rows, dry_run=True)["tuning"] for rows in (frame, frame.round(6))
    )
    assert rounded["seen"] == exact["seen"] > 0


@pytest.mark.parametrize("decimals", [1, 3])
def test_the_original_of_rounded_training_rows_is_known(decimals):
    exact, names = np.random.default_rng(0).lognormal(2, 2, (8, 2000)), list("abcdefgh")
    sketcher = Sketcher.fit(trained := Matrix(names, np.float32(exact[:, :1000].round(decimals)), {}))
    found = sketcher.among(Matrix(names, np.float32(exact), {}), [np.unique(sketcher.sketches(trained))])
    assert found[:1000].mean() > 0.98  # a float32 can lie on the other side of a half
    assert not found[1000:].any()


def test_a_scans_flows_that_differ_by_one_port_or_one_microsecond_are_not_taken_for_each_other():
    ports, durations = (
        each.ravel() for each in np.meshgrid(np.arange(65_000, 65_100), np.arange(40, 90) / 1e6)
    )
    scan = Matrix(["port", "duration", "rate"], np.float32([ports, durations, 2 / durations]), {})
    is_known = np.random.default_rng(0).random(len(scan)) < 0.5
    sketcher = Sketcher.fit(known := scan.only(np.flatnonzero(is_known)))
    assert (sketcher.among(scan, [np.unique(sketcher.sketches(known))]) == is_known).all()


@needs_real_data
def test_real_rows_are_known_with_two_decimals_and_few_others_are_taken_for_them():
    parts = flowlab.split(REAL_DATA / "cicids2017" / "improved")
    train, test = parts.train.examples().matrix, parts.test.examples().matrix
    sketcher = Sketcher.fit(train)
    known = [np.unique(sketcher.sketches(train))]
    assert not sketcher.among(test, known).any()
    train, test = (
        Matrix(each.names, np.float32(np.float64(each.values).round(2)), {}) for each in (train, test)
    )
    assert sketcher.among(train, known).all()
    assert sketcher.among(test, known).mean() < 0.05
