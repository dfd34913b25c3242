"""A DNS message's header, first question and first record (RFC 1035, section 4.1)."""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.kernels.wire import be16, be32, u8
from flowlab.meter.features.sets.notes import DNS_QUERY, DNS_RESPONSE, LONGEST_NAME, NOTHING, write_text

PORTS = (53, 5353, 5355)  # DNS, mDNS and LLMNR
UNICAST_PORTS = (53, 5355)
HEADER = 12

_LONGEST_LABEL, _POINTER = 63, 0xC0
_OPTIONS = 41  # a record whose TTL field holds flags
_DOT = ord(".")
_COUNTS = np.arange(LONGEST_NAME + 1)
_N_LOG_N = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


@inlined
def is_response(message: Array) -> bool:
    return u8(message, 2) >= 0x80


@helper
def read(message: Array, note: Record, text: Array, counts: Array) -> int:
    """`counts` has a zero for each byte value, before and after."""
    if len(message) < HEADER:
        return NOTHING
    if be16(message, 4) and not _read_name(message, note, text, counts):
        return NOTHING
    note.query_type, note.response_code = query_type(message), u8(message, 3) & 0x0F
    return DNS_RESPONSE if is_response(message) else DNS_QUERY


@helper
def query_type(message: Array) -> int:
    at = _after_name(message, HEADER)
    return be16(message, at) if be16(message, 4) and at + 2 <= len(message) else 0


@helper
def first_ttl(message: Array) -> int:
    """That of the first record after the questions, in any section."""
    at = HEADER
    for _ in range(min(be16(message, 4), len(message))):
        at = _after_name(message, at) + 4
    at = _after_name(message, at)
    has_record = be16(message, 6) + be16(message, 8) + be16(message, 10) > 0 and at + 8 <= len(message)
    return be32(message, at + 4) if has_record and be16(message, at) != _OPTIONS else 0


@helper
def _after_name(message: Array, at: int) -> int:
    """Beyond the message, if the name is cut off or malformed."""
    while at < len(message) and 0 < u8(message, at) <= _LONGEST_LABEL:
        at += 1 + u8(message, at)
    if at < len(message) and (u8(message, at) == 0 or u8(message, at) >= _POINTER):
        return at + (2 if u8(message, at) else 1)
    return len(message) + 1


@helper
def _read_name(message: Array, note: Record, text: Array, counts: Array) -> bool:
    name = message[HEADER : HEADER + LONGEST_NAME]
    end = 0
    while end < len(name) and 0 < u8(name, end) <= _LONGEST_LABEL:
        end += 1 + u8(name, end)
    # A first question has no earlier name to point to, so anything but the root's zero is a fault.
    if end >= len(name) or u8(name, end) != 0:
        return False
    at = size = 0
    while at < end:
        label = name[at + 1 : at + 1 + u8(name, at)]
        if at:
            text[size] = _DOT
            size += 1
            counts[_DOT] += 1
        size = write_text(label, text, size, _DOT)
        for byte in label:
            counts[byte] += 1
        at += 1 + len(label)
    if end == 0:
        text[0], size = _DOT, 1
    note.name_size, note.number = size, max(end - 1, 0)
    note.entropy = _entropy(name[:end], note.number, counts)
    return True


@helper
def _entropy(name: Array, length: int, counts: Array) -> float:
    total, counts[_DOT] = _N_LOG_N[counts[_DOT]], 0
    for byte in name:
        total, counts[byte] = total + _N_LOG_N[counts[byte]], 0
    return max(float(_N_LOG_N[length] - total), 0.0) / max(length, 1)
