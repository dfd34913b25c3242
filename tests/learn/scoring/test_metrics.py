import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from flowlab.learn.scoring.metrics import classification, over_seeds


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
