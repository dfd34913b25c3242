import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, confusion_matrix, f1_score, roc_auc_score

from flowlab.learn.data.classes import ONLY_BENIGN
from flowlab.learn.data.examples import Examples
from flowlab.learn.scoring.assessment import classification, interval, over_seeds, precision_at, ranking


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns_over_the_classes_that_have_flows(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1, 3], 80, p=[0.7, 0.2, 0.1])
    predicted = np.where(rng.random(80) < 0.7, truth, rng.integers(-1, 4, 80))
    scores = classification(predicted, truth, "abcd")
    for average in ("macro", "weighted"):
        expected = f1_score(truth, predicted, labels=[0, 1, 3], average=average)
        assert scores[f"{average}_f1"] == pytest.approx(expected)
    assert scores["confusion"] == confusion_matrix(truth, predicted, labels=range(4)).tolist()
    assert scores["classes"]["c"]["f1"] is None


def test_the_spread_over_seeds_is_the_population_deviation():
    runs = [{"cost": 1, "recall": None}, {"cost": 3, "recall": None}]
    assert over_seeds(runs) == {"cost": {"mean": 2, "std": 1}, "recall": None}


@pytest.mark.parametrize(("part", "whole"), [(0, 50), (6, 500), (3853, 3853)])
def test_intervals_are_wilsons(part, whole):
    assert interval(part, whole) == pytest.approx(
        binomtest(part, whole).proportion_ci(method="wilson"), abs=1e-6
    )


def test_precision_follows_the_share_of_attacks():
    found = {
        "recall": 0.9,
        "false_alarm_rate": 0.01,
        "recall_interval": [0.8, 1],
        "false_alarm_interval": [0, 0.02],
    }
    # Of 100,000 flows, 100 are attacks: 90 of them alert, and 999 of the others.
    assert precision_at(0.001, found)["precision"] == pytest.approx(90 / (90 + 999))
    assert precision_at(0.001, found)["interval"] == pytest.approx([80 / (80 + 1998), 1])


def test_the_areas_under_the_curves_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(0, 2, 2000), rng.integers(1, 9, 2000)
    scores = rng.normal(truth).round(2)
    found = ranking(scores, Examples.of(scores, truth, ONLY_BENIGN, weights=weights))
    assert found["roc_auc"] == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))
    assert found["average_precision"] == pytest.approx(
        average_precision_score(truth, scores, sample_weight=weights)
    )
    assert np.trapezoid(found["recalls"], found["false_alarm_rates"]) == pytest.approx(
        found["roc_auc"], abs=1e-3
    )
