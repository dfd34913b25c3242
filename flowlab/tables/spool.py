"""Columns of numbers that arrive a block of rows at a time, and are wanted one column at a time."""

from collections import defaultdict
from typing import IO, Any, NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.tables.values import Column


class _Piece(NamedTuple):
    offset: int
    rows: int
    type: np.dtype[Any]


class Spool:
    """Keeps them in `file`, which is empty at first."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, 0
        self._pieces: defaultdict[str, list[_Piece]] = defaultdict(list)

    def add(self, name: str, column: Column) -> None:
        values = _narrowed(column.to_numpy())
        self._pieces[name].append(_Piece(self._size, len(values), values.dtype))
        self._size += self._file.write(values.data)

    def rows(self, name: str) -> int:
        return sum(piece.rows for piece in self._pieces[name])

    def column(self, name: str) -> Array:
        """As doubles, with NaN where a value is missing. Nothing may be added afterwards."""
        values, start = np.empty(self.rows(name)), 0
        for offset, rows, kind in self._pieces[name]:
            self._file.seek(offset)
            values[start : start + rows] = np.frombuffer(self._file.read(rows * kind.itemsize), kind)
            start += rows
        return values


def _narrowed(values: Array) -> Array:
    """Most features are small counts."""
    with np.errstate(invalid="ignore"):
        small = values.astype(np.uint16)
    return small if (small == values).all() else values
