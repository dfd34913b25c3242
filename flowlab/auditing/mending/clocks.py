"""Whether rules would fit the flows better at another time."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from functools import partial

import numpy as np

from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import Agreement, PackComparison, hits
from flowlab.auditing.finding import Check
from flowlab.auditing.flow_store import FlowBlock
from flowlab.auditing.mending.evidence import (
    Cause,
    Evidence,
    count_support,
    evidence_of,
    evidence_rows,
    supporting,
)
from flowlab.base.errors import FlowlabError
from flowlab.base.times import SECOND
from flowlab.base.wording import duration_text
from flowlab.kernels.compiled import Array
from flowlab.labels.language.adjust import adjusted
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.rows.clock import JITTER, QUARTER_HOUR, measure_offset, rounded

# Up to 16 hours: any zone, or a 12-hour clock on top of a small offset. No shift comes first.
_REACH = 16 * 4
_QUARTERS = np.array(sorted(range(-_REACH, _REACH + 1), key=abs))
# Most zones are whole hours, and most others half hours.
_PREFERENCE = np.select([_QUARTERS % 4 == 0, _QUARTERS % 2 == 0], [1.03, 1.01], 1)
_CLEAR_GAIN = 1.5  # times as many flows


class _Counted(IntEnum):
    """Which of the flows that a moved rule matches."""

    ALL = 0
    STORED = 1  # as the rule's class
    OPEN_AND_STORED = 2
    OPEN_AND_FREE = 3


class Clocks:
    """Counts what attack rules would match in shifted windows. Both searches give causes by rule id."""

    def __init__(self, comparison: PackComparison, suspects: list[Rule]) -> None:
        self._comparison, self._suspects = comparison, {rule.id for rule in suspects}
        rules = [
            rule
            for rule in comparison.pack.rules
            if rule.is_attack and rule.window and not rule.exact and (not rule.attempted or rule in suspects)
        ]
        self._rules = {rule.id: rule for rule in rules}
        trials = [(_nearby(rule), partial(self._count, rule)) for rule in rules]
        totals = comparison.try_out(trials, "Trying other clocks")
        self._counts = {rule.id: each for rule, each in zip(rules, totals, strict=True) if each is not None}

    def of_whole_pack(self) -> dict[str, Cause]:
        """A wrong zone moves all rules alike, and some then catch one another's attacks."""
        # Stored labels can bear witness only if the pack did not make them.
        has_witness = any(
            outcome == Agreement.DISAGREE and stored > BENIGN_CLASS
            for stored, _, outcome, *_ in self._comparison.cells
        )
        counted = _Counted.STORED if has_witness else _Counted.ALL
        counts = {
            name: each[counted] for name, each in self._counts.items() if not self._rules[name].attempted
        }
        totals = sum(counts.values(), np.zeros(len(_QUARTERS)))
        best = int(np.argmax(totals * _PREFERENCE))
        causes = {
            name: self._cause(name, counted, best)._replace(is_of_whole_pack=True)
            for name, each in counts.items()
            if 0 < each[best] != each[0]
        }
        revived = [name for name, cause in causes.items() if cause.evidence.convinces and not counts[name][0]]
        is_clear = totals[best] > _CLEAR_GAIN * totals[0] and len(causes) > 1 and revived
        return causes if is_clear else {}

    def of_suspects(self) -> dict[str, Cause]:
        """For a slip in single rules, which neighbours often share.

        Of the shifts that bring it any flow, each rule takes the one that brings all suspects most. Square
        roots keep a flood from deciding alone.
        """
        counted = {
            name: _Counted.OPEN_AND_STORED if each[_Counted.OPEN_AND_STORED].any() else _Counted.OPEN_AND_FREE
            for name, each in self._counts.items()
            if name in self._suspects
        }
        counts = {name: np.where(_QUARTERS, self._counts[name][which], 0) for name, which in counted.items()}
        votes = sum(map(np.sqrt, counts.values()), np.zeros(len(_QUARTERS))) * _PREFERENCE
        causes = {
            name: self._cause(name, counted[name], int(np.argmax(np.where(each, votes, 0))))
            for name, each in counts.items()
            if each.any()
        }
        credible = {cause.shift for cause in causes.values() if cause.evidence.convinces}
        return {name: cause for name, cause in causes.items() if cause.shift in credible}

    def _cause(self, name: str, counted: _Counted, place: int) -> Cause:
        rule, quarters = self._rules[name], int(_QUARTERS[place])
        shift = quarters * QUARTER_HOUR

        def rows_of(block: FlowBlock) -> Array:
            rows = hits(_nearby(rule), block)
            if not len(rows):
                return rows
            least, most = _lags(rule, block, rows)
            is_matched = (least <= quarters) & (quarters <= most)
            return np.compress(is_matched & self._kinds(rule, block, rows)[counted], rows)

        is_stored = counted in (_Counted.STORED, _Counted.OPEN_AND_STORED)
        return Cause(
            Check.RULE_CLOCK,
            _shift_text(shift),
            Evidence(int(self._counts[name][counted, place]), is_stored),
            replace(rule, window=rule.window and rule.window.moved(shift)),
            rows_of,
            shift,
        )

    def _count(self, rule: Rule, block: FlowBlock, rows: Array) -> Array:
        """By `_Counted` and shift."""
        least, most = _lags(rule, block, rows)
        count = partial(np.bincount, minlength=2 * _REACH + 2)
        steps = [
            count(least[chosen] + _REACH) - count(most[chosen] + _REACH + 1)
            for chosen in self._kinds(rule, block, rows) & (least <= most)
        ]
        return np.cumsum(steps, axis=1)[:, _QUARTERS + _REACH]

    def _kinds(self, rule: Rule, block: FlowBlock, rows: Array) -> Array:
        is_stored = self._comparison.is_stored_as(rule, block["stored"][rows])
        return np.array(
            [np.ones_like(is_stored), is_stored, *supporting(self._comparison, rule, block, rows)]
        )


