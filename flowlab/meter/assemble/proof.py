"""How many times a sender is recorded, from the tallies of all conversations.

Time is counted in slots. A repeat is weighed by its own slot, the next, and the last two before that had
any tally, so that sparse traffic has evidence too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.kernels.memory import joined
from flowlab.meter.decode.records import STIR, TO_GROUP, wide
from flowlab.schema.settings import CONNECTION_MEMORY, END_OF_TIME, SECOND

SLOT, SLOTS_BACK = 10 * SECOND, 2
OLDEST_SLOT = CONNECTION_MEMORY // SLOT - 1  # a longer silence may part two streams, which share nothing

# So many packets between these hosts were each recorded so many times. Any packet that was recorded once is
# tallied; one that was recorded more often, only if nobody would send it twice.
TALLY = np.dtype(
    [
        ("hosts", "i8"),
        ("slot", "i4"),
        ("packets", "i4"),
        ("lowest", "u2"),  # of their serial numbers
        ("highest", "u2"),
        ("sightings", "u1"),
    ],
    align=True,
)
_NO_ROWS = np.empty(0, TALLY)

# `hosts` has 32 bits of the sender, 31 of the receiver, and whether that is a group. A scope masks it.
# Evidence is sought in each in turn.
_SCOPES = _PAIR, _KIND, _SENDER, _EVERYBODY = -1, TO_GROUP, -1 << 32, 0


class Tallies(NamedTuple):
    """Those of one task. Most are never looked at again."""

    rows: Array
    first_slot: int
    last_slot: int

    @classmethod
    def of(cls, rows: Array) -> "Tallies":
        return cls(rows, int(rows["slot"].min()), int(rows["slot"].max()))


class Proof(NamedTuple):
    tables: tuple[Array, ...]  # for each scope, its tallies by hosts, slot and sightings
    slots: Array
    totals: Array  # room for one window's tallies, by sightings


class Recorded(NamedTuple):
    times: int
    is_own: bool  # shown by the sender's own packets


def proven_until(surveyed: int) -> int:
    """Repeats before this time have all their evidence."""
    return END_OF_TIME if surveyed == END_OF_TIME else (surveyed // SLOT - 1) * SLOT


def still_needed(tallies: Sequence[Tallies], judged_until: int) -> list[Tallies]:
    slots = {slot for each in tallies for slot in (each.first_slot, each.last_slot)}
    earlier = sorted(slot for slot in slots if slot < judged_until // SLOT)[-SLOTS_BACK:]
    return [each for each in tallies if not earlier or each.last_slot >= earlier[0]]


def proof_from(tallies: Sequence[Tallies]) -> Proof:
    """Only a sender that has repeats needs tallies of its own. Each task's are added up first, for memory."""
    repeated = joined(_NO_ROWS, *(_added_up(_chosen(rows, rows["sightings"] > 1)) for rows, _, _ in tallies))
    senders, of_senders, of_all = _distinct(repeated["hosts"] & _SENDER), [_NO_ROWS], [repeated]
    for rows, _, _ in tallies if len(repeated) else ():
        its = rows["hosts"] & _SENDER
        is_theirs = senders.take(np.searchsorted(senders, its), mode="clip") == its
        of_senders.append(_added_up(_chosen(rows, is_theirs)))
        of_all.append(_singles(rows))
    theirs, everybodys = joined(*of_senders), joined(*of_all)
    tables = tuple(_added_up(theirs if scope & _SENDER else everybodys, scope) for scope in _SCOPES)
    totals = np.empty(int(repeated["sightings"].max(initial=1)) + 1, TALLY)
    return Proof(tables, _distinct(everybodys["slot"]), totals)


def _chosen(rows: Array, is_chosen: Array) -> Array:
    return rows.take(np.flatnonzero(is_chosen))


