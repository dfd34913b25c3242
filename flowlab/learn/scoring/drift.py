"""How far features have moved since training, by the population stability index (PSI)."""

from typing import Any

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix

LARGE = 0.25  # the usual rule of thumb for a PSI that calls for action
_BINS = 10
_COMMON_WORDS = 20
_SAMPLE = 200_000

Profile = dict[str, dict[str, list[Any]]]


def populations(rows: Array, truth: Array) -> dict[str, Array]:
    """Benign flows are also compared alone, as another mix of attacks moves every feature."""
    return {"benign": rows[truth[rows] == 0], "all": rows}


def profile(matrix: Matrix, rows: Array) -> Profile:
    """Each feature's bins, which are deciles or its commonest words, and the rows in each."""
    result: Profile = {}
    for name in matrix.names:
        column = _sample(matrix, name, rows)
        if name in matrix.words:
            codes, counts = np.unique(column, return_counts=True)
            common = sorted(zip(-counts, (matrix.words[name][int(code)] for code in codes), strict=True))
            bins = [word for _, word in common[:_COMMON_WORDS]]
        else:
            deciles = np.unique(np.quantile(column, np.linspace(0, 1, _BINS + 1), method="lower"))
            bins = deciles.tolist()
        result[name] = {"bins": bins, "counts": _counts(matrix, name, column, bins).tolist()}
    return result


def drift(before: Profile, matrix: Matrix, rows: Array) -> dict[str, float]:
    """Each feature's PSI, largest first."""
    indices = {}
    for name, stored in before.items():
        counts = _counts(matrix, name, _sample(matrix, name, rows), stored["bins"])
        old, new = (np.maximum(each / each.sum(), 1e-4) for each in (np.array(stored["counts"]), counts))
        indices[name] = float(((new - old) * np.log(new / old)).sum())
    return dict(sorted(indices.items(), key=lambda item: -item[1]))


def _sample(matrix: Matrix, name: str, rows: Array) -> Array:
    column: Array = matrix.column(name)[rows[:: -(-len(rows) // _SAMPLE)]]
    return column


def _counts(matrix: Matrix, name: str, column: Array, bins: list[Any]) -> Array:
    """A bin of numbers ends at its edge, inclusive. The last bin takes the rest."""
    if name in matrix.words:
        known = {word: place for place, word in enumerate(bins)}
        places = np.array([known.get(word, len(bins)) for word in matrix.words[name]])[column.astype(np.intp)]
    else:
        places = np.searchsorted(bins, column)
        places[column < bins[0]] = len(bins)  # outside the training range, on either side
    return np.bincount(places, minlength=len(bins) + 1)
