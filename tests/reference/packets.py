"""Frames become packets: endpoints, length, header and flags."""

import socket
import struct
from typing import NamedTuple

import dpkt

from tests.reference.captures import SECOND

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132
_PAIRS = {
    ICMP: [(8, 0), (13, 14), (15, 16), (10, 9), (17, 18)],
    ICMP6: [(128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)],
}
COUNTER_TYPES = {protocol: dict(pairs) | {b: a for a, b in pairs} for protocol, pairs in _PAIRS.items()}

# Link type: (where its EtherType is, if it has one; where its payload starts).
LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20), 104: (2, 4), 0: (None, 4), 108: (None, 4)}
LINKS |= dict.fromkeys((12, 14, 101, 228, 229), (None, 0))


class Packet(NamedTuple):
    number: int
    time: int
    protocol: int
    src: tuple[str, int]
    dst: tuple[str, int]
    one_way: bool
    length: int
    header: int
    flags: int
    fingerprint: tuple  # what a duplicate repeats, besides endpoints, length and flags
    network: tuple = ()  # its VLAN ids
    station: bytes = b""  # the MAC address that sent its frame
    ip_id: int = 0
    numbers: tuple = ()  # TCP's
    to_group: bool = False


class Datagram(NamedTuple):
    src: str
    dst: str
    protocol: int
    id: int
    offset: int
    more_fragments: bool
    size: int  # of the IP payload, by the headers
    payload: bytes  # as much of it as was captured


def decode(records):
    first_fragments, early = {}, {}
    for number, record in enumerate(records):
        start, network = _ip_start(record)
        if start is None:
            continue
        ip = _datagram(record.data[start:], record.wire_length - start)
        key = (network, ip.src, ip.dst, ip.id, None if ":" in ip.src else ip.protocol)
        sighting = {
            "network": network,
            "station": {1: record.data[6:12], 113: record.data[6:12], 276: record.data[12:18]}.get(
                record.link
            ),
            "ip_id": ip.id,
            "to_group": record.link == 1 and record.data[0] % 2 == 1,
        }
        if ip.offset == 0:
            packet = _packet(number, record.time, ip)._replace(**sighting)
            if ip.more_fragments:
                first_fragments[key] = packet
                yield from (_joined(each, packet) for each in early.pop(key, ()) if _are_near(each, packet))
            yield packet
            continue
        later = Packet(number, record.time, 0, (), (), False, ip.size, 0, 0, (ip.id, ip.offset), **sighting)
        if key in first_fragments and _are_near(later, first_fragments[key]):
            yield _joined(later, first_fragments[key])
        else:
            early.setdefault(key, []).append(later)


def _are_near(fragment, first):
    return abs(fragment.time - first.time) <= 30 * SECOND


def _joined(fragment, first):
    return fragment._replace(protocol=first.protocol, src=first.src, dst=first.dst, one_way=first.one_way)


def _ip_start(record):
    data, (type_at, start) = record.data, LINKS[record.link]
    if type_at is None:
        return start, ()
    kind, network = int.from_bytes(data[type_at : type_at + 2]), ()
    while True:
        if kind in (0x8100, 0x88A8, 0x9100):
            network += (vlan,) if (vlan := int.from_bytes(data[start : start + 2]) % 4096) else ()
            kind, start = int.from_bytes(data[start + 2 : start + 4]), start + 4
        elif kind <= 1500 and data.startswith(b"\xaa\xaa\x03\0\0\0", start):
            kind, start = int.from_bytes(data[start + 6 : start + 8]), start + 8
        elif kind == 0x8847:
            kind, start = 0x0800 if data[start + 2] & 1 else kind, start + 4
        elif kind == 0x8864 and data[start + 6 : start + 8] in (b"\0\x21", b"\0\x57"):
            return start + 8, network
        else:
            return start if kind in (0x0800, 0x86DD) else None, network


def _datagram(data, wire_length):
    if data[0] >> 4 == 4:
        ip = dpkt.ip.IP(data)
        header, size = ip.hl * 4, ip.len or wire_length
        ends = socket.inet_ntoa(ip.src), socket.inet_ntoa(ip.dst)
        return Datagram(*ends, ip.p, ip.id, ip.offset, bool(ip.mf), size - header, data[header:])
    ip = dpkt.ip6.IP6()
    dpkt.Packet.unpack(ip, data)  # the fixed header alone
    protocol, header, fragment = ip.nxt, 40, dpkt.ip6.IP6FragmentHeader()
    while protocol in (0, 43, 44, 60) and not fragment.frag_off:
        if protocol == 44:
            fragment = dpkt.ip6.IP6FragmentHeader(data[header:])
        protocol, header = data[header], header + 8 + (0 if protocol == 44 else data[header + 1] * 8)
    ends = (socket.inet_ntop(socket.AF_INET6, address) for address in (ip.src, ip.dst))
    size = (ip.plen + 40 if ip.plen else wire_length) - header
    return Datagram(
        *ends, protocol, fragment.id, fragment.frag_off, bool(fragment.m_flag), size, data[header:]
    )


def _packet(number, time, ip):
    ports, one_way, size, header, flags, marks = (0, 0), False, ip.size, 0, 0, ()
    if ip.protocol == TCP:
        tcp = dpkt.tcp.TCP(ip.payload)
        ports, header, flags, marks = (
            (tcp.sport, tcp.dport),
            tcp.off * 4,
            tcp.flags,
            (tcp.seq, tcp.ack, tcp.sum, tcp.win),
        )
    elif ip.protocol == UDP:
        udp = dpkt.udp.UDP(ip.payload)
        ports, header, marks = (udp.sport, udp.dport), 8, (udp.sum,)
        size = size if ip.more_fragments else udp.ulen
    elif ip.protocol == SCTP:
        ports, header, marks = struct.unpack_from(">HH", ip.payload), 12, (ip.payload[8:12],)
    elif ip.protocol in COUNTER_TYPES:
        kind, code, checksum = struct.unpack_from(">BBH", ip.payload)
        one_way = kind not in COUNTER_TYPES[ip.protocol]
        ports, header, marks = (kind, COUNTER_TYPES[ip.protocol].get(kind, code)), 8, (checksum,)
    src, dst = (ip.src, ports[0]), (ip.dst, ports[1])
    marks += () if ip.id else (ip.payload[: min(ip.size, 64) // 4 * 4],)
    return Packet(
        number,
        time,
        ip.protocol,
        src,
        dst,
        one_way,
        size - header,
        header,
        flags,
        (ip.id, 0, *marks),
        numbers=marks[:2],
    )
