"""QUIC's Initial packets, whose keys follow from their header (RFC 9000, section 17.2; RFC 9001, section 5).

Version 2 is RFC 9369. Drafts 23 to 32 differ from version 1 only in their salts.
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from flowlab.kernels.compiled import Array, helper
from flowlab.kernels.wire import be32, u8

_V1, _V2, _DRAFT_23, _DRAFT_29, _DRAFT_33 = 1, 0x6B3343CF, 0xFF000017, 0xFF00001D, 0xFF000021
_SALTS = {
    _V1: "38762cf7f55934b34d179ae6a4c80cadccbb7f0a",
    _V2: "0dede3def700a6db819381be6e269dcbf9bd2ed9",
    **dict.fromkeys(range(_DRAFT_23, _DRAFT_29), "c3eef712c72ebb5a11a7d2432bb46365bef9f502"),
    **dict.fromkeys(range(_DRAFT_29, _DRAFT_33), "afbfec289993d24c9e9786f19c6111e04390a899"),
}
_SHA256, _ECB = SHA256(), modes.ECB()
_EXTRACTORS = {version: HMAC(bytes.fromhex(salt), _SHA256) for version, salt in _SALTS.items()}
_LONG_HEADER = 0x80
_LONGEST_NUMBER, _SAMPLE = 4, 16
_PADDING, _PING, _ACK, _ACK_WITH_COUNTS, _CRYPTO = 0, 1, 2, 3, 6


class InitialKeys:
    """The client's. They stay the same when the server gives it another connection id."""

    def __init__(self, packet: bytes) -> None:
        version, connection_id = int.from_bytes(packet[1:5]), packet[6 : 6 + packet[5]]
        initial = HMAC(_signed(_EXTRACTORS[version], connection_id), _SHA256)
        secret = HMAC(_signed(initial, _CLIENT_LABEL), _SHA256)
        key, nonce, header_key = _LABELS[version == _V2]
        self._payload = AESGCM(_signed(secret, key)[:16])
        self._nonce = int.from_bytes(_signed(secret, nonce)[:12])
        self._header = Cipher(algorithms.AES(_signed(secret, header_key)[:16]), _ECB).encryptor()

    def open(self, packet: bytes, number_at: int) -> bytes | None:
        """The frames, if the packet is authentic under these keys."""
        mask = self._header.update(packet[number_at + _LONGEST_NUMBER :][:_SAMPLE])
        first = packet[0] ^ mask[0] & 0x0F
        size = (first & 3) + 1
        number = int.from_bytes(packet[number_at : number_at + size]) ^ int.from_bytes(mask[1 : 1 + size])
        header = first.to_bytes() + packet[1:number_at] + number.to_bytes(size)
        try:
            return self._payload.decrypt((self._nonce ^ number).to_bytes(12), packet[len(header) :], header)
        except InvalidTag:
            return None


def _signed(keyed: HMAC, message: bytes) -> bytes:
    """One step of HKDF (RFC 5869). Copying a keyed HMAC costs a third of making one."""
    keyed = keyed.copy()
    keyed.update(message)
    return keyed.finalize()


def _label(name: bytes, size: int) -> bytes:
    """What TLS 1.3's HKDF-Expand-Label signs for its first block."""
    return size.to_bytes(2) + len(b"tls13 " + name).to_bytes() + b"tls13 " + name + b"\0\1"


_CLIENT_LABEL = _label(b"client in", 32)
_LABELS = [
    (_label(prefix + b"key", 16), _label(prefix + b"iv", 12), _label(prefix + b"hp", 16))
    for prefix in (b"quic ", b"quicv2 ")
]


@helper
def initial_packet(datagram: Array) -> tuple[int, int]:
    """If it starts with an Initial packet, where that has its number and where it ends; else zeros."""
    if len(datagram) < 6 or not u8(datagram, 0) & _LONG_HEADER:
        return 0, 0
    version, kind = be32(datagram, 1), u8(datagram, 0) >> 4 & 3
    is_known = version in (_V1, _V2) or _DRAFT_23 <= version < _DRAFT_33
    at = 6 + u8(datagram, 5)
    if not is_known or kind != (1 if version == _V2 else 0) or at >= len(datagram):
        return 0, 0
    token, at = _integer(datagram, at + 1 + u8(datagram, at))
    size, at = _integer(datagram, at + token)
    return (at, at + size) if size >= _LONGEST_NUMBER + _SAMPLE and at + size <= len(datagram) else (0, 0)


@helper
def next_crypto(frames: Array) -> tuple[int, Array, Array]:
    """The next CRYPTO frame's offset and data, and the frames after it."""
    at = 0
    while at < len(frames):
        kind, at = u8(frames, at), at + 1
        if kind == _CRYPTO:
            offset, at = _integer(frames, at)
            size, at = _integer(frames, at)
            if at + size <= len(frames):
                return offset, frames[at : at + size], frames[at + size :]
            break
        if kind in (_ACK, _ACK_WITH_COUNTS):
            ranges, at = _integer(frames, _integer(frames, _integer(frames, at)[1])[1])
            for _ in range(1 + 2 * min(ranges, len(frames)) + (3 if kind == _ACK_WITH_COUNTS else 0)):
                at = _integer(frames, at)[1]
        elif kind not in (_PADDING, _PING):
            break
    return 0, frames[:0], frames[:0]


@helper
def _integer(data: Array, at: int) -> tuple[int, int]:
    """A variable-length integer, and where it ends. That is beyond the data if it is cut off."""
    size = 1 << (u8(data, at) >> 6) if at < len(data) else 1
    if at + size > len(data):
        return 0, len(data) + 1
    value = u8(data, at) & 0x3F
    for index in range(1, size):
        value = value << 8 | u8(data, at + index)
    return value, at + size
