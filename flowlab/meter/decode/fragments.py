"""Gives each later IP fragment the conversation of its first fragment. Nothing is reassembled.

One that comes before its first waits for it, and is handed on with the batch that holds the first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, kernel
from flowlab.kernels.wire import u8
from flowlab.meter.decode.ip import Datagram, read_endpoints
from flowlab.meter.decode.records import (
    KEY,
    KEY_FIELDS,
    PACKET,
    Packets,
    copy_key,
    hash_secret,
    key_hash,
    same_key,
    set_endpoints,
)
from flowlab.schema.settings import SECOND

FRAGMENT_MEMORY = 30 * SECOND
MAX_PENDING_FRAGMENTS = 2**17

# A fragmented datagram is named like a conversation, with its IP id in place of the ports, and its
# network mixed into an address.
FRAGMENT = np.dtype([*KEY_FIELDS, ("packet", "i4"), ("is_first", "?")], align=True)
_LINKED = np.dtype(
    [*KEY_FIELDS, ("side", "u1"), ("network", "i4"), ("time", "i8"), ("older", "i8")], align=True
)
_ORPHAN = -1


class _Memory(NamedTuple):
    """The latest first fragments, numbered from 1, in a ring that is chained by hash."""

    firsts: Array
    conversations: Array
    newest: Array  # for each hash, the number of the latest
    total: Array
    secret: Array


class _Waiting(NamedTuple):
    """The latest fragments that still lack their first, in a ring like that of `_Memory`."""

    fragments: Array
    records: Array
    newest: Array
    total: Array


@dataclass
class FragmentMatcher:
    unmatched: int = 0  # fragments that were given, and not handed on so far
    rings: tuple[_Memory, _Waiting] | None = None

    def match(self, packets: Packets, fragments: Array) -> Packets:
        """The packets whose conversation is known by now, in order of position."""
        if not len(fragments):
            return packets
        self.rings = self.rings or _empty_rings(MAX_PENDING_FRAGMENTS)
        room = min(self.unmatched, MAX_PENDING_FRAGMENTS) + len(fragments)
        released = Packets(np.empty(room, KEY), np.empty(room, PACKET))
        kept, count = _match(packets, fragments, *self.rings, released)
        self.unmatched += len(packets.keys) - kept - count
        if not count:
            return packets.part(0, kept)
        keys, records = released.part(0, count).then(packets.part(0, kept))
        order = np.argsort(records["position"], kind="stable")
        return Packets(keys.take(order), records.take(order))


def _empty_rings(size: int) -> tuple[_Memory, _Waiting]:
    def ring(details: np.dtype) -> tuple[Array, Array, Array, Array]:
        return (
            np.zeros(size, _LINKED),
            np.zeros(size, details),
            np.zeros(size, np.int64),
            np.zeros(1, np.int64),
        )

    return _Memory(*ring(KEY), hash_secret()), _Waiting(*ring(PACKET))


@helper
def note_fragment(frame: Array, datagram: Datagram, network: int, packet: int, fragment: Record) -> None:
    sender, receiver = read_endpoints(frame, datagram, datagram.id >> 16, datagram.id & 0xFFFF)
    set_endpoints(fragment, sender, receiver, False)
    fragment.version, fragment.a_high = datagram.version, fragment.a_high ^ network
    # RFC 791 matches fragments by protocol too, and RFC 8200 does not.
    fragment.protocol = u8(frame, datagram.start + 9) if datagram.version == 4 else 0
    fragment.packet, fragment.is_first = packet, datagram.fragment_offset == 0


@kernel
def _match(
    packets: Packets, fragments: Array, memory: _Memory, waiting: _Waiting, released: Packets
) -> tuple[int, int]:
    """Returns how many of `packets` are left, and how many were `released`."""
    keys, records = packets.keys, packets.records
    has_orphans = False
    start = count = 0
    while start < len(fragments):
        index, stop = fragments[start].packet, start + 1
        while stop < len(fragments) and fragments[stop].packet == index:
            stop += 1
        # In a tunnel, both layers may be fragments: the inner one decides the conversation.
        for layer in range(stop - 1, start - 1, -1):
            fragment, key, packet = fragments[layer], keys[index], records[index]
            bucket = key_hash(fragment, memory.secret) % len(memory.firsts)
            if fragment.is_first:
                _remember(fragment, bucket, key, packet, memory)
                count = _release(fragment, bucket, key, packet, waiting, released, count)
            elif not _recall(fragment, bucket, key, packet, memory):
                _hold(fragment, bucket, packet, waiting)
                packet.position, has_orphans = _ORPHAN, True
                break
        start = stop
    return _drop_orphans(keys, records) if has_orphans else len(records), count


@helper
def _hold(fragment: Record, bucket: int, packet: Record, waiting: _Waiting) -> None:
    waiting.total[0] += 1
    number, size = waiting.total[0], len(waiting.fragments)
    held = waiting.fragments[number % size]
    copy_key(fragment, held)
    held.older, waiting.newest[bucket] = waiting.newest[bucket], number
    waiting.records[number % size] = packet


@helper
def _release(
    first: Record, bucket: int, key: Record, packet: Record, waiting: _Waiting, released: Packets, count: int
) -> int:
    """Those that waited for this first leave the chain, even if they are too old to join it."""
    size, number, newer = len(waiting.fragments), waiting.newest[bucket], 0
    while number > max(0, waiting.total[0] - size):
        held = waiting.fragments[number % size]
        if not same_key(held, first):
            newer = number
        else:
            if newer:
                waiting.fragments[newer % size].older = held.older
            else:
                waiting.newest[bucket] = held.older
            if abs(waiting.records[number % size].time - packet.time) <= FRAGMENT_MEMORY:
                released.keys[count], released.records[count] = key, waiting.records[number % size]
                released.records[count].side, released.records[count].network = packet.side, packet.network
                count += 1
        number = held.older
    return count


@helper
def _remember(fragment: Record, bucket: int, key: Record, packet: Record, memory: _Memory) -> None:
    memory.total[0] += 1
    number, size = memory.total[0], len(memory.firsts)
    older = memory.newest[bucket]
    if _is_held(older, memory) and same_key(memory.firsts[older % size], fragment):
        older = memory.firsts[older % size].older  # so that one id, repeated, makes no long chain
    first = memory.firsts[number % size]
    copy_key(fragment, first)
    first.side, first.network, first.time, first.older = packet.side, packet.network, packet.time, older
    memory.conversations[number % size] = key
    memory.newest[bucket] = number


@helper
def _recall(fragment: Record, bucket: int, key: Record, packet: Record, memory: _Memory) -> bool:
    size = len(memory.firsts)
    number = memory.newest[bucket]
    while _is_held(number, memory):
        first = memory.firsts[number % size]
        if same_key(first, fragment):
            copy_key(memory.conversations[number % size], key)
            packet.side, packet.network = first.side, first.network
            return bool(abs(packet.time - first.time) <= FRAGMENT_MEMORY)
        number = first.older
    return False


@helper
def _is_held(number: int, memory: _Memory) -> bool:
    return bool(number > max(0, memory.total[0] - len(memory.firsts)))


@helper
def _drop_orphans(keys: Array, records: Array) -> int:
    kept = 0
    for index in range(len(records)):
        if records[index].position != _ORPHAN:
            keys[kept], records[kept] = keys[index], records[index]
            kept += 1
    return kept
