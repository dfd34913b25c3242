"""Tells the copies that a mirror port or a second tap made from packets that were really sent again.

A survey of each conversation finds its repeats, and tallies how often packets were recorded. A repeat waits
until all conversations have been surveyed some way past it, and is a copy only if that proves it. Every
verdict rests on a fixed span of time, so none depends on when a sweep comes.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel, pasted
from flowlab.kernels.memory import Scratch
from flowlab.meter.assemble.bundles import Bundle
from flowlab.meter.assemble.proof import SLOT, Proof, Recorded, hosts_of, times_recorded
from flowlab.meter.assemble.storage import WorkSpace
from flowlab.meter.decode.records import (
    COPY,
    CROSSES_NETWORKS,
    HAS_ID,
    JUDGED,
    RELAYED,
    REPEAT,
    SYN,
    TELLS,
    TO_GROUP,
    hash_secret,
    wide,
)
from flowlab.schema.settings import SECOND

# How late a copy may come. Within so few packets, a flood's random ids seldom meet by chance.
REACH, REACH_IN_PACKETS = SECOND // 10, 2**14
MOST_SIGHTINGS, MOST_GROUP_SIGHTINGS = 8, 64  # of one packet; a switch sends a broadcast out of every port
NEIGHBOURS, ID_STEP = 16, 1024  # an id counts up if so many packets on either side have ids as near to it
AT_ONCE = SECOND // 100
_SAME_MOMENT = 1000  # converting a file may lose its nanoseconds

# Each is a distance in packets, or 0 for none.
_LINK = np.dtype([("older", "u2"), ("before", "u2"), ("after", "u2")])
_links, _buckets = WorkSpace(_LINK), Scratch(np.int64)


class Search(NamedTuple):
    """Recent packets, chained by hash: coarse clocks put thousands of them at one instant."""

    buckets: Array  # the newest packet of each, by its place among all the packets of a task
    links: Array  # for each of one key's packets: the one before it in its bucket, and the nearest alike
    open_rows: Array  # the latest tally for each side and number of sightings
    secret: int
    taps: int


def search_among(held: Bundle, taps: int) -> Search:
    most = int(held.counts.max(initial=0))
    buckets = _buckets.take(2 << min(most, REACH_IN_PACKETS - 1).bit_length())
    buckets.fill(-1)
    open_rows = np.full(2 * (MOST_GROUP_SIGHTINGS + 1), -1, np.int64)
    return Search(buckets, _links.take(most), open_rows, int(hash_secret()[0]) | 1, taps)


@pasted
def may_repeat(packets: Array) -> bool:
    """Not while each side's ids count up and stay short of a full turn, which spares most of the search."""
    a_id = b_id = -1
    a_turn = b_turn = a_before = b_before = 0  # how far they have come in this stretch, and in the one before
    for index in range(len(packets)):
        packet = packets[np.uint64(index)]
        ip_id, previous = packet.signature & 0xFFFF, b_id if packet.side else a_id
        step = (ip_id - previous - 1 & 0xFFFF) + 1 if previous >= 0 else 0
        a_id, b_id = a_id if packet.side else ip_id, ip_id if packet.side else b_id
        a_turn, b_turn = a_turn + (0 if packet.side else step), b_turn + (step if packet.side else 0)
        if (a_before + a_turn | b_before + b_turn) > 0xFFFF:
            return True
        if index % REACH_IN_PACKETS == REACH_IN_PACKETS - 1:
            a_before, b_before, a_turn, b_turn = a_turn, b_turn, 0, 0
    return False


