"""Tunnels that are opened: IP-in-IP, 6in4, GRE, ERSPAN, VXLAN, Geneve and GTP-U."""

from flowlab.kernels.compiled import Array, helper, inlined
from flowlab.kernels.wire import be16, be32, u8
from flowlab.meter.decode.ip import Datagram, Segment
from flowlab.meter.decode.layers import (
    ANY_IP,
    ERSPAN_1_OR_2,
    ERSPAN_3,
    ETHERNET,
    GRE,
    IP_IN_IP,
    IPV6_IN_IP,
    NOT_IP,
    UDP,
    Next,
)

_VXLAN, _GENEVE, _GTP_U = 4789, 6081, 2152
_UDP_TUNNELS = (_VXLAN, _GENEVE, _GTP_U)

_GRE_CHECKSUM, _GRE_ROUTING, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACKNOWLEDGEMENT = (
    0x8000,
    0x4000,
    0x2000,
    0x1000,
    0x80,
)
_GRE_VERSION = 7
_WCCP = 0x883E
_VXLAN_VALID = 0x08
_GTP_VERSION_1, _GTP_USER_DATA, _GTP_OPTIONAL_FIELDS, _GTP_EXTENSION = 0x30, 0xFF, 0x07, 0x04


@inlined
def may_be_tunnel(datagram: Datagram, segment: Segment) -> bool:
    if datagram.protocol == UDP:
        return segment.destination_port in _UDP_TUNNELS or segment.source_port in _UDP_TUNNELS
    return datagram.protocol in (IP_IN_IP, IPV6_IN_IP, GRE)


@inlined
def open_tunnel(frame: Array, datagram: Datagram, segment: Segment) -> Next:
    """What a packet that `may_be_tunnel` carries, or NOT_IP if it is none."""
    if datagram.protocol == UDP:
        return _over_udp(frame, datagram.payload + 8, _tunnel_port(segment))
    return _gre(frame, datagram.payload) if datagram.protocol == GRE else (ANY_IP, datagram.payload)


@inlined
def _tunnel_port(segment: Segment) -> int:
    return segment.destination_port if segment.destination_port in _UDP_TUNNELS else segment.source_port


@helper
def overlay_id(frame: Array, datagram: Datagram, segment: Segment) -> int:
    """Of a tunnel that was opened: a VNI or a GRE key, or 0. GTP's and PPTP's ids name no network."""
    at = datagram.payload
    if datagram.protocol == UDP:
        return 0 if _tunnel_port(segment) == _GTP_U else be32(frame, at + 12) >> 8
    if datagram.protocol != GRE or be16(frame, at) & (_GRE_KEY | _GRE_VERSION) != _GRE_KEY:
        return 0
    key_at = at + (8 if be16(frame, at) & (_GRE_CHECKSUM | _GRE_ROUTING) else 4)
    if key_at + 4 > len(frame):
        return 0
    # RFC 7637: the last byte of NVGRE's key varies by flow.
    return be32(frame, key_at) >> 8 if be16(frame, at + 2) == ETHERNET else be32(frame, key_at)


@helper
def _over_udp(frame: Array, at: int, port: int) -> Next:
    if at + 8 > len(frame):
        return NOT_IP, at
    first = u8(frame, at)
    if port == _VXLAN and first & _VXLAN_VALID:  # RFC 7348
        return ETHERNET, at + 8
    if port == _GENEVE and first >> 6 == 0:  # RFC 8926
        return be16(frame, at + 2), at + 8 + first * 4
    if port == _GTP_U and first & 0xF0 == _GTP_VERSION_1 and u8(frame, at + 1) == _GTP_USER_DATA:
        return _gtp(frame, at)
    return NOT_IP, at


@helper
def _gtp(frame: Array, at: int) -> Next:
    """3GPP TS 29.281: each extension ends with the type of the next."""
    flags = u8(frame, at)
    at += 12 if flags & _GTP_OPTIONAL_FIELDS else 8
    while flags & _GTP_EXTENSION and at < len(frame) and u8(frame, at - 1):
        if u8(frame, at) == 0:
            return NOT_IP, at
        at += u8(frame, at) * 4
    return ANY_IP, at


@helper
def _gre(frame: Array, at: int) -> Next:
    """RFC 1701, with RFC 2637's acknowledgement number."""
    if at + 4 > len(frame):
        return NOT_IP, at
    flags, carried = be16(frame, at), be16(frame, at + 2)
    at += 8 if flags & (_GRE_CHECKSUM | _GRE_ROUTING) else 4
    at += 4 if flags & _GRE_KEY else 0
    at += 4 if flags & _GRE_SEQUENCE else 0
    at += 4 if flags & _GRE_ACKNOWLEDGEMENT and flags & _GRE_VERSION == 1 else 0
    while flags & _GRE_ROUTING and at + 4 <= len(frame):
        route = u8(frame, at + 3)
        at += 4 + route
        if route == 0:
            break
    if carried == ERSPAN_1_OR_2:  # only type II has a sequence number and a header
        return ETHERNET, at + 8 if flags & _GRE_SEQUENCE else at
    if carried == ERSPAN_3 and at + 12 <= len(frame):
        carries_ip = u8(frame, at + 10) >> 2 & 0x1F == 2
        return ANY_IP if carries_ip else ETHERNET, at + 20 if u8(frame, at + 11) & 1 else at + 12
    if carried == _WCCP and at < len(frame):  # version 2 puts a redirect header first
        return ANY_IP, at if u8(frame, at) >> 4 == 4 else at + 4
    return carried, at
