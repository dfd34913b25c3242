"""Why a rule matches nothing: each likely mistake is undone in turn, and the rule is tried again."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.classes import BENIGN_CLASS
from flowlab.findings.comparison import Comparison, Outcome, widened
from flowlab.findings.finding import Check, duration_text
from flowlab.findings.subject import QUARTER_HOUR, groups
from flowlab.labels.columns import Flows
from flowlab.labels.exact import TupleTable
from flowlab.labels.pack import Rule
from flowlab.labels.times import EARLIEST, LATEST

FEWEST_FLOWS = 5  # that a cause must bring back, unless they are stored as the rule's class

# Up to 16 hours: any zone, or a 12-hour clock on top of a small offset. The smallest come first.
_QUARTERS = np.array(sorted({*range(-16 * 4, 16 * 4 + 1)} - {0}, key=lambda each: (abs(each), each)))
_SHIFTS = _QUARTERS * QUARTER_HOUR
_PREFERENCE = 1 + 0.02 * (_QUARTERS % 4 == 0) + 0.01 * (_QUARTERS % 2 == 0)  # most zones are whole hours
_STEADY = 0.8  # hosts that talk in this share of all other quarter hours are not just attacking


class Evidence(NamedTuple):
    """Flows that a corrected rule would match, and that nothing else accounts for."""

    rows: Array
    is_stored: bool  # as the rule's class

    @property
    def convinces(self) -> bool:
        return len(self.rows) >= (1 if self.is_stored else FEWEST_FLOWS)


class Cause(NamedTuple):
    check: Check
    correction: str
    evidence: Evidence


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

    def at(self, shift: int) -> Evidence:
        return self.evidence._replace(rows=self.evidence.rows[(self.least <= shift) & (shift <= self.most)])


class Diagnosis:
    """`explained` marks flows that another finding already accounts for."""

    def __init__(self, comparison: Comparison, explained: Array) -> None:
        self._comparison, self._subject = comparison, comparison.subject
        is_settled = (comparison.outcome != Outcome.DISAGREE) & ~comparison.is_unclaimed
        self._is_open = ~is_settled & ~explained
        self._timeless_tables: dict[TupleTable, TupleTable] = {}

    def causes(self, rules: list[Rule]) -> dict[str, Cause]:
        """The best-supported cause of each rule that has one, by rule id."""
        clocks, found = self._clocks(rules), {}
        for rule in rules:
            trials = [*self._directions(rule), *self._addresses(rule), *self._services(rule)]
            causes = [cause for cause in trials if cause.evidence.convinces]
            if causes := [clocks[rule.id], *causes] if rule.id in clocks else causes:
                found[rule.id] = max(
                    causes, key=lambda each: (each.evidence.is_stored, len(each.evidence.rows))
                )
        return found

    def _try(self, variant: Rule) -> Evidence:
        rows = self._comparison.hits(variant).rows
        rows = rows[self._is_open[rows]]
        is_stored = self._comparison.is_stored_as(variant, rows)
        if is_stored.any():
            return Evidence(rows[is_stored], True)
        return Evidence(rows[self._subject.stored[rows] <= BENIGN_CLASS], False)

    def _clocks(self, rules: list[Rule]) -> dict[str, Cause]:
        """A wrong clock moves all rules alike, so they vote on the shift. No flood may outvote the rest."""
        lags = {rule.id: self._lags(rule) for rule in rules if rule.window or rule.exact}
        counts = {name: each.counts() for name, each in lags.items()}
        votes = sum(map(np.sqrt, counts.values()), np.zeros(len(_SHIFTS))) * _PREFERENCE
        is_credible = np.zeros(len(_SHIFTS), np.bool_)
        for name, each in lags.items():
            best = np.argmax(votes * (counts[name] > 0))
            is_credible[best] |= each.at(_SHIFTS[best]).convinces
        causes = {}
        for name, each in lags.items():
            if (support := votes * is_credible * (counts[name] > 0)).any():
                shift = int(_SHIFTS[np.argmax(support)])
                correction = f"{duration_text(shift)} {'later' if shift > 0 else 'earlier'}"
                causes[name] = Cause(Check.RULE_CLOCK, correction, each.at(shift))
        return causes

    def _lags(self, rule: Rule) -> _Lags:
        nearby = widened(rule.span, int(_SHIFTS.max()))
        if rule.exact:
            table = rule.exact.table
            timeless = self._timeless(table)
            evidence = self._try(replace(rule, window=nearby, exact=replace(rule.exact, table=timeless)))
            listed = timeless.find(Flows(self._subject.table.take(evidence.rows))).row
            starts, ends = table.starts[listed], table.ends[listed]
        else:
            evidence = self._try(replace(rule, window=nearby))
            starts, ends = np.array([rule.span.start]), np.array([rule.span.end])
        # As floats, which an open end cannot overflow.
        times = self._subject.times[evidence.rows].astype(np.float64)
        return _Lags(evidence, times - ends, times - starts)

    def _timeless(self, table: TupleTable) -> TupleTable:
        if table not in self._timeless_tables:
            always = np.full(len(table), EARLIEST), np.full(len(table), LATEST)
            self._timeless_tables[table] = replace(table, starts=always[0], ends=always[1])
        return self._timeless_tables[table]

    def _directions(self, rule: Rule) -> Iterator[Cause]:
        if rule.forward_only:
            either = replace(rule, forward_only=False)
            yield Cause(Check.RULE_DIRECTION, "read the other way", self._try(either))
        if rule.src or rule.dst:
            swapped = replace(
                rule, src=rule.dst and rule.dst.mirrored(), dst=rule.src and rule.src.mirrored()
            )
            yield Cause(Check.RULE_DIRECTION, "src and dst swapped", self._try(swapped))

    def _services(self, rule: Rule) -> Iterator[Cause]:
        if rule.src and rule.dst:
            for name in ("dst_port", "src_port", "protocol"):
                if name in rule.clauses:
                    evidence = self._try(replace(rule, **{name: None}))  # type: ignore[arg-type]
                    yield Cause(Check.RULE_SERVICE, f"without its {name}", evidence)

    def _addresses(self, rule: Rule) -> Iterator[Cause]:
        """One pair of other hosts does what the rule describes,. One end is tried before both."""
        if not self._subject.has("src_ip", "dst_ip"):
            return
        hosts, named = self._subject.hosts, [end for end in ("src", "dst") if end in rule.clauses]
        for ends in [*([end] for end in named), *[named] * (len(named) == 2)]:
            found = self._try(replace(rule, forward_only=True, **dict.fromkeys(ends)))  # type: ignore[arg-type]
            rows = next(groups(found.rows, hosts.src[found.rows], hosts.dst[found.rows]), found.rows)
            if len(rows) and (
                found.is_stored or (2 * len(rows) > len(found.rows) and not self._is_steady(rule, rows))
            ):
                seen = (f"{end} {hosts.name(getattr(hosts, end)[rows[0]])}" for end in ends)
                yield Cause(Check.RULE_NAT, " and ".join(seen), found._replace(rows=rows))

    def _is_steady(self, rule: Rule, rows: Array) -> bool:
        """Whether the hosts of these rows also talk nearly all the time outside the rule's window."""
        times, hosts = self._subject.times, self._subject.hosts
        theirs = times[(hosts.src == hosts.src[rows[0]]) & (hosts.dst == hosts.dst[rows[0]])]
        first, last = rule.span.start // QUARTER_HOUR, rule.span.end // QUARTER_HOUR
        busy = self._subject.busy_quarters
        outside = busy[(busy < first) | (busy > last)]
        return bool(np.isin(outside, theirs // QUARTER_HOUR).sum() > _STEADY * len(outside))
