"""Whether rules would fit the flows better at another time."""

from dataclasses import replace
from enum import IntEnum
from functools import partial

import numpy as np

from flowlab.auditing.audited_flows import QUARTER_HOUR
from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import Outcome, PackComparison, hits, widened
from flowlab.auditing.evidence import Cause, Evidence, supporting
from flowlab.auditing.finding import Check, duration_text
from flowlab.auditing.flow_store import Block
from flowlab.kernels.compiled import Array
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.pack import Rule
from flowlab.labels.language.times import EARLIEST, LATEST

# Up to 16 hours: any zone, or a 12-hour clock on top of a small offset. No shift comes first.
_REACH = 16 * 4
_QUARTERS = np.array(sorted(range(-_REACH, _REACH + 1), key=abs))
_PREFERENCE = 1 + 0.02 * (_QUARTERS % 4 == 0) + 0.01 * (_QUARTERS % 2 == 0)  # most zones are whole hours
_CLEAR_GAIN = 1.5  # times as many flows


class _Counted(IntEnum):
    """Which of the flows that a moved rule matches."""

    ALL = 0
    STORED = 1  # as the rule's class
    OPEN_AND_STORED = 2
    OPEN_AND_FREE = 3


class Clocks:
    """Counts what the attack rules would match after each shift. Both searches give causes by rule id."""

    def __init__(self, comparison: PackComparison, suspects: list[Rule]) -> None:
        self._comparison, self._suspects = comparison, {rule.id for rule in suspects}
        rules = [
            rule
            for rule in comparison.pack.rules
            if rule.is_attack and (rule.window or rule.exact) and (not rule.attempted or rule in suspects)
        ]
        self._rules = {rule.id: rule for rule in rules}
        self._timeless = {
            table: replace(table, starts=np.full(len(table), EARLIEST), ends=np.full(len(table), LATEST))
            for table in {rule.exact.table for rule in rules if rule.exact}
        }
        trials = [(self._nearby(rule), partial(self._count, rule)) for rule in rules]
        totals = comparison.try_out(trials, "Trying other clocks")
        self._counts = {rule.id: each for rule, each in zip(rules, totals, strict=True) if each is not None}

    def of_whole_pack(self) -> dict[str, Cause]:
        """A wrong zone moves all rules alike, and some then catch one another's attacks."""
        # Stored labels can bear witness only if the pack did not make them.
        has_witness = any(
            outcome == Outcome.DISAGREE and stored > BENIGN_CLASS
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
        """For a slip in single rules. They vote, since neighbours often share it; roots damp floods."""
        counted = {
            name: _Counted.OPEN_AND_STORED if each[_Counted.OPEN_AND_STORED].any() else _Counted.OPEN_AND_FREE
            for name, each in self._counts.items()
            if name in self._suspects
        }
        counts = {name: self._counts[name][which] * (_QUARTERS != 0) for name, which in counted.items()}
        votes = sum(map(np.sqrt, counts.values()), np.zeros(len(_QUARTERS))) * _PREFERENCE
        causes = {
            name: self._cause(name, counted[name], int(np.argmax(votes * (each > 0))))
            for name, each in counts.items()
            if each.any()
        }
        credible = {cause.shift for cause in causes.values() if cause.evidence.convinces}
        return {name: cause for name, cause in causes.items() if cause.shift in credible}

    def _cause(self, name: str, counted: _Counted, place: int) -> Cause:
        rule, quarters = self._rules[name], int(_QUARTERS[place])
        shift = quarters * QUARTER_HOUR

        def rows_of(block: Block) -> Array:
            rows = hits(self._nearby(rule), block)
            if not len(rows):
                return rows
            least, most = self._lags(rule, block, rows)
            is_matched = (least <= quarters) & (quarters <= most)
            return np.compress(is_matched & self._kinds(rule, block, rows)[counted], rows)

        is_stored = counted in (_Counted.STORED, _Counted.OPEN_AND_STORED)
        return Cause(
            Check.RULE_CLOCK,
            f"{duration_text(shift)} {'later' if shift > 0 else 'earlier'}",
            Evidence(int(self._counts[name][counted, place]), is_stored),
            replace(rule, window=rule.window and moved(rule.window, shift)),
            rows_of,
            shift,
        )

    def _nearby(self, rule: Rule) -> Rule:
        """The rule as it would be if any of the shifts might apply."""
        exact = rule.exact and replace(rule.exact, table=self._timeless[rule.exact.table])
        return replace(rule, window=widened(rule.span, _REACH * QUARTER_HOUR), exact=exact)

    def _count(self, rule: Rule, block: Block, rows: Array) -> Array:
        """By `_Counted` and shift."""
        least, most = self._lags(rule, block, rows)
        count = partial(np.bincount, minlength=2 * _REACH + 2)
        steps = [
            count(least[chosen] + _REACH) - count(most[chosen] + _REACH + 1)
            for chosen in self._kinds(rule, block, rows) & (least <= most)
        ]
        return np.cumsum(steps, axis=1)[:, _QUARTERS + _REACH]

    def _kinds(self, rule: Rule, block: Block, rows: Array) -> Array:
        is_stored = self._comparison.is_stored_as(rule, block["stored"][rows])
        return np.array(
            [np.ones_like(is_stored), is_stored, *supporting(self._comparison, rule, block, rows)]
        )

    def _lags(self, rule: Rule, block: Block, rows: Array) -> tuple[Array, Array]:
        """For each flow, the least and the most quarter hours that the rule could move to match it."""
        starts, ends = np.array([rule.span.start]), np.array([rule.span.end])
        if rule.exact:
            listed = self._timeless[rule.exact.table].find(block.flows).row[rows]
            starts, ends = rule.exact.table.starts[listed], rule.exact.table.ends[listed]
        times, beyond = block.times[rows], (_REACH + 1) * QUARTER_HOUR
        starts, ends = (
            np.clip(each, times - beyond, times + beyond) for each in (starts, ends)
        )  # may be open
        least, most = -((ends - times) // QUARTER_HOUR), (times - starts) // QUARTER_HOUR
        return np.maximum(least, -_REACH), np.minimum(most, _REACH)


def moved(window: Window, shift: int) -> Window:
    start, end = (edge + shift * (EARLIEST < edge < LATEST) for edge in (window.start, window.end))
    return Window(start, end)
