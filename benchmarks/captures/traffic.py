"""Crowds of connections become one time-ordered table of packets."""

from collections.abc import Sequence
from ipaddress import IPv4Network
from typing import NamedTuple

import numpy as np
from numba import njit

MICRO = 1_000_000
IDLE, ACTIVE = 30 * MICRO, 120 * MICRO
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
SEGMENT = 1448

# What a connection does. A probe is a SYN and at most one answer; large answers come in two fragments.
SESSION, TRANSFER, PROBE, DATAGRAMS, LARGE_ANSWERS = range(5)
WHOLE, FIRST_FRAGMENT, LAST_FRAGMENT = range(3)
_FEWEST_PACKETS = {SESSION: 8, TRANSFER: 8, PROBE: 1, DATAGRAMS: 2, LARGE_ANSWERS: 3}

CONNECTION = np.dtype(
    [
        *[(name, "i8") for name in ("kind", "packets", "protocol", "opens", "closes", "longest")],
        ("address", "u4", 2),  # client, server
        ("port", "u2", 2),
        ("key", "u8"),  # the same for the same 5-tuple
        ("offload", "f8"),
        ("is_attack", "?"),
    ],
    align=True,
)
PACKET = np.dtype(
    [
        ("time", "i8"),
        *[(name, "u4") for name in ("connection", "seq", "ack")],
        *[(name, "u2") for name in ("size", "ip_id")],
        *[(name, "u1") for name in ("side", "flags", "fragment")],
    ],
    align=True,
)


class Crowd(NamedTuple):
    """Connections of one kind. Hosts are a network, and how many of its addresses take part."""

    kind: int
    connections: int
    packets: int
    clients: tuple[str, int]
    servers: tuple[str, int]
    ports: Sequence[int]
    window: tuple[float, float]  # seconds into the capture
    longest: float = 3600
    offload: float = 0  # share of full frames in which the network card has joined two segments
    is_attack: bool = False  # the default rule pack must say so too


class Counts(NamedTuple):
    packets: int
    flows: int
    attack_flows: int
    most_open_flows: int


class Traffic(NamedTuple):
    connections: np.ndarray
    packets: np.ndarray
    counts: Counts


def simulate(crowds: Sequence[Crowd], scale: float, seed: int) -> Traffic:
    rng = np.random.default_rng(seed)
    connections = np.concatenate([_connections(crowd, scale, rng) for crowd in crowds], dtype=CONNECTION)
    packets = np.zeros(connections["packets"].sum(), PACKET)
    _play(connections, packets, seed)
    packets = packets[np.argsort(packets["time"], kind="stable")]
    return Traffic(connections, packets, _count(connections, packets))


def _connections(crowd: Crowd, scale: float, rng: np.random.Generator) -> np.ndarray:
    count = crowd.connections if crowd.kind == TRANSFER else max(1, round(crowd.connections * scale))
    table = np.zeros(count, CONNECTION)
    table["kind"], table["offload"], table["is_attack"] = crowd.kind, crowd.offload, crowd.is_attack
    table["protocol"] = 17 if crowd.kind in (DATAGRAMS, LARGE_ANSWERS) else 6
    table["packets"] = _packet_counts(crowd.kind, count, round(crowd.packets * scale), rng)
    table["opens"], table["closes"] = (round(edge * MICRO) for edge in crowd.window)
    table["longest"] = min(crowd.longest, crowd.window[1] - crowd.window[0]) * MICRO
    table["address"] = np.column_stack([_hosts(*pool, count, rng) for pool in (crowd.clients, crowd.servers)])
    table["port"] = np.column_stack([rng.integers(1024, 65536, count), rng.choice(crowd.ports, count)])
    addresses, ports = table["address"].copy().view("u8")[:, 0], table["port"].copy().view("u4")[:, 0]
    table["key"] = _mixed(_mixed(addresses) + ports.astype("u8") * 256 + table["protocol"].astype("u8"))
    return table


def _packet_counts(kind: int, count: int, total: int, rng: np.random.Generator) -> np.ndarray:
    fewest = _FEWEST_PACKETS[kind]
    spare = max(0, total - fewest * count)
    if kind == PROBE:
        return fewest + (rng.permutation(count) < spare)
    weights = rng.uniform(1, 2, count) if kind == TRANSFER else np.minimum(rng.pareto(1.1, count), 50_000)
    return fewest + rng.multinomial(spare, weights / weights.sum())