def _nearby(rule: Rule) -> Rule:
    """The rule as it would be if any of the shifts might apply."""
    return replace(rule, window=rule.span.widened(_REACH * QUARTER_HOUR, _REACH * QUARTER_HOUR))


def _lags(rule: Rule, block: FlowBlock, rows: Array) -> tuple[Array, Array]:
    """For each flow, the least and the most quarter hours that the rule could move to match it."""
    times, beyond = block.times[rows], (_REACH + 1) * QUARTER_HOUR
    start, end = (np.clip(edge, times - beyond, times + beyond) for edge in (rule.span.start, rule.span.end))
    least, most = -((end - times) // QUARTER_HOUR), (times - start) // QUARTER_HOUR
    return np.maximum(least, -_REACH), np.minimum(most, _REACH)


def table_clocks(comparison: PackComparison) -> Iterator[Cause]:
    """Rows of truth name connections, so their clock can be measured, however little it is off."""
    pack, audited = comparison.pack, comparison.audited
    for table in pack.tables:
        try:
            shift = measure_offset([table], (FlowBlock(file).flows for file in audited.store.files))
        except FlowlabError:  # they share too few connections
            continue
        to_quarter = rounded(shift, QUARTER_HOUR)
        if not (shift := to_quarter if abs(shift - to_quarter) <= JITTER else shift):
            continue
        variants = {
            index: variant
            for index, variant in enumerate(moved_pack(pack, shift).rules)
            if variant.is_attack and (listed := pack.rules[index].exact) and listed.table is table
        }
        trials = [(variant, partial(count_support, comparison, variant)) for variant in variants.values()]
        found = list(map(evidence_of, comparison.try_out(trials, "Trying another clock")))
        matched_as_written = sum(comparison.rule_counts.matching[each] for each in variants)
        if sum(each.flows for each in found) <= matched_as_written:
            continue
        is_whole = len(pack.tables) == 1 and not any(rule.window for rule in pack.rules)
        for variant, evidence in zip(variants.values(), found, strict=True):
            if evidence.flows:  # the measurement vouches for even a few
                rows = partial(evidence_rows, comparison, variant, evidence.is_stored)
                yield Cause(Check.RULE_CLOCK, _shift_text(shift), evidence, variant, rows, shift, is_whole)


def moved_pack(pack: Pack, shift: int) -> Pack:
    """A shift that was measured, and is no zone's, is not exact: so it comes with some slack."""
    slack = max(pack.slack, JITTER / SECOND) if shift % QUARTER_HOUR else pack.slack
    return adjusted(pack, slack, pack.clock_offset + shift / SECOND)


def _shift_text(shift: int) -> str:
    return f"{duration_text(shift)} {'later' if shift > 0 else 'earlier'}"
