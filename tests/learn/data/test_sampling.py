import numpy as np
import pandas as pd
import pytest

import flowlab
from flowlab.learn.data.examples import fair_quotas, folds, sample
from flowlab.learn.data.splits import first_of_kind
from tests.learn.traffic import quick_recipe, traffic

LARGE = {"BENIGN": 4000, "DoS Hulk": 2500, "Bot": 50}


def test_rare_classes_stay_whole_and_weights_restore_the_large_ones():
    truth = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 4], [9000, 5000, 700, 3]))
    places, weights = sample(truth, fair_quotas(truth, 1000), seed=0)
    assert (np.diff(places) > 0).all()
    assert np.bincount(truth[places]).tolist() == [500, 249, 248, 0, 3]
    assert np.bincount(truth[places], weights).tolist() == np.bincount(truth).tolist()


def test_a_sample_of_a_sample_is_as_even_as_a_first_one():
    weights = np.repeat([1, 9], 1000)
    places, widths = sample(np.zeros(2000, int), 500, 0, weights)
    assert ((places < 1000).sum(), set(widths)) == (50, {20})


def test_folds_keep_groups_whole_and_spread_each_kind():
    groups = np.random.default_rng(0).integers(0, 30, 600)
    dealt = pd.DataFrame({"group": groups, "kind": groups % 10, "fold": folds(groups, 3, groups % 10)})
    assert (dealt.groupby("group")["fold"].nunique() == 1).all()
    assert (dealt.groupby("kind")["fold"].nunique() == 3).all()


def test_sorting_a_slice_at_a_time_finds_each_rows_first_twin(monkeypatch):
    monkeypatch.setattr("flowlab.learn.data.splits._SLICE_ROWS", 100)
    hashes = np.random.default_rng(0).integers(0, 300, 1000).tolist()
    assert first_of_kind(np.array(hashes, np.uint64)).tolist() == list(map(hashes.index, hashes))


def test_a_source_read_in_many_batches_gives_the_same_parts():
    frame = traffic().sort_values("service", ignore_index=True)
    frame.loc[::7, "label"] = None
    whole = flowlab.split(frame)
    pieces = flowlab.split([frame[start : start + 200] for start in range(0, len(frame), 200)])
    for one, other in zip(whole, pieces, strict=True):
        pd.testing.assert_frame_equal(one.X, other.X)
        assert other.label.tolist() == other.flows["label"].tolist() == frame["label"][other.rows].tolist()
        assert np.allclose(other.X["size"], frame["size"][other.rows])


def test_training_fits_on_a_sample_says_so_and_scores_every_held_out_flow(tmp_path, no_page):
    recipe = quick_recipe(tmp_path, "fit_rows: 1000")
    metrics = flowlab.train(traffic(classes=LARGE), tmp_path / "model", recipe=recipe)
    assert metrics["data"]["sampled"] == {"BENIGN": 500, "DoS Hulk": 470}
    assert metrics["tuning"]["flows"] == metrics["test"]["flows"] == sum(LARGE.values()) // 5
    assert metrics["test"]["detection"]["recall"] == pytest.approx(1, abs=0.05)
