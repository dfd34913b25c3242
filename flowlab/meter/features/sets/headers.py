"""The header fields that a packet's record lacks, for the sets that need them of every packet."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.kernels.wire import be16, be32, u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import wide
from flowlab.meter.features.logbook import ChunkView, NoteKind, Notes
from flowlab.meter.features.sets import dns

_HEADER = np.dtype(
    [
        ("position", "i8"),
        ("ip_length", "u4"),
        ("sequence", "u4"),
        ("acknowledgement", "u4"),
        ("dns_ttl", "u4"),  # of a response's first record
        ("dns_id", "u2"),
        ("dns_type", "u2"),
        ("dns_kind", "u1"),
        ("ttl", "u1"),
        ("is_cut", "?"),  # the capture lacks some of its payload
        ("has_fragment_header", "?"),  # IPv6's
    ],
    align=True,
)
NO_DNS, DNS_QUERY, DNS_RESPONSE = range(3)

_IPV6_HEADER, _FRAGMENT = 40, 44


class Sent(NamedTuple):
    """What one side of a flow sent. All are 0 if that is nothing."""

    packets: int
    lengths: tuple[int, int, int]  # the total, least and greatest
    ttls: tuple[int, int, int]  # the first, least and greatest
    flags: int
    window: int  # the largest


@helper
def sent_by(side: int, packets: Array, headers: Array) -> Sent:
    count = total = shortest = longest = first_ttl = least_ttl = most_ttl = flags = window = 0
    for index in range(len(packets)):
        packet, length, ttl = packets[index], wide(headers[index].ip_length), wide(headers[index].ttl)
        if packet.side == side:
            if count == 0:
                shortest, first_ttl, least_ttl = length, ttl, ttl
            total, shortest, longest = total + length, min(shortest, length), max(longest, length)
            least_ttl, most_ttl = min(least_ttl, ttl), max(most_ttl, ttl)
            count, flags, window = count + 1, flags | wide(packet.flags), max(window, wide(packet.window))
    return Sent(count, (total, shortest, longest), (first_ttl, least_ttl, most_ttl), flags, window)


@inlined
def packets_of(flow: Record, batch: FlowBatch, headers: Array) -> tuple[Array, Array]:
    """With their headers."""
    start, stop = flow.first_packet, flow.first_packet + flow.packets
    return batch.packets[start:stop], headers[start:stop]


@inlined
def ahead_of(sequence: int, other: int) -> int:
    """By how much one TCP sequence number is the later. They wrap around at 32 bits."""
    return (wide(sequence) - wide(other) + 2**31 & 2**32 - 1) - 2**31


@kernel
def _take_notes(chunk: ChunkView, out: Notes) -> tuple[int, int]:
    data, places, (keys, packets) = chunk.data, chunk.places, chunk.packets
    for index in range(len(places)):
        place, key, packet, note = places[index], keys[index], packets[index], out.notes[index]
        note.sequence = note.acknowledgement = note.dns_kind = 0
        ip, transport = data[place.ip : place.transport], data[place.transport : place.start]
        is_ipv4 = u8(ip, 0) >> 4 == 4
        note.position, note.ttl = packet.position, u8(ip, 8 if is_ipv4 else 7)
        note.is_cut = wide(place.end) - wide(place.start) < packet.length
        note.has_fragment_header = not is_ipv4 and u8(ip, 6) == _FRAGMENT
        stated = be16(ip, 2 if is_ipv4 else 4)
        if stated == 0 and (is_ipv4 or packet.header):  # left to the network card, or a jumbogram
            note.ip_length = len(ip) + wide(packet.header) + wide(packet.length)
        else:
            note.ip_length = stated if is_ipv4 else _IPV6_HEADER + stated
        if key.protocol == TCP and len(transport) >= 12:
            note.sequence, note.acknowledgement = be32(transport, 4), be32(transport, 8)
        elif key.protocol == UDP and (key.a_port in dns.UNICAST_PORTS or key.b_port in dns.UNICAST_PORTS):
            _note_dns(data[place.start : place.end], note)
    return len(places), 0


@inlined
def _note_dns(message: Array, note: Record) -> None:
    if len(message) >= dns.HEADER:
        note.dns_kind = DNS_RESPONSE if dns.is_response(message) else DNS_QUERY
        note.dns_id, note.dns_type = be16(message, 0), dns.query_type(message)
        note.dns_ttl = dns.first_ttl(message)


HEADERS = NoteKind(_HEADER, _take_notes)
