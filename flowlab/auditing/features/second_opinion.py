"""Flows whose label a forest confidently contradicts.

Wrong labels stand apart: their flows get next to no votes, and few others of that label are in doubt. Classes
that merely look alike shade into each other. So for each pair of classes, the limit on votes is lowered until
the flows below it are clearly more than the borderline flows would explain.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from flowlab.auditing.features.forest import grow_forest
from flowlab.auditing.features.hashing import random_bits
from flowlab.auditing.features.sample import Sample
from flowlab.kernels.compiled import Array

MOST_CLASSES = 100
SUSPECT = np.dtype([("flow", np.int64), ("label", np.int32), ("rival", np.int32), ("votes", np.float32)])

RIVAL_VOTES = 0.7  # the least share of the votes for another class
_TWO_RIVALS_VOTES = 0.95  # or for two, which may look alike
_LIMITS = (0.01, 0.02, 0.05, 0.1)  # on the share of the votes for a flow's own class
_RECOGNISED = 0.5  # a flow with a greater share is recognised; from the highest limit to this, borderline
_CLEAR_EXCESS = 3  # times as many flows
_FEWEST_RECOGNISED = 3  # flows; with fewer, the features say nothing of the class


class _Doubted(NamedTuple):
    rows: Array
    own: Array  # the share of the votes for the flow's own class
    rivals: Array  # the strongest other class
    first: Array  # its share
    second: Array  # the share of the next


class SecondOpinion:
    def __init__(self, sample: Sample, sizes: Mapping[int, int]) -> None:
        self._labels = np.array(sorted(sizes, key=lambda label: -sizes[label])[:MOST_CLASSES])
        # The forest numbers its own classes. The last entry serves NO_CLASS.
        self._classes = np.full(len(sample.weights) + 1, -1, np.int32)
        self._classes[self._labels] = np.arange(len(self._labels))
        classes, bits = self._classes[sample.labels], random_bits(sample.flows)
        self._forest = grow_forest(sample.matrix, classes, sample.weights[self._labels], bits)

        doubted = self._doubted(sample.matrix, bits, classes, _RECOGNISED)
        self._limits = self._limits_by_pair(classes[doubted.rows], doubted.rivals, doubted.own)
        recognised = np.bincount(np.delete(classes, doubted.rows) + 1, minlength=len(self._labels) + 1)[1:]
        self._classes[self._labels[recognised < _FEWEST_RECOGNISED]] = -1

    def suspects(self, flows: Array, labels: Array, matrix: Array) -> Array:
        """As SUSPECT records."""
        classes = self._classes[labels]
        rows, own, rivals, first, second = self._doubted(matrix, random_bits(flows), classes, _LIMITS[-1])
        is_confident = (first >= RIVAL_VOTES) | (first + second >= _TWO_RIVALS_VOTES)
        suspects = np.rec.fromarrays([flows[rows], labels[rows], self._labels[rivals], first], SUSPECT)
        return np.asarray(suspects[is_confident & (own <= self._limits[classes[rows], rivals])])

    def _doubted(self, matrix: Array, bits: Array, classes: Array, most: float) -> _Doubted:
        rows = self._forest.doubted(matrix, bits, classes, most)
        votes = self._forest.votes(matrix.take(rows, axis=1), bits[rows])
        cells = np.arange(len(rows)), classes[rows]
        own = votes[cells]
        votes[cells] = 0
        ranked = np.sort(votes, axis=1)
        return _Doubted(rows, own, votes.argmax(axis=1), ranked[:, -1], ranked[:, -2])

    def _limits_by_pair(self, classes: Array, rivals: Array, own: Array) -> Array:
        count = len(self._labels)

        def by_pair(is_counted: Array) -> Array:
            return np.bincount((classes * count + rivals)[is_counted], minlength=count**2).reshape(
                count, count
            )

        borderline_density = by_pair(own > _LIMITS[-1]) / (_RECOGNISED - _LIMITS[-1])
        limits = np.full((count, count), -1.0)
        for limit in _LIMITS:
            limits[by_pair(own <= limit) >= _CLEAR_EXCESS * borderline_density * limit] = limit
        return limits
