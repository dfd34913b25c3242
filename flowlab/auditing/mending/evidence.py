"""Flows that speak for a correction to a rule."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import Agreement, PackComparison, hits
from flowlab.auditing.finding import Check
from flowlab.auditing.flow_store import FlowBlock
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.language.pack import Rule

FEWEST_FLOWS = 5  # that a correction must bring back, unless they are stored as the rule's class


class Evidence(NamedTuple):
    flows: int
    is_stored: bool  # as the rule's class

    @property
    def convinces(self) -> bool:
        return self.flows >= (1 if self.is_stored else FEWEST_FLOWS)


class Cause(NamedTuple):
    check: Check
    correction: str
    evidence: Evidence
    corrected: Rule
    rows: Callable[[FlowBlock], Array]  # those of the evidence
    shift: int = 0  # of a wrong clock
    is_of_whole_pack: bool = False


def supporting(comparison: PackComparison, rule: Rule, block: FlowBlock, rows: Array) -> tuple[Array, Array]:
    """Which of the rows are open and stored as the rule's class, and which are open and stored as no attack.

    A flow is open if its label is in dispute or benign by default, and no other finding explains it.
    """
    is_unsettled = (block["outcome"][rows] == Agreement.DISAGREE) | block["is_unclaimed"][rows]
    if rule.exact:  # what a complete log does not mention is unknown, where a schedule leaves it benign
        is_unsettled |= ~block["is_covered"][rows]
    is_open, stored = is_unsettled & (block["overrun"][rows] == NO_RULE), block["stored"][rows]
    return is_open & comparison.is_stored_as(rule, stored), is_open & (stored <= BENIGN_CLASS)


def count_support(comparison: PackComparison, rule: Rule, block: FlowBlock, rows: Array) -> Array:
    return np.array([each.sum() for each in supporting(comparison, rule, block, rows)])


def evidence_of(counts: Array | None) -> Evidence:
    """Flows that are stored as the class or, with none, those that are stored as no attack."""
    stored, free = (0, 0) if counts is None else map(int, counts)
    return Evidence(stored or free, stored > 0)


def evidence_rows(comparison: PackComparison, variant: Rule, is_stored: bool, block: FlowBlock) -> Array:
    rows = hits(variant, block)
    stored, free = supporting(comparison, variant, block, rows)
    chosen: Array = rows[stored if is_stored else free]
    return chosen
