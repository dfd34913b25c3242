"""Plain decimals in text become doubles, correctly rounded.

Eight characters are handled as one word, so up to 8 bytes before a cell are read, and 64 after.
"""

import numpy as np

from flowlab.kernels.compiled import Array, inlined
from flowlab.kernels.wire import le64, u8
from flowlab.tables.instructions import fused_multiply_add, lowest_bit, places_of

EXACT = 2**53

_MINUS, _POINT, _ZERO = b"-.0"
_MOST_DIGITS = 18  # fit an int64
_POWERS_OF_TEN = 10 ** np.arange(_MOST_DIGITS + 1)
_EACH_BYTE = 0x0101_0101_0101_0101


@inlined
def word_before(text: Array, end: int) -> int:
    return le64(text, end - 8)


@inlined
def short_decimals(words: Array, sizes: Array, values: Array) -> int:
    """Reads up to 64 cells from their last words, which it overwrites. Returns a bit for each that it cannot.

    It takes unsigned cells that fit a word. The loops are short and have no branch or table, so that the
    processor takes several cells at a time.
    """
    unread = marks = 0
    for row in range(len(values)):
        is_short = np.uint64(sizes[row] - 1) < np.uint64(8)
        words[row] = _last_digits(words[row], (sizes[row] - 1 & 7) + 1) * is_short
        unread, marks = unread | (not is_short) << row, marks | _non_digits(words[row])
    if marks:
        unread |= _take_out_points(words[: len(values)], sizes)
    for row in range(len(values)):
        values[row] = _as_double(_value(words[row]))
    for row in range(len(values) if marks else 0):
        values[row] /= _as_double(_value(sizes[row]) | (sizes[row] == 0))
    return unread


@inlined
def _take_out_points(words: Array, sizes: Array) -> int:
    """Each size gives way to a 1 in the point's place. Returns a bit for each cell that is no decimal."""
    unread = 0
    for row in range(len(words)):
        digits, mark = words[row], _non_digits(words[row])
        before, itself = max(mark - 1, 0), (mark << 8) - mark
        is_point = (mark & mark - 1 == 0) & (digits & itself == itself & (_POINT ^ _ZERO) * _EACH_BYTE)
        unread |= (not (is_point & (sizes[row] > min(mark, 1)))) << row
        words[row], sizes[row] = (digits & before) << 8 | digits & ~(before | itself), mark
    return unread


@inlined
def _as_double(small: int) -> float:
    """Through the bits of 2**52 + `small`, as processors convert only one int64 at a time."""
    return float(np.int64(small | 0x433 << 52).view(np.float64) - 2.0**52)


@inlined
def decimal(text: Array, start: int, end: int) -> tuple[float, bool]:
    """The cell's value, and whether it is such a number. 1.64E+07, Infinity and very long ones are not."""
    is_negative = u8(text, start) == _MINUS
    start += is_negative
    point = min(start + lowest_bit(places_of(text, start, _POINT)), end)
    places = max(end - point - 1, 0)
    if not 0 < point - start + places <= _MOST_DIGITS:
        return 0.0, False
    whole, flaws = _with_digits(0, text, start, point)
    whole, more_flaws = _with_digits(whole, text, point + 1, end)
    value = _quotient(whole, float(_POWERS_OF_TEN[places]))
    return -value if is_negative else value, flaws | more_flaws == 0


@inlined
def _with_digits(value: int, text: Array, at: int, end: int) -> tuple[int, int]:
    """Appends them. The second result is not 0 if one is no digit."""
    flaws = 0
    while at < end:
        count = min(end - at, 8)
        at += count
        digits = _last_digits(word_before(text, at), count)
        value, flaws = value * _POWERS_OF_TEN[np.uint64(count)] + _value(digits), flaws | _non_digits(digits)
    return value, flaws


@inlined
def _last_digits(word: int, count: int) -> int:
    """A digit in each byte, with zeros in front."""
    return (word ^ _ZERO * _EACH_BYTE) & -1 << 64 - 8 * count


@inlined
def _non_digits(digits: int) -> int:
    """A 1 in each byte that is above 9. One beyond ASCII may mark its neighbour too."""
    return (digits | digits + (0x80 - 10) * _EACH_BYTE) >> 7 & _EACH_BYTE


@inlined
def _value(digits: int) -> int:
    """Neighbours are joined into pairs, then fours, then the whole."""
    pairs = digits * 10 + (digits >> 8) & 0x00FF_00FF_00FF_00FF
    fours = pairs * 100 + (pairs >> 16) & 0x0000_FFFF_0000_FFFF
    return (fours & 0xFFFF) * 10_000 + (fours >> 32)


@inlined
def _quotient(whole: int, power: float) -> float:
    """Past 53 bits, the exact remainder corrects the division."""
    near = float(whole)
    quotient = near / power
    if whole <= EXACT:
        return quotient
    remainder = fused_multiply_add(-quotient, power, near) + (whole - int(near))
    return quotient + remainder / power
