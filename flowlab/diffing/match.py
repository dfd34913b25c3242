"""Which flows of two sources are the same traffic: those of one conversation that overlap in time."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from flowlab.diffing.kernels import NONE, Spans, groups, overlaps, pair_off
from flowlab.diffing.sides import Sides
from flowlab.kernels.compiled import Array
from flowlab.schema.settings import SECOND

_ZONE_STEP = 15 * 60 * SECOND
_ENOUGH_FOR_A_SHIFT = 5  # conversations


class Boundary(IntEnum):
    """Every row of either side is exactly one of these."""

    SAME = 0
    RESIZED = 1
    SPLIT = 2
    MERGED = 3
    REGROUPED = 4
    ONLY_OLD = 5
    ONLY_NEW = 6
    UNIDENTIFIED = 7


@dataclass(frozen=True)
class Matching:
    """By row, the old rows first."""

    boundary: Array
    partner: Array  # a flow on the other side that overlaps it, or NONE
    group: Array  # shared by the flows of one split, merge or regrouping
    ascending: Array  # its direction; partners that differ here are reversed
    clock_shift_ns: int | None  # new less old, if that is why flows found no partner


def match(sides: Sides, classes: list[Array]) -> Matching:
    """`classes` holds each row's class, the finest naming first."""
    conversation, ascending = _conversations(sides)
    identified = sides.identified()
    # Among equal candidates, a flow takes one of its own class and direction: no change is made up.
    likenesses = [(classes[0] * 2 + ascending) * 2 + sides.flags("attempted"), *classes, ascending]
    partner = _identical_partners(sides, conversation, identified, likenesses)
    boundary = np.where(identified, Boundary.SAME, Boundary.UNIDENTIFIED).astype(np.int8)

    spans = Spans(sides.starts(), sides.latest_ends(), sides.first_new)
    rest = np.flatnonzero(identified & (partner == NONE)).astype(np.int32)
    rest = rest[np.argsort(spans.start[rest], kind="stable")]
    overlapping, chain = overlaps(conversation, rest, spans)
    partner[rest] = overlapping[rest]
    boundary[rest] = _boundaries(rest, chain[rest], sides.first_new)
    regrouped = rest[boundary[rest] == Boundary.REGROUPED]
    for likeness in reversed(likenesses):
        alike, _ = overlaps(_within(regrouped, conversation, likeness), regrouped, spans)
        partner[alike != NONE] = alike[alike != NONE]

    alone = rest[partner[rest] == NONE]
    return Matching(boundary, partner, chain, ascending, _clock_shift(alone, conversation, spans))


def _conversations(sides: Sides) -> tuple[Array, Array]:
    source, destination = sides.endpoints()
    return groups(np.minimum(source, destination), np.maximum(source, destination)), source <= destination


def _identical_partners(
    sides: Sides, conversation: Array, identified: Array, likenesses: list[Array]
) -> Array:
    """These pair off first, or a coarse clock would chain together flows that only reuse their ports."""
    slot = groups(groups(conversation, sides.starts() // sides.resolution), sides.extents())
    partner = np.full(len(sides), NONE, np.int32)
    rows = np.flatnonzero(identified).astype(np.int32)
    crowded = rows[np.bincount(slot)[slot[rows]] > 2] if len(rows) else rows
    for likeness in likenesses:
        pair_off(_within(crowded, slot, likeness), crowded, sides.first_new, partner)
        crowded = crowded[partner[crowded] == NONE]
    pair_off(slot, rows[partner[rows] == NONE], sides.first_new, partner)
    return partner


def _within(rows: Array, group: Array, likeness: Array) -> Array:
    """The groups of these rows, divided further by likeness."""
    finer = np.zeros(len(group), np.int32)
    finer[rows] = groups(group[rows], likeness[rows])
    return finer


def _boundaries(rows: Array, chains: Array, first_new: int) -> Array:
    size = int(chains.max(initial=0)) + 1
    old, new = (
        np.bincount(chains[side], minlength=size).clip(max=2).astype(np.int8)[chains]
        for side in (rows < first_new, rows >= first_new)
    )
    by_counts = [
        [Boundary.SAME, Boundary.ONLY_NEW, Boundary.ONLY_NEW],
        [Boundary.ONLY_OLD, Boundary.RESIZED, Boundary.SPLIT],
        [Boundary.ONLY_OLD, Boundary.MERGED, Boundary.REGROUPED],
    ]
    return np.array(by_counts, np.int8)[old, new]


def _clock_shift(alone: Array, conversation: Array, spans: Spans) -> int | None:
    """A wrong time zone leaves the same conversations on both sides, all apart by the same whole hours."""
    partner = np.full(len(conversation), NONE, np.int32)
    pair_off(conversation, alone, spans.first_new, partner)
    old = np.flatnonzero(partner[: spans.first_new] != NONE)
    if len(old) < max(_ENOUGH_FOR_A_SHIFT, min(spans.first_new, len(partner) - spans.first_new) // 10):
        return None
    steps = np.rint((spans.start[partner[old]] - spans.start[old]) / _ZONE_STEP).astype(np.int64)
    candidates, votes = np.unique(steps, return_counts=True)
    shift = int(candidates[votes.argmax()]) * _ZONE_STEP
    return shift if shift and 2 * votes.max() > len(old) else None