def _hosts(network: str, members: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """A few members are far busier than the rest."""
    block = IPv4Network(network)
    pool = int(block.network_address) + rng.choice(block.num_addresses, members, replace=False)
    return pool[(rng.random(count) ** 3 * members).astype(int)]


def _mixed(values: np.ndarray) -> np.ndarray:
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = (values ^ values >> 31) * np.uint64(factor)
    return values ^ values >> 31


@njit(cache=True)
def _play(connections, packets, seed):
    np.random.seed(seed)
    first = 0
    for number, connection in enumerate(connections):
        own = packets[first : first + connection.packets]
        first += connection.packets
        if connection.protocol == 17:
            _script_udp(connection, own)
        else:
            _script_tcp(connection, own)
        _stamp_times(connection, own)
        _stamp_numbers(number, own)


@njit(cache=True)
def _script_udp(connection, own):
    for index, packet in enumerate(own):
        if connection.kind == LARGE_ANSWERS:
            packet.fragment = index % 3
            packet.side = packet.fragment != WHOLE
            packet.size = 1472 if packet.fragment == FIRST_FRAGMENT else np.random.randint(30, 900)
        else:
            packet.side = index % 2 if index < 4 else np.random.random() < 0.7
            packet.size = np.random.randint(28, 90 if packet.side == 0 else 300 if index < 4 else 1350)


@njit(cache=True)
def _script_tcp(connection, own):
    own[0].flags = SYN
    if len(own) > 1:
        is_refused = connection.kind == PROBE and np.random.random() < 0.7
        own[1].side, own[1].flags = 1, ACK | (RST if is_refused else SYN)
    if connection.kind == PROBE:
        return
    for packet in own[2:]:
        packet.flags = ACK
    _script_messages(connection, own[3:-3])
    ending = np.random.random()
    if ending < 0.75:
        own[-3].flags, own[-2].flags, own[-2].side = FIN | ACK, FIN | ACK, 1
    elif ending < 0.9:
        own[-1].flags = RST | ACK


@njit(cache=True)
def _script_messages(connection, body):
    """Requests, each answered by a train of segments of which every second is acknowledged."""
    train = 0
    for packet in body:
        if train == 0:
            packet.size, packet.flags = np.random.randint(40, 900), PSH | ACK
            train = 1 + int(min(np.random.pareto(0.8) * np.sqrt(len(body)), 1e6))
            continue
        train -= 1
        if train == 0:
            packet.side, packet.size, packet.flags = 1, np.random.randint(1, SEGMENT), PSH | ACK
        elif train % 3:
            packet.side, packet.size = 1, SEGMENT * (1 + (np.random.random() < connection.offload))


@njit(cache=True)
def _stamp_times(connection, own):
    round_trip = np.random.lognormal(np.log(15_000), 1.2)
    elapsed = 0
    for index in range(1, len(own)):
        packet, previous = own[index], own[index - 1]
        if packet.side == 0 and packet.size and index > 3 and connection.kind != TRANSFER:
            gap = min(np.random.lognormal(np.log(150_000), 2.5), 200 * MICRO)  # the user thinks
        elif index < 4 or (previous.side == 0 and previous.size):
            gap = round_trip * np.random.uniform(0.5, 1.5)
        else:
            gap = np.random.exponential(120)
        elapsed += 1 + int(gap)
        packet.time = elapsed
    squeeze = min(1.0, connection.longest / max(elapsed, 1))
    slack = connection.closes - connection.opens - elapsed * squeeze
    start = connection.opens + int(np.random.random() * slack)
    for packet in own:
        packet.time = start + int(packet.time * squeeze)


@njit(cache=True)
def _stamp_numbers(number, own):
    sequence, ip_id = np.random.randint(0, 2**32, 2), np.random.randint(0, 2**16, 2)
    for index, packet in enumerate(own):
        side = packet.side
        ip_id[side] += packet.fragment != LAST_FRAGMENT
        packet.connection, packet.ip_id, packet.seq = number, ip_id[side], sequence[side]
        packet.ack = sequence[1 - side] if packet.flags & ACK else 0
        sequence[side] += packet.size + (packet.flags & (SYN | FIN) != 0)
        if packet.fragment == FIRST_FRAGMENT:  # UDP has no ack; it holds the size of the datagram's rest
            packet.ack = own[index + 1].size if index + 1 < len(own) else 8


def _count(connections: np.ndarray, packets: np.ndarray) -> Counts:
    keys, conversation = np.unique(connections["key"], return_inverse=True)
    first, last, owner = _cut_flows(packets, conversation, len(keys))
    expired = np.searchsorted(np.sort(np.minimum(last + IDLE, first + ACTIVE)), first)
    most_open = (np.arange(1, len(first) + 1) - expired).max()
    return Counts(len(packets), len(first), int(connections["is_attack"][owner].sum()), int(most_open))


@njit(cache=True)
def _cut_flows(packets, conversation, conversations):
    """Each flow's first time, last time and connection, under the default timeouts."""
    flows = np.empty((3, len(packets)), np.int64)
    first, last, owner = flows[0], flows[1], flows[2]
    current, is_ending = np.full(conversations, -1), np.zeros(conversations, np.bool_)
    count = 0
    for packet in packets:
        slot = conversation[packet.connection]
        flow = current[slot]
        is_reopened = is_ending[slot] and packet.flags & (SYN | ACK) == SYN
        if flow < 0 or is_reopened or packet.time - last[flow] > IDLE or packet.time - first[flow] > ACTIVE:
            flow = current[slot] = count
            first[flow], owner[flow], is_ending[slot] = packet.time, packet.connection, False
            count += 1
        last[flow] = packet.time
        is_ending[slot] |= packet.flags & (FIN | RST) != 0
    return first[:count], last[:count], owner[:count]
