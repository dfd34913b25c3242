"""The verdict on a model."""

import numpy as np
import pytest

from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.models.scores import Scores
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import GLOBAL, AlertRule, Policy
from flowlab.report.model_tables import confusion_tables
from flowlab.report.model_verdict import verdict_of

CLASSES = Classes(("BENIGN", "Flood", "Rare", "Absent"), ("BENIGN", "Flood", "Rare", "Absent"))


def assessed(alerting):
    """With this share of the benign, Flood and Rare flows alerting."""
    truth = np.repeat([0, 1, 2], [1000, 1000, 10])
    attack = np.concatenate(
        [np.arange(size) < share * size for size, share in zip(np.bincount(truth), alerting, strict=True)]
    )
    route = truth.clip(1)
    flows = Examples.of(Scores(attack.astype(float), np.eye(3)[route - 1], route), truth, CLASSES)
    return assess(AlertRule(Policy(GLOBAL, (0.5,))), flows, flows.only(truth[:0]), Costs())


@pytest.mark.parametrize(
    ("alerting", "tone"),
    [
        ((0.005, 1, 1), "good"),
        ((0, 1, 0), "warning"),
        ((0.03, 1, 1), "warning"),
        ((0.19, 1, 1), "error"),
        ((0, 0.3, 1), "error"),
    ],
)
def test_the_colour_fits_the_result(alerting, tone):
    assert verdict_of(assessed(alerting)).tone == tone


def test_a_missed_class_is_named_and_a_matrix_has_no_empty_row_or_column():
    test = assessed((0, 1, 0))
    assert "Mostly missed: Rare (0% of 10 alert)." in verdict_of(test).blocks
    fine = confusion_tables(test)[-1]
    assert fine.headings == ("True", "BENIGN", "Flood")
    assert fine.rows == [["BENIGN", 1000, 0], ["Flood", 0, 1000], ["Rare", 10, 0]]
