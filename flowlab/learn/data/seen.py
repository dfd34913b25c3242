"""The rows that shaped a model or scored it, remembered so that a copy with six digits is recognised.

A spreadsheet keeps at least six significant digits. A hash would not survive that, since a value near a
half rounds either way. So a row's 8-byte sketch is two weighted sums of the logarithms of its features,
and the first is added to a hash of what rounding leaves alone: text and small whole numbers.
Stored models hold sketches, so their definition must not change.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.learn.data.matrix import Matrix

_DIGITS = 6
_SMALL = 1000  # whole numbers below it are hashed
_SECOND_BITS = 24  # the first sum has the rest. Both wrap round.
_STEP = 4  # of a sum, in steps of a float32
_WHOLE_WEIGHT = 256  # whole numbers are seldom rounded, so they tell rows apart best
_ROWS_AT_ONCE = 8192

NO_SKETCHES = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Sketcher:
    is_whole: dict[str, bool]  # for each feature, in the training rows

    @classmethod
    def fit(cls, matrix: Matrix) -> Self:
        columns = zip(matrix.names, matrix.values, strict=True)
        return cls({name: bool((column == np.rint(column)).all()) for name, column in columns})

    def sketches(self, matrix: Matrix) -> Array:
        batches = matrix.select(list(self.is_whole)).in_batches(_ROWS_AT_ONCE)
        return np.concatenate([self._sketches(batch) for batch in batches])

    def among(self, matrix: Matrix, known: Collection[Array]) -> Array:
        """Whether each row is as near to a sketch in one of these sorted arrays as lost digits explain."""
        sketches, reach = self.sketches(matrix), self._reach(matrix.select(list(self.is_whole)))
        lowest, highest = (sketches >> _SECOND_BITS) - reach, (sketches >> _SECOND_BITS) + reach
        order = np.argsort(sketches)  # searches in order stay in the cache
        found = np.zeros(len(matrix), np.bool_)
        for each in known:
            starts = np.empty(len(matrix), np.intp)
            starts[order] = np.searchsorted(each, lowest[order] << _SECOND_BITS)
            _find_near(each, starts, highest, sketches, reach, found)
        return found

    def _sketches(self, matrix: Matrix) -> Array:
        # einsum adds in a fixed order, unlike a matrix product.
        sums = np.einsum("sc,cr->sr", self._weights(matrix), _logarithms(matrix.values))
        first, second = (sums / _STEP).astype(np.int64)
        steady = [name for name, is_whole in self.is_whole.items() if is_whole or name in matrix.words]
        values = np.rint(matrix.select(steady).values)
        is_number = np.array([name not in matrix.words for name in steady], np.bool_)
        np.clip(values, -_SMALL, _SMALL, out=values, where=is_number[:, None])
        # Dropping a few bits keeps a search from running past either end of the numbers.
        first += Matrix(steady, values, matrix.words).fingerprints().view(np.int64) >> (_SECOND_BITS + 1)
        return np.asarray((first << _SECOND_BITS) | (second & (2**_SECOND_BITS - 1)))

    def _reach(self, matrix: Matrix) -> Array:
        """How far each row's sums may have moved."""
        steps, weights = np.zeros(len(matrix)), self._weights(matrix).max(axis=0)
        for column, weight, is_whole in zip(matrix.values, weights, self.is_whole.values(), strict=True):
            rows = np.flatnonzero(np.abs(column) > (10**_DIGITS if is_whole else 0))
            sizes = np.abs(column[rows])
            half_digit = 0.5 * 10 ** (np.floor(np.log10(sizes)) + 1 - _DIGITS)
            steps[rows] += weight * (1 + _logarithms(sizes) - _logarithms(sizes - half_digit))
        return (steps / _STEP).astype(np.int64) + 1

    def _weights(self, matrix: Matrix) -> Array:
        """For each sum and column. Multiples of irrational numbers give no two columns the same."""
        weights = 1 + np.outer(np.sqrt([2, 3]), np.arange(len(matrix.names))) % 1
        weights[:, list(self.is_whole.values())] *= _WHOLE_WEIGHT
        weights[:, [name in matrix.words for name in matrix.names]] = 0
        return np.asarray(weights)


class Seen(NamedTuple):
    """The sketches of each part, sorted."""

    sketcher: Sketcher
    train: Array
    validation: Array
    test: Array
    own: Array = NO_SKETCHES  # of the user's flows that tuned the model, unless it was fitted on them too

    def shaped(self, matrix: Matrix) -> Array:
        """Which of these rows fitted the model or tuned it."""
        return self.sketcher.among(matrix, [self.train, self.validation, self.own])


class Sketches:
    """Collects them in one growing buffer, as joining millions of them would take twice the memory."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, sketches: Array) -> None:
        self._bytes += sketches.tobytes()

    def sorted(self) -> Array:
        """Without repeats, which would slow a search."""
        every = np.frombuffer(self._bytes, np.int64)
        every.sort()
        is_first = np.ones(len(every), np.bool_)
        is_first[1:] = every[1:] != every[:-1]
        return every if is_first.all() else every[is_first]


def _logarithms(values: Array) -> Array:
    """Nearly log2(1 + x) in steps of a float32, with the sign of x. The bits are the same on any machine."""
    one = np.float32(1)
    steps = (np.abs(values, dtype=np.float32) + one).view(np.int32) - one.view(np.int32)
    return np.asarray(np.where(values < 0, -steps, steps))


@kernel
def _find_near(
    known: Array, starts: Array, highest: Array, sketches: Array, reach: Array, found: Array
) -> None:
    for row in range(len(sketches)):
        place = starts[row]
        while not found[row] and place < len(known) and known[place] >> _SECOND_BITS <= highest[row]:
            apart = (known[place] - sketches[row] + reach[row]) & (2**_SECOND_BITS - 1)
            found[row] = apart <= 2 * reach[row]
            place += 1
