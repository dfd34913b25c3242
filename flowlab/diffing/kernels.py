"""The three linear-time steps of matching. Rows below `first_new` are old, and the others new."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, helper, kernel

NONE = -1
_MIXERS = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93))


class Spans(NamedTuple):
    """Closed intervals of time."""

    start: Array
    end: Array
    first_new: int


def groups(first: Array, second: Array) -> Array:
    """For each row, the first row that has the same two numbers."""
    slots = np.full(1 << (3 * len(first) // 2).bit_length(), NONE, np.int32)
    found = np.empty(len(first), np.int32)
    _find_groups(first.astype(np.int64, copy=False), second.astype(np.int64, copy=False), slots, found)
    return found


def pair_off(group: Array, rows: Array, first_new: int, partner: Array) -> None:
    """Within each group, make partners of the first old and the first new of `rows`, then the second..."""
    waiting, behind = np.full((2, len(partner)), NONE, np.int32)
    _pair_off(group, rows, first_new, waiting, behind, partner)


def overlaps(group: Array, rows: Array, spans: Spans) -> tuple[Array, Array]:
    """Sweep `rows`, which are in order of start, for flows of one group and both sides that overlap.

    Gives each row one flow that overlaps it, or NONE, and the first row of its chain of overlaps.
    """
    size = len(spans.start)
    tops, below = np.full(2 * size, NONE, np.int32), np.empty(size, np.int32)
    partner, chain = np.full(size, NONE, np.int32), np.arange(size, dtype=np.int32)
    _sweep(group, rows, (spans.start, spans.end, spans.first_new), (tops, below), partner, chain)
    return partner, chain


@kernel
def _find_groups(first: Array, second: Array, slots: Array, found: Array) -> None:
    mask = len(slots) - 1
    for row in range(len(found)):
        mixed = np.uint64(first[row]) * _MIXERS[0]
        mixed = ((mixed ^ (mixed >> np.uint64(32))) + np.uint64(second[row])) * _MIXERS[1]
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIXERS[0]
        slot = np.int64(mixed >> np.uint64(32)) & mask
        while slots[slot] != NONE and (
            first[slots[slot]] != first[row] or second[slots[slot]] != second[row]
        ):
            slot = (slot + 1) & mask
        if slots[slot] == NONE:
            slots[slot] = row
        found[row] = slots[slot]


@kernel
def _pair_off(
    group: Array, rows: Array, first_new: int, waiting: Array, behind: Array, partner: Array
) -> None:
    for row in rows[::-1]:
        if row >= first_new:
            behind[row] = waiting[group[row]]
            waiting[group[row]] = row
    for row in rows:
        match = waiting[group[row]]
        if row < first_new and match != NONE:
            waiting[group[row]] = behind[match]
            partner[row], partner[match] = match, row


@kernel
def _sweep(
    group: Array,
    rows: Array,
    spans: tuple[Array, Array, int],
    stacks: tuple[Array, Array],
    partner: Array,
    chain: Array,
) -> None:
    """Each group has a stack of open flows for each side.

    A new flow joins all that are still open on the other side. They are one chain from then on, so only the
    one that ends last stays on the stack, and a much repeated 5-tuple costs no more than any other.
    """
    start, end, first_new = spans
    tops, below = stacks
    for row in rows:
        own = 2 * np.int64(group[row]) + (row >= first_new)
        longest, other = NONE, tops[own ^ 1]
        while other != NONE:
            if end[other] >= start[row]:
                _join(chain, row, other)
                if partner[other] == NONE:
                    partner[other] = row
                if longest == NONE or end[other] > end[longest]:
                    longest = other
            other = below[other]
        partner[row] = tops[own ^ 1] = longest
        if longest != NONE:
            below[longest] = NONE
        below[row], tops[own] = tops[own], row
    for row in rows:
        chain[row] = _root(chain, row)


@helper
def _join(chain: Array, row: int, other: int) -> None:
    first, second = _root(chain, row), _root(chain, other)
    chain[max(first, second)] = min(first, second)


@helper
def _root(chain: Array, row: int) -> int:
    while chain[row] != row:
        chain[row] = chain[chain[row]]
        row = chain[row]
    return row
