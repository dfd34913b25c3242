"""Columns of text are parsed in Python, once for each distinct value. Light enough for `build` to import."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from flowlab.base import arrow, arrow_views
from flowlab.base.times import Time, Written
from flowlab.kernels.compiled import Array, helper, kernel
from flowlab.tables.cells import BadRow

T = TypeVar("T")

_SHORT = 1000  # fewer rows are read sooner than pyarrow.compute and a kernel load
_ZERO, _ONE, _TWO, _FIVE, _NINE, _COLON, _POINT, _COMMA = b"01259:.,"
_UNIX_DIGITS, _KEPT_DIGITS, _MOST_DIGITS = 9, 6, 18


class Distinct(NamedTuple):
    column: pa.ChunkedArray
    texts: list[str]  # trimmed, in order of first appearance; '' for null
    codes: Array  # each row's place in `texts`

    def parsed(self, parse: Callable[[str], T]) -> list[T]:
        """A ValueError becomes a BadRow."""
        values: list[T] = []
        try:
            for text in self.texts:
                values.append(parse(text))
        except ValueError as error:
            index, problem = int(np.argmax(self.codes == len(values))), str(error)
            try:
                parse((self.column[index].as_py() or "").strip())
            except ValueError as as_written:  # `texts` may lack the seconds
                problem = str(as_written)
            raise BadRow(index, problem) from error
        return values


def distinct(column: pa.ChunkedArray) -> Distinct:
    if len(column) >= _SHORT:
        coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        cells, codes = coded.dictionary.to_pylist(), arrow_views.values(coded.indices)
    else:
        places: dict[str | None, int] = {}
        codes = np.array([places.setdefault(cell, len(places)) for cell in column.to_pylist()], np.int32)
        cells = list(places)
    return Distinct(column, [(cell or "").strip() for cell in cells], codes)


class TimeColumn:
    """Times rarely repeat, but their minutes do. So the last digits of each are set aside, and zeroed.

    What the digits are worth is left to the grammar, which reads the rest. The column has no nulls.
    """

    def __init__(self, column: pa.ChunkedArray, *, is_written: bool = True) -> None:
        self.is_written = is_written  # or else printed from a type that has its own form
        self._digits = np.zeros(len(column), np.int64)
        stems = column
        if len(column) >= _SHORT:
            offsets, text = arrow_views.text(column.combine_chunks())
            _set_digits_aside(offsets, text := text.copy(), self._digits)
            stems = pa.chunked_array([arrow.from_text(offsets, text)])
        self.stems = distinct(stems)._replace(column=column)

    def bounds(self, parse: Callable[[str], tuple[Written | None, Time]]) -> Array:
        """Each row's `Time`, as two columns."""
        parsed = self.stems.parsed(parse)
        powers = np.array([(written and written.power) or 0 for written, _ in parsed], np.int64)
        step, excess = 10 ** powers.clip(0, None), 10 ** (-powers).clip(0, _MOST_DIGITS)
        step[[written is None for written, _ in parsed]] = 0
        codes = self.stems.codes
        set_aside = self._digits * step[codes]
        if (excess > 1).any():
            set_aside //= excess[codes]
        times = np.array([end for _, time in parsed for end in time], np.int64).reshape(-1, 2)
        bounds: Array = times[codes] + set_aside[:, np.newaxis]
        return bounds


@kernel
def _set_digits_aside(offsets: Array, text: Array, digits: Array) -> None:
    for row in range(len(digits)):
        cell = text[offsets[row] : offsets[row + 1]]
        start = 0
        while start < len(cell) and not _is_digit(cell, start):
            start += 1
        end = start
        while _is_digit(cell, end):
            end += 1
        if end - start >= _UNIX_DIGITS:
            if not _starts_like_a_year(cell, start):
                digits[row] = _take_number(cell[start + _KEPT_DIGITS :])
            continue
        for at in range(end, len(cell) - 5):
            if cell[at] == _COLON == cell[at + 3] and _is_digit(cell, at + 4) and cell[at + 4] <= _FIVE:
                digits[row] = _take_number(cell[at + 4 :])
                break


@helper
def _is_digit(cell: Array, at: int) -> bool:
    return at < len(cell) and _ZERO <= cell[at] <= _NINE


@helper
def _starts_like_a_year(cell: Array, at: int) -> bool:
    return bool((cell[at] == _ONE and cell[at + 1] == _NINE) or (cell[at] == _TWO and cell[at + 1] == _ZERO))


@helper
def _take_number(cell: Array) -> int:
    """Zero the digits that `cell` starts with, and return them as if there were no decimal mark."""
    end = 0
    while _is_digit(cell, end) or (end < len(cell) and (cell[end] == _POINT or cell[end] == _COMMA)):
        end += 1
    total = 0
    for at in range(end if end <= _MOST_DIGITS else 0):
        if _is_digit(cell, at):
            total = 10 * total + int(cell[at]) - _ZERO
            cell[at] = _ZERO
    return total
