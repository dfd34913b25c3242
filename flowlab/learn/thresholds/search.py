"""Exact threshold search. A score at or above the threshold alerts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowlab.kernels.compiled import Array


@dataclass(frozen=True)
class Curve:
    """The errors of every cut through the observed scores. Cut i alerts on `scores[i:]`."""

    scores: Array  # distinct and ascending
    missed: Array  # by cut: the summed cost of the attacks below it
    false_alarms: Array  # by cut: the number of benign flows above it

    @classmethod
    def of(cls, scores: Array, benign: Array, miss_cost: Array) -> "Curve":
        """For each score, the benign flows that have it, and what it costs to miss the attacks that do."""
        distinct, place = np.unique(scores, return_inverse=True)
        missed = np.bincount(place, miss_cost, len(distinct))
        silenced = np.bincount(place, benign, len(distinct)).astype(np.int64)
        below = np.append(0, silenced.cumsum())
        return cls(distinct, np.append(0.0, missed.cumsum()), below[-1] - below)

    def cost(self, fp_cost: float) -> Array:
        total: Array = self.missed + fp_cost * self.false_alarms
        return total

    def cut_at(self, thresholds: Array | float) -> Array:
        return np.asarray(np.searchsorted(self.scores, thresholds))

    def threshold(self, cut: int, anchor: float) -> float:
        """Any threshold in the gap below `scores[cut]` makes the same cut, but new flows will fall there.

        So take `anchor` if it lies in the gap, and otherwise the middle.
        """
        if cut == self.cut_at(anchor):
            return anchor
        if cut == 0:
            return float(self.scores[0])
        below = float(self.scores[cut - 1])
        above = float(self.scores[cut]) if cut < len(self.scores) else 1.0
        return max((below + above) / 2, math.nextafter(below, math.inf))


def cheapest(curve: Curve, fp_cost: float, anchor: float) -> float:
    """The threshold of least total cost; of several, the one nearest to `anchor`."""
    cost = curve.cost(fp_cost)
    cuts = np.flatnonzero(cost == cost.min())
    return curve.threshold(int(cuts[np.abs(cuts - curve.cut_at(anchor)).argmin()]), anchor)


def lowest_within(scores: Array, counts: Array, false_alarms: int) -> float:
    """The middle of the lowest gap above which at most so many of these benign flows lie.

    The scores have no upper limit, and the gap above them all is taken to be 1 wide.
    """
    curve = Curve.of(scores, counts, np.zeros(len(scores)))
    cut = max(1, int(np.argmax(curve.false_alarms <= false_alarms)))
    below, above = np.append(curve.scores, curve.scores[-1] + 1)[cut - 1 : cut + 1]
    return max(float(below + above) / 2, math.nextafter(below, math.inf))


def within_budget(curves: Sequence[Curve], budget: int, anchors: Sequence[float]) -> list[float]:
    """A threshold for each curve, so that together they miss least with at most `budget` false alarms.

    This is a multiple-choice knapsack, solved exactly. Of equal misses, the fewest false alarms win.
    """
    choices = [_useful_cuts(curve, budget) for curve in curves]
    if len(curves) == 1:
        return [curves[0].threshold(int(choices[0][0]), anchors[0])]
    most = sum(int(curve.false_alarms[cuts[0]]) for curve, cuts in zip(curves, choices, strict=True))
    least_missed = np.zeros(min(budget, most) + 1)  # by false alarms allowed
    picks = []
    for curve, cuts in zip(curves, choices, strict=True):
        least_missed, pick = _add_curve(least_missed, curve, cuts)
        picks.append(pick)
    left = int(least_missed.argmin())
    thresholds = []
    for curve, pick, anchor in zip(curves[::-1], picks[::-1], anchors[::-1], strict=True):
        thresholds.append(curve.threshold(int(pick[left]), anchor))
        left -= int(curve.false_alarms[pick[left]])
    return thresholds[::-1]


def _useful_cuts(curve: Curve, budget: int) -> Array:
    """The affordable cuts that no other beats on both counts, from the most false alarms to none."""
    cuts = np.flatnonzero(np.diff(curve.missed, append=np.inf) > 0)
    cuts = cuts[np.diff(curve.false_alarms[cuts], prepend=np.inf) < 0]
    return cuts[curve.false_alarms[cuts] <= budget]


def _add_curve(before: Array, curve: Curve, cuts: Array) -> tuple[Array, Array]:
    after, pick = np.full(len(before), np.inf), np.zeros(len(before), np.int64)
    for cut in cuts[::-1]:
        spent = curve.false_alarms[cut]
        candidate = before[: len(before) - spent] + curve.missed[cut]
        better = candidate < after[spent:]
        np.copyto(after[spent:], candidate, where=better)
        np.copyto(pick[spent:], cut, where=better)
    return after, pick
