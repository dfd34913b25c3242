"""Records grouped by key, and keys dealt into shards. Shards share nothing, so each is assembled alone."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, helper, inlined, kernel
from flowlab.kernels.prefetch import prefetch
from flowlab.meter.assemble.storage import WorkSpace
from flowlab.meter.decode.records import KEY, hash_secret, key_hash, same_key, wide

SHARDS = 1024

# Unlike the tables' secret this one is fixed, because a flow's shard decides which part it is written to.
_SHARD_SECRET = np.array([pow(3, 99 + n, 2**63) for n in range(10)], np.int64)
_SLOT = np.dtype([("hash", "u4"), ("number", "u4")])  # number counts from 1; 0 marks an empty slot
_PREFETCH_DISTANCE, _FIT_IN_CACHE = 16, 2048
_slots, _keys, _numbers, _totals = (
    WorkSpace(np.int64),
    WorkSpace(KEY),
    WorkSpace(np.uint32),
    WorkSpace(np.int64),
)

NewArray = Callable[[int, np.dtype], Array]


class Bundle(NamedTuple):
    """Each key is followed, in `records`, by `counts` packets or connections."""

    keys: Array
    counts: Array
    records: Array


class Dealt(NamedTuple):
    """A bundle in order of shard, and where each shard starts in it."""

    bundle: Bundle
    key_starts: Array
    record_starts: Array

    @classmethod
    def of(cls, bundle: Bundle) -> "Dealt":
        starts = np.zeros((2, SHARDS + 1), np.int64)
        _count_by_shard(bundle, starts[0, 1:], starts[1, 1:])
        return cls(bundle, *starts.cumsum(axis=1))

    def shards(self, start: int, stop: int) -> Bundle:
        keys, counts, records = self.bundle
        its = slice(self.key_starts[start], self.key_starts[stop])
        return Bundle(keys[its], counts[its], records[self.record_starts[start] : self.record_starts[stop]])


class _Table(NamedTuple):
    slots: Array
    keys: Array  # in order of first appearance, so that nothing depends on the secret
    secret: Array


def gathered(kinds: Sequence[list[Bundle]], new: NewArray) -> list[Bundle]:
    """One bundle for each kind of record. All have the same keys, each once and in order of shard.

    It empties the lists, so that each part's memory is free as soon as it has been copied.
    """
    most = sum(len(part.keys) for parts in kinds for part in parts)
    slots = _slots.take(1 << (most + most // 2).bit_length())
    slots.fill(0)
    table, numbers = _Table(slots.view(_SLOT), _keys.take(most), hash_secret()), _numbers.take(most)
    ends = pairwise(accumulate((len(part.keys) for parts in kinds for part in parts), initial=0))
    numbered = [[(part, numbers[slice(*next(ends))]) for part in parts] for parts in kinds]
    for kind in kinds:
        kind.clear()
    distinct = 0
    for parts in numbered:
        for part, its_numbers in parts:
            distinct = _number(part.keys, its_numbers, table, distinct)

    keys, (ranks, starts, cursors) = new(distinct, KEY), _totals.take(3 * distinct).reshape(3, -1)
    _order_by_shard(table.keys[:distinct], _SHARD_SECRET, np.zeros(SHARDS, np.int64), ranks, keys)
    bundles = []
    for parts in numbered:
        cursors.fill(0)
        for part, its_numbers in parts:
            _add_up(part.counts, its_numbers, cursors)
        counts = new(distinct, np.dtype(np.uint32))
        records = new(_lay_out(ranks, counts, starts, cursors), parts[0][0].records.dtype)
        parts.reverse()
        while parts and len(records):
            _place(*parts.pop(), cursors, records)
        bundles.append(Bundle(keys, counts, records))
    return bundles


def tails(bundle: Bundle, lengths: Array, new: NewArray) -> Bundle:
    """A copy of the last `lengths` records of each key, without the keys that this leaves empty."""
    keys = int(np.count_nonzero(lengths))
    kept = Bundle(
        new(keys, KEY), new(keys, np.dtype(np.uint32)), new(int(lengths.sum()), bundle.records.dtype)
    )
    if keys:
        _copy_tails(bundle, lengths, kept)
    return kept


@kernel
def _number(keys: Array, numbers: Array, table: _Table, distinct: int) -> int:
    """Find each key's place in the table, adding it if it is new. Returns how many the table then has."""
    slots, mask = table.slots, len(table.slots) - 1
    for index in range(len(keys)):
        numbers[index] = key_hash(keys[index], table.secret)  # gives way to the number below
    soon, later = numbers[_PREFETCH_DISTANCE:], numbers[2 * _PREFETCH_DISTANCE :]
    for index in range(len(keys)):
        if distinct > _FIT_IN_CACHE and index < len(later):
            prefetch(slots, later[index] & mask)
            prefetch(table.keys, wide(slots[soon[index] & mask].number) - 1)
        key, hashed = keys[index], numbers[index]
        at = np.uint32(hashed & mask)  # an unsigned index spares numba's test for a negative one
        while slots[at].number and not (
            slots[at].hash == hashed and same_key(table.keys[np.uint32(slots[at].number - 1)], key)
        ):
            at = np.uint32(at + 1 & mask)
        if not slots[at].number:
            table.keys[distinct] = key
            distinct += 1
            slots[at].hash, slots[at].number = hashed, distinct
        numbers[index] = slots[at].number - 1
    return distinct


