"""Features as one array of doubles, with a feature on each line."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import xxhash

from flowlab.kernels.compiled import Array

Words = dict[float, str]  # by the numbers that stand for them

_CELLS = 1 << 20  # in a piece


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
