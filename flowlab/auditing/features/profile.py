"""Features as numbers: what each one holds, and a fingerprint of every row."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from flowlab.base.hashing import mix
from flowlab.kernels.compiled import Array

Words = dict[float, str]  # by the numbers that stand for them

_CELLS = 1 << 21  # in a piece


def matrix_pieces(table: pa.Table, names: Sequence[str]) -> Iterator[tuple[slice, Array]]:
    """The rows of each piece, and its array. Pieces keep a wide table from doubling in memory."""
    step = _CELLS // max(len(names), 1) + 1
    for start in range(0, len(table), step):
        yield slice(start, start + step), matrix_of(table.slice(start, step), names)


def matrix_of(table: pa.Table, names: Sequence[str]) -> Array:
    matrix = np.empty((len(names), len(table)))
    for line, name in zip(matrix, names, strict=True):
        fill(line, table[name])
    return matrix


def fill(line: Array, column: pa.ChunkedArray) -> None:
    """A missing number is NaN. A word becomes a number that is the same in every batch."""
    if not len(column):
        return
    if _is_text(column.type):
        coded = _coded(column)
        line[:] = np.array([_number(word) for word in coded.dictionary.to_pylist()])[coded.indices.to_numpy()]
    else:
        chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
        np.concatenate(chunks, out=line, casting="unsafe")


def words_of(table: pa.Table, names: Sequence[str]) -> dict[str, Words]:
    """For those of the columns that hold text."""
    return {
        name: {_number(word): word or "missing" for word in _coded(table[name]).dictionary.to_pylist()}
        for name in names
        if _is_text(table.schema.field(name).type)
    }


def value_text(value: float, words: Words) -> str:
    return words.get(value) or ("missing" if np.isnan(value) else f"{value:.10g}")


def _is_text(kind: pa.DataType) -> bool:
    return not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _coded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.cast(pa.string()).combine_chunks().dictionary_encode("encode")


def _number(word: str | None) -> float:
    """53 bits of a hash, which a double holds exactly."""
    return 0.0 if word is None else float(xxhash.xxh3_64_intdigest(word.encode()) >> 11)


class Profile(NamedTuple):
    """Of successive flows. Every array has an entry for each feature."""

    first_row: pa.Table
    lowest: Array  # NaN if any value is
    highest: Array
    non_finite: Array

    def followed_by(self, later: "Profile") -> "Profile":
        lowest, highest = np.minimum(self.lowest, later.lowest), np.maximum(self.highest, later.highest)
        return Profile(self.first_row, lowest, highest, self.non_finite + later.non_finite)


def profile_of(table: pa.Table, names: Sequence[str]) -> tuple[Profile, dict[str, Array]]:
    """Also two columns: 64 bits that are equal where all features are, and a `broken` feature or -1."""
    lowest, highest = np.empty((2, len(names)))
    counts, broken = np.zeros(len(names), np.int64), np.full(len(table), -1, np.int32)
    fingerprints, values = np.zeros(len(table), np.uint64), np.empty(len(table))
    for feature, name in enumerate(names):  # a column at a time stays in the processor's cache
        fill(values, table[name])
        lowest[feature], highest[feature] = low, high = values.min(), values.max()
        if not (isfinite(low) and isfinite(high)):
            rows = np.flatnonzero(~np.isfinite(values))
            counts[feature], broken[rows] = len(rows), feature
            values[np.isnan(values)] = np.nan  # whatever its sign and payload
        if not low > 0:
            values += 0.0  # turns -0.0 into 0.0
        mix(fingerprints, values.view(np.uint64))
    return Profile(table.slice(0, 1), lowest, highest, counts), {
        "fingerprint": fingerprints,
        "broken": broken,
    }