def _singles(rows: Array) -> Array:
    """The packets that were recorded once, for each slot and kind. They are too many for `_added_up`."""
    is_single = rows["sightings"] == 1
    cells = (rows["slot"] << 1 | rows["hosts"].astype(np.int32) & _KIND)[is_single]
    distinct = _distinct(cells)
    singles = np.ones(len(distinct), TALLY)
    singles["slot"], singles["hosts"] = distinct >> 1, distinct & _KIND
    singles["packets"] = np.bincount(np.searchsorted(distinct, cells), rows["packets"][is_single])
    return singles


def _added_up(rows: Array, scope: int = _PAIR) -> Array:
    if not len(rows):
        return rows
    keys = np.stack([rows["sightings"], rows["slot"], rows["hosts"] & scope])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    sums = rows.take(order[starts])
    sums["hosts"] &= scope
    for name, combine in {"packets": np.add, "lowest": np.minimum, "highest": np.maximum}.items():
        sums[name] = combine.reduceat(rows[name][order], starts)
    return sums


def _distinct(values: Array) -> Array:
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


@inlined
def hosts_of(key: Record) -> tuple[int, int]:
    """Those of each side's packets, less the bit for groups."""
    a = ((key.a_high * STIR + (key.a_low >> 32)) * STIR >> 32 ^ key.a_low) & 0xFFFF_FFFF
    b = ((key.b_high * STIR + (key.b_low >> 32)) * STIR >> 32 ^ key.b_low) & 0xFFFF_FFFF
    return wide(a << 32 | b << 1 & 0xFFFF_FFFF), wide(b << 32 | a << 1 & 0xFFFF_FFFF)


@helper
def times_recorded(proof: Proof, hosts: int, slot: int) -> Recorded:
    """The usual number, if most of the sender's packets were recorded more than once.

    Other senders' packets decide only if they all agree, or if a switch floods them alike, as to a group.
    """
    place, beyond = 0, len(proof.slots)
    while place < beyond:
        middle = (place + beyond) // 2
        place, beyond = (middle + 1, beyond) if proof.slots[middle] < slot else (place, middle)
    first_slot = max(wide(proof.slots[max(place - SLOTS_BACK, 0)]), slot - OLDEST_SLOT) if place else slot
    for number in range(len(_SCOPES)):
        scope = _SCOPES[number]
        _add_window(proof.tables[number], hosts & scope, first_slot, slot + 1, proof.totals)
        singles, (repeated, usual) = proof.totals[1].packets, _witnesses(proof.totals)
        is_about_sender = scope & _SENDER != 0
        is_flooded = scope == _KIND and hosts & TO_GROUP != 0
        if repeated > singles and (is_about_sender or is_flooded or not singles):
            return Recorded(usual, is_about_sender)
        if singles and is_about_sender:
            break
    return Recorded(1, True)


@inlined
def _add_window(table: Array, hosts: int, first_slot: int, last_slot: int, totals: Array) -> None:
    for total in totals:
        total.packets, total.lowest, total.highest = 0, 0xFFFF, 0
    at, beyond = 0, len(table)
    while at < beyond:
        middle = (at + beyond) // 2
        row = table[middle]
        is_before = row.hosts < hosts or (row.hosts == hosts and row.slot < first_slot)
        at, beyond = (middle + 1, beyond) if is_before else (at, middle)
    while at < len(table) and table[at].hosts == hosts and table[at].slot <= last_slot:
        row, total, at = table[at], totals[table[at].sightings], at + 1
        total.packets += row.packets
        total.lowest, total.highest = min(total.lowest, row.lowest), max(total.highest, row.highest)


@inlined
def _witnesses(totals: Array) -> tuple[int, int]:
    """How many packets were recorded more than once, and how often most of them were.

    Those that all have one serial number are a tool's, which may well send each twice.
    """
    repeated, most, usual = 0, 0, 1
    for sightings in range(2, len(totals)):
        total = totals[sightings]
        if total.lowest < total.highest:
            repeated += total.packets
            if total.packets > most:
                most, usual = total.packets, sightings
    return repeated, usual
