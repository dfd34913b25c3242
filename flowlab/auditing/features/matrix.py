"""Features as one array of doubles, with a feature on each line."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import xxhash

from flowlab.kernels.compiled import Array

Words = dict[float, str]  # by the numbers that stand for them

_CELLS = 1 << 21  # in a piece


def matrix_pieces(table: pa.Table, names: Sequence[str]) -> Iterator[tuple[slice, Array]]:
    """The rows of each piece, and its array. Pieces keep a wide table from doubling in memory."""
    step = _CELLS // max(len(names), 1) + 1
    for start in range(0, len(table), step):
        yield slice(start, start + step), matrix_of(table.slice(start, step), names)


def matrix_of(table: pa.Table, names: Sequence[str]) -> Array:
    """A missing number is NaN. A word becomes a number that is the same in every batch."""
    matrix = np.empty((len(names), len(table)))
    for line, name in zip(matrix, names, strict=True):
        if _is_text(table[name]):
            coded = _coded(table[name])
            numbers = np.array([_number(word) for word in coded.dictionary.to_pylist()])
            line[:] = numbers[coded.indices.to_numpy()]
        else:
            chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in table[name].chunks]
            np.concatenate(chunks, out=line, casting="unsafe")
    return matrix


def words_of(table: pa.Table, name: str) -> Words:
    """Empty for a column of numbers."""
    words = _coded(table[name]).dictionary.to_pylist() if _is_text(table[name]) else []
    return {_number(word): word or "missing" for word in words}


def value_text(value: float, words: Words) -> str:
    return words.get(value) or ("missing" if np.isnan(value) else f"{value:.10g}")


def _is_text(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _coded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.cast(pa.string()).combine_chunks().dictionary_encode("encode")


def _number(word: str | None) -> float:
    """53 bits of a hash, which a double holds exactly."""
    return 0.0 if word is None else float(xxhash.xxh3_64_intdigest(word.encode()) >> 11)
