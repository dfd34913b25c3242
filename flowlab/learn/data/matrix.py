"""Feature columns as one block of numbers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.kernels.compiled import Array

_LARGEST = 1e30  # leaves float32 room for differences and sums


@dataclass(frozen=True)
class Matrix:
    names: list[str]
    values: Array  # float32, shaped (features, flows)
    words: dict[str, list[str]]  # a text feature holds places in its list

    @classmethod
    def of(
        cls, table: pa.Table, names: Sequence[str], rows: Array | None = None, text: Collection[str] = ()
    ) -> "Matrix":
        """Columns in `text` are read as words, whatever their type in this table."""
        values = np.empty((len(names), len(table) if rows is None else len(rows)), np.float32)
        words = {}
        for position, name in enumerate(names):
            chosen = table[name] if rows is None else table[name].take(rows)
            if name in text or is_text(chosen.type):
                values[position], words[name] = coded(chosen)
            else:
                values[position] = numbers(chosen)
        return cls(list(names), values, words)

    @classmethod
    def joined(cls, pieces: Iterable["Matrix"], names: Sequence[str], length: int) -> "Matrix":
        """`length` rows in all. The pieces are never in memory together."""
        values, start = np.empty((len(names), length), np.float32), 0
        codes: dict[str, dict[str, int]] = {}
        for piece in pieces:
            block = values[:, start : start + len(piece)]
            block[:] = piece.values
            for name, words in piece.words.items():
                known, column = codes.setdefault(name, {}), block[names.index(name)]
                column[:] = np.array([known.setdefault(word, len(known)) for word in words])[
                    column.astype(int)
                ]
            start += len(piece)
        return cls(list(names), values, {name: list(known) for name, known in codes.items()})

    def only(self, rows: Array) -> "Matrix":
        return Matrix(self.names, self.values.take(rows, axis=1), self.words)

    def stretch(self, start: int, length: int) -> "Matrix":
        return Matrix(self.names, self.values[:, start : start + length], self.words)

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def column(self, name: str) -> Array:
        column: Array = self.values[self.names.index(name)]
        return column

    def select(self, names: list[str]) -> "Matrix":
        words = {name: known for name, known in self.words.items() if name in names}
        return Matrix(names, self.values[[self.names.index(name) for name in names]], words)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_dictionary(kind))


def is_learnable(kind: pa.DataType) -> bool:
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return is_text(kind) or any(test(kind) for test in numeric)


def coded(column: pa.ChunkedArray) -> tuple[Array, list[str]]:
    """Each row's place in a list of the column's words. Missing text is the empty word."""
    text = pc.fill_null(column.cast(pa.large_string()), "").combine_chunks().dictionary_encode()
    return text.indices.to_numpy(), text.dictionary.to_pylist()


def numbers(column: pa.ChunkedArray) -> Array:
    """As float32. As in the threshold paper, a missing or infinite number is 0."""
    if pa.types.is_integer(column.type) and not column.null_count:
        return np.asarray(column.to_numpy(), np.float32)
    values: Array = column.cast(pa.float64(), safe=False).to_numpy()
    if not (values.min(initial=0) >= -_LARGEST and values.max(initial=0) <= _LARGEST):
        values = np.nan_to_num(values, posinf=0, neginf=0).clip(-_LARGEST, _LARGEST)
    return values.astype(np.float32)
