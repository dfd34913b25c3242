"""A frame's first header, by link type (tcpdump.org/linktypes.html)."""

from flowlab.kernels.compiled import Array, helper
from flowlab.kernels.wire import be16, be32, le16, le32, u8, u16
from flowlab.meter.decode.layers import (
    ANY_IP,
    ETHERNET,
    LLC,
    MALFORMED,
    NOT_IP,
    PPP,
    TRUNCATED,
    UNKNOWN_LINK_TYPE,
    WIFI,
    Next,
)
from flowlab.meter.decode.wifi import radiotap

LINK_ETHERNET = 1
_LOOPBACKS = (0, 108)
_PPP, _PPP_HDLC, _CISCO_HDLC = 9, 50, 104
_RAW_IP = (12, 14, 101, 228, 229)
_FDDI = 10
_WIFI, _RADIOTAP, _PPI = 105, 127, 192
_COOKED, _COOKED_2 = 113, 276
_NFLOG = 239

_IP_FAMILIES = (2, 10, 23, 24, 28, 30)  # AF_INET, and AF_INET6 on Linux, Windows and the BSDs
_COOKED_ETHERNET, _COOKED_LLC = 3, 4
_RADIOTAP_DEVICE = 803
_NFLOG_PAYLOAD = 9
_FDDI_HEADER, _FDDI_LLC = 13, 0x50


@helper
def open_link(frame: Array, link: int, big_endian: bool) -> Next:
    at = 0
    if link == _PPI:  # metadata, then a frame of the link type that it names
        if len(frame) < 8:
            return TRUNCATED, at
        link, at = le32(frame, 4), le16(frame, 2)
    if link == LINK_ETHERNET:
        return ETHERNET, at
    if link in _RAW_IP:
        return ANY_IP, at
    if link == _WIFI:
        return WIFI, at
    if link == _RADIOTAP:
        return radiotap(frame, at)
    if link in (_COOKED, _COOKED_2):
        return _cooked(frame, at, link)
    if link in _LOOPBACKS:
        return _loopback(frame, at)
    if link in (_PPP, _PPP_HDLC, _CISCO_HDLC):
        return _serial(frame, at, link)
    if link == _FDDI:
        return _fddi(frame, at)
    if link == _NFLOG:
        return _nflog(frame, at, big_endian)
    return UNKNOWN_LINK_TYPE, at


@helper
def _cooked(frame: Array, at: int, link: int) -> Next:
    device_at, protocol_at, end = (at + 2, at + 14, at + 16) if link == _COOKED else (at + 8, at, at + 20)
    if end > len(frame):
        return TRUNCATED, at
    if be16(frame, device_at) == _RADIOTAP_DEVICE:
        return radiotap(frame, end)
    protocol = be16(frame, protocol_at)
    return LLC if protocol == _COOKED_LLC else ETHERNET if protocol == _COOKED_ETHERNET else protocol, end


@helper
def _loopback(frame: Array, at: int) -> Next:
    if at + 4 > len(frame):
        return TRUNCATED, at
    family = min(le32(frame, at), be32(frame, at))  # in the capturing host's byte order
    return ANY_IP if family in _IP_FAMILIES else NOT_IP, at + 4


@helper
def _serial(frame: Array, at: int, link: int) -> Next:
    if at + 4 > len(frame):
        return TRUNCATED, at
    if link == _CISCO_HDLC or u8(frame, at) in (0x0F, 0x8F):  # Cisco's unicast and multicast addresses
        return be16(frame, at + 2), at + 4
    return PPP, at


@helper
def _fddi(frame: Array, at: int) -> Next:
    """Frame control and two addresses (RFC 1390). Only asynchronous LLC frames carry IP."""
    if at + _FDDI_HEADER > len(frame):
        return TRUNCATED, at
    return LLC if u8(frame, at) & 0xF0 == _FDDI_LLC else NOT_IP, at + _FDDI_HEADER


@helper
def _nflog(frame: Array, at: int, big_endian: bool) -> Next:
    at += 4
    while at + 4 <= len(frame):
        length = u16(frame, at, big_endian)
        if length < 4:
            return MALFORMED, at
        if u16(frame, at + 2, big_endian) == _NFLOG_PAYLOAD:
            return ANY_IP, at + 4
        at += (length + 3) & ~3
    return NOT_IP if at == len(frame) else TRUNCATED, at
