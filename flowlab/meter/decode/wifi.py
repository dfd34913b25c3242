"""IEEE 802.11 data frames, and the radiotap header in front of them (radiotap.org)."""

from flowlab.kernels.compiled import Array, helper
from flowlab.kernels.wire import le16, le32, u8
from flowlab.meter.decode.layers import (
    AGGREGATED_WIFI,
    ENCRYPTED_WIFI,
    LLC,
    NOT_IP,
    PADDED_WIFI,
    TRUNCATED,
    WIFI,
    Next,
)

_HAS_TIMER, _HAS_FLAGS, _HAS_MORE_FIELDS = 1, 2, 1 << 31
_DATA_PADDING = 0x20

_TYPE, _DATA, _NO_PAYLOAD, _QOS = 0x0F, 0x08, 0x40, 0x80
_BETWEEN_STATIONS, _PROTECTED, _HT_CONTROL = 0x03, 0x40, 0x80
_A_MSDU = 0x80
_A_MSDU_HEADER = 14
_SNAP_START = 0xAAAA


@helper
def radiotap(frame: Array, start: int) -> Next:
    if start + 8 > len(frame) or start + le16(frame, start + 2) > len(frame):
        return TRUNCATED, start
    length, present = le16(frame, start + 2), le32(frame, start + 4)
    flags_at = 8
    while flags_at + 4 <= length and le32(frame, start + flags_at - 4) & _HAS_MORE_FIELDS:
        flags_at += 4
    if present & _HAS_TIMER:
        flags_at = ((flags_at + 7) & ~7) + 8
    is_padded = present & _HAS_FLAGS and flags_at < length and u8(frame, start + flags_at) & _DATA_PADDING
    return PADDED_WIFI if is_padded else WIFI, start + length


@helper
def wifi(frame: Array, at: int, is_padded: bool) -> Next:
    if at + 2 > len(frame):
        return TRUNCATED, at
    kind, flags = u8(frame, at), u8(frame, at + 1)
    if kind & _TYPE != _DATA or kind & _NO_PAYLOAD:
        return NOT_IP, at
    header = 30 if flags & _BETWEEN_STATIONS == _BETWEEN_STATIONS else 24
    if at + header + 2 > len(frame):
        return TRUNCATED, at
    is_aggregate = kind & _QOS and u8(frame, at + header) & _A_MSDU
    if kind & _QOS:
        header += 6 if flags & _HT_CONTROL else 2
    at += (header + 3) & ~3 if is_padded else header
    if at + _A_MSDU_HEADER > len(frame):
        return TRUNCATED, at
    # Some drivers decrypt a frame and leave it marked as protected.
    if flags & _PROTECTED and le16(frame, at) != _SNAP_START:
        return ENCRYPTED_WIFI, at
    if not is_aggregate:
        is_mesh = kind & _QOS and u8(frame, at) <= 2  # 802.11s: how many extra addresses follow
        return LLC, at + 6 + 6 * u8(frame, at) if is_mesh else at
    # One frame is one packet, so an aggregate is read only if there is no room for a second one in it.
    first_end = at + _A_MSDU_HEADER + (u8(frame, at + 12) << 8 | u8(frame, at + 13))
    return AGGREGATED_WIFI if len(frame) - first_end > _A_MSDU_HEADER else LLC, at + _A_MSDU_HEADER
