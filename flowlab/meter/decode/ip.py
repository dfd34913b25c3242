"""IPv4 (RFC 791) and IPv6 (RFC 8200), and then TCP, UDP, SCTP and ICMP.

Any other protocol is all payload, with ports 0.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, helper, inlined, pasted
from flowlab.kernels.wire import be16, be32, be64, u8
from flowlab.meter.decode.layers import ICMP, ICMPV6, IPV4, MALFORMED, SCTP, SOUND, TCP, TRUNCATED, UDP
from flowlab.meter.decode.records import Endpoint

_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION, _SHIM6 = 0, 43, 44, 51, 60, 140
_EXTENSIONS = (_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION, _SHIM6)
_NO_NEXT_HEADER = 59
_IPV4_MAPPED = 0xFFFF << 32


class Datagram(NamedTuple):
    problem: int
    version: int
    start: int
    protocol: int
    payload: int  # where the transport header starts
    end: int  # according to the headers; the frame may hold less, or padding beyond
    id: int
    fragment_offset: int
    has_more_fragments: bool


@pasted
def read_datagram(frame: Array, layer: int, at: int, wire_end: int) -> Datagram:
    """`wire_end` stands in where segmentation offload left the length field 0."""
    if at + 20 > len(frame):
        return _failed(TRUNCATED)
    version = u8(frame, at) >> 4
    if version == 6:  # also under IPv4's EtherType, as Wireshark has it
        return _ipv6(frame, at, wire_end)
    return _ipv4(frame, at, wire_end) if version == 4 and layer == IPV4 else _failed(MALFORMED)


@inlined
def read_endpoints(
    frame: Array, datagram: Datagram, source_port: int, destination_port: int
) -> tuple[Endpoint, Endpoint]:
    """The sender and the receiver."""
    at = datagram.start
    if datagram.version == 4:
        return (
            Endpoint(0, _IPV4_MAPPED | be32(frame, at + 12), source_port),
            Endpoint(0, _IPV4_MAPPED | be32(frame, at + 16), destination_port),
        )
    return (
        Endpoint(be64(frame, at + 8), be64(frame, at + 16), source_port),
        Endpoint(be64(frame, at + 24), be64(frame, at + 32), destination_port),
    )


@pasted
def _ipv4(frame: Array, at: int, wire_end: int) -> Datagram:
    payload, length = at + (u8(frame, at) & 0x0F) * 4, be16(frame, at + 2)
    end = at + length if length else wire_end
    if payload < at + 20 or payload > end:
        return _failed(MALFORMED)
    protocol, fragment = u8(frame, at + 9), be16(frame, at + 6)
    offset = fragment & 0x1FFF
    if protocol == _AUTHENTICATION and offset == 0 and payload + 2 <= len(frame):
        protocol, payload = u8(frame, payload), min(payload + _authentication_size(frame, payload), end)
    return Datagram(SOUND, 4, at, protocol, payload, end, be16(frame, at + 4), offset, fragment & 0x2000 != 0)


@helper
def _ipv6(frame: Array, at: int, wire_end: int) -> Datagram:
    payload = at + 40
    if payload > len(frame):
        return _failed(TRUNCATED)
    length, protocol = be16(frame, at + 4), u8(frame, at + 6)
    end = payload + length if length or protocol == _NO_NEXT_HEADER else wire_end
    fragment_id, offset, has_more = 0, 0, False
    while offset == 0 and protocol in _EXTENSIONS:
        if payload + 8 > len(frame):
            return _failed(TRUNCATED if payload + 8 <= end else MALFORMED)
        if protocol == _FRAGMENT:
            size, fragment = 8, be16(frame, payload + 2)
            fragment_id, offset, has_more = be32(frame, payload + 4), fragment >> 3, fragment & 1 != 0
        elif protocol == _AUTHENTICATION:
            size = _authentication_size(frame, payload)
        else:
            size = (u8(frame, payload + 1) + 1) * 8
        protocol, payload = u8(frame, payload), payload + size
    if payload > end:
        return _failed(MALFORMED)
    return Datagram(SOUND, 6, at, protocol, payload, end, fragment_id, offset, has_more)


@inlined
def _authentication_size(frame: Array, at: int) -> int:
    return (u8(frame, at + 1) + 2) * 4


@inlined
def _failed(problem: int) -> Datagram:
    return Datagram(problem, 0, 0, 0, 0, 0, 0, 0, False)


ONE_WAY = -1


def _counter_types(*pairs: tuple[int, int]) -> Array:
    table = np.full(256, ONE_WAY, np.int16)
    for request, reply in pairs:
        table[request], table[reply] = reply, request
    return table


# The requests and replies that the Community ID specification pairs.
_ICMP_COUNTER_TYPES = _counter_types((8, 0), (13, 14), (15, 16), (10, 9), (17, 18))
_ICMPV6_COUNTER_TYPES = _counter_types((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145))


class Segment(NamedTuple):
    problem: int
    source_port: int
    destination_port: int
    header: int
    length: int
    flags: int
    window: int
    signature: int  # sequence numbers and checksum; the low 16 bits are left for the IP id
    is_one_way: bool


@pasted
def read_segment(frame: Array, datagram: Datagram, size: int, is_whole: bool) -> Segment:
    """`size` bytes follow the IP header in this frame: the whole segment, or its first fragment."""
    header = frame[datagram.payload : datagram.payload + size]
    if datagram.fragment_offset:
        return Segment(SOUND, 0, 0, 0, size, 0, 0, datagram.fragment_offset << 16, False)
    if datagram.protocol == TCP:
        return _tcp(header, size, is_whole)
    if datagram.protocol == UDP:
        return _udp(header, size, is_whole)
    return _other(header, size, datagram.protocol)


@pasted
def _tcp(header: Array, size: int, is_whole: bool) -> Segment:
    if len(header) < 14:
        if is_whole or size >= 14 or len(header) < 4:
            return _too_short(size, 20)
        # A first fragment that ends before the flags, as `nmap -f` sends.
        return Segment(SOUND, be16(header, 0), be16(header, 2), size, 0, 0, 0, 0, False)
    header_size = (u8(header, 12) >> 4) * 4
    if header_size < 20 or (header_size > size and is_whole):
        return _no_segment(MALFORMED)
    header_size = min(header_size, size)
    window = be16(header, 14) if len(header) >= 16 else 0
    checksum = be16(header, 16) if len(header) >= 18 else 0
    signature = (be32(header, 4) + be32(header, 8) * 0x2545F491) << 32 | checksum << 16
    ports = be16(header, 0), be16(header, 2)
    return Segment(
        SOUND, ports[0], ports[1], header_size, size - header_size, u8(header, 13), window, signature, False
    )


@pasted
def _udp(header: Array, size: int, is_whole: bool) -> Segment:
    if len(header) < 6 or size < 8:
        return _too_short(size, 8)
    stated = be16(header, 4)
    length = (stated if is_whole and stated >= 8 else size) - 8  # jumbograms state 0
    checksum = be16(header, 6) if len(header) >= 8 else 0
    return Segment(SOUND, be16(header, 0), be16(header, 2), 8, length, 0, 0, checksum << 16, False)


@helper
def _other(header: Array, size: int, protocol: int) -> Segment:
    # Checksums and sequence numbers, ESP's among them, sit in the first bytes.
    signature = (be32(header, 0) * 0x2545F491 + be32(header, 4)) << 16 if len(header) >= 8 else 0
    if protocol == SCTP:
        if len(header) < 4 or size < 12:
            return _too_short(size, 12)
        checksum = be32(header, 8) if len(header) >= 12 else 0
        return Segment(SOUND, be16(header, 0), be16(header, 2), 12, size - 12, 0, 0, checksum << 16, False)
    if protocol in (ICMP, ICMPV6):
        if len(header) < 2:
            return _too_short(size, 2)
        kind = u8(header, 0)
        counter = counter_type(protocol, kind)
        is_one_way = counter == ONE_WAY
        port = u8(header, 1) if is_one_way else counter
        return Segment(SOUND, kind, port, 8, max(size - 8, 0), 0, be16(header, 0), signature, is_one_way)
    return Segment(SOUND, 0, 0, 0, size, 0, 0, signature, False)


@inlined
def counter_type(protocol: int, icmp_type: int) -> int:
    return int(_ICMP_COUNTER_TYPES[icmp_type] if protocol == ICMP else _ICMPV6_COUNTER_TYPES[icmp_type])


@inlined
def _too_short(size: int, needed: int) -> Segment:
    return _no_segment(MALFORMED if size < needed else TRUNCATED)


@inlined
def _no_segment(problem: int) -> Segment:
    return Segment(problem, 0, 0, 0, 0, 0, 0, 0, False)
