import numpy as np
from sklearn.ensemble import RandomForestClassifier

from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.task import Task


def test_a_forest_of_plain_arrays_gives_scikit_learns_probabilities():
    rng = np.random.default_rng(0)
    rows = (2 * rng.integers(0, 9, (300, 4)).astype(np.float32), rng.integers(0, 3, 300))
    settings = {"trees": 7, "depth": 5}
    task = Task(
        kind="random-forest",
        settings=settings,
        seed=1,
        width=3,
        names=list("abcd"),
        train=rows,
        weights=None,
        validation=rows,
        advance=print,
    )
    on_thresholds = rng.integers(0, 18, (1500, 4)).astype(np.float32)
    expected = RandomForestClassifier(7, max_depth=5, random_state=1).fit(*rows).predict_proba(on_thresholds)
    assert np.array_equal(Forest.fit(task).probabilities(on_thresholds), expected)
