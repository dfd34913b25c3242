"""What the parsers of the `app` set note of one packet: its kind, a number and two texts.

Payloads are untrusted. Parsers check a length before each read, and write at most eight bytes of text for
each byte of payload: four for an escape, and the two texts may overlap.
"""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper
from flowlab.kernels.wire import u8
from flowlab.meter.features.logbook import NOTE_FIELDS

DNS_QUERY, DNS_RESPONSE, SERVER_HELLO, HTTP_REQUEST, HTTP_RESPONSE, HELLO_PIECE = range(6)
NOTHING = -1
LONGEST_NAME = 255
TEXT_PER_BYTE = 8

NOTE = np.dtype(
    [
        *NOTE_FIELDS,
        ("number", "i4"),
        ("entropy", "f8"),
        ("sequence", "u4"),  # of a piece of a hello; for QUIC, how often the keys have changed
        ("number_at", "u2"),  # where a QUIC packet's number is; 0 for TCP
        ("name_size", "u2"),  # in the text, where the word follows the name
        ("word_size", "u2"),
        ("query_type", "u2"),
        ("response_code", "u1"),
        ("side", "u1"),
        ("kind", "i1"),
    ],
    align=True,
)

_BACKSLASH, _X, _SPACE, _TILDE = b"\\x ~"
HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


@helper
def write_text(raw: Array, text: Array, at: int, separator: int) -> int:
    r"""Append printable ASCII, with \xNN for other bytes, backslash and separator. Returns the end."""
    for index in range(len(raw)):
        byte = u8(raw, index)
        if _SPACE <= byte <= _TILDE and byte != _BACKSLASH and byte != separator:
            text[at] = byte
            at += 1
        else:
            text[at], text[at + 1] = _BACKSLASH, _X
            text[at + 2], text[at + 3] = HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & 15]
            at += 4
    return at


@helper
def write_name(raw: Array, text: Array, note: Record) -> None:
    note.name_size = write_text(raw[:LONGEST_NAME], text, 0, _BACKSLASH)
