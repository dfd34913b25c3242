"""IPv4 (RFC 791) and IPv6 (RFC 8200), up to the transport header."""

from typing import NamedTuple

from flowlab.kernels.compiled import Array, helper, inlined
from flowlab.kernels.wire import be16, be32, be64, u8
from flowlab.meter.decode.layers import IPV4, MALFORMED, SOUND, TRUNCATED
from flowlab.meter.decode.records import Endpoint

_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _NO_NEXT_HEADER, _DESTINATION, _SHIM6 = (
    0,
    43,
    44,
    51,
    59,
    60,
    140,
)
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


@inlined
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


@inlined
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
    while offset == 0 and protocol in (
        _HOP_BY_HOP,
        _ROUTING,
        _FRAGMENT,
        _AUTHENTICATION,
        _DESTINATION,
        _SHIM6,
    ):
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
