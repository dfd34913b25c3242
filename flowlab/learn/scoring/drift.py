"""How far features have moved since training, by the population stability index (PSI)."""

from typing import Any, TypedDict

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples, some
from flowlab.learn.data.matrix import Matrix

LARGE = 0.25  # the usual rule of thumb for a PSI that calls for action
_BINS = 10
_COMMON_WORDS = 20
_SAMPLE = 200_000
_LATER_SAMPLE = 512  # of each batch after that many


class FeatureProfile(TypedDict):
    bins: list[Any]  # deciles, or the commonest words
    counts: list[int]


Profile = dict[str, FeatureProfile]


def populations(truth: Array) -> dict[str, Array]:
    """Benign flows are also compared alone, as another mix of attacks moves every feature."""
    return {"benign": np.flatnonzero(truth == 0), "all": np.arange(len(truth))}


def profiles(training: Examples[Matrix]) -> dict[str, Profile]:
    return {
        name: profile(training.data, some(rows, _SAMPLE, training.weights[rows]))
        for name, rows in populations(training.truth).items()
    }


def profile(matrix: Matrix, rows: Array) -> Profile:
    result: Profile = {}
    for name in matrix.names:
        column = np.sort(matrix.column(name)[rows])
        if name in matrix.words:
            codes, counts = np.unique(column, return_counts=True)
            common = sorted(zip(-counts, (matrix.words[name][int(code)] for code in codes), strict=True))
            bins = [word for _, word in common[:_COMMON_WORDS]]
        else:
            bins = np.unique(column[np.arange(_BINS + 1) * (len(column) - 1) // _BINS]).tolist()
        result[name] = {"bins": bins, "counts": _counts(matrix, name, column, bins).tolist()}
    return result


class Drift:
    """Compares a growing sample of flows with a profile, in constant memory."""

    def __init__(self, before: Profile) -> None:
        self.flows = 0
        self._before = before
        self._counts = {name: np.zeros(len(each["counts"])) for name, each in before.items()}

    def add(self, matrix: Matrix, rows: Array) -> None:
        if not len(rows):
            return
        drawn = some(rows, max(_SAMPLE - self.flows, _LATER_SAMPLE))
        for name, each in self._before.items():
            counts = _counts(matrix, name, np.sort(matrix.column(name)[drawn]), each["bins"])
            self._counts[name] += counts * len(rows) / len(drawn)
        self.flows += len(rows)

    def indices(self) -> dict[str, float]:
        """Each feature's PSI, largest first. Some flows must have been added."""
        indices = {}
        for name, counts in self._counts.items():
            before = np.array(self._before[name]["counts"])
            old, new = (np.maximum(each / each.sum(), 1e-4) for each in (before, counts))
            indices[name] = float(((new - old) * np.log(new / old)).sum())
        return dict(sorted(indices.items(), key=lambda item: -item[1]))


def _counts(matrix: Matrix, name: str, column: Array, bins: list[Any]) -> Array:
    """Of a sorted column. A bin of numbers ends at its edge, inclusive. The last bin takes the rest."""
    if name in matrix.words:
        known = {word: place for place, word in enumerate(bins)}
        places = np.array([known.get(word, len(bins)) for word in matrix.words[name]])[column.astype(np.intp)]
        return np.bincount(places, minlength=len(bins) + 1)
    edges = np.array(bins, np.float32)
    inside = np.diff(np.searchsorted(column, edges, "right"), prepend=np.searchsorted(column, edges[0]))
    return np.append(inside, len(column) - inside.sum())
