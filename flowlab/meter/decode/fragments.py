"""Gives each later IP fragment the conversation of its first fragment. Nothing is reassembled."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, kernel
from flowlab.kernels.wire import u8
from flowlab.meter.decode.ip import Datagram, read_endpoints
from flowlab.meter.decode.records import (
    KEY,
    KEY_FIELDS,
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

# A fragmented datagram is named like a conversation, with its IP id in place of the ports.
FRAGMENT = np.dtype([*KEY_FIELDS, ("packet", "i4"), ("is_first", "?")], align=True)
_FIRST = np.dtype([*KEY_FIELDS, ("side", "u1"), ("time", "i8"), ("older", "i8")], align=True)
_ORPHAN = -1


class _Memory(NamedTuple):
    """The latest first fragments, numbered from 1, in a ring that is chained by hash."""

    firsts: Array
    conversations: Array
    newest: Array  # for each hash, the number of the latest
    total: Array
    secret: Array


class FragmentMatcher:
    def __init__(self) -> None:
        self._memory: _Memory | None = None

    def match(self, packets: Packets, fragments: Array) -> Packets:
        """The packets, without any later fragments whose first was not seen."""
        if not len(fragments):
            return packets
        size = MAX_PENDING_FRAGMENTS
        self._memory = self._memory or _Memory(
            np.empty(size, _FIRST),
            np.empty(size, KEY),
            np.zeros(size, np.int64),
            np.zeros(1, np.int64),
            hash_secret(),
        )
        return packets.part(0, _match(packets.keys, packets.records, fragments, self._memory))


@helper
def note_fragment(frame: Array, datagram: Datagram, packet: int, fragment: Record) -> None:
    sender, receiver = read_endpoints(frame, datagram, datagram.id >> 16, datagram.id & 0xFFFF)
    set_endpoints(fragment, sender, receiver, False)
    fragment.version = datagram.version
    # RFC 791 matches fragments by protocol too, and RFC 8200 does not.
    fragment.protocol = u8(frame, datagram.start + 9) if datagram.version == 4 else 0
    fragment.packet, fragment.is_first = packet, datagram.fragment_offset == 0


@kernel
def _match(keys: Array, records: Array, fragments: Array, memory: _Memory) -> int:
    has_orphans = False
    start = 0
    while start < len(fragments):
        index, stop = fragments[start].packet, start + 1
        while stop < len(fragments) and fragments[stop].packet == index:
            stop += 1
        # In a tunnel, both layers may be fragments: the inner one decides the conversation.
        for layer in range(stop - 1, start - 1, -1):
            if fragments[layer].is_first:
                _remember(fragments[layer], keys[index], records[index], memory)
            elif not _recall(fragments[layer], keys[index], records[index], memory):
                records[index].position, has_orphans = _ORPHAN, True
                break
        start = stop
    return _drop_orphans(keys, records) if has_orphans else len(records)


@helper
def _remember(fragment: Record, key: Record, packet: Record, memory: _Memory) -> None:
    memory.total[0] += 1
    number, size = memory.total[0], len(memory.firsts)
    bucket = key_hash(fragment, memory.secret) % size
    older = memory.newest[bucket]
    if _is_held(older, memory) and same_key(memory.firsts[older % size], fragment):
        older = memory.firsts[older % size].older  # so that one id, repeated, makes no long chain
    first = memory.firsts[number % size]
    copy_key(fragment, first)
    first.side, first.time, first.older = packet.side, packet.time, older
    memory.conversations[number % size] = key
    memory.newest[bucket] = number


@helper
def _recall(fragment: Record, key: Record, packet: Record, memory: _Memory) -> bool:
    size = len(memory.firsts)
    number = memory.newest[key_hash(fragment, memory.secret) % size]
    while _is_held(number, memory):
        first = memory.firsts[number % size]
        if same_key(first, fragment):
            copy_key(memory.conversations[number % size], key)
            packet.side = first.side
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
