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
_LINKED = np.dtype([*KEY_FIELDS, ("is_first", "?"), ("older", "i8")], align=True)
_ORPHAN = -1


class _Ring(NamedTuple):
    """The latest first fragments and those that wait for theirs, numbered from 1 and chained by hash."""

    datagrams: Array
    keys: Array
    records: Array
    newest: Array  # for each hash, the number of the latest
    total: Array
    secret: Array


@dataclass
class FragmentMatcher:
    unmatched: int = 0  # fragments that were given, and not handed on so far
    ring: _Ring | None = None

    def match(self, packets: Packets, fragments: Array) -> Packets:
        """The packets whose conversation is known by now, in order of position."""
        if not len(fragments):
            return packets
        self.ring = self.ring or _empty_ring(MAX_PENDING_FRAGMENTS)
        room = min(self.unmatched, MAX_PENDING_FRAGMENTS) + len(fragments)
        released = Packets(np.empty(room, KEY), np.empty(room, PACKET))
        kept, count = _match(packets, fragments, self.ring, released)
        self.unmatched += len(packets.keys) - kept - count
        if not count:
            return packets.part(0, kept)
        keys, records = released.part(0, count).then(packets.part(0, kept))
        order = np.argsort(records["position"], kind="stable")
        return Packets(keys.take(order), records.take(order))


def _empty_ring(size: int) -> _Ring:
    datagrams, keys, records, newest = (np.zeros(size, kind) for kind in (_LINKED, KEY, PACKET, np.int64))
    return _Ring(datagrams, keys, records, newest, np.zeros(1, np.int64), hash_secret())


@helper
def note_fragment(frame: Array, datagram: Datagram, network: int, packet: int, fragment: Record) -> None:
    sender, receiver = read_endpoints(frame, datagram, datagram.id >> 16, datagram.id & 0xFFFF)
    set_endpoints(fragment, sender, receiver, False)
    fragment.version, fragment.a_high = datagram.version, fragment.a_high ^ network
    # RFC 791 matches fragments by protocol too, and RFC 8200 does not.
    fragment.protocol = u8(frame, datagram.start + 9) if datagram.version == 4 else 0
    fragment.packet, fragment.is_first = packet, datagram.fragment_offset == 0


@kernel
def _match(packets: Packets, fragments: Array, ring: _Ring, released: Packets) -> tuple[int, int]:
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
            bucket = key_hash(fragment, ring.secret) % len(ring.newest)
            if fragment.is_first:
                count = _release(fragment, bucket, key, packet, ring, released, count)
            elif _recall(fragment, bucket, key, packet, ring):
                continue
            _remember(fragment, bucket, key, packet, ring)
            if not fragment.is_first:
                packet.position, has_orphans = _ORPHAN, True
                break
        start = stop
    return _drop_orphans(keys, records) if has_orphans else len(records), count


@helper
def _remember(fragment: Record, bucket: int, key: Record, packet: Record, ring: _Ring) -> None:
    ring.total[0] += 1
    at = ring.total[0] % len(ring.newest)
    copy_key(fragment, ring.datagrams[at])
    ring.datagrams[at].is_first, ring.datagrams[at].older = fragment.is_first, ring.newest[bucket]
    ring.keys[at], ring.records[at], ring.newest[bucket] = key, packet, ring.total[0]


@helper
def _release(
    first: Record, bucket: int, key: Record, packet: Record, ring: _Ring, released: Packets, count: int
) -> int:
    """All earlier fragments of its name leave the chain. Those that waited for it, not too long, join it."""
    size, number, newer = len(ring.newest), ring.newest[bucket], 0
    while number > max(0, ring.total[0] - size):
        held, record = ring.datagrams[number % size], ring.records[number % size]
        if not same_key(held, first):
            newer = number
        else:
            if newer:
                ring.datagrams[newer % size].older = held.older
            else:
                ring.newest[bucket] = held.older
            if not held.is_first and abs(record.time - packet.time) <= FRAGMENT_MEMORY:
                record.side, record.network = packet.side, packet.network
                released.keys[count], released.records[count] = key, record
                count += 1
        number = held.older
    return count


@helper
def _recall(fragment: Record, bucket: int, key: Record, packet: Record, ring: _Ring) -> bool:
    """Give a later fragment the conversation of its first, if that has come."""
    size, number = len(ring.newest), ring.newest[bucket]
    while number > max(0, ring.total[0] - size):
        held, first = ring.datagrams[number % size], ring.records[number % size]
        if same_key(held, fragment):
            if not held.is_first or abs(packet.time - first.time) > FRAGMENT_MEMORY:
                return False
            copy_key(ring.keys[number % size], key)
            packet.side, packet.network = first.side, first.network
            return True
        number = held.older
    return False


@helper
def _drop_orphans(keys: Array, records: Array) -> int:
    kept = 0
    for index in range(len(records)):
        if records[index].position != _ORPHAN:
            keys[kept], records[kept] = keys[index], records[index]
            kept += 1
    return kept
