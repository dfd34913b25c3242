"""The user's own benign traffic, and how it is divided so that thresholds meet only unseen parts of it."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.leakage_groups import fingerprints
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.scores import FOLDS


class BenignTraffic(NamedTuple):
    name: str
    matrix: Matrix
    origins: Array  # each flow's capture or file, as a number
    hosts: Array  # its source address, as a number

    @classmethod
    def joined(cls, pieces: list["BenignTraffic"]) -> "BenignTraffic":
        name, matrices = pieces[0].name, [piece.matrix for piece in pieces]
        matrix = Matrix.joined(matrices, matrices[0].names, sum(map(len, matrices)))
        origins = np.concatenate([piece.origins for piece in pieces])
        return cls(name, matrix, origins, np.concatenate([piece.hosts for piece in pieces]))

    def only(self, keep: Array) -> "BenignTraffic":
        matrix = self.matrix.only(np.flatnonzero(keep))
        return BenignTraffic(self.name, matrix, self.origins[keep], self.hosts[keep])

    def examples(self, classes: Classes) -> Examples:
        rows = np.arange(len(self.matrix))
        return Examples(
            matrix=self.matrix,
            truth=np.zeros_like(rows),
            classes=classes,
            rows=rows,
            groups=fingerprints(self.matrix).view(np.int64),
            weights=np.ones_like(rows),
        )

    def folds(self) -> tuple[Array, str]:
        """Each flow's fold, and what the folds keep whole: captures if there are several, or else hosts."""
        for unit, numbers in (("captures", self.origins), ("hosts", self.hosts)):
            _, member, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
            if len(sizes) > 1:
                return _dealt(sizes)[member], unit
        return np.arange(len(self.hosts)) * FOLDS // len(self.hosts), "stretches of time"


def _dealt(sizes: Array) -> Array:
    """Largest first, each to the smallest fold so far."""
    folds, totals = np.zeros(len(sizes), np.intp), np.zeros(FOLDS, np.int64)
    for place in np.argsort(-sizes, kind="stable"):
        folds[place] = totals.argmin()
        totals[folds[place]] += sizes[place]
    return folds
