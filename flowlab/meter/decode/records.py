"""The fixed-size records that stand for packets from here on."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.kernels.memory import joined

# Sums of narrow or unsigned fields would wrap around. Kernels make them 64-bit signed first.
wide = cast(Callable[[Any], int], np.int64)

# A key: one protocol between endpoints a and b. An address is two halves, IPv4 as ::ffff:a.b.c.d.
KEY_FIELDS = [
    ("a_high", "i8"),
    ("a_low", "i8"),
    ("b_high", "i8"),
    ("b_low", "i8"),
    ("a_port", "u2"),
    ("b_port", "u2"),
    ("protocol", "u1"),
    ("version", "u1"),
]
KEY = np.dtype([*KEY_FIELDS, ("shard", "u2")], align=True)

# The packets of open flows are most of a build's memory.
PACKET = np.dtype(
    [
        ("time", "i8"),
        ("position", "i8"),  # of its frame in the stream
        ("signature", "i8"),  # what a copy repeats: any IP id is its low 16 bits, TCP's numbers its high 32
        ("length", "u4"),
        ("network", "i4"),  # a hash of its VLAN and overlay ids; 0 without any
        ("station", "u2"),  # a hash of the MAC address that sent its frame
        ("window", "u2"),  # for ICMP, type and code
        ("flags", "u1"),
        ("header", "u1"),
        ("side", "u1"),  # 0 if a sent it, 1 if b did
        ("marks", "u1"),
    ],
    align=True,
)

# Marks. The decoder sets the first two, and `assemble/copies.py` the others.
TO_GROUP = 1  # sent to a broadcast or multicast address
HAS_ID = 2  # its IP id is not 0
REPEAT = 4  # an alike packet came shortly before
JUDGED = 8
COPY = 16
TELLS = 32  # nobody sends such a packet twice, and it was recorded a few times
CROSSES_NETWORKS = 64  # it has a copy in another network
RELAYED = 128  # it has a copy from another MAC address

STIR = 0x2545F4914F6CDD1D  # an odd multiplier, for hashes in compiled code

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))


class Endpoint(NamedTuple):
    high: int
    low: int
    port: int


class Packets(NamedTuple):
    """Packets in file order, each with its conversation."""

    keys: Array
    records: Array

    def part(self, start: int, stop: int | None = None) -> "Packets":
        return Packets(self.keys[start:stop], self.records[start:stop])

    def then(self, later: "Packets") -> "Packets":
        return Packets(*map(joined, self, later)) if len(self.keys) else later


NO_PACKETS = Packets(np.empty(0, KEY), np.empty(0, PACKET))


def hash_secret() -> Array:
    """Fresh for each table, so that no capture can be crafted to collide. It never affects a row."""
    return np.frombuffer(bytearray(os.urandom(80)), np.int64)


@inlined
def key_hash(key: Record, secret: Array) -> int:
    """Thorup's pair-multiply-shift, which is universal, with a last stir against clustering. 31 bits."""
    rest = wide(key.a_port) + (wide(key.b_port) << 16) + (wide(key.protocol) << 32)
    total = (
        _pair(key.a_high, secret[0], secret[1])
        + _pair(key.a_low, secret[2], secret[3])
        + _pair(key.b_high, secret[4], secret[5])
        + _pair(key.b_low, secret[6], secret[7])
        + _pair(rest, secret[8], secret[9])
    )
    return (total ^ total >> 32) * STIR >> 33 & 0x7FFF_FFFF


@inlined
def _pair(word: int, first: int, second: int) -> int:
    return (first + (word & 0xFFFF_FFFF)) * (second + (word >> 32))


@inlined
def same_key(one: Record, other: Record) -> bool:
    return bool(
        one.a_low == other.a_low
        and one.b_low == other.b_low
        and one.a_port == other.a_port
        and one.b_port == other.b_port
        and one.a_high == other.a_high
        and one.b_high == other.b_high
        and one.protocol == other.protocol
        and one.version == other.version
    )


@inlined
def copy_key(source: Record, target: Record) -> None:
    target.a_high, target.a_low, target.a_port = source.a_high, source.a_low, source.a_port
    target.b_high, target.b_low, target.b_port = source.b_high, source.b_low, source.b_port
    target.protocol, target.version = source.protocol, source.version


@inlined
def set_endpoints(key: Record, a: Endpoint, b: Endpoint, swapped: bool) -> None:
    """Without a branch, since no processor can guess a packet's direction."""
    mask = -wide(swapped)
    high, low, port = (a.high ^ b.high) & mask, (a.low ^ b.low) & mask, (a.port ^ b.port) & mask
    key.a_high, key.a_low, key.a_port = a.high ^ high, a.low ^ low, a.port ^ port
    key.b_high, key.b_low, key.b_port = b.high ^ high, b.low ^ low, b.port ^ port


@inlined
def endpoints_of(key: Record) -> tuple[Endpoint, Endpoint]:
    a_port, b_port = wide(key.a_port), wide(key.b_port)
    return Endpoint(key.a_high, key.a_low, a_port), Endpoint(key.b_high, key.b_low, b_port)
