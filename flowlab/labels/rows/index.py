"""Find flows among many 5-tuples with time bounds, at a cost that hardly grows with their number."""

import os
from typing import NamedTuple

import numpy as np

from flowlab.base.hashing import hashed
from flowlab.kernels.compiled import Array, inlined, kernel
from flowlab.schema.protocols import WITH_PORTS

NOT_LISTED = -1
BLOCK = 1 << 17  # rows at a time, where a whole table's temporaries would be too large

_SEED = np.uint64(int.from_bytes(os.urandom(8)) | 1)  # so that no file can aim at one bucket
_NO_ROW = 2**31 - 1


class Tuples(NamedTuple):
    src: Array
    dst: Array
    src_port: Array
    dst_port: Array
    protocol: Array
    vlans: Array  # from `vlan_key`; 0 where the truth tells no VLANs apart

    @classmethod
    def of(cls, src: Array, dst: Array, src_port: Array, dst_port: Array, protocol: Array) -> "Tuples":
        """In small types, and with port 0 for the protocols that have none."""
        with np.errstate(invalid="ignore"):  # the caller knows which rows are NaN
            has_ports = np.logical_or.reduce([protocol == number for number in WITH_PORTS])
            ports = (np.where(has_ports, each.astype(np.uint16), 0) for each in (src_port, dst_port))
            return cls._make((src, dst, *ports, protocol.astype(np.uint16), np.zeros(len(src), np.uint32)))

    def take(self, rows: Array | slice) -> "Tuples":
        return Tuples._make(column[rows] for column in self)

    def backwards(self) -> "Tuples":
        return Tuples(self.dst, self.src, self.dst_port, self.src_port, self.protocol, self.vlans)

    def equals(self, other: "Tuples") -> Array:
        same = (self.src == other.src).all(axis=1) & (self.dst == other.dst).all(axis=1)
        return np.asarray(same & np.logical_and.reduce([self[at] == other[at] for at in (2, 3, 4, 5)]))


def vlan_key(outer: Array, inner: Array) -> Array:
    return np.asarray(outer.astype(np.uint32) << 12 | inner.astype(np.uint32))


class IndexedRows(NamedTuple):
    """The lowest of `ranks`, which is by kind, wins, and then the first row."""

    tuples: Tuples
    starts: Array
    ends: Array
    kinds: Array
    ranks: Array


class Hits(NamedTuple):
    """For each flow, rows or NOT_LISTED."""

    row: Array
    rival: Array  # the best row of another kind


class Index:
    """Rows sorted by hash, kind and start, behind a directory of the hashes' first bits.

    The rows of one hash and kind form a Fenwick tree: the nth also sums up the `n & -n` rows that end with
    it, by their latest end and their first row. So a search passes over most rows, however they overlap.
    """

    def __init__(self, rows: IndexedRows, *, forward_only: bool) -> None:
        self._seed = _SEED  # kept, because an index may be sent to another process
        self._forward_only = forward_only
        self._listed = (rows.starts, rows.ends, rows.kinds, rows.ranks)
        self._tuples = rows.tuples
        hashes = np.empty(len(rows.starts), np.uint64)
        for start in range(0, len(hashes), BLOCK):
            hashes[start : start + BLOCK] = self.hashes_of(rows.tuples.take(slice(start, start + BLOCK)))
        self.order = np.lexsort((rows.starts, rows.kinds, hashes)).astype(np.int32)
        self._hashes = hashes = hashes[self.order]
        bits = max(len(hashes).bit_length() - 1, 12)
        self._shift = np.uint64(64 - bits)
        firsts = np.searchsorted(hashes, np.arange(1 << bits, dtype=np.uint64) << self._shift)
        self._directory = np.append(firsts, len(hashes)).astype(np.int32)
        self._tree = (hashes, self.order, rows.ends[self.order], self.order.copy())
        _sum_up(self._tree, _constant(rows.kinds))

    def hashes_of(self, tuples: Tuples) -> Array:
        """Both directions have one hash, unless the index is forward only."""
        one, other = (
            hashed(host[:, 0] * self._seed + host[:, 1] + self._seed, port, self._seed)
            for host, port in ((tuples.src, tuples.src_port), (tuples.dst, tuples.dst_port))
        )
        ends = (one, other) if self._forward_only else (one + other,)
        return hashed(*ends, tuples.vlans.astype(np.uint64) << 16 | tuples.protocol)

    def rows_with(self, hashes: Array, most: int = _NO_ROW) -> tuple[Array, Array]:
        """Pairs of a place in `hashes` and a row with that hash, up to `most` for each place."""
        starts = np.searchsorted(self._hashes, hashes)
        counts = np.minimum(np.searchsorted(self._hashes, hashes, "right") - starts, most)
        places = np.repeat(np.arange(len(hashes)), counts)
        within = np.arange(len(places)) - (counts.cumsum() - counts)[places]
        return places, self.order[starts[places] + within]

    def search(self, tuples: Tuples, firsts: Array, lasts: Array) -> Hits:
        """The rows with these tuples whose bounds meet the time from `firsts` to `lasts`."""
        hashes = self.hashes_of(tuples)
        buckets = (hashes >> self._shift).view(np.int64)
        hits = Hits(*np.full((2, len(hashes)), NOT_LISTED, np.int64))
        bounds = (self._directory[buckets].astype(np.int64), self._directory[buckets + 1].astype(np.int64))
        times = (_constant(firsts, np.int64), _constant(lasts, np.int64))
        _probe(self._tree, tuple(map(_constant, self._listed)), hashes, bounds, times, tuple(hits))
        found = np.flatnonzero(hits.row != NOT_LISTED)
        sought, listed = tuples.take(found), self._tuples.take(hits.row[found])
        collisions = found[~(sought.equals(listed) | sought.equals(listed.backwards()))]
        hits.row[collisions] = hits.rival[collisions] = NOT_LISTED
        return hits


