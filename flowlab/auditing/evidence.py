"""Flows that speak for a correction to a rule."""

from typing import NamedTuple

from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import PackComparison
from flowlab.auditing.finding import Check
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import Rule

FEWEST_FLOWS = 5  # that a correction must bring back, unless they are stored as the rule's class


class Evidence(NamedTuple):
    rows: Array
    is_stored: bool  # as the rule's class

    @property
    def convinces(self) -> bool:
        return len(self.rows) >= (1 if self.is_stored else FEWEST_FLOWS)


class Cause(NamedTuple):
    check: Check
    correction: str
    evidence: Evidence


def evidence_for(comparison: PackComparison, variant: Rule, is_open: Array) -> Evidence:
    """The open flows that a variant matches: those stored as its class or, with none, as no other attack."""
    rows = comparison.hits(variant).rows
    rows = rows[is_open[rows]]
    is_stored = comparison.is_stored_as(variant, rows)
    if is_stored.any():
        return Evidence(rows[is_stored], True)
    return Evidence(rows[comparison.audited.stored[rows] <= BENIGN_CLASS], False)
