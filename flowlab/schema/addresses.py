"""IP addresses as two uint64 (high, low), with IPv4 as ::ffff:a.b.c.d, and as text."""

from ipaddress import ip_address

import numpy as np
import pyarrow as pa

from flowlab.base import arrow, arrow_views
from flowlab.kernels.compiled import Array, helper, inlined, kernel
from flowlab.kernels.wire import u8

IPV4_PREFIX = 0xFFFF  # the upper half of the low word
_LONGEST_TEXT = 39
_WORTH_A_KERNEL = 32  # fewer addresses than this are parsed sooner than a kernel loads
_DOT, _COLON, _ZERO, _NINE, _SPACE, _LETTER_A, _LETTER_F = b".:09 af"
_LOWER_CASE = 0x20


def to_text(packed: Array) -> pa.StringArray:
    """Each address as `ipaddress` prints it, and IPv4 in dots."""
    offsets = np.empty(len(packed) + 1, np.int32)
    text = np.empty(len(packed) * _LONGEST_TEXT, np.uint8)
    _write_all(np.ascontiguousarray(packed).view(np.int64), offsets, text)
    return arrow.from_text(offsets, text[: offsets[-1]])


def from_text(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """The packed addresses, and which rows held one. The other rows are zero."""
    packed = np.zeros((len(column), 2), np.uint64)
    valid = np.zeros(len(column), np.bool_)
    start = 0
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        rows = slice(start, start + len(chunk))
        if chunk.null_count < len(chunk):
            _parse_chunk(chunk, packed[rows], valid[rows])
        start = rows.stop
    return packed, valid


def _parse_chunk(chunk: pa.Array, packed: Array, valid: Array) -> None:
    if pa.types.is_dictionary(chunk.type):
        distinct, is_address = from_text(chunk.dictionary)
        codes = arrow_views.values(chunk.indices)
        distinct.take(codes, axis=0, out=packed, mode="clip")
        is_address.take(codes, out=valid, mode="clip")
    elif len(chunk) < _WORTH_A_KERNEL:
        for row, text in enumerate(chunk.to_pylist()):
            valid[row], packed[row] = _parse_one(str(text))
    else:
        _parse_all(*arrow_views.text(chunk), packed.view(np.int64), valid)
    if (present := arrow_views.present(chunk)) is not None:
        valid &= present
        packed[~present] = 0


def _parse_one(text: str) -> tuple[bool, tuple[int, int]]:
    try:
        address = ip_address(text.strip(" "))
    except ValueError:
        return False, (0, 0)
    number = int(address) | (IPV4_PREFIX << 32 if address.version == 4 else 0)
    return (False, (0, 0)) if "%" in text else (True, divmod(number, 1 << 64))


@kernel
def _write_all(packed: Array, offsets: Array, text: Array) -> None:
    at = offsets[0] = 0
    for row in range(len(packed)):
        high, low = packed[row, 0], packed[row, 1]
        if high == 0 and low >> 32 == IPV4_PREFIX:
            at = _write_ipv4(low, text, at)
        else:
            at = _write_ipv6(high, low, text, at)
        offsets[row + 1] = at


@inlined
def _write_ipv4(low: int, text: Array, at: int) -> int:
    for shift in (24, 16, 8, 0):
        octet = (low >> shift) & 0xFF
        # Every digit is written, and the next overwrites a leading zero: there is no branch to mispredict.
        text[at] = _ZERO + octet // 100
        at += octet >= 100
        text[at] = _ZERO + octet // 10 % 10
        at += octet >= 10
        text[at] = _ZERO + octet % 10
        text[at + 1] = _DOT
        at += 2
    return at - 1


@inlined
def _group(high: int, low: int, index: int) -> int:
    return ((high if index < 4 else low) >> (48 - 16 * (index & 3))) & 0xFFFF


@helper
def _write_ipv6(high: int, low: int, text: Array, at: int) -> int:
    """RFC 5952: '::' stands for the first of the longest runs of two or more zero groups."""
    gap_end, gap_length, run = -1, 1, 0
    for index in range(8):
        run = run + 1 if _group(high, low, index) == 0 else 0
        if run > gap_length:
            gap_end, gap_length = index + 1, run
    for index in range(8):
        in_gap = gap_end - gap_length <= index < gap_end
        if index == gap_end - gap_length or (index > 0 and not in_gap) or (index == 7 and in_gap):
            text[at] = _COLON
            at += 1
        if in_gap:
            continue
        group = _group(high, low, index)
        for shift in (12, 8, 4, 0):
            if group >> shift or shift == 0:
                digit = (group >> shift) & 0xF
                text[at] = _ZERO + digit if digit < 10 else _LETTER_A + digit - 10
                at += 1
    return at


@kernel
def _parse_all(offsets: Array, text: Array, packed: Array, valid: Array) -> None:
    for row in range(len(packed)):
        start, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        while start < end and text[start] == _SPACE:
            start += 1
        while start < end and text[end - 1] == _SPACE:
            end -= 1
        ipv4 = _parse_ipv4(text[start:end])
        if ipv4 >= 0:
            packed[row, 1] = IPV4_PREFIX << 32 | ipv4
            valid[row] = True
        elif _parse_ipv6(text[start:end], packed[row]):
            valid[row] = True
        else:
            packed[row, 0] = packed[row, 1] = 0


@inlined
def _parse_ipv4(text: Array) -> int:
    """The address, or -1. A leading zero is refused, since some tools read it as octal."""
    address = octet = digits = dots = 0
    for at in range(len(text)):
        byte = u8(text, at)
        if _ZERO <= byte <= _NINE and (digits == 0 or octet > 0):
            octet = octet * 10 + byte - _ZERO
            digits += 1
            if octet > 255:
                return -1
        elif byte == _DOT and digits > 0:
            address = address << 8 | octet
            octet = digits = 0
            dots += 1
        else:
            return -1
    return address << 8 | octet if dots == 3 and digits > 0 else -1


@helper
def _parse_ipv6(text: Array, words: Array) -> bool:
    for at in range(len(text) - 1):
        if text[at] == _COLON and text[at + 1] == _COLON:
            head, high, low = _parse_groups(text[:at], False)
            tail, words[0], words[1] = _parse_groups(text[at + 2 :], True)
            for _ in range(8 - head):
                high, low = _append_group(high, low, 0)
            words[0] |= high
            words[1] |= low
            return head >= 0 and tail >= 0 and head + tail < 8
    count, words[0], words[1] = _parse_groups(text, True)
    return count == 8


@helper
def _parse_groups(text: Array, may_end_dotted: bool) -> tuple[int, int, int]:
    """The number of groups between colons, or -1, and their value as two words."""
    count = high = low = group = start = 0
    for at in range(len(text) + 1 if len(text) else 0):
        if at == len(text) or text[at] == _COLON:
            if not 1 <= at - start <= 4:
                return -1, 0, 0
            high, low = _append_group(high, low, group)
            count, group, start = count + 1, 0, at + 1
        elif _ZERO <= text[at] <= _NINE:
            group = group << 4 | u8(text, at) - _ZERO
        elif _LETTER_A <= text[at] | _LOWER_CASE <= _LETTER_F:
            group = group << 4 | (u8(text, at) | _LOWER_CASE) - _LETTER_A + 10
        else:
            ipv4 = _parse_ipv4(text[start:]) if may_end_dotted else -1
            high, low = _append_group(high, low, ipv4 >> 16)
            high, low = _append_group(high, low, ipv4 & 0xFFFF)
            return count + 2 if ipv4 >= 0 else -1, high, low
    return count, high, low


@inlined
def _append_group(high: int, low: int, group: int) -> tuple[int, int]:
    return high << 16 | (low >> 48) & 0xFFFF, low << 16 | group
