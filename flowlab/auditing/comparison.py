"""A pack applied to the flows under audit, and how each stored label fares against it."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, varied
from flowlab.auditing.classes import BENIGN_CLASS, NO_CLASS
from flowlab.auditing.finding import Row
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.decide import NO_RULE, Decision, decide, match
from flowlab.labels.engine.verdicts import MAYBE, NO, YES, Clause
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.language.times import EARLIEST, LATEST

_BLOCK = 1 << 17  # flows; a rule passes over the blocks that its window misses


class Outcome(IntEnum):
    """Every flow has one."""

    AGREE = 0
    DISAGREE = 1
    UNDECIDABLE = 2  # a coarse time or an empty cell leaves the pack's label open
    UNCHECKED = 3  # the pack does not cover the flow, or needs a column that the source lacks
    DROPPED = 4  # by the pack
    UNLABELLED = 5  # in the source only


class Hits(NamedTuple):
    rows: Array  # that surely match
    backwards: Array  # for each of those
    in_doubt: int  # flows that may match

    @property
    def any(self) -> bool:
        return bool(len(self.rows) or self.in_doubt)


class PackComparison:
    def __init__(self, audited: AuditedFlows, pack: Pack, attempted: str) -> None:
        self.audited, self.pack = audited, pack
        self._blocks = list(_blocks(audited))
        self.decision = Decision.joined([decide(pack, flows) for _, flows in self._blocks])
        self._forget_clauses()
        self.rule, self.doubt = self.decision.rule, self.decision.doubt(attempted)
        self.is_decided = (self.decision.covered == YES) & (self.doubt == NO_RULE)
        given = self.by_rule(
            [audited.classes.numbers[rule.label_under(attempted)] for rule in pack.rules], BENIGN_CLASS
        )
        self.given = np.where(self.is_decided, given, NO_CLASS).astype(np.int32)
        self.outcome = self._outcomes()

    def hits(self, rule: Rule) -> Hits:
        """Try one rule, the pack's or a variant, whatever the others say."""
        rows, backwards, in_doubt = [np.zeros(0, np.intp)], [np.zeros(0, np.bool_)], 0
        for start, flows in self._blocks:
            if rule.span.overlaps(*flows.span):
                found = match(rule, flows)
                sure = np.flatnonzero(found.verdict == YES)
                rows.append(sure + start)
                backwards.append(found.reversed[sure])
                in_doubt += int(np.count_nonzero(found.verdict == MAYBE))
        self._forget_clauses()
        return Hits(np.concatenate(rows), np.concatenate(backwards), in_doubt)

    def rows(self, outcome: Outcome) -> Array:
        return np.flatnonzero(self.outcome == outcome)

    def by_rule(self, values: list[int] | list[bool], without_rule: int | bool) -> Array:
        """For each flow, the value of the rule that decides it."""
        return np.array([*values, without_rule]).take(self.rule)

    def rule_id(self, index: int) -> str | None:
        return None if index == NO_RULE else self.pack.rules[index].id

    def class_of(self, rule: Rule) -> int:
        return self.audited.classes.numbers[rule.label]

    def is_stored_as(self, rule: Rule, rows: Array) -> Array:
        return self.audited.classes.agree(self.audited.stored[rows], self.class_of(rule))

    def examples(self, rows: Array, kinds: Array) -> list[Row]:
        name = self.audited.classes.name
        return [
            self.audited.describe(row)
            | {"pack_label": name(self.given[row]), "rule": self.rule_id(self.rule[row])}
            for row in varied(rows, kinds)
        ]

    @cached_property
    def decided_by(self) -> Array:
        """How many flows each rule decides."""
        return np.bincount(self.rule[self.rule != NO_RULE], minlength=len(self.pack.rules))

    @cached_property
    def is_attack(self) -> Array:
        """An attack's rule claims the flow, even if only as attempted."""
        return self.by_rule([rule.is_attack for rule in self.pack.rules], False)

    @cached_property
    def is_unclaimed(self) -> Array:
        """No rule matches, or may match: if the flow is benign, that is by default."""
        is_unclaimed: Array = (self.rule == NO_RULE) & (self.doubt == NO_RULE)
        return is_unclaimed

    @cached_property
    def attempted(self) -> Array:
        return self.by_rule([bool(rule.attempted) for rule in self.pack.rules], False)

    @cached_property
    def attempted_differs(self) -> Array:
        """Among flows whose class agrees. A pack with no rule for attempts has no opinion."""
        audited = self.audited
        if not any(rule.attempted for rule in self.pack.rules):
            return np.zeros(len(audited), np.bool_)
        is_known = (self.decision.attempt_doubt == NO_RULE) & audited.knows_attempted
        differs: Array = (self.outcome == Outcome.AGREE) & is_known & (audited.attempted != self.attempted)
        return differs

    @cached_property
    def lacks_columns(self) -> Array:
        """The label hangs on a column that the source does not have."""
        names = self.audited.table.schema.names
        lacking = np.array([*(bool(rule.missing_columns(names)) for rule in self.pack.rules), False])
        lacks: Array = lacking[self.doubt] | (bool(self.pack.covers) and "start_time" not in names)
        return lacks

    def _outcomes(self) -> Array:
        stored = self.audited.stored
        first_that_holds = {
            Outcome.UNCHECKED: (self.decision.covered == NO) | self.lacks_columns,
            Outcome.UNDECIDABLE: ~self.is_decided,
            Outcome.DROPPED: self.given == NO_CLASS,
            Outcome.UNLABELLED: stored == NO_CLASS,
            Outcome.AGREE: self.audited.classes.agree(stored, self.given),
        }
        outcomes = [np.int8(outcome) for outcome in first_that_holds]
        return np.select(list(first_that_holds.values()), outcomes, np.int8(Outcome.DISAGREE))

    def _forget_clauses(self) -> None:
        """The engine keeps every clause's answers, which would fill memory. Joins are worth keeping."""
        for _, flows in self._blocks:
            flows.answers = {key: each for key, each in flows.answers.items() if not isinstance(key, Clause)}


def widened(window: Window, margin: int) -> Window:
    return Window(max(window.start - margin, EARLIEST), min(window.end + margin, LATEST))


def _blocks(audited: AuditedFlows) -> Iterator[tuple[int, Flows]]:
    """Each block's first row and its flows. Rows that keep time differently share no block."""
    start = 0
    for resolution, alike in groupby(audited.source.stretches, key=lambda stretch: stretch.resolution_ns):
        stop = start + sum(stretch.rows for stretch in alike)
        for first in range(start, stop, _BLOCK):
            yield first, Flows(audited.table.slice(first, min(_BLOCK, stop - first)), resolution)
        start = stop
