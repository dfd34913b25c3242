"""The first question of a DNS message (RFC 1035, section 4.1)."""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper
from flowlab.kernels.wire import be16, u8
from flowlab.meter.features.sets.notes import DNS_QUESTION, LONGEST_NAME, NOTHING, write_text

PORTS = (53, 5353, 5355)  # DNS, mDNS and LLMNR

_HEADER, _LONGEST_LABEL = 12, 63
_DOT = ord(".")
_COUNTS = np.arange(LONGEST_NAME + 1)
_N_LOG_N = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


@helper
def read(message: Array, note: Record, text: Array, counts: Array) -> int:
    """`counts` has a zero for each byte value, before and after."""
    if len(message) <= _HEADER or be16(message, 4) == 0:
        return NOTHING
    name = message[_HEADER : _HEADER + LONGEST_NAME]
    end = 0
    while end < len(name) and 0 < u8(name, end) <= _LONGEST_LABEL:
        end += 1 + u8(name, end)
    # A first question has no earlier name to point to, so anything but the root's zero is a fault.
    if end >= len(name) or u8(name, end) != 0:
        return NOTHING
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
    return DNS_QUESTION


@helper
def _entropy(name: Array, length: int, counts: Array) -> float:
    total, counts[_DOT] = _N_LOG_N[counts[_DOT]], 0
    for byte in name:
        total, counts[byte] = total + _N_LOG_N[counts[byte]], 0
    return max(float(_N_LOG_N[length] - total), 0.0) / max(length, 1)
