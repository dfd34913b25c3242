"""Columns of typed-in text become numbers, with Python running once per distinct value."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pyarrow as pa

from flowlab.kernels import arrow, arrow_views
from flowlab.kernels.compiled import Array, helper, kernel
from flowlab.labels.language.times import Time
from flowlab.schema.settings import SECOND
from flowlab.tables.delimited import BadRow

T = TypeVar("T")

_SHORT = 1000  # a table of fewer rows is read sooner than pyarrow.compute and a kernel load
_ZERO, _FIVE, _NINE, _COLON, _POINT, _COMMA = b"059:.,"
_KEPT_EPOCH_DIGITS = 6


def parse_cells(column: pa.ChunkedArray, parse: Callable[[str], T]) -> tuple[list[T], Array]:
    """The distinct values, and each row's index among them. A ValueError becomes a BadRow."""
    texts, codes = _distinct(column)
    values: list[T] = []
    try:
        for text in texts:
            values.append(parse(text.strip()))
    except ValueError as error:
        raise BadRow(int(np.argmax(codes == len(values))), str(error)) from error
    return values, codes


def parse_integers(column: pa.ChunkedArray, parse: Callable[[str], int]) -> Array:
    values, codes = parse_cells(column, parse)
    integers: Array = np.array(values, np.int64)[codes]
    return integers


def parse_times(column: pa.ChunkedArray, parse: Callable[[str], Time]) -> Array:
    """Each row's `Time`, as two columns.

    Times rarely repeat, but their minutes do. So a kernel takes the seconds off, and `parse` reads the rest.
    """
    seconds = np.zeros(len(column), np.int64)
    stems = column
    if len(column) >= _SHORT:
        offsets, text = arrow_views.text(column.combine_chunks())
        _take_seconds(offsets, text := text.copy(), seconds)
        stems = pa.chunked_array([arrow.from_text(offsets, text)])
    try:
        times, codes = parse_cells(stems, parse)
    except BadRow as bad:
        try:
            parse(column[bad.index].as_py().strip())
        except ValueError as error:
            bad.problem = str(error)  # in the words of the file, seconds and all
        raise
    bounds: Array = np.array(times, np.int64)[codes] + seconds[:, np.newaxis]
    return bounds


def _distinct(column: pa.ChunkedArray) -> tuple[list[str], Array]:
    if len(column) >= _SHORT:
        coded = column.combine_chunks().dictionary_encode()
        return coded.dictionary.to_pylist(), arrow_views.values(coded.indices)
    places: dict[str, int] = {}
    codes = [places.setdefault(text, len(places)) for text in column.to_pylist()]
    return list(places), np.array(codes)


@kernel
def _take_seconds(offsets: Array, text: Array, seconds: Array) -> None:
    for row in range(len(seconds)):
        cell = text[offsets[row] : offsets[row + 1]]
        start = 0
        while start < len(cell) and not _is_digit(cell, start):
            start += 1
        end = start
        while _is_digit(cell, end):
            end += 1
        if end - start >= 9:
            whole_digits = 9 + (end - start) % 3
            worth = 10 ** (whole_digits - _KEPT_EPOCH_DIGITS - 1) * SECOND
            seconds[row] = _take_digits(cell[start + _KEPT_EPOCH_DIGITS :], worth)
        for at in range(end, len(cell) - 5):
            if cell[at] == _COLON == cell[at + 3] and _is_digit(cell, at + 4) and cell[at + 4] <= _FIVE:
                seconds[row] = _take_digits(cell[at + 4 :], 10 * SECOND)
                break


@helper
def _is_digit(cell: Array, at: int) -> bool:
    return at < len(cell) and _ZERO <= cell[at] <= _NINE


@helper
def _take_digits(cell: Array, worth: int) -> int:
    """Zero the decimal number that `cell` starts with, whose first digit counts `worth`, and return it."""
    total = 0
    for at in range(len(cell)):
        if _is_digit(cell, at):
            total += (cell[at] - _ZERO) * worth
            cell[at] = _ZERO
            worth //= 10
        elif cell[at] != _POINT and cell[at] != _COMMA:
            break
    return total
