"""Features as numbers: what each one holds, and a fingerprint of every row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
import pyarrow as pa
import xxhash

from flowlab.auditing.audited_flows import EXAMPLES
from flowlab.base.hashing import mix
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch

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


@dataclass(frozen=True)
class Profile:
    """Of successive flows. Every sequence has an entry for each feature."""

    first_row: pa.Table
    lowest: Array  # NaN if any value is
    highest: Array
    non_finite: Array
    first_non_finite: list[list[int]]  # a few flows
    non_finite_flows: int

    def followed_by(self, later: "Profile") -> "Profile":
        firsts = zip(self.first_non_finite, later.first_non_finite, strict=True)
        return Profile(
            self.first_row,
            np.minimum(self.lowest, later.lowest),
            np.maximum(self.highest, later.highest),
            self.non_finite + later.non_finite,
            [(ours + theirs)[:EXAMPLES] for ours, theirs in firsts],
            self.non_finite_flows + later.non_finite_flows,
        )


def profile_of(batch: Batch, names: Sequence[str]) -> tuple[Profile, Array]:
    """Also 64 bits for each row, which are equal where all features are."""
    lowest, highest = np.empty((2, len(names)))
    counts, is_broken = np.zeros(len(names), np.int64), np.zeros(len(batch), np.bool_)
    firsts: list[list[int]] = [[] for _ in names]
    fingerprints, values = np.zeros(len(batch), np.uint64), np.empty(len(batch))
    for feature, name in enumerate(names):  # a column at a time stays in the processor's cache
        fill(values, batch.table[name])
        lowest[feature], highest[feature] = low, high = values.min(), values.max()
        if not (isfinite(low) and isfinite(high)):
            rows = np.flatnonzero(~np.isfinite(values))
            counts[feature], firsts[feature] = len(rows), (batch.offset + rows[:EXAMPLES]).tolist()
            is_broken[rows] = True
            values[np.isnan(values)] = np.nan  # whatever its sign and payload
        if not low > 0:
            values += 0.0  # turns -0.0 into 0.0
        mix(fingerprints, values.view(np.uint64))
    first_row = batch.table.slice(0, 1)
    return Profile(first_row, lowest, highest, counts, firsts, int(is_broken.sum())), fingerprints
