"""Compiled reading of rows without quotes, which is how all the large published files are written.

Arrow copies every cell as it cuts a block, which alone takes longer than this.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels import arrow
from flowlab.kernels.compiled import Array, helper, inlined, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.prefetch import prefetch
from flowlab.kernels.wire import le64
from flowlab.tables import values
from flowlab.tables.decimals import EXACT, decimal, short_decimals, word_before
from flowlab.tables.instructions import STRIDE, lowest_bit, places_of
from flowlab.tables.layout import TextLayout
from flowlab.tables.values import Number

_SKIP, _TEXT, _NUMBER = range(3)
_NEWLINE, _RETURN, _QUOTE = b'\n\r"'
_IRREGULAR = -1
_TILE = 64  # rows; each has a bit in one word
_PREFETCH_DISTANCE = 16
_CELLS_AT_ONCE = 16
_SPARE = 2 * STRIDE
_text = Scratch(np.uint8)


class _Tile(NamedTuple):
    ends: Array  # of its cells
    words: Array  # of one column's cells
    sizes: Array


class _Cells(NamedTuple):
    """One column of a tile."""

    ends: Array
    width: int
    rows: int


class _Found(NamedTuple):
    numbers: Array  # by column and row
    bounds: Array  # of text, likewise
    odd: Array  # start, end and place in `numbers` of the cells that are no plain decimals


def plain_cells(block: bytes, layout: TextLayout, wanted: Mapping[int, Number | None]) -> pa.Table | None:
    """None, BadRow or ArrowInvalid if the block has a quote or one column, or something that does not fit."""
    text = _padded(block)
    rows, returns, has_quote = _census(text)
    numeric = sorted(position for position, number in wanted.items() if number)
    textual = sorted(position for position, number in wanted.items() if not number)
    kinds = np.full(len(layout.header), _SKIP, np.uint8)
    kinds[numeric], kinds[textual] = _NUMBER, _TEXT
    if has_quote or len(kinds) < 2 or not rows * len(kinds) <= len(text) <= np.iinfo(np.int32).max:
        return None
    numbers = np.empty((len(numeric), rows))  # Arrow's pool would hold the GIL while the system clears pages
    bounds = np.empty((len(textual), rows, 2), np.int32)
    odd = np.empty((numbers.size, 3), np.int32)
    tile = _Tile(np.empty(_TILE * len(kinds) + STRIDE + 1, np.int32), *np.empty((2, _TILE), np.int64))
    odd_count, closing_returns = _scan(text, ord(layout.delimiter), kinds, tile, _Found(numbers, bounds, odd))
    if odd_count == _IRREGULAR or closing_returns != returns:
        return None
    missing = _fill_in(numbers, _strings(text, odd[:odd_count]), odd[:odd_count, 2])
    columns = {position: _strings(text, each) for position, each in zip(textual, bounds, strict=True)}
    for place, position in enumerate(numeric):
        columns[position] = _finish(numbers[place], wanted[position] or Number(), missing.get(place))
    return pa.table({str(position): columns[position] for position in wanted})


def _padded(block: bytes) -> Array:
    """The block, ending with a newline, between zeros into which the kernels may read."""
    text = _text.take(len(block) + (not block.endswith(b"\n")) + 2 * _SPARE)
    text[_SPARE : _SPARE + len(block)] = np.frombuffer(block, np.uint8)
    text[:_SPARE], text[-_SPARE - 1], text[-_SPARE:] = 0, _NEWLINE, 0
    return text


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
    joined = np.empty(offsets[-1] + _SPARE, np.uint8)
    _gather(text, bounds, joined)
    joined = joined[:-_SPARE]
    strings = arrow.from_text(offsets, joined)
    if joined.max(initial=0) > 0x7F:
        strings.validate(full=True)
    return strings


@kernel
def _census(text: Array) -> tuple[int, int, bool]:
    """Newlines, carriage returns, and whether there is a quote."""
    newlines = returns = quotes = 0
    for at in range(_SPARE, len(text) - _SPARE, STRIDE):
        newlines += _ones(places_of(text, at, _NEWLINE))
        returns += _ones(places_of(text, at, _RETURN))
        quotes |= places_of(text, at, _QUOTE)
    return newlines, returns, quotes != 0


@inlined
def _ones(bits: int) -> int:
    count = 0
    while bits:  # the compiler knows this loop, and has an instruction for it
        bits, count = bits & bits - 1, count + 1
    return count


@kernel
def _scan(text: Array, delimiter: int, kinds: Array, tile: _Tile, found: _Found) -> tuple[int, int]:
    """Returns how many cells are odd, or _IRREGULAR, and how many rows end with a carriage return.

    A few rows are cut into cells and then read column by column, where the processor can guess what comes.
    """
    width, rows = len(kinds), found.numbers.shape[1]
    at, odd_count, returns = _SPARE, 0, 0
    for first in range(0, rows, _TILE):
        count = min(_TILE, rows - first)
        if not _cut(text, at, delimiter, width, count, tile.ends):
            return _IRREGULAR, 0
        at = tile.ends[count * width] + 1
        number = word = 0
        for column in range(width):
            if column == width - 1:
                returns += _trim_returns(text, tile.ends, width, count)
            cells = _Cells(tile.ends[column:], width, count)
            if kinds[column] == _NUMBER:
                place = number * rows + first
                odd_count += _read_numbers(
                    text, cells, tile, found.numbers[number, first:], found.odd[odd_count:], place
                )
                number += 1
            elif kinds[column] == _TEXT:
                for row in range(count):
                    found.bounds[word, first + row, 0], found.bounds[word, first + row, 1] = _bounds(
                        cells, row
                    )
                word += 1
    return odd_count, returns


@helper
def _read_numbers(text: Array, cells: _Cells, tile: _Tile, values: Array, odd: Array, place: int) -> int:
    """Returns how many are odd."""
    for row in range(_TILE, 2 * _TILE, 8):
        prefetch(values, row)
    for row in range(cells.rows):
        start, end = _bounds(cells, row)
        tile.words[row], tile.sizes[row] = word_before(text, end), end - start
    waiting = short_decimals(tile.words, tile.sizes, values[: cells.rows])
    odd_count = 0
    while waiting:
        row, waiting = lowest_bit(waiting), waiting & waiting - 1
        start, end = _bounds(cells, row)
        values[row], is_read = decimal(text, start, end)
        if not is_read:
            odd[odd_count, 0], odd[odd_count, 1], odd[odd_count, 2] = start, end, place + row
            odd_count += 1
    return odd_count


@inlined
def _bounds(cells: _Cells, row: int) -> tuple[int, int]:
    at = np.uint64(row * cells.width)
    return cells.ends[at] + 1, cells.ends[at + np.uint64(1)] + 0


@inlined
def _trim_returns(text: Array, ends: Array, width: int, rows: int) -> int:
    """Call it after the first column, which starts after the untrimmed end of the row before."""
    returns = 0
    for last in range(width, rows * width + 1, width):
        has_return = ends[last] > ends[last - 1] + 1 and text[ends[last] - 1] == _RETURN
        ends[last], returns = ends[last] - has_return, returns + has_return
    return returns


@inlined
def _cut(text: Array, at: int, delimiter: int, width: int, rows: int, ends: Array) -> bool:
    """Note where the cells end, after the end of the row before. Returns whether each row has `width`."""
    ends[0], count = at - 1, 1
    while count <= rows * width and at + STRIDE <= len(text):
        marks = places_of(text, at, delimiter) | places_of(text, at, _NEWLINE)
        place, count = count, count + _ones(marks)
        while place < count:
            for step in range(_CELLS_AT_ONCE):  # to write too many is quicker than to test each
                ends[np.uint64(place + step)], marks = at + lowest_bit(marks), marks & marks - 1
            place += _CELLS_AT_ONCE
        at += STRIDE
    # No newline can stand elsewhere, since the block has as many as rows.
    for last in range(width, rows * width + 1, width):
        if last >= count or text[ends[last]] != _NEWLINE:
            return False
    return True


@kernel
def _gather(text: Array, bounds: Array, joined: Array) -> None:
    """Copies eight bytes at a time, so both arrays have some to spare."""
    at = 0
    for row in range(len(bounds)):
        start, length = bounds[row, 0], bounds[row, 1] - bounds[row, 0]
        if row + _PREFETCH_DISTANCE < len(bounds):
            prefetch(text, bounds[row + _PREFETCH_DISTANCE, 0])
        for offset in range(0, length, 8):
            word = le64(text, start + offset)
            for step in range(8):
                joined[np.uint64(at + offset + step)] = word >> 8 * step
        at += length


@kernel
def _make_whole(column: Array, same_memory: Array) -> bool:
    misfits = 0
    for row in range(len(column)):  # no early exit, so that the processor takes several at a time
        misfits += not ((abs(column[row]) <= EXACT) & (column[row] == np.trunc(column[row])))
    for row in range(0 if misfits else len(column)):
        same_memory[row] = int(column[row])
    return not misfits
