"""TLS hellos (RFC 8446, section 4.1; RFC 6066; RFC 7301), and the client's fingerprint JA4.

JA4 is FoxIO's, under the BSD 3-Clause licence (github.com/FoxIO-LLC/ja4, technical_details/JA4.md).
"""

import functools
import struct
from hashlib import sha256

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.kernels.wire import be16, u8
from flowlab.meter.features.sets.notes import LONGEST_NAME, NOTHING, SERVER_HELLO, write_name, write_text

HANDSHAKE, RECORD_HEADER, MESSAGE_HEADER = 22, 5, 4

_CLIENT, _SERVER, _MAJOR = 1, 2, 3
_RANDOM, _LONGEST_SESSION_ID = 32, 32
_SERVER_NAME, _SIGNATURES, _ALPN, _VERSIONS = 0, 13, 16, 43
_COMMA = ord(",")

# The traits that JA4 is made of are 16-bit numbers: these, the ciphers, the extensions and the signatures.
_IS_QUIC, _VERSION, _CIPHER_COUNT, _EXTENSION_COUNT, _HAS_ALPN, _ALPN_ENDS, _LISTS = range(7)
_VERSION_NAMES = {0x304: "13", 0x303: "12", 0x302: "11", 0x301: "10", 0x300: "s3", 0x002: "s2"}


@functools.lru_cache(maxsize=4096)
def ja4(traits: bytes) -> str:
    numbers = struct.unpack(f"{len(traits) // 2}H", traits)
    is_quic, version, cipher_count, extension_count, has_alpn, alpn_ends = numbers[:_LISTS]
    ciphers, rest = numbers[_LISTS : _LISTS + cipher_count], numbers[_LISTS + cipher_count :]
    extensions, signatures = rest[:extension_count], rest[extension_count:]
    ends = alpn_ends.to_bytes(2)
    alpn = "00" if not has_alpn else ends.decode() if ends.isalnum() else ends.hex()[0] + ends.hex()[-1]
    return (
        f"{'q' if is_quic else 't'}{_VERSION_NAMES.get(version, '00')}"
        f"{'d' if _SERVER_NAME in extensions else 'i'}{min(cipher_count, 99):02}{min(extension_count, 99):02}"
        f"{alpn}_{_digest(ciphers)}"
        f"_{_digest(tuple(each for each in extensions if each not in (_SERVER_NAME, _ALPN)), signatures)}"
    )


def _digest(*lists: tuple[int, ...]) -> str:
    text = "_".join(",".join(f"{number:04x}" for number in each) for each in lists if each)
    return sha256(text.encode()).hexdigest()[:12] if text else "0" * 12


@inlined
def may_open_client_hello(payload: Array) -> bool:
    """As far as it goes: a segment may end within the first bytes."""
    return (
        u8(payload, 0) == HANDSHAKE
        and (len(payload) <= 1 or u8(payload, 1) == _MAJOR)
        and (len(payload) <= RECORD_HEADER or u8(payload, RECORD_HEADER) == _CLIENT)
    )


@helper
def join_records(stream: Array) -> int:
    """Takes the headers out of the handshake records that the stream begins with. Returns what is left."""
    at = size = 0
    while at + RECORD_HEADER < len(stream) and u8(stream, at) == HANDSHAKE and u8(stream, at + 1) == _MAJOR:
        body = stream[at + RECORD_HEADER : at + RECORD_HEADER + be16(stream, at + 3)]
        for index in range(len(body)):
            stream[size + index] = body[index]
        at, size = at + RECORD_HEADER + len(body), size + len(body)
    return size


@helper
def read_server_hello(payload: Array, note: Record) -> int:
    if len(payload) < RECORD_HEADER or u8(payload, 1) != _MAJOR:
        return NOTHING
    hello, is_whole = _hello(payload[RECORD_HEADER : RECORD_HEADER + be16(payload, 3)], _SERVER)
    if not is_whole:
        return NOTHING
    # TLS 1.3 poses as 1.2 and states its version in an extension.
    note.number, extensions = be16(hello, 0), _vector(hello[2 + _RANDOM :], 1)[1][5:]
    while len(extensions) >= 2:
        body, rest, _ = _vector(extensions[2:], 2)
        if be16(extensions, 0) == _VERSIONS and len(body) == 2:
            note.number = be16(body, 0)
        extensions = rest
    return SERVER_HELLO


