"""A gate that says how likely an attack is, and a namer that says which."""

from dataclasses import dataclass

import numpy as np

from flowlab.base.compiled import Array
from flowlab.learn.classes import Classes
from flowlab.learn.classifier import Classifier
from flowlab.learn.encoder import Encoder
from flowlab.learn.matrix import Matrix
from flowlab.learn.scores import Scores

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Detector:
    classes: Classes
    encoder: Encoder
    gate: Classifier | None  # None when the namer knows benign flows too, and serves as both
    namer: Classifier

    def score(self, matrix: Matrix, rows: Array, floor: float = 0.0) -> Scores:
        """Flows with a P(attack) below `floor` are spared the namer, and their route means nothing."""
        batches = np.split(rows, range(BATCH_ROWS, len(rows), BATCH_ROWS))
        parts = [self.score_inputs(self.encoder.encode(matrix, batch), floor) for batch in batches]
        return Scores.joined(parts)

    def score_inputs(self, inputs: Array, floor: float = 0.0) -> Scores:
        if self.gate is None:
            by_class = self.namer.probabilities(inputs)
            attack, named = 1 - by_class[:, 0], np.arange(len(inputs))
        else:
            attack = self.gate.probabilities(inputs)[:, 1]
            named = np.flatnonzero(attack >= floor)
            by_class = self.namer.probabilities(inputs if len(named) == len(inputs) else inputs[named])
        attacks = by_class[:, 1:] + np.finfo(np.float64).tiny
        given_attack = np.zeros((len(inputs), len(self.classes.attacks)), np.float32)
        given_attack[named] = attacks / attacks.sum(axis=1, keepdims=True)
        route = np.ones(len(inputs), np.intp)
        route[named] = self.classes.route(given_attack[named])
        return Scores(attack.clip(0, 1), given_attack, route)

    def importance(self) -> dict[str, dict[str, float]]:
        """Each input's share by role, largest first."""
        result = {}
        for role, classifier in (("gate", self.gate), ("namer", self.namer)):
            if classifier and (shares := classifier.importance()) is not None:
                pairs = zip(self.encoder.inputs, shares.tolist(), strict=True)
                result[role] = dict(sorted(pairs, key=lambda pair: -pair[1]))
        return result
