"""A gate that says how likely an attack is, and a namer that says which."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.classifier import Classifier
from flowlab.learn.models.novelty import LEAST_NAMED, Novelty
from flowlab.learn.models.scores import Scored, Scores

BATCH_ROWS = 1 << 15


class Sieve(NamedTuple):
    """A few quick trees that settle plainly benign flows, so that most traffic never reaches the gate."""

    classifier: Classifier  # takes the features without derived inputs
    cutoff: float  # a flow with a lower P(attack) keeps that score


@dataclass(frozen=True)
class Detector:
    classes: Classes
    encoder: Encoder
    gate: Classifier | None  # None when the namer knows benign flows too, and serves as both
    namer: Classifier
    sieve: Sieve | None = None
    novelty: Novelty | None = None

    @property
    def rare_classes(self) -> tuple[int, ...]:
        return self.novelty.rare_classes if self.novelty else ()

    def score(self, matrix: Matrix, floor: float = 0.0, least_suspicion: float = 0.0) -> Scores:
        """A flow with a P(attack) below `floor` may be spared the namer, and its route then means nothing.

        If it cannot reach `least_suspicion` either, its suspicion may be understated.
        """
        tasks = [
            partial(self._score, batch, floor, least_suspicion) for batch in matrix.in_batches(BATCH_ROWS)
        ]
        return Scores.joined(list(in_order(tasks, min(len(tasks), job_count(None)))))

    def scored(self, flows: Examples[Matrix], floor: float = 0.0) -> Scored:
        return flows.having(self.score(flows.data, floor))

    def _score(self, matrix: Matrix, floor: float, least_suspicion: float) -> Scores:
        if self.novelty:  # suspicion alerts below any threshold, and such an alert may still be named
            floor = min(floor, LEAST_NAMED)
        plain = self.encoder.plain.encode(matrix if self.sieve or self.novelty else matrix[:0])
        if self.gate is None:
            by_class = self.namer.probabilities(self.encoder.encode(matrix))
            attack, named = 1 - by_class[:, 0], np.arange(len(matrix))
        else:
            attack = self._attack(self.gate, matrix, plain)
            named = np.flatnonzero(attack >= floor)
            by_class = self.namer.probabilities(self.encoder.encode(matrix[named]))
        attacks = by_class[:, 1:] + np.finfo(np.float64).tiny
        given_attack = np.zeros((len(matrix), len(self.classes.attacks)), np.float32)
        given_attack[named] = attacks / attacks.sum(axis=1, keepdims=True)
        route = np.ones(len(matrix), np.intp)
        route[named] = self.classes.route(given_attack[named])
        scores = Scores(attack.clip(0, 1), given_attack, route)
        if self.novelty is None:
            return scores
        unfamiliar = np.ones(len(matrix), np.bool_)
        unfamiliar[named] = self.novelty.unfamiliar(plain[named], scores[named], self.classes)
        suspicion = self.novelty.suspicion(plain, scores.attack, np.where(attack < floor, least_suspicion, 0))
        return replace(scores, suspicion=suspicion, unfamiliar=unfamiliar)

    def _attack(self, gate: Classifier, matrix: Matrix, plain: Array) -> Array:
        if self.sieve is None:
            return gate.probabilities(self.encoder.encode(matrix))[:, 1]
        attack = self.sieve.classifier.probabilities(plain)[:, 1]
        doubtful = attack >= self.sieve.cutoff
        attack[doubtful] = gate.probabilities(self.encoder.encode(matrix[doubtful]))[:, 1]
        return attack

    def importance(self) -> dict[str, dict[str, float]]:
        """Each input's share by role, largest first."""
        result = {}
        for role, classifier in (("gate", self.gate), ("namer", self.namer)):
            if classifier and (shares := classifier.importance()) is not None:
                pairs = zip(self.encoder.inputs, shares.tolist(), strict=True)
                result[role] = dict(sorted(pairs, key=lambda pair: -pair[1]))
        return result
