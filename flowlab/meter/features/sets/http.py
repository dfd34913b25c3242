"""An HTTP/1 request or response at the start of a segment (RFC 9112)."""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.kernels.wire import u8
from flowlab.meter.features.sets.notes import HTTP_REQUEST, HTTP_RESPONSE, NOTHING, write_name, write_text

_VERSION, _HOST = np.frombuffer(b"http/1.", np.uint8), np.frombuffer(b"host:", np.uint8)
_A, _Z, _ZERO, _NINE, _SPACE, _TAB, _RETURN, _NEWLINE, _SLASH, _HYPHEN = b"AZ09 \t\r\n/-"
_LOWER_CASE = 0x20
_SHORTEST_METHOD, _LONGEST_METHOD = 3, 20
_STATUS_AT = len("HTTP/1.1 ")


@inlined
def is_capital(byte: int) -> bool:
    return _A <= byte <= _Z


@helper
def read(payload: Array, note: Record, text: Array) -> int:
    return _response(payload, note) if _starts_with(payload, _VERSION) else _request(payload, note, text)


@helper
def _response(payload: Array, note: Record) -> int:
    if len(payload) < _STATUS_AT + 3 or u8(payload, _STATUS_AT - 1) != _SPACE:
        return NOTHING
    for at in range(_STATUS_AT, _STATUS_AT + 3):
        if not _ZERO <= u8(payload, at) <= _NINE:
            return NOTHING
        note.number = 10 * note.number + u8(payload, at) - _ZERO
    return HTTP_RESPONSE


@helper
def _request(payload: Array, note: Record, text: Array) -> int:
    size, limit = 0, min(len(payload) - 2, _LONGEST_METHOD)
    while size < limit and (is_capital(u8(payload, size)) or u8(payload, size) == _HYPHEN):
        size += 1
    if size < _SHORTEST_METHOD or u8(payload, size) != _SPACE:
        return NOTHING
    line, headers, is_whole = _line(payload[size + 1 :])
    version = len(line)  # attacks put spaces in the target, so it runs up to the last one
    while version and u8(line, version - 1) != _SPACE:
        version -= 1
    if version and _starts_with(line[version:], _VERSION):
        note.number = version - 1
    elif not is_whole and len(line) and u8(line, 0) == _SLASH:
        note.number = version - 1 if version else len(line)
    else:
        return NOTHING
    _write_host(headers, text, note)
    note.word_size = write_text(payload[:size], text, note.name_size, _SPACE) - note.name_size
    return HTTP_REQUEST


@helper
def _write_host(headers: Array, text: Array, note: Record) -> None:
    while True:
        line, headers, is_whole = _line(headers)
        if not is_whole or not len(line):
            return
        if _starts_with(line, _HOST):
            start, end = len(_HOST), len(line)
            while start < end and u8(line, start) in (_SPACE, _TAB):
                start += 1
            while start < end and u8(line, end - 1) in (_SPACE, _TAB):
                end -= 1
            write_name(line[start:end], text, note)
            return


@helper
def _line(data: Array) -> tuple[Array, Array, bool]:
    """The first line, what follows it, and whether its end was seen."""
    for end in range(len(data)):
        if u8(data, end) == _NEWLINE:
            return data[: end - 1 if end and u8(data, end - 1) == _RETURN else end], data[end + 1 :], True
    return data, data[:0], False


@inlined
def _starts_with(data: Array, lower_case: Array) -> bool:
    if len(data) < len(lower_case):
        return False
    for at in range(len(lower_case)):
        byte = u8(data, at)
        if (byte | _LOWER_CASE if is_capital(byte) else byte) != lower_case[at]:
            return False
    return True
