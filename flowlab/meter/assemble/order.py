"""Puts one conversation's packets in time order, and finds the copies among them."""

from typing import NamedTuple

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.schema.settings import SECOND

DUPLICATE_WINDOW = SECOND // 2000
_USUAL_BUCKETS, _CROWDED = 1024, 8


class DuplicateSearch(NamedTuple):
    """Recent packets, chained by hash: coarse clocks put thousands of them at one instant.

    Each array has room for twice the packets, and for 16 at least.
    """

    newest: Array
    older: Array
    secret: int


@helper
def sort_by_time(packets: Array, spare: Array) -> None:
    """File order breaks ties. Shell's method needs no more memory than `spare[0]`, and likes near order."""
    first_unsorted = 1
    while first_unsorted < len(packets) and not _precedes(
        packets[first_unsorted], packets[first_unsorted - 1]
    ):
        first_unsorted += 1
    if first_unsorted >= len(packets):
        return
    step = 1
    while step < len(packets) // 9:
        step = 3 * step + 1
    while step:
        for index in range(step, len(packets)):
            if _precedes(packets[index], packets[index - step]):
                spare[0] = packets[index]
                at = index
                while at >= step and _precedes(spare[0], packets[at - step]):
                    packets[at] = packets[at - step]
                    at -= step
                packets[at] = spare[0]
        step //= 3


@inlined
def _precedes(one: Record, other: Record) -> bool:
    return bool(one.time < other.time or (one.time == other.time and one.position < other.position))


@helper
def mark_duplicates(packets: Array, before: int, search: DuplicateSearch) -> int:
    """Mark the copies among the packets earlier than `before`. Returns how many are newly marked."""
    buckets = 16
    while buckets < min(len(packets), _USUAL_BUCKETS):
        buckets *= 2
    found, is_through = 0, False
    while (
        not is_through
    ):  # a table that fits in cache nearly always does; if not, start over with a larger one
        marked, is_through = _mark(packets, before, search, buckets)
        found, buckets = found + marked, buckets * _CROWDED
    return found


@inlined
def _mark(packets: Array, before: int, search: DuplicateSearch, buckets: int) -> tuple[int, bool]:
    search.newest[:buckets] = -1
    found = 0
    for index, packet in enumerate(packets):
        if packet.time >= before:
            break
        if packet.is_duplicate:
            continue
        bucket = (
            packet.signature + packet.length + (packet.window << 24)
        ) * search.secret >> 32 & buckets - 1
        other = search.newest[bucket]
        while other >= 0 and packet.time - packets[other].time <= DUPLICATE_WINDOW:
            if _repeats(packet, packets[other]):
                packet.is_duplicate = True
                found += 1
                break
            if index - other > _CROWDED * buckets:
                return found, False
            other = search.older[other]
        else:
            search.older[index] = search.newest[bucket]
            search.newest[bucket] = index
    return found, True


@inlined
def _repeats(one: Record, other: Record) -> bool:
    return bool(
        one.signature == other.signature
        and one.length == other.length
        and one.side == other.side
        and one.flags == other.flags
        and one.window == other.window
    )


@helper
def without_duplicates(packets: Array) -> int:
    """Close the gaps that the marked packets leave, and return how many packets remain."""
    kept = 0
    for index in range(len(packets)):
        if not packets[index].is_duplicate:
            if kept != index:
                packets[kept] = packets[index]
            kept += 1
    return kept
