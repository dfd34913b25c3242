"""Rows of truth arrive a batch at a time, and are kept in 60 bytes each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.labels.truth.exact import Kind, TupleTable
from flowlab.labels.truth.join import Tuples
from flowlab.schema.classes import folded

MAX_KINDS = 1000


class RowCollector:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._numbers: dict[tuple[object, ...], int] = {}
        self._kinds: list[Kind] = []
        # These grow in place. Joining a list of batches would need the memory twice.
        types = (np.uint16, np.uint16, np.uint16, np.int64, np.int64, np.int16, np.uint32)
        self._columns: list[Array] = [np.empty((0, 2), np.uint64), np.empty((0, 2), np.uint64)]
        self._columns += [np.empty(0, dtype) for dtype in types]

    def __len__(self) -> int:
        return len(self._columns[0])

    def add(self, tuples: Tuples, times: tuple[Array, Array], kinds: Array, row_numbers: Array) -> None:
        """`kinds` is from `kinds_of`."""
        count = len(self)
        for column, values in zip(self._columns, (*tuples, *times, kinds, row_numbers), strict=True):
            column.resize((count + len(kinds), *column.shape[1:]), refcheck=False)
            column[count:] = values

    def kinds_of(self, row_numbers: Array, *fields: tuple[Sequence[Any], Array]) -> Array:
        """Each row's kind. For the first fields of a `Kind`, give the distinct values and each row's code."""
        combined = np.zeros(len(row_numbers), np.int64)
        for values, codes in fields:
            combined = combined * len(values) + codes
        _, firsts, places = np.unique(combined, return_index=True, return_inverse=True)
        numbers = np.empty(len(firsts), np.int16)
        for place in np.argsort(firsts):
            said = (values[codes[firsts[place]]] for values, codes in fields)
            kind = Kind(*said)._replace(first_row=int(row_numbers[firsts[place]]))
            numbers[place] = self._number_of(kind)
        return np.asarray(numbers[places])

    def table(self) -> TupleTable:
        if not len(self):
            raise FlowlabError(f"{self._path} has no rows that name a flow, so it labels nothing.")
        *tuples, starts, ends, kind_of_row, row_numbers = self._columns
        kinds = tuple(self._kinds)
        return TupleTable(self._path, Tuples._make(tuples), starts, ends, kinds, kind_of_row, row_numbers)

    def _number_of(self, kind: Kind) -> int:
        said = (
            kind.label and folded(kind.label),
            kind.family and folded(kind.family),
            kind.attempted,
            kind.rank,
        )
        if self._numbers.setdefault(said, len(self._kinds)) == len(self._kinds):
            self._kinds.append(kind)
        if len(self._kinds) > MAX_KINDS:
            raise FlowlabError(
                f"{self._path}, row {kind.first_row}: the file passes the limit of {MAX_KINDS:,} different "
                "labels. Is 'label' the right column?"
            )
        return self._numbers[said]
