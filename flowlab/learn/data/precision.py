"""How many digits a table's numbers were written with, read off the numbers themselves."""

from typing import NamedTuple, Self

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix

_MOST_DECIMALS, _FLOAT32_DIGITS = 9, 7
_ROWS = 4096  # in which to look for rounding
_SAMPLE = 64  # of a column's fractions, and of all its values
_ENOUGH_FRACTIONS = 10  # fewer different ones may all be short by chance
_MANY_COLUMNS = 0.25  # of those that have enough
_NO_LIMIT = 99


def decimals_of(matrix: Matrix) -> Array:
    """The most that a value of each column has. 0 marks a column of whole numbers."""
    return np.asarray(_survey(matrix.values)[0])


def rounded(matrix: Matrix, decimals: Array) -> Matrix:
    """A copy with so many decimals in each column."""
    values = np.empty_like(matrix.values)
    for place, column in enumerate(matrix.values):
        values[place] = column.astype(np.float64).round(decimals[place])
    return Matrix(matrix.names, values, matrix.words)


class Rounding(NamedTuple):
    """What each column was rounded to, if it was."""

    decimals: Array
    digits: Array  # significant ones

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        """Only the limits that many columns share, as one column's values may be short by nature."""
        decimals, digits, fractions = _survey(matrix.values[:, :: len(matrix) // _ROWS + 1].copy())
        is_telling = fractions >= _ENOUGH_FRACTIONS
        digits[digits > _FLOAT32_DIGITS] = _NO_LIMIT
        return cls(_shared_limits(decimals, is_telling), _shared_limits(digits, is_telling))

    def last_place(self, column: int, values: Array) -> Array:
        """What the last digit of each of a column's values is worth."""
        exponents = np.maximum(_whole_digits(values) - self.digits[column], -self.decimals[column])
        return np.asarray(10.0**exponents)


def _shared_limits(shown: Array, is_telling: Array) -> Array:
    """A column with few fractions shows little, so it gets the lowest shared limit that it keeps to."""
    limits, columns = np.unique(shown[is_telling], return_counts=True)
    shared = np.append(limits[columns >= _MANY_COLUMNS * is_telling.sum()], _NO_LIMIT)
    return np.asarray(shared[np.searchsorted(shared, shown)])


def _survey(columns: Array) -> Array:
    """Each column's decimals, digits and number of different fractions, in a sample."""
    found = np.zeros((3, len(columns)), np.int64)
    scales = 10.0 ** np.arange(-_MOST_DECIMALS, _MOST_DECIMALS)[:, None]
    for place, column in enumerate(columns):
        fractions = np.unique(_sample(column[column != np.rint(column)]))
        values = np.concatenate([fractions, _sample(column[column != 0])])
        survives = np.abs(np.rint(values * scales) / scales - values) <= 0.501 * np.spacing(np.abs(values))
        decimals = np.where(survives.any(axis=0), survives.argmax(axis=0) - _MOST_DECIMALS, _MOST_DECIMALS)
        digits = decimals + _whole_digits(values)
        found[:, place] = decimals.max(initial=0), digits.max(initial=0), len(fractions)
    return found


def _sample(values: Array) -> Array:
    return values[:: len(values) // _SAMPLE + 1]


def _whole_digits(values: Array) -> Array:
    """3 for 123.4, and -1 for 0.012."""
    return np.asarray(np.floor(np.log10(np.maximum(np.abs(values, dtype=np.float64), 1e-40))) + 1)
