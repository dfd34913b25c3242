"""Zeroes the header fields from which a model would learn the host or the moment, and not the traffic."""

from collections.abc import Collection
from typing import NamedTuple

from flowlab.kernels.compiled import Array, helper, inlined
from flowlab.kernels.wire import u8
from flowlab.meter.decode.layers import ICMP, ICMPV6, SCTP, TCP, UDP
from flowlab.meter.features.spellings import MASKED_FIELDS

_ROUTING, _FRAGMENT, _AUTHENTICATION = 43, 44, 51
_END_OF_OPTIONS, _NO_OPERATION, _SACK, _TIMESTAMPS = 0, 1, 5, 8


class Masks(NamedTuple):
    """Whether each of MASKED_FIELDS is zeroed."""

    addresses: bool
    ports: bool
    ip_id: bool
    ttl: bool
    checksums: bool
    sequence_numbers: bool
    timestamps: bool


def masks_for(kept: Collection[str]) -> Masks:
    return Masks(*(field not in kept for field in MASKED_FIELDS))


@helper
def mask(headers: Array, transport: int, protocol: int, masks: Masks) -> None:
    """`headers` begin with IP's, and may be cut off anywhere."""
    if len(headers) and u8(headers, 0) >> 4 == 4:
        _zero(headers, 4, 6, masks.ip_id)
        _zero(headers, 8, 9, masks.ttl)
        _zero(headers, 10, 12, masks.checksums)
        _zero(headers, 12, 20, masks.addresses)
    else:
        _ipv6(headers[:transport], masks)
    segment = headers[transport:]
    _zero(segment, 0, 4, masks.ports and protocol in (TCP, UDP, SCTP))
    if protocol == TCP:
        _zero(segment, 4, 12, masks.sequence_numbers)
        _zero(segment, 16, 18, masks.checksums)
        _tcp_options(segment[20:], masks)
    _zero(segment, 6, 8, masks.checksums and protocol == UDP)
    _zero(segment, 8, 12, masks.checksums and protocol == SCTP)
    _zero(segment, 2, 4, masks.checksums and protocol in (ICMP, ICMPV6))


@helper
def _ipv6(header: Array, masks: Masks) -> None:
    _zero(header, 7, 8, masks.ttl)
    _zero(header, 8, 40, masks.addresses)
    at, kind_at = 40, 6
    while at + 2 <= len(header):
        kind, length = u8(header, kind_at), u8(header, at + 1)
        size = 8 if kind == _FRAGMENT else (length + 2) * 4 if kind == _AUTHENTICATION else (length + 1) * 8
        _zero(header, at + 4, at + 8, masks.ip_id and kind == _FRAGMENT)
        _zero(header, at + 8, at + size, masks.addresses and kind == _ROUTING)
        at, kind_at = at + size, at


@helper
def _tcp_options(options: Array, masks: Masks) -> None:
    at = 0
    while at + 1 < len(options) and u8(options, at) != _END_OF_OPTIONS:
        kind = u8(options, at)
        size = 1 if kind == _NO_OPERATION else max(u8(options, at + 1), 2)
        _zero(options, at + 2, at + size, masks.timestamps and kind == _TIMESTAMPS)
        _zero(options, at + 2, at + size, masks.sequence_numbers and kind == _SACK)
        at += size


@inlined
def _zero(data: Array, start: int, stop: int, is_masked: bool) -> None:
    if is_masked:
        for at in range(start, min(stop, len(data))):
            data[at] = 0
