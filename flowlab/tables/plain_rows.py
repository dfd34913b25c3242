"""One compiled pass over rows without quotes, which is how all the large published files are written.

Arrow cuts a block into cells and then converts each column. Doing both at once takes less than half the time.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.compiled import Array, inlined, kernel
from flowlab.tables import values
from flowlab.tables.layout import Layout
from flowlab.tables.values import Number

_SKIP, _TEXT, _NUMBER = range(3)
_NEWLINE, _RETURN, _MINUS, _POINT, _ZERO, _QUOTE = b'\n\r-.0"'
_MOST_DIGITS = 18  # fit an int64
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])
_EXACT = 2**53
_SPLITTER = 2.0**27 + 1
_IRREGULAR = -1


def plain_cells(block: bytes, layout: Layout, wanted: Mapping[int, Number | None]) -> pa.Table | None:
    """None, BadRow or ArrowInvalid if the block has a quote, or a row or a cell that does not fit."""
    text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    rows = _count_lines(text)
    numeric = sorted(position for position, number in wanted.items() if number)
    textual = sorted(position for position, number in wanted.items() if not number)
    kinds = np.full(len(layout.header), _SKIP, np.uint8)
    kinds[numeric], kinds[textual] = _NUMBER, _TEXT
    if not rows * len(kinds) <= len(text) <= np.iinfo(np.int32).max:
        return None
    numbers = np.empty((len(numeric), rows))  # Arrow's pool would hold the GIL while the system clears pages
    bounds = np.empty((len(textual), rows, 2), np.int32)
    odd = np.empty((numbers.size, 3), np.int32)  # start, end and place in `numbers`
    odd_count = _scan(text, ord(layout.delimiter), kinds, numbers, bounds, odd)
    if odd_count == _IRREGULAR:
        return None
    missing = _fill_in(numbers, _strings(text, odd[:odd_count]), odd[:odd_count, 2])
    columns = {position: _strings(text, each) for position, each in zip(textual, bounds, strict=True)}
    for place, position in enumerate(numeric):
        columns[position] = _finish(numbers[place], wanted[position] or Number(), missing.get(place))
    return pa.table({str(position): columns[position] for position in wanted})


def _fill_in(numbers: Array, cells: pa.Array, places: Array) -> dict[int, Array]:
    """Convert the odd cells by the general rules. Returns, by column, the rows that hold no value."""
    if not len(cells):
        return {}
    converted = values.numbers(pa.chunked_array([cells]), "")
    numbers.reshape(-1)[places] = converted.fill_null(0).to_numpy()
    columns, rows = np.divmod(places[converted.is_null().to_numpy()], numbers.shape[1])
    return {column: rows[columns == column] for column in np.unique(columns).tolist()}


def _finish(column: Array, number: Number, missing: Array | None) -> pa.Array:
    """What `Number.finish` does, but in place."""
    if number.divisor != 1:
        column /= number.divisor
    if number.is_count and _make_whole(column, column.view(np.int64)):
        column = column.view(np.int64)
    valid = None if missing is None else np.bincount(missing, minlength=len(column)) == 0
    return arrow.from_numpy(column, valid=valid)


def _strings(text: Array, bounds: Array) -> pa.Array:
    offsets = np.zeros(len(bounds) + 1, np.int32)
    np.cumsum(bounds[:, 1] - bounds[:, 0], out=offsets[1:])
    joined = np.empty(offsets[-1], np.uint8)
    _gather(text, bounds, joined)
    strings = arrow.from_text(offsets, joined)
    if joined.max(initial=0) > 0x7F:
        strings.validate(full=True)
    return strings


@kernel
def _count_lines(text: Array) -> int:
    lines = np.int32(0)
    for at in range(len(text)):
        lines = np.int32(lines + (text[at] == _NEWLINE))
    return int(lines)


@kernel
def _scan(text: Array, delimiter: int, kinds: Array, numbers: Array, bounds: Array, odd: Array) -> int:
    """Plain decimals are converted. Other numbers, such as 1.64E+07 and Infinity, are listed in `odd`.

    The text ends with a newline, and no loop passes one, so nothing is read beyond it.
    """
    rows, last = numbers.shape[1], len(kinds) - 1
    at, one = np.uint64(0), np.uint64(1)  # unsigned, so that numba adds no test for negative indices
    odd_count = 0
    for row in range(rows):
        number = word = 0
        for column in range(len(kinds)):
            start = plain_end = at
            if kinds[column] == _NUMBER:
                plain_end, numbers[number, row] = _decimal(text, start)
                at = plain_end
            while text[at] != delimiter and not _ends_plain_row(text[at]):
                at += one
            if kinds[column] == _NUMBER:
                if at != plain_end or at == start:
                    odd[odd_count, 0], odd[odd_count, 1], odd[odd_count, 2] = start, at, number * rows + row
                    odd_count += 1
                number += 1
            elif kinds[column] == _TEXT:
                bounds[word, row, 0], bounds[word, row, 1] = start, at
                word += 1
            if column == last and text[at] == _RETURN:
                at += one
            if text[at] != (_NEWLINE if column == last else delimiter):
                return _IRREGULAR
            at += one
    return odd_count


@inlined
def _ends_plain_row(byte: int) -> bool:
    return byte <= _QUOTE and byte in (_NEWLINE, _RETURN, _QUOTE)


@inlined
def _decimal(text: Array, start: np.uint64) -> tuple[np.uint64, float]:
    """The end and value of the decimal at `start`. If there is none, or a long one, it ends at `start`."""
    is_negative = text[start] == _MINUS
    first = start + np.uint64(is_negative)
    at, whole = _digits(text, first, 0)
    count, places = np.int64(at - first), np.int64(0)
    if text[at] == _POINT:
        first = at + np.uint64(1)
        at, whole = _digits(text, first, whole)
        places = np.int64(at - first)
    if not 0 < count + places <= _MOST_DIGITS:
        return start, 0.0
    value = _quotient(whole, _POWERS_OF_TEN[places]) if places else float(whole)
    return at, -value if is_negative else value


@inlined
def _digits(text: Array, at: np.uint64, value: int) -> tuple[np.uint64, int]:
    while _ZERO <= text[at] <= _ZERO + 9:
        value = value * 10 + (text[at] - _ZERO)
        at += np.uint64(1)
    return at, value


@inlined
def _quotient(whole: int, power: float) -> float:
    """Correctly rounded. Past 53 bits, the exact remainder (by Dekker's product) corrects the division."""
    near = float(whole)
    quotient = near / power
    if whole <= _EXACT:
        return quotient
    (a, b), (c, d) = _halves(quotient), _halves(power)
    product = quotient * power
    rounding = ((a * c - product) + a * d + b * c) + b * d
    return quotient + (((near - product) - rounding) + (whole - int(near))) / power


@inlined
def _halves(value: float) -> tuple[float, float]:
    scaled = value * _SPLITTER
    upper = scaled - (scaled - value)
    return upper, value - upper


@kernel
def _gather(text: Array, bounds: Array, joined: Array) -> None:
    at = np.uint64(0)
    for row in range(len(bounds)):
        start, length = np.uint64(bounds[row, 0]), np.uint64(bounds[row, 1] - bounds[row, 0])
        for step in range(length):
            joined[at + step] = text[start + step]
        at += length


@kernel
def _make_whole(column: Array, same_memory: Array) -> bool:
    for value in column:
        if not (abs(value) <= _EXACT and value == int(value)):
            return False
    for row in range(len(column)):
        same_memory[row] = int(column[row])
    return True
