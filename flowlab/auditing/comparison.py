"""A pack applied to the flows under audit, and how each stored label fares against it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, Selection
from flowlab.auditing.classes import BENIGN_CLASS, NO_CLASS, AuditClasses
from flowlab.auditing.flow_store import FlowBlock
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.decide import NO_RULE, count_due, decide, match, rules_to_try
from flowlab.labels.engine.verdicts import NO, YES
from flowlab.labels.language.pack import Pack, Rule

Total = TypeVar("Total")  # anything that adds up with +


class Agreement(IntEnum):
    """Every flow has one."""

    AGREE = 0
    DISAGREE = 1
    UNDECIDABLE = 2  # a coarse time or an empty cell leaves the pack's label open
    UNCHECKED = 3  # the pack does not cover the flow, or needs a column that the source lacks
    DROPPED = 4  # by the pack
    UNLABELLED = 5  # in the source only


@dataclass(frozen=True)
class RuleCounts:
    """What each rule would do alone, by its index. The counts of batches add up."""

    matching: Counter[int] = field(default_factory=Counter)  # flows that it matches, or may match
    in_window: Counter[int] = field(default_factory=Counter)  # flows that start there, or may
    rivals: Counter[tuple[int, int]] = field(default_factory=Counter)  # by later rule and deciding rule

    def __add__(self, other: "RuleCounts") -> "RuleCounts":
        return RuleCounts(**{name: count + getattr(other, name) for name, count in vars(self).items()})


def compare_batch(
    pack: Pack, classes: AuditClasses, attempted_mode: str, flows: Flows, stored: Mapping[str, Array]
) -> tuple[dict[str, Array], RuleCounts]:
    """The columns that the table `flows` has about the pack. Rules are indices, or NO_RULE."""
    decision, rules = decide(pack, flows), pack.rules
    doubt = decision.doubt(attempted_mode)
    is_decided = (decision.covered == YES) & (doubt == NO_RULE)

    def by_rule(values: list[int] | list[bool], without_rule: int | bool) -> Array:
        return np.array([*values, without_rule]).take(decision.rule)

    numbers = [classes.numbers.get(rule.label_under(attempted_mode), NO_CLASS) for rule in rules]
    given = np.where(is_decided, by_rule(numbers, BENIGN_CLASS), NO_CLASS).astype(np.int32)
    lacks_columns = np.array([*(bool(rule.missing_columns(flows)) for rule in rules), False])[doubt]
    lacks_times = bool(pack.covers) and "start_time" not in flows
    first_that_holds = {
        Agreement.UNCHECKED: (decision.covered == NO) | lacks_columns | lacks_times,
        Agreement.UNDECIDABLE: ~is_decided,
        Agreement.DROPPED: given == NO_CLASS,
        Agreement.UNLABELLED: stored["stored"] == NO_CLASS,
        Agreement.AGREE: classes.agree(stored["stored"], given),
    }
    outcomes = [np.int8(outcome) for outcome in first_that_holds]
    outcome = np.select(list(first_that_holds.values()), outcomes, np.int8(Agreement.DISAGREE))

    attempted = by_rule([bool(rule.attempted) for rule in rules], False)
    knows_attempted = (decision.attempt_doubt == NO_RULE) & (given != NO_CLASS)
    both_know = knows_attempted & stored["knows_stored_attempted"] & any(rule.attempted for rule in rules)
    columns = {
        "given": given,
        "outcome": outcome,
        "rule": decision.rule,
        "doubt": doubt,
        "is_covered": decision.covered != NO,
        "is_decided": is_decided,
        "is_reversed": decision.reversed,
        # An attack's rule claims the flow, even if only as attempted.
        "is_attack": by_rule([rule.is_attack for rule in rules], False),
        # No rule matches, or may match: if the flow is benign, that is by default.
        "is_unclaimed": (decision.rule == NO_RULE) & (doubt == NO_RULE),
        "attempted": attempted,
        "knows_attempted": knows_attempted,
        "attempted_differs": (outcome == Agreement.AGREE)
        & both_know
        & (attempted != stored["stored_attempted"]),
        "overrun": np.full(len(flows), NO_RULE, np.int16),  # for the check of window edges to fill in
    }
    columns["missed_by"] = _missed_backwards(pack, flows, columns["is_unclaimed"])
    columns["is_contested"], counts = _each_rule_alone(pack, flows, decision.rule)
    return columns, counts


def _missed_backwards(pack: Pack, flows: Flows, is_unclaimed: Array) -> Array:
    """For each unclaimed flow, the first forward-only rule that it would match backwards."""
    missed_by = np.full(len(flows), NO_RULE, np.int16)
    for index, rule in reversed(list(enumerate(pack.rules))):
        if rule.is_attack and rule.forward_only and rule.span.overlaps(*flows.span):
            verdict, backwards = match(replace(rule, forward_only=False), flows)
            missed_by[(verdict == YES) & backwards & is_unclaimed] = index
    return missed_by


def _each_rule_alone(pack: Pack, flows: Flows, deciding: Array) -> tuple[Array, RuleCounts]:
    """Also which flows two classes claim. A benign or dropping rule is an exception, not a rival."""
    is_contested, counts = np.zeros(len(flows), np.bool_), RuleCounts()
    tried = rules_to_try(pack, flows)
    by_file_name = np.bincount(deciding[deciding != NO_RULE])[: tried.start]
    for index in np.flatnonzero(by_file_name).tolist():
        counts.matching[index] = counts.in_window[index] = int(by_file_name[index])
    for index in tried:
        if not (rule := pack.rules[index]).span.overlaps(*flows.span):
            continue
        verdict = match(rule, flows).verdict
        counts.matching[index] = int(np.count_nonzero(verdict))
        counts.in_window[index] = count_due(rule, flows, deciding)
        if rule.is_attack and counts.matching[index]:
            is_rival = np.array(
                [*(each.is_attack and each.label != rule.label for each in pack.rules), False]
            )
            lost = (verdict == YES) & is_rival[deciding]
            is_contested |= lost
            for winner, size in zip(*np.unique(deciding[lost], return_counts=True), strict=True):
                counts.rivals[index, int(winner)] = int(size)
    return is_contested, counts


class PackComparison:
    def __init__(self, audited: AuditedFlows, pack: Pack, rule_counts: RuleCounts) -> None:
        self.audited, self.pack, self.rule_counts = audited, pack, rule_counts

    @cached_property
    def cells(self) -> list[tuple[int, int, int, int, int]]:
        """How many flows have each stored class, class by the pack, outcome and deciding rule."""
        return self.audited.where("true").groups("stored, given, outcome, rule")

    @cached_property
    def outcomes(self) -> Counter[int]:
        return sum((Counter({outcome: flows}) for _, _, outcome, _, flows in self.cells), Counter())

    def having(self, outcome: Agreement) -> Selection:
        return self.audited.where(f"outcome = {outcome:d}")

    def is_stored_as(self, rule: Rule, stored: Array) -> Array:
        return self.audited.classes.agree(stored, self.audited.classes.numbers[rule.label])

    def try_out(
        self, trials: Sequence[tuple[Rule, Callable[[FlowBlock, Array], Total]]], doing: str
    ) -> list[Total | None]:
        """Try rules or variants of them, each whatever the others say, in one pass over the flows.

        Each comes with a function that measures the rows that it matches in a block. The result is the sum of
        those measures, or None for a rule that matches nothing.
        """

        def measure_all(block: FlowBlock) -> list[Total | None]:
            return [
                measure(block, rows) if len(rows := hits(rule, block)) else None for rule, measure in trials
            ]

        totals: list[Any] = [None] * len(trials)
        for measures in self.audited.store.map(measure_all, doing, [rule.span for rule, _ in trials]):
            for place, each in enumerate(measures):
                if each is not None:
                    totals[place] = each if totals[place] is None else totals[place] + each
        return totals


def hits(rule: Rule, block: FlowBlock) -> Array:
    """The rows of the block that surely match."""
    if not rule.span.overlaps(*block.file.span):
        return np.zeros(0, np.intp)
    return np.flatnonzero(match(rule, block.flows).verdict == YES)
