"""A model knows its rows again, however they were saved."""

import numpy as np
import pandas as pd
import pytest

import flowlab
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.seen import Sketcher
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


@pytest.mark.parametrize("written", [as_spreadsheet, "%g"])
def test_a_rounded_export_of_the_training_rows_is_left_out_too(exported, written, tmp_path, no_page):
    frame, model, exact = exported
    frame[::-1].to_csv(tmp_path / "rounded.csv", index=False, float_format=written)
    rounded = flowlab.evaluate(model, tmp_path / "rounded.csv", tmp_path / "out")
    assert rounded["seen"] == exact["seen"]
    assert exact["seen"] > 3 * exact["test"]["flows"] > 0


def test_thresholds_are_not_tuned_on_a_rounded_copy_of_the_test_rows(exported, tmp_path):
    frame, model, _ = exported
    exact, rounded = (
        flowlab.thresholds(model, rows, dry_run=True)["tuning"] for rows in (frame, frame.round(9))
    )
    assert rounded["seen"] == exact["seen"] > 0


def test_a_scans_flows_that_differ_by_one_port_or_one_microsecond_are_not_taken_for_each_other():
    ports, durations = (
        each.ravel() for each in np.meshgrid(np.arange(65_000, 65_100), np.arange(40, 90) / 1e6)
    )
    scan = Matrix(["port", "duration", "rate"], np.float32([ports, durations, 2 / durations]), {})
    is_known = np.random.default_rng(0).random(len(scan)) < 0.5
    sketcher = Sketcher.fit(known := scan[is_known])
    assert (sketcher.among(scan, [np.unique(sketcher.sketches(known))]) == is_known).all()


@needs_real_data
@pytest.mark.parametrize(("name", "alike"), [("cicids2017/improved", 0), ("unsw-nb15", 0.012)])
def test_real_rows_are_known_with_six_digits_and_hardly_another_is_taken_for_them(name, alike):
    """Some of UNSW-NB15's rows differ only past the sixth digit, or by a microsecond."""
    parts = flowlab.split(REAL_DATA / name)
    train, test = parts.train.examples().data, parts.test.examples().data
    sketcher = Sketcher.fit(train)
    known = [np.unique(sketcher.sketches(train))]
    assert sketcher.among(test, known).mean() <= alike
    few = train[::10]
    rounded = np.char.mod("%g", few.values).astype(np.float32)
    assert sketcher.among(Matrix(few.names, rounded, few.words), known).all()
