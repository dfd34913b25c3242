"""The range of each feature in each attack class. A flow outside many of them is of another kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.models.scores import FOLDS

_MARGIN = 0.05  # of a bound's logarithm: about 5%
_CHECKED_ROWS = 5000  # of a class


@dataclass(frozen=True)
class Ranges:
    """Every array goes by class code. Benign's entries are not used."""

    lowest: Array
    highest: Array
    allowed: Array  # how many features a flow of the class may have out of range
    rows: Array  # how many training rows the class had

    @classmethod
    def fit(cls, inputs: Array, truth: Array, groups: Array, width: int) -> Self:
        lowest, highest = np.zeros((2, width, inputs.shape[1]), np.float32)
        allowed = np.zeros(width)
        for code in np.unique(truth[truth > 0]):
            rows = np.flatnonzero(truth == code)
            lowest[code], highest[code] = _bounds(inputs[rows])
            rows = rows[:: -(-len(rows) // _CHECKED_ROWS)]
            allowed[code] = 3 + 1.5 * np.quantile(_outside_other_folds(inputs[rows], groups[rows]), 0.99)
        return cls(lowest, highest, allowed, np.bincount(truth, minlength=width))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "ranges.npz", allow_pickle=False) as stored:
            return cls(**stored)

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / "ranges.npz", **vars(self))

    def excludes(self, inputs: Array, codes: Array) -> Array:
        return np.asarray(_outside(inputs, self.lowest[codes], self.highest[codes]) > self.allowed[codes])


def _bounds(inputs: Array) -> tuple[Array, Array]:
    lowest, highest = np.arcsinh(inputs.min(axis=0)), np.arcsinh(inputs.max(axis=0))
    return np.sinh(lowest - _MARGIN), np.sinh(highest + _MARGIN)


def _outside(inputs: Array, lowest: Array, highest: Array) -> Array:
    return np.asarray(np.count_nonzero((inputs < lowest) | (inputs > highest), axis=1))


def _outside_other_folds(inputs: Array, groups: Array) -> Array:
    """What to expect of a class's new flows. A class of one connection gives no hint."""
    folds, counts = np.unique(groups, return_inverse=True)[1] % FOLDS, np.zeros(len(inputs))
    for fold in np.unique(folds) if folds.any() else ():
        counts[folds == fold] = _outside(inputs[folds == fold], *_bounds(inputs[folds != fold]))
    return counts
