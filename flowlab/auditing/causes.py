"""Why a rule matches nothing: each likely mistake is undone in turn, and the rule is tried again."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flowlab.auditing.audited_flows import QUARTER_HOUR, groups
from flowlab.auditing.clocks import Clocks
from flowlab.auditing.comparison import Outcome, PackComparison
from flowlab.auditing.evidence import Cause, Evidence, evidence_for
from flowlab.auditing.finding import Check
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import Rule

_STEADY = 0.45  # hosts that talk in this share of all other quarter hours are not just attacking


class Diagnosis:
    """`explained` marks flows that another finding already accounts for."""

    def __init__(self, comparison: PackComparison, explained: Array) -> None:
        self._comparison, self._audited = comparison, comparison.audited
        is_settled = (comparison.outcome != Outcome.DISAGREE) & ~comparison.is_unclaimed
        self._is_open = ~is_settled & ~explained

    def causes(self, suspects: list[Rule]) -> dict[str, Cause]:
        """Each suspect's best-supported cause, by rule id. A wrong zone names other rules too."""
        clocks = Clocks(self._comparison)
        found = clocks.of_whole_pack() if suspects else {}
        slips = {} if found else clocks.of_rules(suspects, self._is_open)
        for rule in (rule for rule in suspects if rule.id not in found):
            trials = [*self._directions(rule), *self._addresses(rule), *self._services(rule)]
            causes = [slips[rule.id]] if rule.id in slips else []
            if causes := causes + [cause for cause in trials if cause.evidence.convinces]:
                found[rule.id] = max(
                    causes, key=lambda each: (each.evidence.is_stored, len(each.evidence.rows))
                )
        return found

    def _try(self, variant: Rule) -> Evidence:
        return evidence_for(self._comparison, variant, self._is_open)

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
        """One pair of other hosts does what the rule describes. One end is tried before both."""
        if not self._audited.has("src_ip", "dst_ip"):
            return
        hosts, named = self._audited.hosts, [end for end in ("src", "dst") if end in rule.clauses]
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
        times, hosts = self._audited.times, self._audited.hosts
        theirs = times[(hosts.src == hosts.src[rows[0]]) & (hosts.dst == hosts.dst[rows[0]])]
        first, last = rule.span.start // QUARTER_HOUR, rule.span.end // QUARTER_HOUR
        busy = self._audited.busy_quarters
        outside = busy[(busy < first) | (busy > last)]
        return bool(np.isin(outside, theirs // QUARTER_HOUR).sum() > _STEADY * len(outside))
