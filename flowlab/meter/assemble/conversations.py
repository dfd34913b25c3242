"""Holds the packets of open flows, by conversation.

A packet is written once, into its conversation's chain of small blocks, and read once, when its flow ends.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.kernels.memory import Scratch, grown
from flowlab.kernels.prefetch import prefetch
from flowlab.meter.decode.records import (
    KEY_FIELDS,
    PACKET,
    Packets,
    copy_key,
    hash_secret,
    key_hash,
    same_key,
)

BLOCK_PACKETS = 4
NONE = -1

# What serves as an index is unsigned, which spares numba's test for a negative one.
CONVERSATION = np.dtype(
    [
        *KEY_FIELDS,
        ("client", "u1"),  # the side that is the latest connection's client
        ("seen", "u1"),  # what that connection has shown of TCP's life cycle
        ("earliest", "i8"),  # time of the packets held
        ("latest", "i8"),
        ("held", "u4"),
        ("last_block", "u4"),
        ("first_block", "u4"),
        ("piece", "i4"),  # of that connection's latest flow; NONE if no connection is remembered
        ("connection_id", "i8"),
        ("connection_end", "i8"),
    ],
    align=True,
)
_SLOT = np.dtype([("hash", "u4"), ("number", "u4")])  # number counts from 1; 0 marks an empty slot
_USE = np.dtype([("conversations", "u4"), ("blocks", "u4"), ("free_blocks", "u4")])
_PREFETCH_DISTANCE, _PREFETCHED_BLOCKS, _BLOCKS_AHEAD = 16, 16, 4
_FIT_IN_CACHE = 2048  # conversations
_hashes = Scratch(np.uint32)


class Pool(NamedTuple):
    packets: Array
    next_block: Array
    free: Array  # a stack of blocks
    use: Array


class Conversations:
    """They stand in order of first appearance, so that nothing depends on the hash."""

    def __init__(self) -> None:
        self._all = np.empty(2**12, CONVERSATION)
        self._slots = np.zeros(2**13, _SLOT)
        self._secret = hash_secret()
        self._use = np.zeros(1, _USE)
        self.pool = self._pool_around(np.empty(2**16, PACKET))

    @property
    def records(self) -> Array:
        return self._all[: self._use["conversations"][0]]

    def add(self, packets: Packets) -> None:
        count = len(packets.keys)
        self._make_room(count)
        _add(
            packets.keys,
            packets.records,
            _hashes.take(count),
            self._secret,
            self._slots,
            self._all,
            self.pool,
        )

    def drop_forgotten(self) -> None:
        self._slots.view(np.int64).fill(0)
        self._use["conversations"] = _index(self.records, self._slots, self._secret, True)

    def reserve_blocks(self, count: int) -> None:
        _, blocks, free_blocks = self._use.item()
        needed = blocks + max(count - free_blocks, 0)
        if needed > len(self.pool.next_block):
            old = self.pool
            self.pool = self._pool_around(grown(old.packets, blocks * BLOCK_PACKETS, needed * BLOCK_PACKETS))
            self.pool.next_block[:blocks] = old.next_block[:blocks]
            self.pool.free[:free_blocks] = old.free[:free_blocks]

    def _pool_around(self, packets: Array) -> Pool:
        blocks = len(packets) // BLOCK_PACKETS
        return Pool(packets, np.empty(blocks, np.uint32), np.empty(blocks, np.uint32), self._use)

    def _make_room(self, arrivals: int) -> None:
        conversations = self._use.item()[0]
        self._all = grown(self._all, conversations, conversations + arrivals)
        self.reserve_blocks(arrivals)
        if 3 * (conversations + arrivals) > 2 * len(self._slots):
            self._slots = np.zeros(4 << (conversations + arrivals).bit_length() - 1, _SLOT)
            _index(self.records, self._slots, self._secret, False)


@kernel
def _add(
    keys: Array, packets: Array, hashes: Array, secret: Array, slots: Array, conversations: Array, pool: Pool
) -> None:
    """Three short loops, so that each can fetch ahead what it will need."""
    use, mask, count = pool.use[0], len(slots) - 1, len(keys)
    fetched = count - 2 * _PREFETCH_DISTANCE if use.conversations > _FIT_IN_CACHE else 0
    for index in range(count):
        hashes[index] = key_hash(keys[index], secret)
    numbers = hashes  # each hash gives way to its conversation's number
    soon, later = hashes[_PREFETCH_DISTANCE:], hashes[2 * _PREFETCH_DISTANCE :]
    for index in range(count):
        if index < fetched:
            prefetch(slots, later[index] & mask)
            prefetch(conversations, slots[soon[index] & mask].number - 1)
        numbers[index] = _find_or_open(keys[index], hashes[index], slots, conversations, use)
    for index in range(count):
        if index < fetched:
            prefetch(conversations, later[index])
            coming = conversations[soon[index]]
            prefetch(pool.packets, coming.last_block * BLOCK_PACKETS + (coming.held & BLOCK_PACKETS - 1))
        hold(conversations[numbers[index]], packets[index], pool)


@inlined
def _find_or_open(key: Record, hashed: int, slots: Array, conversations: Array, use: Record) -> int:
    mask = len(slots) - 1
    at = hashed & mask
    while slots[at].number:
        number = np.uint32(slots[at].number - 1)
        if slots[at].hash == hashed and same_key(conversations[number], key):
            return int(number)
        at = int(np.uint32(at + 1) & mask)
    conversation = conversations[use.conversations]
    copy_key(key, conversation)
    conversation.held, conversation.last_block, conversation.piece = 0, 0, NONE
    use.conversations += 1
    slots[at].hash, slots[at].number = hashed, use.conversations
    return int(use.conversations - 1)


@kernel
def _index(conversations: Array, slots: Array, secret: Array, drop_forgotten: bool) -> int:
    mask, kept = len(slots) - 1, 0
    for number in range(len(conversations)):
        conversation = conversations[number]
        if drop_forgotten and is_forgotten(conversation):
            continue
        hashed = key_hash(conversation, secret)
        at = hashed & mask
        while slots[at].number:
            at = (at + 1) & mask
        if kept != number:
            conversations[kept] = conversation
        kept += 1
        slots[at].hash, slots[at].number = hashed, kept
    return kept


@inlined
def is_forgotten(conversation: Record) -> bool:
    return bool(conversation.held == 0 and conversation.piece == NONE)


@inlined
def hold(conversation: Record, packet: Record, pool: Pool) -> None:
    place = conversation.held & BLOCK_PACKETS - 1
    if place == 0:
        block = _take_block(pool)
        if conversation.held:
            pool.next_block[conversation.last_block] = block
        else:
            conversation.first_block = block
            conversation.earliest = conversation.latest = packet.time
        conversation.last_block = block
    conversation.held += 1
    conversation.earliest = min(conversation.earliest, packet.time)
    conversation.latest = max(conversation.latest, packet.time)
    pool.packets[conversation.last_block * BLOCK_PACKETS + place] = packet


@inlined
def _take_block(pool: Pool) -> int:
    use = pool.use[0]
    if use.free_blocks == 0:
        use.blocks += 1
        return int(use.blocks - 1)
    use.free_blocks -= 1
    if use.free_blocks >= _BLOCKS_AHEAD:
        _prefetch_block(pool.free[use.free_blocks - _BLOCKS_AHEAD], pool)
    return int(pool.free[use.free_blocks])


@inlined
def _prefetch_block(block: int, pool: Pool) -> None:
    prefetch(pool.next_block, block)
    prefetch(pool.packets, block * BLOCK_PACKETS)
    prefetch(pool.packets, block * BLOCK_PACKETS + BLOCK_PACKETS - 1)


@inlined
def prefetch_held(conversation: Record, pool: Pool) -> None:
    block = conversation.first_block
    for _ in range(_PREFETCHED_BLOCKS):
        _prefetch_block(block, pool)
        if block == conversation.last_block:  # a giant holds more than its chain does
            break
        block = pool.next_block[block]


@helper
def release(conversation: Record, pool: Pool, out: Array) -> None:
    """Fill `out` with the chain's first packets, in order of arrival, and free their blocks."""
    use, block = pool.use[0], conversation.first_block
    for start in range(0, len(out), BLOCK_PACKETS):
        for place in range(min(BLOCK_PACKETS, len(out) - start)):
            out[np.uint64(start + place)] = pool.packets[block * BLOCK_PACKETS + place]
        pool.free[use.free_blocks] = block
        use.free_blocks += 1
        block = pool.next_block[block]
    conversation.first_block = block