@pasted
def survey(
    packets: Array,
    key: Record,
    offset: int,
    until: int,
    is_searched: bool,
    search: Search,
    tallies: Array,
    rows: int,
) -> tuple[int, int]:
    """Mark and tally one key's new packets before `until`. They begin `offset` into the task's.

    Returns how many `rows` of tallies there are then, and the time before which all packets are judged.
    """
    first, unjudged = 0, until
    while first < len(packets) and packets[first].marks & (JUDGED | REPEAT):
        unjudged = min(unjudged, packets[first].time) if _waits(packets[first]) else unjudged
        first += 1
    start, first_row = _link_from(packets, first, offset, search) if is_searched else first, rows
    packets, pairs = packets[start:], hosts_of(key)
    for index in range(first - start, len(packets)):
        packet, link = packets[np.uint64(index)], search.links[np.uint64(index)]
        if packet.time >= until:
            break
        if packet.marks & JUDGED:
            continue
        if (is_searched and link.before) or packet.marks & REPEAT:
            packet.marks |= REPEAT
            unjudged = min(unjudged, packet.time)
            continue
        packet.marks |= JUDGED
        sightings = _count_sightings(packets, index, search.links) if is_searched and link.after else 1
        if sightings != 1 and not (sightings and _is_sent_once(packet)):
            continue
        slot, serial = packet.time // SLOT, _serial(packet)
        hosts = (pairs[1] if packet.side else pairs[0]) | wide(packet.marks & TO_GROUP)
        kind = np.uint64(2 * sightings + packet.side)
        row = tallies[np.uint64(max(search.open_rows[kind], 0))]
        if search.open_rows[kind] < first_row or row.slot != slot or row.hosts != hosts:
            row = tallies[rows]
            row.hosts, row.slot, row.sightings = hosts, slot, sightings
            row.packets, row.lowest, row.highest = 0, serial, serial
            search.open_rows[kind], rows = rows, rows + 1
        row.packets += 1
        if sightings > 1:
            row.lowest, row.highest = min(row.lowest, serial), max(row.highest, serial)
            packet.marks |= TELLS
    return rows, unjudged


@helper
def _link_from(packets: Array, first: int, offset: int, search: Search) -> int:
    """Link the alike packets from `first` on, and those in reach before. Returns where the links start."""
    start = first
    while start > 0 and first < len(packets) and _is_in_reach(packets, start - 1, first):
        start -= 1
    packets, offset, links, mask = packets[start:], offset + start, search.links, 15
    while mask < 2 * len(packets):
        mask += mask + 1
    mask &= len(search.buckets) - 1
    for index in range(len(packets)):
        packet, link = packets[np.uint64(index)], links[np.uint64(index)]
        link.older = link.before = link.after = 0
        if packet.marks & (COPY | REPEAT) == COPY:
            continue
        likeness = packet.signature + packet.length + (wide(packet.window) << 24)
        bucket = np.uint64((likeness ^ likeness >> 32) * search.secret >> 32 & mask)
        other = search.buckets[bucket] - offset
        if _is_in_reach(packets, other, index):
            link.older = index - other
            other = _nearest_alike(packets, index, links)
            if other < index and _is_shared(packets[other], packet, search.taps):
                packet.marks |= JUDGED | COPY
                continue
            link.before = links[other].after = index - other
        search.buckets[bucket] = offset + index
    return start


@pasted
def _nearest_alike(packets: Array, index: int, links: Array) -> int:
    """Before this packet and within reach; or else its own index."""
    packet, at = packets[np.uint64(index)], index
    while links[np.uint64(at)].older:
        at -= wide(links[np.uint64(at)].older)
        if not _is_in_reach(packets, at, index):
            break
        if _are_alike(packets[np.uint64(at)], packet):
            return at
    return index


@pasted
def _are_alike(other: Record, packet: Record) -> bool:
    """A frame gets into another network by a router, or at once by a mirror port that tags it."""
    return bool(
        packet.signature == other.signature
        and packet.length == other.length
        and packet.side == other.side
        and packet.flags == other.flags
        and packet.window == other.window
        and (
            packet.network == other.network
            or packet.station != other.station
            or packet.time - other.time <= AT_ONCE
        )
    )


@inlined
def _is_in_reach(packets: Array, earlier: int, later: int) -> bool:
    if earlier < 0 or later - earlier > REACH_IN_PACKETS:
        return False
    return bool(packets[np.uint64(later)].time - packets[np.uint64(earlier)].time <= REACH)


@pasted
def _is_shared(earlier: Record, later: Record, taps: int) -> bool:
    """Two files of one stream hold it at the same moment, as a filtered or converted file does."""
    return bool(later.time - earlier.time < _SAME_MOMENT and (later.position - earlier.position) % taps != 0)


