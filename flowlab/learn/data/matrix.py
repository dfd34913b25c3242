"""Feature columns as one block of numbers, and hashes of cells and rows that agree in any table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from flowlab.base.hashing import mix
from flowlab.kernels.compiled import Array

_LARGEST = 1e30  # leaves float32 room for differences and sums


@dataclass(frozen=True)
class Matrix:
    names: list[str]
    values: Array  # float32, shaped (features, flows)
    words: dict[str, list[str]]  # a text feature holds places in its list

    @classmethod
    def of(cls, table: pa.Table, names: Sequence[str], rows: Array | None = None) -> "Matrix":
        values = np.empty((len(names), len(table) if rows is None else len(rows)), np.float32)
        words = {}
        for position, name in enumerate(names):
            chosen = table[name] if rows is None else table[name].take(rows)
            if is_text(chosen.type):
                values[position], words[name] = coded(chosen)
            else:
                values[position] = _numbers(chosen)
        return cls(list(names), values, words)

    @classmethod
    def joined(cls, pieces: Sequence["Matrix"]) -> "Matrix":
        return cls.filled(pieces, pieces[0].names, np.arange(sum(map(len, pieces))))

    @classmethod
    def filled(cls, pieces: Iterable["Matrix"], names: list[str], places: Array) -> "Matrix":
        """The pieces' rows go to these places. The pieces need never be in memory together."""
        values, start = np.empty((len(names), len(places)), np.float32), 0
        codes: dict[str, dict[str, int]] = {}
        for piece in pieces:
            here = places[start : start + len(piece)]
            for name, target, column in zip(names, values, piece.values, strict=True):
                if name in piece.words:
                    known = codes.setdefault(name, {})
                    lookup = np.array([known.setdefault(word, len(known)) for word in piece.words[name]])
                    column = lookup[column.astype(np.intp)]
                target[here] = column
            start += len(piece)
        return cls(names, values, {name: list(known) for name, known in codes.items()})

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def __getitem__(self, rows: Array | slice) -> "Matrix":
        if isinstance(rows, slice):
            return Matrix(self.names, self.values[:, rows], self.words)
        numbers = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        values = np.empty((len(self.names), len(numbers)), np.float32)
        for target, column in zip(values, self.values, strict=True):  # `take` would first copy a whole view
            target[:] = column[numbers]
        return Matrix(self.names, values, self.words)

    def in_batches(self, size: int) -> list["Matrix"]:
        """At least one."""
        return [self[start : start + size] for start in range(0, max(len(self), 1), size)]

    def column(self, name: str) -> Array:
        column: Array = self.values[self.names.index(name)]
        return column

    def select(self, names: list[str]) -> "Matrix":
        if names == self.names:
            return self
        words = {name: known for name, known in self.words.items() if name in names}
        return Matrix(names, self.values[[self.names.index(name) for name in names]], words)

    def fingerprints(self) -> Array:
        """Equal for rows that are equal as a model sees them. Stored models depend on these values."""
        hashes = np.zeros(len(self), np.uint64)
        for name, column in zip(self.names, self.values, strict=True):
            if name in self.words:
                mix(hashes, _word_hashes(self.words[name])[column.astype(np.intp)])
            else:
                mix(hashes, (column + np.float32(0)).view(np.uint32))  # adding 0 turns -0.0 into 0.0
        return hashes


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_dictionary(kind))


def is_learnable(kind: pa.DataType) -> bool:
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return is_text(kind) or any(test(kind) for test in numeric)


def coded(column: pa.ChunkedArray) -> tuple[Array, list[str]]:
    """Each row's place in a list of the column's words. Missing text is the empty word."""
    text = pc.fill_null(column.cast(pa.large_string()), "").combine_chunks().dictionary_encode()
    return text.indices.to_numpy(), text.dictionary.to_pylist()


def start_times(table: pa.Table) -> Array | None:
    if "start_time" not in table.column_names or table["start_time"].null_count:
        return None
    return np.asarray(table["start_time"].cast(pa.int64()).to_numpy())


def cell_hashes(table: pa.Table, name: str) -> Array:
    """Equal for equal cells of a column, in any table. All are 0 if it is missing."""
    if name not in table.column_names:
        return np.zeros(len(table), np.uint64)
    if pa.types.is_integer(table[name].type):
        return np.asarray(table[name].fill_null(0).to_numpy()).astype(np.uint64)
    places, words = coded(table[name])
    return np.asarray(_word_hashes(words)[places])


def _word_hashes(words: list[str]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, words)), np.uint64, len(words))


def _numbers(column: pa.ChunkedArray) -> Array:
    """As float32. As in the threshold paper, a missing or infinite number is 0."""
    if pa.types.is_integer(column.type) and not column.null_count:
        return np.asarray(column.to_numpy(), np.float32)
    values: Array = column.cast(pa.float64(), safe=False).to_numpy()
    if not (values.min(initial=0) >= -_LARGEST and values.max(initial=0) <= _LARGEST):
        values = np.nan_to_num(values, posinf=0, neginf=0).clip(-_LARGEST, _LARGEST)
    return values.astype(np.float32)
