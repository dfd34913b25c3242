"""The table of packets becomes the bytes of a capture file."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from benchmarks.captures.traffic import (
    FIRST_FRAGMENT,
    LARGE_ANSWERS,
    LAST_FRAGMENT,
    MICRO,
    SYN,
    WHOLE,
    Traffic,
)
from fixtures import files

PLAIN, IPV6, VLAN, QINQ, VXLAN, GRE, GTP = range(7)
_WRAPPINGS = (PLAIN, PLAIN, IPV6, IPV6, VLAN, VLAN, QINQ, VXLAN, GRE, GTP)
_TUNNEL_ENDS = (0x0AFF0001, 0x0AFF0002)
_PACKETS_AT_ONCE, _LARGEST_RECORD = 20_000, 6000


class Style(NamedTuple):
    is_pcapng: bool = False
    snap: int = files.NO_SNAP
    is_mixed: bool = False  # IPv6, tags, tunnels and fragments; otherwise the same packets in plain IPv4


def render(traffic: Traffic, packets: np.ndarray, start: int, style: Style) -> Iterator[bytes | memoryview]:
    """A whole file of these packets of the traffic. `start` is in seconds since 1970."""
    yield (files.pcapng if style.is_pcapng else files.pcap)([], snap=style.snap)
    out = np.empty(_PACKETS_AT_ONCE * _LARGEST_RECORD, np.uint8)
    for first in range(0, len(packets), _PACKETS_AT_ONCE):
        some = packets[first : first + _PACKETS_AT_ONCE]
        yield out.data[: _records(out, some, traffic.connections, _payloads(), start * MICRO, style)]


@cache
def _payloads() -> np.ndarray:
    """Bytes to cut payloads from: two thirds like ciphertext, and a third that compresses like text."""
    rng = np.random.default_rng(0)
    words = rng.integers(97, 123, (2000, 8), np.uint8)
    text = words[(rng.random(2 << 20) ** 4 * len(words)).astype(int)].ravel()
    return np.concatenate([rng.integers(0, 256, 32 << 20, np.uint8), text])


@njit(cache=True)
def _records(out, packets, connections, payloads, start, style):
    at = 0
    for packet in packets:
        frame = at + (28 if style.is_pcapng else 16)
        noise = (packet.time * 0x2545F4914F6CDD1D + packet.seq * 0x9E3779B1 + packet.ip_id) >> 20 & 0xFFFFFFFF
        payload = _headers(out, frame, packet, connections[packet.connection], style.is_mixed, noise)
        wire = max(60, payload - frame + packet.size)
        kept = min(wire, style.snap)
        source = noise % (len(payloads) - _LARGEST_RECORD)
        target, filler = out[payload : frame + kept], payloads[source:]
        for index in range(len(target)):
            target[index] = filler[index]
        time = start + packet.time
        if style.is_pcapng:
            size = 32 + (kept + 3) // 4 * 4
            _put_words(out, at, (6, size, 0, time >> 32, time & 0xFFFFFFFF, kept, wire))
            _put(out, frame + kept, 0, 3)
            at = _put_words(out, at + size - 4, (size,))
        else:
            at = _put_words(out, at, (time // MICRO, time % MICRO, kept, wire)) + kept
    return at


@njit(cache=True)
def _headers(out, at, packet, connection, is_mixed, noise):
    """Write every header, and return where the payload starts."""
    # Connections between the same endpoints are one conversation, so they share a wrapping and a VLAN.
    vlan, choice = divmod(np.int64(connection.key >> np.uint64(8)), len(_WRAPPINGS))
    wrapping = _WRAPPINGS[choice] if is_mixed else PLAIN
    fragment = packet.fragment if is_mixed else WHOLE
    if connection.kind == LARGE_ANSWERS:
        wrapping = PLAIN
    header = 8 if connection.protocol == 17 else 40 if packet.flags & SYN else 32
    carried = packet.size + (0 if fragment == LAST_FRAGMENT else header)
    at = _link(out, at, packet, wrapping, vlan % 40, 20 + carried)
    ends = np.int64(connection.address[packet.side]), np.int64(connection.address[1 - packet.side])
    if wrapping == IPV6:
        at = _put(out, _put(out, at, 6 << 28, 4), carried << 16 | connection.protocol << 8 | 64, 4)
        for address in ends:
            at = _put(out, _put(out, at, 0x20010DB8 << 32 | address >> 8, 8), address * 0x9E3779B1, 8)
    else:
        at = _ipv4(out, at, ends, connection.protocol, carried, packet.ip_id, (0x4000, 0x2000, 185)[fragment])
    if fragment == LAST_FRAGMENT:
        return at
    at = _put(out, _put(out, at, connection.port[packet.side], 2), connection.port[1 - packet.side], 2)
    if connection.protocol == 17:
        length = carried + (packet.ack if fragment == FIRST_FRAGMENT else 0)
        return _put(out, _put(out, at, length, 2), noise, 2)
    return _tcp_after_ports(out, at, packet, header, noise)


@njit(cache=True)
def _link(out, at, packet, wrapping, vlan, ip_length):
    at = _macs(out, at, packet.side)
    if wrapping == QINQ:
        at = _put(out, at, 0x88A80064, 4)
    if wrapping in (VLAN, QINQ):
        at = _put(out, at, 0x81000001 + vlan, 4)
    at = _put(out, at, 0x86DD if wrapping == IPV6 else 0x0800, 2)
    ends = _TUNNEL_ENDS[packet.side], _TUNNEL_ENDS[1 - packet.side]
    if wrapping == GRE:
        return _put(out, _ipv4(out, at, ends, 47, 4 + ip_length, packet.ip_id, 0), 0x0800, 4)
    if wrapping not in (VXLAN, GTP):
        return at
    port, length = (4789, 30 + ip_length) if wrapping == VXLAN else (2152, 16 + ip_length)
    at = _put(out, _ipv4(out, at, ends, 17, length, packet.ip_id, 0), 49152 + packet.connection % 16384, 2)
    at = _put(out, at, port << 32 | length << 16, 6)
    if wrapping == GTP:
        return _put(out, _put(out, at, 0x30FF << 16 | ip_length, 4), packet.connection, 4)
    return _put(out, _macs(out, _put(out, at, 0x08 << 56 | 42 << 8, 8), packet.side), 0x0800, 2)


@njit(cache=True)
def _macs(out, at, side):
    return _put(out, _put(out, at, 0x020000000002 - side, 6), 0x020000000001 + side, 6)


@njit(cache=True)
def _ipv4(out, at, ends, protocol, carried, ip_id, fragment_field):
    src, dst = ends
    first, second, third = (
        0x4500 << 16 | 20 + carried,
        ip_id << 16 | fragment_field,
        64 << 24 | protocol << 16,
    )
    checksum = -(first + second + third + src + dst) % 0xFFFF
    for word in (first, second, third | checksum, src, dst):
        at = _put(out, at, word, 4)
    return at


@njit(cache=True)
def _tcp_after_ports(out, at, packet, header, noise):
    """The checksum is only noise: no meter verifies it, but duplicate detection reads it."""
    at = _put(out, _put(out, at, packet.seq, 4), packet.ack, 4)
    at = _put(out, _put(out, at, header << 10 | packet.flags, 2), 500 + packet.connection % 60_000, 2)
    at = _put(out, at, noise << 16, 4)
    if packet.flags & SYN:
        at = _put(out, at, 0x020405B401030307, 8)
    return _put(out, _put(out, at, 0x0101080A, 4), packet.time // 1000 * 0x100000001, 8)


@njit(cache=True)
def _put(out, at, value, size):
    for index in range(size):
        out[at + index] = np.int64(value) >> 8 * (size - 1 - index) & 0xFF
    return at + size


@njit(cache=True)
def _put_words(out, at, words):
    """Little-endian, as the file headers are."""
    for word in words:
        for index in range(4):
            out[at + index] = word >> 8 * index & 0xFF
        at += 4
    return at
