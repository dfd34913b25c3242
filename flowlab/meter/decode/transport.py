"""TCP, UDP, SCTP and ICMP headers. Any other protocol is all payload, with ports 0."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, helper, inlined
from flowlab.kernels.wire import be16, be32, u8
from flowlab.meter.decode.ip import Datagram
from flowlab.meter.decode.layers import ICMP, ICMPV6, MALFORMED, SCTP, SOUND, TCP, TRUNCATED, UDP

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


@inlined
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


@inlined
def _tcp(header: Array, size: int, is_whole: bool) -> Segment:
    if len(header) < 14:
        if is_whole or size >= 14 or len(header) < 4:
            return _too_short(size, 20)
        # A first fragment that ends before the flags, as `nmap -f` sends.
        return Segment(SOUND, be16(header, 0), be16(header, 2), size, 0, 0, 0, 0, False)
    header_size = (u8(header, 12) >> 4) * 4
    if header_size < 20 or (header_size > size and is_whole):
        return _failed(MALFORMED)
    header_size = min(header_size, size)
    window = be16(header, 14) if len(header) >= 16 else 0
    checksum = be16(header, 16) if len(header) >= 18 else 0
    signature = (be32(header, 4) + be32(header, 8) * 0x2545F491) << 32 | checksum << 16
    ports = be16(header, 0), be16(header, 2)
    return Segment(
        SOUND, ports[0], ports[1], header_size, size - header_size, u8(header, 13), window, signature, False
    )


@inlined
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
    return _failed(MALFORMED if size < needed else TRUNCATED)


@inlined
def _failed(problem: int) -> Segment:
    return Segment(problem, 0, 0, 0, 0, 0, 0, 0, False)
