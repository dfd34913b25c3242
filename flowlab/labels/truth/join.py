"""Find flows among many 5-tuples with time bounds, at a cost that does not grow with their number."""

import os
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.schema.protocols import WITH_PORTS

NOT_LISTED = -1

_SEED = np.uint64(int.from_bytes(os.urandom(8)))  # so that no file can aim at one bucket
_WORDS = 5  # two addresses, then the ports and the protocol
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ENTRY = np.dtype(
    [("hash", "u8"), ("start", "i8"), ("end", "i8"), ("row", "i8"), ("outlasting", "i8")], align=True
)


class Tuples(NamedTuple):
    src: Array
    dst: Array
    src_port: Array
    dst_port: Array
    protocol: Array

    def take(self, rows: Array) -> "Tuples":
        return Tuples._make(column[rows] for column in self)


class Keys(NamedTuple):
    """Tuples with the lower endpoint first, so that both directions have one key."""

    words: Array
    flipped: Array
    hashes: Array


class Index:
    """Rows sorted by hash and start, behind a directory of the hashes' first bits.

    Each bucket also has a byte, with a bit for each value of the next three bits. Those bytes fit in the
    processor's cache, and turn most flows away.
    """

    def __init__(self, tuples: Tuples, starts: Array, ends: Array, *, forward_only: bool) -> None:
        self._seed = _SEED  # kept, because an index may be sent to another process
        self._forward_only = forward_only
        self.keys = self.keys_of(tuples)
        order = np.lexsort((starts, self.keys.hashes))
        self._entries = entries = np.empty(len(order), _ENTRY)
        entries["hash"], entries["row"] = self.keys.hashes[order], order
        entries["start"], entries["end"] = starts[order], ends[order]
        _link(entries)
        bits = max(len(order).bit_length() + 1, 10)
        self._shift = np.uint64(64 - bits)
        buckets, marks = self._places(self.keys)
        sizes = np.bincount(buckets, minlength=1 << bits)
        self._directory = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
        self._marks = np.zeros(1 << bits, np.uint8)
        np.bitwise_or.at(self._marks, buckets, marks)

    def keys_of(self, tuples: Tuples) -> Keys:
        count = len(tuples.src)
        keys = Keys(
            np.empty((count, _WORDS), np.uint64), np.empty(count, np.bool_), np.empty(count, np.uint64)
        )
        pairs = (_constant(addresses, np.uint64) for addresses in tuples[:2])
        _make_keys((*pairs, *(_constant(each, np.int64) for each in tuples[2:])), self._seed, tuple(keys))
        return keys

    def first_rows(self, keys: Keys, firsts: Array, lasts: Array) -> Array:
        """For each key, the first row whose bounds meet the time from `firsts` to `lasts`."""
        buckets, marks = self._places(keys)
        # Looking up every bucket before any search lets the processor wait for many at once.
        likely = np.flatnonzero((self._marks[buckets] & marks) > 0)
        bounds = (likely, self._directory[buckets[likely]], self._directory[buckets[likely] + 1])
        rows = np.full(len(firsts), NOT_LISTED, np.int64)
        listed = (self._entries, self.keys.words, self.keys.flipped, self._forward_only)
        times = (_constant(firsts, np.int64), _constant(lasts, np.int64))
        _probe(listed, tuple(keys), bounds, times, rows)
        return rows

    def _places(self, keys: Keys) -> tuple[Array, Array]:
        bits = (keys.hashes >> (self._shift - np.uint64(3))).view(np.int64)
        return bits >> 3, np.uint8(1) << (bits.astype(np.uint8) & np.uint8(7))


def _constant(values: Array, dtype: type[np.integer]) -> Array:
    """One type for the kernels, wherever the column came from."""
    with np.errstate(invalid="ignore"):  # the caller knows which rows are NaN
        view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _make_keys(tuples: tuple[Array, ...], seed: np.uint64, keys: tuple[Array, ...]) -> None:
    src, dst, src_ports, dst_ports, protocols = tuples
    words, flipped, hashes = keys
    for row in range(len(src)):
        has_ports = protocols[row] in WITH_PORTS
        one = (src[row, 0], src[row, 1], src_ports[row] if has_ports else 0)
        other = (dst[row, 0], dst[row, 1], dst_ports[row] if has_ports else 0)
        flipped[row] = one > other
        if flipped[row]:
            one, other = other, one
        words[row, 0], words[row, 1], words[row, 2], words[row, 3] = one[0], one[1], other[0], other[1]
        words[row, 4] = one[2] << 40 | other[2] << 16 | protocols[row]
        mixed = seed
        for word in range(_WORDS):
            mixed = (mixed ^ mixed >> np.uint64(32) ^ words[row, word]) * _MULTIPLIER
        hashes[row] = mixed


@kernel
def _link(entries: Array) -> None:
    """Point each entry to the nearest earlier one of its hash that ends later, or to -1."""
    for at in range(len(entries)):
        earlier = at - 1 if at and entries[at - 1]["hash"] == entries[at]["hash"] else -1
        while earlier >= 0 and entries[earlier]["end"] <= entries[at]["end"]:
            earlier = entries[earlier]["outlasting"]
        entries[at]["outlasting"] = earlier


@kernel
def _probe(
    listed: tuple[Array, Array, Array, bool],
    keys: tuple[Array, ...],
    bounds: tuple[Array, Array, Array],
    times: tuple[Array, Array],
    rows: Array,
) -> None:
    entries, listed_words, listed_flipped, forward_only = listed
    words, flipped, hashes = keys
    firsts, lasts = times
    for pick, flow in enumerate(bounds[0]):
        low, high = bounds[1][pick], bounds[2][pick]
        at = low + _count_up_to(entries[low:high], hashes[flow], lasts[flow]) - 1
        while at >= low and entries[at]["hash"] == hashes[flow]:
            if entries[at]["end"] < firsts[flow]:
                at = entries[at]["outlasting"]
                continue
            row = entries[at]["row"]
            is_earlier = rows[flow] == NOT_LISTED or row < rows[flow]
            faces_right = not forward_only or listed_flipped[row] == flipped[flow]
            if is_earlier and faces_right and _same(listed_words[row], words[flow]):
                rows[flow] = row
            at -= 1


@inlined
def _count_up_to(entries: Array, key_hash: np.uint64, time: int) -> int:
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) // 2
        entry: Record = entries[middle]
        if entry["hash"] < key_hash or (entry["hash"] == key_hash and entry["start"] <= time):
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _same(one: Array, other: Array) -> bool:
    same = True
    for word in range(_WORDS):
        same &= one[word] == other[word]
    return same