@kernel
def _order_by_shard(keys: Array, secret: Array, starts: Array, ranks: Array, ordered: Array) -> None:
    for key in keys:
        key.shard = key_hash(key, secret) % SHARDS
        starts[key.shard] += 1
    _to_starts(starts, starts)
    for number in range(len(keys)):
        key = keys[number]
        ranks[number] = starts[key.shard]
        ordered[ranks[number]] = key
        starts[key.shard] += 1


@helper
def _to_starts(counts: Array, starts: Array) -> int:
    total = 0
    for index in range(len(counts)):
        starts[index], total = total, total + wide(counts[index])
    return total


@kernel
def _add_up(counts: Array, numbers: Array, totals: Array) -> None:
    for index in range(len(numbers)):
        totals[numbers[index]] += counts[index]


@kernel
def _lay_out(ranks: Array, counts: Array, starts: Array, totals: Array) -> int:
    """Fill `counts` by rank, and turn each key's total into the place of its first record."""
    for number in range(len(ranks)):
        counts[ranks[number]] = totals[number]
    total = _to_starts(counts, starts)
    for number in range(len(ranks)):
        totals[number] = starts[ranks[number]]
    return total


@kernel
def _place(part: Bundle, numbers: Array, cursors: Array, records: Array) -> None:
    source, soon = 0, numbers[_PREFETCH_DISTANCE:]
    for index in range(len(numbers)):
        if len(cursors) > _FIT_IN_CACHE and index < len(soon):
            prefetch(records, cursors[soon[index]])
        target, count = cursors[numbers[index]], wide(part.counts[index])
        _copy(part.records, source, records, target, count)
        cursors[numbers[index]], source = target + count, source + count


@kernel
def _copy_tails(bundle: Bundle, lengths: Array, kept: Bundle) -> None:
    end = keys = records = 0
    for index in range(len(lengths)):
        end, length = end + wide(bundle.counts[index]), wide(lengths[index])
        if length:
            kept.keys[keys], kept.counts[keys] = bundle.keys[index], length
            _copy(bundle.records, end - length, kept.records, records, length)
            keys, records = keys + 1, records + length


@inlined
def _copy(source: Array, source_start: int, target: Array, target_start: int, count: int) -> None:
    for index in range(count):
        target[np.uint64(target_start + index)] = source[np.uint64(source_start + index)]


@kernel
def _count_by_shard(bundle: Bundle, keys: Array, records: Array) -> None:
    for index in range(len(bundle.keys)):
        shard = bundle.keys[index].shard
        keys[shard] += 1
        records[shard] += bundle.counts[index]
