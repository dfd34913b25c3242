"""The rows that shaped a model or scored it, remembered so that a rounded copy is recognised too.

No hash survives rounding, so a row's 8-byte sketch is two weighted sums of the logarithms of its features,
which rounding moves only a little. The first is added to a hash of what rounding leaves alone: text and
small whole numbers. A row is known if some sketch is as near on both sums as its lost digits explain.
"""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.learn.data.leakage_groups import fingerprints
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.precision import Rounding, decimals_of, rounded

_SMALL = 1000  # whole numbers below it survive rounding to three digits
_SECOND_BITS = 24  # the first sum has the rest. Both wrap round.
_STEP = 4  # of a sum, in steps of a float32
_WHOLE_WEIGHT = 256  # whole numbers are seldom rounded, so they tell rows apart best
_ROWS_AT_ONCE = 8192

NO_SKETCHES = np.zeros(0, np.int64)


class Sketcher(NamedTuple):
    decimals: Array  # of each column in the training rows

    @classmethod
    def fit(cls, matrix: Matrix) -> Self:
        return cls(decimals_of(matrix))

    def sketches(self, matrix: Matrix) -> Array:
        stretches = (matrix.stretch(start, _ROWS_AT_ONCE) for start in range(0, len(matrix), _ROWS_AT_ONCE))
        return np.concatenate([NO_SKETCHES, *map(self._sketches, stretches)])

    def among(self, matrix: Matrix, known: Collection[Array]) -> Array:
        """Whether each row has a sketch in one of these sorted arrays, though either side was rounded."""
        found = self._near(matrix, known)
        has_fractions, shown = self.decimals > 0, decimals_of(matrix.stretch(0, _ROWS_AT_ONCE))
        if 2 * (shown > self.decimals)[has_fractions].sum() > has_fractions.sum():
            found |= self._near(rounded(matrix, self.decimals), known)
        return found

    def _near(self, matrix: Matrix, known: Collection[Array]) -> Array:
        sketches, reach = self.sketches(matrix), self._reach(matrix)
        lowest, highest = (sketches >> _SECOND_BITS) - reach, (sketches >> _SECOND_BITS) + reach
        order = np.argsort(sketches)  # searches in order stay in the cache
        found = np.zeros(len(matrix), np.bool_)
        for each in known:
            starts = np.empty(len(matrix), np.intp)
            starts[order] = np.searchsorted(each, lowest[order] << _SECOND_BITS)
            _find_near(each, starts, highest, sketches, reach, found)
        return found

    def _sketches(self, matrix: Matrix) -> Array:
        is_text = np.array([name in matrix.words for name in matrix.names], np.bool_)
        logarithms = _logarithms(matrix.values)
        # einsum adds in a fixed order, unlike a matrix product.
        sums = np.einsum("sc,cr->sr", self._weights(matrix), logarithms)
        first, second = (sums / _STEP).astype(np.int64)
        steady = np.flatnonzero(is_text | (self.decimals == 0))
        values = np.rint(matrix.values[steady])
        np.clip(values, -_SMALL, _SMALL, out=values, where=~is_text[steady, None])
        hashes = fingerprints(Matrix([matrix.names[place] for place in steady], values, matrix.words))
        # Dropping a few bits keeps a search from running past either end of the numbers.
        first += hashes.view(np.int64) >> (_SECOND_BITS + 1)
        return np.asarray((first << _SECOND_BITS) | (second & (2**_SECOND_BITS - 1)))

    def _reach(self, matrix: Matrix) -> Array:
        """How far each row's sums may have moved."""
        rounding, steps = Rounding.of(matrix), np.zeros(len(matrix), np.float32)
        for place, weight in enumerate(self._weights(matrix).max(axis=0).astype(np.float32)):
            sizes, finest = np.abs(matrix.values[place]), 10.0 ** -self.decimals[place]
            if self.decimals[place]:  # a spreadsheet keeps enough digits for all but the last bit
                steps += weight * (sizes > 0)
            if rounding.last_place(place, sizes.max(initial=0)) > 2 * finest:
                unit = rounding.last_place(place, sizes)
                least = sizes - np.where(unit > 2 * finest, unit / 2, 0)
                steps += weight * (_logarithms(sizes) - _logarithms(least))  # steeper on this side
        return (steps / _STEP).astype(np.int64) + 1

    def _weights(self, matrix: Matrix) -> Array:
        """For each sum and column. Multiples of irrational numbers give no two columns the same."""
        weights = 1 + np.outer(np.sqrt([2, 3]), np.arange(len(matrix.names))) % 1
        weights[:, self.decimals == 0] *= _WHOLE_WEIGHT
        weights[:, [name in matrix.words for name in matrix.names]] = 0
        return np.asarray(weights)


class Seen(NamedTuple):
    """The sketches of each part, sorted."""

    sketcher: Sketcher
    train: Array
    validation: Array
    test: Array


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
