"""Tells the copies that a mirror port or a second tap made from packets that were really sent again.

A verdict rests on the packets within `REACH` of it alone, so it never depends on when a sweep comes.
docs/flows.md gives the rules in words.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.kernels.memory import Scratch
from flowlab.meter.decode.records import BARE, COPY, CROSSES_NETWORKS, JUDGED, TO_GROUP, hash_secret, wide
from flowlab.schema.settings import SECOND

REACH, REACH_IN_PACKETS = SECOND // 10, 2**17  # for a copy from another place, as one hop on
NEAR = SECOND // 2000  # for a copy from the same place
MOST_SIGHTINGS, MOST_GROUP_SIGHTINGS = 8, 64  # of one packet; a switch sends a broadcast out of every port
NEIGHBOURS = 8  # packets on either side, which show whether a place records everything twice
_SAME_MOMENT = 1000  # slices that overlap share their packets to the microsecond
_CLOCK_TICKS = 2000  # gaps that differ by less tell nothing, as most captures count microseconds

_NONE = -1
_LINK = np.dtype(
    [
        ("older", "i4"),  # in the same bucket
        ("before", "i4"),  # the nearest alike packets
        ("after", "i4"),
        ("original", "i4"),  # the latest alike packet that is no copy, this one included
    ]
)
_RING = 4 * REACH_IN_PACKETS
_links, _buckets = Scratch(_LINK), Scratch(np.int64)


class Search(NamedTuple):
    """Recent packets, chained by hash: coarse clocks put thousands of them at one instant."""

    buckets: Array  # the newest packet of each, by its place among all the packets of a sweep
    links: Array  # a ring, by place among one key's packets
    train: Array  # one packet and its alike neighbours
    secret: int


def search_among(packets: int) -> Search:
    buckets = _buckets.take(1 << min(packets, 2 * REACH_IN_PACKETS - 1).bit_length())
    buckets.fill(_NONE)
    train = np.empty(2 * MOST_GROUP_SIGHTINGS + 1, np.int64)
    return Search(buckets, _links.take(_RING), train, int(hash_secret()[0]) | 1)


@helper
def mark_copies(packets: Array, offset: int, until: int, search: Search) -> None:
    """Judge the packets earlier than `until`. They are one key's, sorted, and `offset` into the sweep's."""
    first = 0
    while first < len(packets) and packets[first].marks & JUDGED:
        first += 1
    if first == len(packets) or packets[first].time >= until:
        return
    start = first
    while start and _is_in_reach(packets, start - 1, first):
        start -= 1
    mask, linked, oldest = _bucket_count(packets, len(search.buckets)) - 1, start, start
    for index in range(start, len(packets)):
        packet = packets[np.uint64(index)]
        if packet.time >= until:
            break
        while linked < len(packets) and _is_in_reach(packets, index, linked):
            while not _is_in_reach(packets, oldest, linked):
                oldest += 1
            _link(packets, linked, offset, oldest, mask, search)
            linked += 1
        link = _link_of(index, search)
        original = _NONE if link.before == _NONE else wide(_link_of(link.before, search).original)
        if original != _NONE and not packet.marks & JUDGED and _is_copy(packets, index, original, search):
            packet.marks |= COPY
            if packet.network != packets[original].network:
                packets[original].marks |= CROSSES_NETWORKS
        link.original = original if packet.marks & COPY else index
        packet.marks |= JUDGED


@inlined
def _bucket_count(packets: Array, most: int) -> int:
    """Few enough to stay in the cache, and enough that even one great burst makes no long chains."""
    in_reach = len(packets) // ((packets[len(packets) - 1].time - packets[0].time) // REACH + 1)
    count = 16
    while count < max(16 * in_reach, len(packets) // 32):
        count *= 2
    return min(count, most)


@inlined
def _link_of(index: int, search: Search) -> Record:
    return search.links[np.uint64(index & _RING - 1)]


@inlined
def _is_in_reach(packets: Array, earlier: int, later: int) -> bool:
    gap = packets[np.uint64(later)].time - packets[np.uint64(earlier)].time
    return bool(gap <= REACH and later - earlier <= REACH_IN_PACKETS)


@inlined
def _link(packets: Array, index: int, offset: int, oldest: int, mask: int, search: Search) -> None:
    packet, link = packets[np.uint64(index)], _link_of(index, search)
    likeness = packet.signature + packet.length + (wide(packet.window) << 24)
    bucket = np.uint64((likeness ^ likeness >> 32) * search.secret >> 32 & mask)
    other = link.older = max(search.buckets[bucket] - offset, _NONE)
    search.buckets[bucket] = offset + index
    link.before = link.after = _NONE
    while other >= oldest:
        if _are_alike(packet, packets[other]):
            link.before, _link_of(other, search).after = other, index
            return
        other = wide(_link_of(other, search).older)


@inlined
def _are_alike(one: Record, other: Record) -> bool:
    return bool(
        one.signature == other.signature
        and one.length == other.length
        and one.side == other.side
        and one.flags == other.flags
        and one.window == other.window
    )


@helper
def _is_copy(packets: Array, index: int, original: int, search: Search) -> bool:
    packet, first = packets[index], packets[original]
    is_near = packet.time - first.time <= NEAR
    if not _is_in_reach(packets, original, index) or (packet.place == first.place and not is_near):
        return False
    most = MOST_GROUP_SIGHTINGS if packet.marks & TO_GROUP else MOST_SIGHTINGS
    own, length = _find_train(packets, index, most, search)
    is_same_place = _are_at_one_place(packet, first)
    if length <= most:
        may_be_burst = is_same_place and packet.marks & BARE != 0 and packet.time - first.time >= _SAME_MOMENT
        return not (may_be_burst and _has_single_neighbour(packets, index, search))
    train = search.train[:length]
    if is_same_place:
        return _comes_in_pairs(packets, train, own)
    return _count_places(packets, train) <= MOST_SIGHTINGS


@inlined
def _are_at_one_place(one: Record, other: Record) -> bool:
    return bool(one.place == other.place and one.network == other.network)


@helper
def _has_single_neighbour(packets: Array, index: int, search: Search) -> bool:
    """TCP really sends bursts of equal RSTs and ACKs. A mirror would repeat their neighbours too."""
    packet = packets[index]
    for at in range(max(index - NEIGHBOURS, 0), min(index + NEIGHBOURS + 1, len(packets))):
        other = packets[at]
        is_senders = other.side == packet.side and _are_at_one_place(other, packet)
        if is_senders and abs(other.time - packet.time) <= REACH - NEAR and _is_single(packets, at, search):
            return True
    return False


@inlined
def _is_single(packets: Array, index: int, search: Search) -> bool:
    """Whether its place shows it only once."""
    packet = packets[index]
    own, length = _find_train(packets, index, MOST_SIGHTINGS, search)
    for place in range(length):
        other = packets[search.train[place]]
        if place != own and _are_at_one_place(other, packet) and abs(other.time - packet.time) <= NEAR:
            return False
    return True


@inlined
def _find_train(packets: Array, index: int, most: int, search: Search) -> tuple[int, int]:
    """List up to `most` alike packets on either side. Returns this one's place among them, and how many."""
    at, own = index, 0
    while own < most:
        before = wide(_link_of(at, search).before)
        if before == _NONE or not _is_in_reach(packets, before, index):
            break
        at, own = before, own + 1
    length = 0
    while at != _NONE and length <= own + most:
        search.train[length] = at
        at, length = wide(_link_of(at, search).after), length + 1
    return own, length


@inlined
def _comes_in_pairs(packets: Array, train: Array, own: int) -> bool:
    """Whether short and long gaps take turns, a short one before this packet: a flood, mirrored."""
    longest_short, shortest_long = 0, REACH
    for place in range(1, len(train)):
        gap = packets[train[place]].time - packets[train[place - 1]].time
        if (place - own) % 2:
            shortest_long = min(shortest_long, gap)
        else:
            longest_short = max(longest_short, gap)
    return 2 * longest_short + _CLOCK_TICKS < shortest_long


@inlined
def _count_places(packets: Array, train: Array) -> int:
    """A flood that makes up its TTL or its MAC address seems to come from everywhere."""
    count = 0
    for place in range(len(train)):
        packet, first = packets[train[place]], 0
        while not _are_at_one_place(packets[train[first]], packet):
            first += 1
        count += first == place
    return count
