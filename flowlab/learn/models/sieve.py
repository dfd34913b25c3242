"""A few quick trees that settle plainly benign flows, so that most traffic never reaches the gate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowlab.learn.models.classifier import Classifier
from flowlab.learn.models.fitting import Question
from flowlab.learn.models.learners.kinds import KINDS
from flowlab.learn.models.learners.task import Rows

_SETTINGS = KINDS["xgboost"].defaults | {"trees": 24, "depth": 8, "learning_rate": 0.5, "feature_share": 0.25}
_HIGHEST_CUTOFF = 0.002
_NOTICED = 0.01  # the P(attack) from which the gate counts as having seen an attack


class Sieve(NamedTuple):
    classifier: Classifier  # takes the features without derived inputs
    cutoff: float  # a flow with a lower P(attack) keeps that score


def fit_sieve(question: Question, gate: Classifier, features: int) -> Sieve:
    """The cutoff stays well below every training and validation attack that the gate notices."""
    parts = question.train, question.validation
    train, validation = (Rows(rows.inputs[:, :features], rows.targets) for rows in parts)
    plain = replace(
        question, name="sieve", train=train, validation=validation, settings={"xgboost": _SETTINGS}
    )
    classifier = plain.fit("xgboost")
    attacks = np.vstack([rows.inputs[rows.targets > 0] for rows in parts])
    limits = classifier.probabilities(attacks[:, :features])[:, 1] / 2
    low = limits < _HIGHEST_CUTOFF
    noticed = gate.probabilities(attacks[low])[:, 1] >= _NOTICED
    return Sieve(classifier, float(limits[low][noticed].min(initial=_HIGHEST_CUTOFF)))
