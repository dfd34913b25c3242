"""Rules that match nothing, or nothing of their attack."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import EXAMPLES, in_turns
from flowlab.auditing.comparison import Agreement, PackComparison
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.auditing.flow_store import FlowBlock
from flowlab.auditing.mending.causes import find_causes
from flowlab.auditing.mending.evidence import Cause
from flowlab.auditing.mending.mended_pack import Correction
from flowlab.base.wording import counted
from flowlab.labels.language.pack import Rule

_CAUSES = {
    Check.RULE_CLOCK: "the clock looks wrong",
    Check.RULE_NAT: "the addresses look like those before NAT",
    Check.RULE_DIRECTION: "the direction looks reversed",
    Check.RULE_SERVICE: "a port or protocol looks wrong",
}


class SilentRules:
    def __init__(self, comparison: PackComparison) -> None:
        self._comparison, rules, counts = comparison, comparison.pack.rules, comparison.rule_counts
        silent = [rule for index, rule in enumerate(rules) if not counts.matching[index]]
        proper = {rule.label for rule in rules if not rule.attempted}
        # An exception or a rule for attempts may rightly find nothing, so its attack's rule speaks for it.
        suspects = [
            rule for rule in silent if rule.is_attack and not (rule.attempted and rule.label in proper)
        ]
        astray = _astray(comparison)
        causes = find_causes(comparison, [*suspects, *astray])
        self._blamed = [
            (rule, causes[rule.id])
            for rule in rules
            if rule.id in causes and (rule not in astray or causes[rule.id].evidence.is_stored)
        ]
        self._has_flows = {rule.id for index, rule in enumerate(rules) if counts.in_window[index]}
        unexplained = [rule for rule in silent if rule.id not in causes]
        self._worrying = [
            rule
            for rule in unexplained
            if rule.is_attack and not rule.attempted and rule.id in self._has_flows
        ]
        worrying = {rule.id for rule in self._worrying}
        self._unused = [rule for rule in unexplained if rule.id not in worrying]

    def findings(self) -> Iterator[Finding]:
        for check in _CAUSES:
            if found := [(rule, cause) for rule, cause in self._blamed if cause.check == check]:
                yield _with_cause(self._comparison, check, found)
        if self._worrying:
            yield finding(
                Check.RULE_SILENT,
                f"{counted(len(self._worrying), '$rule matches', '$rules match')} nothing, cause unknown",
                details=[
                    {"rule": rule.id, "label": rule.label, "tests": str(rule.sides[0])}
                    for rule in self._worrying
                ],
            )
        if self._unused:
            yield finding(
                Check.RULE_UNUSED,
                f"{counted(len(self._unused), '$rule matches', '$rules match')} no flow",
                details=[self._why_unused(rule) for rule in self._unused],
            )

    def corrections(self) -> Iterator[Correction]:
        """A rule without its port is much wider, so only stored labels can speak for that."""
        for rule, cause in self._blamed:
            flows, is_stored = cause.evidence
            if is_stored or cause.check != Check.RULE_SERVICE:
                which = f" stored as {rule.label}" if is_stored else ""
                evidence = (
                    f"Corrected ({cause.correction}), {rule.id} matches {counted(flows, 'flow')}{which}."
                )
                yield Correction(
                    cause.check, rule, cause.corrected, evidence, cause.shift, cause.is_of_whole_pack
                )

    def _why_unused(self, rule: Rule) -> Row:
        absence = "no flow starts in its window" + (" and its files" if rule.capture else "")
        reason = "no flow passes its tests" if rule.id in self._has_flows else absence
        return {"rule": rule.id, "label": rule.label, "reason": reason}


def _astray(comparison: PackComparison) -> list[Rule]:
    """Rules that catch flows, but only wrong ones. A stray match must not hide a wrong clock or address."""
    decided, wrong = Counter[int](), Counter[int]()
    for _, _, outcome, index, flows in comparison.cells:
        decided[index] += flows
        if outcome == Agreement.DISAGREE:
            wrong[index] += flows
    return [
        rule
        for index, rule in enumerate(comparison.pack.rules)
        if rule.is_attack and not rule.attempted and 0 < wrong[index] == decided[index]
    ]


def _with_cause(comparison: PackComparison, check: Check, found: list[tuple[Rule, Cause]]) -> Finding:
    causes = sorted((cause for _, cause in found), key=lambda cause: -cause.evidence.flows)

    def gather(block: FlowBlock) -> tuple[int, list[list[int]]]:
        """How many flows speak for any of the causes, and the first few for each."""
        rows = [cause.rows(block) for cause in causes]
        firsts = [(block.file.offset + each[:EXAMPLES]).tolist() for each in rows]
        return int(np.count_nonzero(np.bincount(np.concatenate(rows)))), firsts

    counts, firsts = zip(*comparison.audited.store.map(gather, "Gathering examples"), strict=True)
    examples = in_turns(
        [[flow for block in of_cause for flow in block] for of_cause in zip(*firsts, strict=True)]
    )
    corrections = {cause.correction for cause in causes}
    shared = f" (try {min(corrections)})" if len(corrections) == 1 else ""
    return finding(
        check,
        f"{counted(len(found), '$rule misses its', '$rules miss their')} attack: {_CAUSES[check]}{shared}",
        flows=sum(counts),
        details=[
            {
                "rule": rule.id,
                "label": rule.label,
                "correction": cause.correction,
                "would_match": cause.evidence.flows,
                "stored_as_attack": cause.evidence.is_stored,
            }
            for rule, cause in found
        ],
        examples=[comparison.audited.describe_with_rule(flow) for flow in examples],
    )
