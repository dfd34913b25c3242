"""Community ID version 1, with seed 0 (github.com/corelight/community-id-spec).

`hashlib` would cost a Python call for each flow. Every message fits one block of SHA-1 (FIPS 180-4), so
many flows are hashed abreast, which the compiler turns into vector instructions.
"""

import string

import numpy as np
import pyarrow as pa

from flowlab.assemble.flows import FlowBatch
from flowlab.base import arrow
from flowlab.base.compiled import Array, Record, helper, inlined, kernel
from flowlab.base.protocols import WITH_PORTS
from flowlab.base.wire import be32, u8
from flowlab.decode.layers import ICMP, ICMPV6
from flowlab.decode.transport import ONE_WAY, counter_type

_ABREAST = 64
_PREFIX, _PADDING = tuple(b"1:"), ord("=")
_ID_LENGTH = 30
_BASE64 = np.frombuffer(
    f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode(), np.uint8
)
_SIGN = -(2**63)

_INITIAL = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0], np.uint32)
_CONSTANTS = (0x5A827999, 0x6ED9EBA1, 0x8F1BBCDC, 0xCA62C1D6)
_ROUNDS, _BLOCK_WORDS, _STATE_WORDS = 80, 16, 5


def measure(batch: FlowBatch) -> dict[str, pa.Array]:
    text = np.empty((len(batch.flows), _ID_LENGTH), np.uint8)
    words, state = np.zeros((_ROUNDS, _ABREAST), np.uint32), np.empty((_STATE_WORDS, _ABREAST), np.uint32)
    _identify(batch.flows, np.empty(4 * _BLOCK_WORDS, np.uint8), words, state, text)
    offsets = np.arange(len(text) + 1, dtype=np.int32) * _ID_LENGTH
    return {"community_id": arrow.from_text(offsets, text.ravel())}


@kernel
def _identify(all_flows: Array, block: Array, words: Array, state: Array, text: Array) -> None:
    for start in range(0, len(all_flows), _ABREAST):
        flows = all_flows[start : start + _ABREAST]
        for lane in range(len(flows)):
            _write_message(flows[lane], block)
            for word in range(_BLOCK_WORDS):
                words[word, lane] = be32(block, 4 * word)
        _sha1(words, state)
        for lane in range(len(flows)):
            for word in range(_STATE_WORDS):
                _put(block, 4 * word, state[word, lane] + _INITIAL[word], 4)
            _write_id(block, text[start + lane])


@inlined
def _write_message(flow: Record, block: Array) -> None:
    """Seed, addresses, protocol, a zero and ports, padded as SHA-1 wants."""
    first, second = (flow.a_high, flow.a_low, flow.a_port), (flow.b_high, flow.b_low, flow.b_port)
    if _unsigned(second) < _unsigned(first) and not _is_one_way(flow):
        first, second = second, first
    block[:] = 0
    at = 2
    for high, low, _ in (first, second):
        at = _put(block, at, low, 4) if flow.version == 4 else _put(block, _put(block, at, high, 8), low, 8)
    at = _put(block, at, flow.protocol << 8, 2)
    if flow.protocol in WITH_PORTS or flow.protocol in (ICMP, ICMPV6):
        at = _put(block, _put(block, at, first[2], 2), second[2], 2)
    block[at] = 0x80
    _put(block, len(block) - 2, 8 * at, 2)


@inlined
def _unsigned(endpoint: tuple[int, int, int]) -> tuple[int, int, int]:
    return endpoint[0] ^ _SIGN, endpoint[1] ^ _SIGN, endpoint[2]


@inlined
def _is_one_way(flow: Record) -> bool:
    return flow.protocol in (ICMP, ICMPV6) and counter_type(flow.protocol, flow.a_port) == ONE_WAY


@inlined
def _put(block: Array, at: int, value: int, size: int) -> int:
    for place in range(size):
        block[np.uint64(at + place)] = np.int64(value) >> 8 * (size - 1 - place) & 0xFF
    return at + size


@helper
def _sha1(words: Array, state: Array) -> None:
    """Leaves the five working variables in `state`. They take turns in its rows, and end where they began."""
    for step in range(_BLOCK_WORDS, _ROUNDS):
        out, w, x, y, z = words[step], words[step - 3], words[step - 8], words[step - 14], words[step - 16]
        for lane in range(len(out)):
            out[lane] = _rotated(w[lane] ^ x[lane] ^ y[lane] ^ z[lane], 1)
    for word in range(_STATE_WORDS):
        state[word, :] = _INITIAL[word]
    for step in range(_ROUNDS):
        a, b, c = state[-step % 5], state[(1 - step) % 5], state[(2 - step) % 5]
        d, e, w, stage = state[(3 - step) % 5], state[(4 - step) % 5], words[step], step // 20
        constant = _CONSTANTS[stage]
        for lane in range(len(a)):
            e[lane] += _rotated(a[lane], 5) + _mix(stage, b[lane], c[lane], d[lane]) + w[lane] + constant
            b[lane] = _rotated(b[lane], 30)


@inlined
def _mix(stage: int, b: int, c: int, d: int) -> int:
    choice, parity, majority = d ^ b & (c ^ d), b ^ c ^ d, b & c | d & (b | c)
    return np.int64(choice if stage == 0 else majority if stage == 2 else parity)  # type: ignore[return-value]


@inlined
def _rotated(word: int, bits: int) -> int:
    wide = np.int64(word)
    return (wide << bits | wide >> 32 - bits) & 0xFFFF_FFFF  # type: ignore[return-value]


@inlined
def _write_id(digest: Array, text: Array) -> None:
    digest[4 * _STATE_WORDS] = 0
    text[0], text[1] = _PREFIX
    for group in range(7):
        bits = u8(digest, 3 * group) << 16 | u8(digest, 3 * group + 1) << 8 | u8(digest, 3 * group + 2)
        for place in range(4):
            text[2 + 4 * group + place] = _BASE64[bits >> 18 - 6 * place & 63]
    text[_ID_LENGTH - 1] = _PADDING