def _constant(values: Array, dtype: type[np.integer] | None = None) -> Array:
    """One type for the kernels, wherever the column came from."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _sum_up(tree: tuple[Array, ...], kinds: Array) -> None:
    hashes, order, latest_ends, first_rows = tree
    low = np.int64(0)
    while low < len(order):
        size = np.int64(1)
        while low + size < len(order) and hashes[low + size] == hashes[low]:
            if kinds[order[low + size]] != kinds[order[low]]:
                break
            size += 1
        for child in range(1, size):
            parent = child + (child & -child)
            if parent <= size:
                latest_ends[low + parent - 1] = max(
                    latest_ends[low + parent - 1], latest_ends[low + child - 1]
                )
                first_rows[low + parent - 1] = min(first_rows[low + parent - 1], first_rows[low + child - 1])
        low += size


@kernel
def _probe(
    tree: tuple[Array, Array, Array, Array],
    listed: tuple[Array, ...],
    hashes: Array,
    bounds: tuple[Array, Array],
    times: tuple[Array, Array],
    hits: tuple[Array, ...],
) -> None:
    listed_hashes, order = tree[0], tree[1]
    starts, ends, kinds, ranks = listed
    rows, rivals = hits
    for flow in range(len(hashes)):
        low, high = bounds[0][flow], bounds[1][flow]
        low += _count_below(listed_hashes[low:high], hashes[flow], False)
        high = low + _count_below(listed_hashes[low:high], hashes[flow], True)
        while low < high:
            size = _count_up_to(kinds, order[low:high], kinds[order[low]])
            begun = _count_up_to(starts, order[low : low + size], times[1][flow])
            row = _first_lasting(tree, ends, low, begun, times[0][flow])
            if row != _NO_ROW and _beats(row, rows[flow], kinds, ranks):
                rows[flow], rivals[flow] = row, rows[flow]
            elif row != _NO_ROW and _beats(row, rivals[flow], kinds, ranks):
                rivals[flow] = row
            low += size


@inlined
def _count_below(values: Array, limit: np.uint64, or_equal: bool) -> int:
    """numba's own `searchsorted` needs its reference counting."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] < limit or (or_equal and values[middle] == limit):
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _count_up_to(values: Array, rows: Array, limit: int) -> int:
    """`rows` are in the order of their values."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        if values[rows[middle]] <= limit:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _first_lasting(
    tree: tuple[Array, Array, Array, Array], ends: Array, low: int, count: int, time: int
) -> int:
    """Of the `count` entries from `low`, the first row that lasts until `time`."""
    _, order, latest_ends, first_rows = tree
    best = _NO_ROW
    while count:
        at = low + count - 1
        if latest_ends[at] < time or first_rows[at] >= best:
            count -= count & -count
        elif ends[first_rows[at]] >= time:
            best = int(first_rows[at])
        else:
            best = min(best, int(order[at])) if ends[order[at]] >= time else best
            count -= 1
    return best


@inlined
def _beats(row: int, other: int, kinds: Array, ranks: Array) -> bool:
    return other == NOT_LISTED or (ranks[kinds[row]], row) < (ranks[kinds[other]], other)