@helper
def _count_sightings(packets: Array, first: int, links: Array) -> int:
    """How often a packet was recorded, or 0 if its repeats go on like a flood's."""
    packet, at, sightings = packets[first], first, 1
    most = MOST_GROUP_SIGHTINGS if packet.marks & TO_GROUP else MOST_SIGHTINGS
    while links[at].after:
        at, sightings = at + wide(links[at].after), sightings + 1
        if sightings > most or not _is_in_reach(packets, first, at):
            return 0
    return sightings


@pasted
def _is_sent_once(packet: Record) -> bool:
    return bool(packet.marks & HAS_ID or packet.flags & SYN or (packet.flags and packet.length))


@pasted
def _serial(packet: Record) -> int:
    """What a real sender changes from one such packet to the next: the IP id, or TCP's sequence number."""
    is_by_id = packet.marks & HAS_ID and not (packet.flags and packet.length)
    return wide(packet.signature if is_by_id else packet.signature >> 32) & 0xFFFF


@kernel
def judge(held: Bundle, until: int, search: Search, proof: Proof) -> int:
    """Give the waiting repeats before `until` their verdicts. Returns how many of them stay."""
    end = staying = 0
    for number in range(len(held.keys)):
        first, end = end, end + wide(held.counts[number])
        packets, offset, first = held.records[first:end], first, 0
        while first < len(packets) and not _waits(packets[first]):
            first += 1
        start = _link_from(packets, first, offset, search)
        staying += _judge_key(packets[start:], held.keys[number], until, search.links, proof)
    return staying


@inlined
def _waits(packet: Record) -> bool:
    return bool(packet.marks & (JUDGED | REPEAT) == REPEAT)


@pasted
def _judge_key(packets: Array, key: Record, until: int, links: Array, proof: Proof) -> int:
    pairs, staying = hosts_of(key), 0
    slot = group = -1
    a_times = b_times = Recorded(1, True)
    for index in range(len(packets)):
        packet = packets[index]
        if packet.time >= until:
            break
        if not _waits(packet):
            continue
        packet.marks |= JUDGED
        if packet.time // SLOT != slot or packet.marks & TO_GROUP != group:
            slot, group = packet.time // SLOT, wide(packet.marks & TO_GROUP)
            a_times = times_recorded(proof, pairs[0] | group, slot)
            b_times = times_recorded(proof, pairs[1] | group, slot)
        at, sightings = index, 1  # back to the latest alike packet that counts
        while links[at].before and (at == index or packets[at].marks & COPY):
            at, sightings = at - wide(links[at].before), sightings + 1
        original = packets[at]
        is_in_reach = at < index and not original.marks & COPY and _is_in_reach(packets, at, index)
        times, is_own = b_times if packet.side else a_times
        is_expected = sightings <= times and (is_own or _fits(packets, index, times, links))
        if is_in_reach and (is_expected or (original.marks & TELLS and _id_counts_up(packets, index))):
            packet.marks |= COPY
            original.marks |= CROSSES_NETWORKS if packet.network != original.network else 0
            original.marks |= RELAYED if packet.station != original.station else 0
        else:
            staying += 1
    return staying


@helper
def _fits(packets: Array, index: int, times: int, links: Array) -> bool:
    """Other senders' number explains a few sightings that it divides, and never a flood."""
    first = index
    for _ in range(MOST_GROUP_SIGHTINGS):
        if not links[first].before:
            break
        first -= wide(links[first].before)
    if packets[first].marks & REPEAT or not _is_in_reach(packets, first, index):
        return False
    sightings = _count_sightings(packets, first, links)
    # A broadcast comes from as many ports as are up.
    return sightings > 0 and (sightings % times == 0 or packets[index].marks & TO_GROUP != 0)


@helper
def _id_counts_up(packets: Array, index: int) -> bool:
    """Whether the other ids that its sender uses around it are all near its own."""
    packet, has_neighbour = packets[index], False
    if not packet.marks & HAS_ID:
        return False
    for other in packets[max(index - NEIGHBOURS, 0) : index + NEIGHBOURS + 1]:
        if other.side == packet.side and other.marks & HAS_ID and -REACH <= other.time - packet.time <= SLOT:
            step = (other.signature - packet.signature) & 0xFFFF
            if ID_STEP < step < 0x10000 - ID_STEP:
                return False
            has_neighbour |= step != 0
    return has_neighbour
