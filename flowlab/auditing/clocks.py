"""Whether rules would fit the flows better at another time."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowlab.auditing.audited_flows import QUARTER_HOUR
from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import Outcome, PackComparison, widened
from flowlab.auditing.evidence import Cause, Evidence, evidence_for
from flowlab.auditing.finding import Check, duration_text
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.pack import Rule
from flowlab.labels.language.times import EARLIEST, LATEST
from flowlab.labels.truth.exact import TupleTable

# Up to 16 hours: any zone, or a 12-hour clock on top of a small offset. No shift comes first.
_QUARTERS = np.array(sorted(range(-16 * 4, 16 * 4 + 1), key=abs))
_SHIFTS = _QUARTERS * QUARTER_HOUR
_PREFERENCE = 1 + 0.02 * (_QUARTERS % 4 == 0) + 0.01 * (_QUARTERS % 2 == 0)  # most zones are whole hours
_CLEAR_GAIN = 1.5  # times as many flows


class _Lags(NamedTuple):
    """Each flow would match if its rule were moved by anything from `least` to `most`."""

    evidence: Evidence
    least: Array
    most: Array

    def counts(self) -> Array:
        """For each of the shifts."""
        reached = np.searchsorted(np.sort(self.least), _SHIFTS, "right")
        counts: Array = reached - np.searchsorted(np.sort(self.most), _SHIFTS, "left")
        return counts

    def cause(self, place: int | np.integer) -> Cause:
        shift = int(_SHIFTS[place])
        rows = self.evidence.rows[(self.least <= shift) & (shift <= self.most)]
        correction = f"{duration_text(shift)} {'later' if shift > 0 else 'earlier'}"
        return Cause(Check.RULE_CLOCK, correction, self.evidence._replace(rows=rows))


class Clocks:
    """Both searches give causes by rule id."""

    def __init__(self, comparison: PackComparison) -> None:
        self._comparison, self._audited = comparison, comparison.audited
        self._timeless_tables: dict[TupleTable, TupleTable] = {}

    def of_whole_pack(self) -> dict[str, Cause]:
        """A wrong zone moves all rules alike, and some then catch one another's attacks."""
        comparison = self._comparison
        # Stored labels can bear witness only if the pack did not make them.
        has_witness = (self._audited.stored[comparison.rows(Outcome.DISAGREE)] > BENIGN_CLASS).any()

        def gather(variant: Rule) -> Evidence:
            rows = comparison.hits(variant).rows
            return Evidence(
                rows[comparison.is_stored_as(variant, rows)] if has_witness else rows, bool(has_witness)
            )

        rules = [rule for rule in comparison.pack.rules if rule.is_attack and not rule.attempted]
        lags = self._lags(rules, gather)
        counts = {name: each.counts() for name, each in lags.items()}
        totals = sum(counts.values(), np.zeros(len(_SHIFTS)))
        best = np.argmax(totals * _PREFERENCE)
        causes = {name: lags[name].cause(best) for name, each in counts.items() if 0 < each[best] != each[0]}
        revived = [name for name, cause in causes.items() if cause.evidence.convinces and not counts[name][0]]
        is_clear = totals[best] > _CLEAR_GAIN * totals[0] and len(causes) > 1 and revived
        return causes if is_clear else {}

    def of_rules(self, rules: list[Rule], is_open: Array) -> dict[str, Cause]:
        """For a slip in single rules. They vote, since neighbours often share it; roots damp floods."""
        lags = self._lags(rules, lambda variant: evidence_for(self._comparison, variant, is_open))
        counts = {name: each.counts() * (_SHIFTS != 0) for name, each in lags.items()}
        votes = sum(map(np.sqrt, counts.values()), np.zeros(len(_SHIFTS))) * _PREFERENCE
        causes = {
            name: lags[name].cause(np.argmax(votes * (each > 0)))
            for name, each in counts.items()
            if each.any()
        }
        credible = {cause.correction for cause in causes.values() if cause.evidence.convinces}
        return {name: cause for name, cause in causes.items() if cause.correction in credible}

    def _lags(self, rules: list[Rule], gather: Callable[[Rule], Evidence]) -> dict[str, _Lags]:
        return {rule.id: self._lags_of(rule, gather) for rule in rules if rule.window or rule.exact}

    def _lags_of(self, rule: Rule, gather: Callable[[Rule], Evidence]) -> _Lags:
        nearby = replace(rule, window=widened(rule.span, int(_SHIFTS.max())))
        starts, ends = np.array([rule.span.start]), np.array([rule.span.end])
        if rule.exact:
            table, timeless = rule.exact.table, self._timeless(rule.exact.table)
            evidence = gather(replace(nearby, exact=replace(rule.exact, table=timeless)))
            if len(evidence.rows):
                listed = timeless.find(Flows(self._audited.table.take(evidence.rows))).row
                starts, ends = table.starts[listed], table.ends[listed]
        else:
            evidence = gather(nearby)
        times = self._audited.times[evidence.rows].astype(np.float64)  # which an open end cannot overflow
        return _Lags(evidence, times - ends, times - starts)

    def _timeless(self, table: TupleTable) -> TupleTable:
        if table not in self._timeless_tables:
            always = np.full(len(table), EARLIEST), np.full(len(table), LATEST)
            self._timeless_tables[table] = replace(table, starts=always[0], ends=always[1])
        return self._timeless_tables[table]