@helper
def read_client_hello(message: Array, is_quic: bool, note: Record, text: Array, traits: Array) -> int:
    """Writes version, name, protocols and traits. Returns how many traits; 0 unless every length fits."""
    hello, is_whole = _hello(message, _CLIENT)
    if not is_whole:
        return 0
    session, rest, _ = _vector(hello[2 + _RANDOM :], 1)
    ciphers, rest, _ = _vector(rest, 2)
    compressions, rest, _ = _vector(rest, 1)
    extensions, is_sound = _sole_vector(rest, 2)
    if not (is_sound and len(compressions)) or len(session) > _LONGEST_SESSION_ID or len(ciphers) % 2:
        return 0
    traits[_CIPHER_COUNT] = cipher_count = _list(ciphers, traits[_LISTS:])
    _sort(traits[_LISTS : _LISTS + cipher_count])
    first = count = _LISTS + cipher_count
    names = protocols = versions = signatures = hello[:0]
    while len(extensions):
        body, rest, is_sound = _vector(extensions[2:], 2)
        kind = be16(extensions, 0) if is_sound else -1
        if kind == _SERVER_NAME:
            names, is_sound = _sole_vector(body, 2)
        elif kind == _ALPN:
            protocols, is_sound = _sole_vector(body, 2)
        elif kind == _VERSIONS:
            versions, is_sound = _sole_vector(body, 1)
        elif kind == _SIGNATURES:
            signatures, is_sound = _sole_vector(body, 2)
        if not is_sound:
            return 0
        count, extensions = count + _list(extensions[:2], traits[count:]), rest
    name, _, has_name = _vector(names[1:], 2)
    if (
        (len(names) and not has_name)
        or not _are_vectors(protocols)
        or len(versions) % 2
        or len(signatures) % 2
    ):
        return 0
    _sort(traits[first:count])
    preferred = _vector(protocols, 1)[0]
    traits[_IS_QUIC], traits[_EXTENSION_COUNT], traits[_HAS_ALPN] = is_quic, count - first, len(preferred) > 0
    traits[_ALPN_ENDS] = u8(preferred, 0) << 8 | u8(preferred, len(preferred) - 1) if len(preferred) else 0
    traits[_VERSION] = note.number = _highest(versions) or be16(hello, 0)
    if has_name and u8(names, 0) == 0:
        write_name(name, text, note)
    note.word_size = _write_protocols(protocols, text[note.name_size :])
    return count + _list(signatures, traits[count:])


@helper
def _hello(message: Array, kind: int) -> tuple[Array, bool]:
    """The message's body, and whether it is a whole hello of this kind."""
    hello = _vector(message[2:], 2)[0]
    is_whole = len(hello) > 2 + _RANDOM
    return hello, is_whole and u8(message, 0) == kind and u8(message, 1) == 0 and u8(hello, 0) == _MAJOR


@helper
def _vector(data: Array, width: int) -> tuple[Array, Array, bool]:
    """What a length of `width` bytes announces, what follows, and whether it fits. If not, both are empty."""
    if len(data) >= width:
        end = width + (u8(data, 0) if width == 1 else be16(data, 0))
        if end <= len(data):
            return data[width:end], data[end:], True
    return data[:0], data[:0], False


@helper
def _sole_vector(data: Array, width: int) -> tuple[Array, bool]:
    """Also whether it fills the data, or there are none."""
    body, rest, fits = _vector(data, width)
    return body, len(data) == 0 or (fits and len(rest) == 0)


@helper
def _are_vectors(data: Array) -> bool:
    fits = True
    while len(data):
        _, data, fits = _vector(data, 1)
    return fits


@inlined
def _is_grease(number: int) -> bool:
    """One of the made-up values of RFC 8701."""
    return number & 0x0F0F == 0x0A0A and number >> 8 == number & 0xFF


@helper
def _list(data: Array, numbers: Array) -> int:
    count = 0
    for at in range(0, len(data), 2):
        if not _is_grease(be16(data, at)):
            numbers[count], count = be16(data, at), count + 1
    return count


@helper
def _highest(versions: Array) -> int:
    highest = 0
    for at in range(0, len(versions), 2):
        if not _is_grease(be16(versions, at)):
            highest = max(highest, be16(versions, at))
    return highest


@helper
def _sort(numbers: Array) -> None:
    """Shell's sort, as numba's allocates."""
    step = len(numbers)
    while step > 1:
        step = step // 3 + 1
        for index in range(step, len(numbers)):
            number, at = numbers[index], index
            while at >= step and numbers[at - step] > number:
                numbers[at], at = numbers[at - step], at - step
            numbers[at] = number


@helper
def _write_protocols(protocols: Array, text: Array) -> int:
    size, protocols = 0, protocols[:LONGEST_NAME]
    while len(protocols):
        protocol, protocols, _ = _vector(protocols, 1)
        if size and len(protocol):
            text[size] = _COMMA
            size += 1
        size = write_text(protocol, text, size, _COMMA)
    return size
