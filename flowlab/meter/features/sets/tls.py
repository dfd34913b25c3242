"""A TLS hello at the start of a segment (RFC 8446, section 4.1; RFC 6066; RFC 7301)."""

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.kernels.wire import be16, u8
from flowlab.meter.features.sets.notes import (
    CLIENT_HELLO,
    HELLO_REST,
    LONGEST_NAME,
    NOTHING,
    SERVER_HELLO,
    write_name,
    write_text,
)

HANDSHAKE = 22
PORTS = (443, 8443)  # where the rest of a hello is looked for
LONGEST_REST = 1199

_CLIENT, _SERVER, _MAJOR = 1, 2, 3
_RECORD_HEADER, _MESSAGE_HEADER, _RANDOM = 5, 4, 32
_SERVER_NAME, _ALPN, _SUPPORTED_VERSIONS = 0, 16, 43
_COMMA = ord(",")


@helper
def read(payload: Array, note: Record, text: Array) -> int:
    if len(payload) < _RECORD_HEADER or u8(payload, 1) != _MAJOR:
        return NOTHING
    message = payload[_RECORD_HEADER : _RECORD_HEADER + be16(payload, 3)]
    if len(message) < _MESSAGE_HEADER + 2 or u8(message, 0) not in (_CLIENT, _SERVER) or u8(message, 1):
        return NOTHING
    hello = message[_MESSAGE_HEADER : _MESSAGE_HEADER + be16(message, 2)]
    if len(hello) < 2 + _RANDOM or u8(hello, 0) != _MAJOR:
        return NOTHING
    is_client = u8(message, 0) == _CLIENT
    _, rest = _vector(hello[2 + _RANDOM :], 1)  # the session id
    if is_client:
        _, rest = _vector(_vector(rest, 2)[1], 1)  # cipher suites and compression methods
    extensions = rest[2:] if is_client else rest[5:]
    # TLS 1.3 poses as 1.2 and states its version in an extension, so a hello that is cut short may hide it.
    is_whole = len(hello) == be16(message, 2)
    stated = _version(_extension(extensions, _SUPPORTED_VERSIONS)[0][1 if is_client else 0 :])
    note.number = stated or (be16(hello, 0) if is_whole else 0)
    if not is_client:
        return SERVER_HELLO
    _write_texts(_extension(extensions, _SERVER_NAME)[0], _extension(extensions, _ALPN)[0], note, text)
    return CLIENT_HELLO


@helper
def read_rest(payload: Array, note: Record, text: Array) -> int:
    """A post-quantum key share pushes a hello into a second segment, which starts in mid-extension.

    The two extensions are known by their nested lengths, which chance bytes do not fit.
    """
    name = protocols = payload[:0]
    for at in range(len(payload) - 9):
        if u8(payload, at) or u8(payload, at + 2) or u8(payload, at + 4):
            continue
        body, _ = _vector(payload[at + 2 :], 2)
        if len(body) < 5 or be16(body, 0) != len(body) - 2:
            continue
        if be16(payload, at) == _SERVER_NAME and be16(body, 2) == 0 and u8(body, 4) == len(body) - 5:
            name = body
        elif be16(payload, at) == _ALPN and 0 < u8(body, 2) <= len(body) - 3:
            protocols = body
    _write_texts(name, protocols, note, text)
    return HELLO_REST if note.name_size or note.word_size else NOTHING


@helper
def _write_texts(server_name: Array, alpn: Array, note: Record, text: Array) -> None:
    """Takes the two extensions' bodies."""
    names, _ = _vector(server_name, 2)
    if len(names) and u8(names, 0) == 0:
        write_name(_vector(names[1:], 2)[0], text, note)
    note.word_size = _write_protocols(_vector(alpn, 2)[0], text[note.name_size :])


@inlined
def _vector(data: Array, width: int) -> tuple[Array, Array]:
    """What a length of `width` bytes announces, and what follows. Both are empty if it is cut short."""
    if len(data) >= width:
        end = width + (u8(data, 0) if width == 1 else be16(data, 0))
        if end <= len(data):
            return data[width:end], data[end:]
    return data[:0], data[:0]


@helper
def _extension(extensions: Array, wanted: int) -> tuple[Array, Array]:
    """Its body, and the extensions after it."""
    while len(extensions) >= 2:
        body, rest = _vector(extensions[2:], 2)
        if be16(extensions, 0) == wanted:
            return body, rest
        extensions = rest
    return extensions[:0], extensions[:0]


@helper
def _version(versions: Array) -> int:
    """The highest, less the made-up ones of RFC 8701."""
    highest = 0
    for at in range(0, len(versions) - 1, 2):
        if be16(versions, at) & 0x0F0F != 0x0A0A:
            highest = max(highest, be16(versions, at))
    return highest


@helper
def _write_protocols(protocols: Array, text: Array) -> int:
    size, protocols = 0, protocols[:LONGEST_NAME]
    while len(protocols):
        protocol, protocols = _vector(protocols, 1)
        if size and len(protocol):
            text[size] = _COMMA
            size += 1
        size = write_text(protocol, text, size, _COMMA)
    return size
