"""Rules that match nothing, or nothing of their attack."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from flowlab.auditing.causes import Diagnosis
from flowlab.auditing.comparison import Outcome, PackComparison
from flowlab.auditing.evidence import Cause
from flowlab.auditing.finding import Check, Finding, Row, counted
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import Rule

_CAUSES = {
    Check.RULE_CLOCK: "the clock looks wrong",
    Check.RULE_NAT: "the addresses look like those before NAT",
    Check.RULE_DIRECTION: "the direction looks reversed",
    Check.RULE_SERVICE: "a port or protocol looks wrong",
}


def silent_rules(comparison: PackComparison, explained: Array) -> Iterator[Finding]:
    rules = comparison.pack.rules
    works = [comparison.decided_by[index] or comparison.hits(rule).any for index, rule in enumerate(rules)]
    silent = [rule for rule, matches in zip(rules, works, strict=True) if not matches]
    proper = {rule.label for rule in rules if not rule.attempted}
    # An exception or a rule for attempts may rightly find nothing, so its attack's own rule speaks for it.
    suspects = [rule for rule in silent if rule.is_attack and not (rule.attempted and rule.label in proper)]
    astray = _astray(comparison)
    causes = Diagnosis(comparison, explained).causes([*suspects, *astray])
    blamed = [rule for rule in rules if rule.id in causes]
    blamed = [rule for rule in blamed if rule not in astray or causes[rule.id].evidence.is_stored]
    for check in _CAUSES:
        if found := [(rule, causes[rule.id]) for rule in blamed if causes[rule.id].check == check]:
            yield _with_cause(comparison, check, found)

    unexplained = [rule for rule in silent if rule.id not in causes]
    worrying = [
        rule
        for rule in unexplained
        if rule in suspects and not rule.attempted and _has_flows(comparison, rule)
    ]
    if worrying:
        yield finding(
            Check.RULE_SILENT,
            f"{counted(len(worrying), 'rule matches', 'rules match')} nothing, for no clear cause",
            details=[
                {"rule": rule.id, "label": rule.label, "tests": str(rule.sides[0])} for rule in worrying
            ],
        )
    if unused := [rule for rule in unexplained if rule not in worrying]:
        yield finding(
            Check.RULE_UNUSED,
            f"{counted(len(unused), 'rule has', 'rules have')} nothing to do in these flows",
            details=[_unused(comparison, rule) for rule in unused],
        )


def _astray(comparison: PackComparison) -> list[Rule]:
    """Rules that catch flows, but only wrong ones. A stray match must not hide a wrong clock or address."""
    rules = comparison.pack.rules
    wrong = comparison.rule[(comparison.outcome == Outcome.DISAGREE) & comparison.is_attack]
    all_wrong = (np.bincount(wrong, minlength=len(rules)) == comparison.decided_by) & (
        comparison.decided_by > 0
    )
    return [rule for rule in compress(rules, all_wrong) if not rule.attempted]


def _has_flows(comparison: PackComparison, rule: Rule) -> bool:
    return comparison.hits(Rule(id="", label=None, window=rule.span)).any


def _unused(comparison: PackComparison, rule: Rule) -> Row:
    reason = "no flow passes its tests" if _has_flows(comparison, rule) else "no flow starts in its window"
    return {"rule": rule.id, "label": rule.label, "reason": reason}


def _with_cause(comparison: PackComparison, check: Check, found: list[tuple[Rule, Cause]]) -> Finding:
    rows = np.concatenate([cause.evidence.rows for _, cause in found])
    kinds = np.repeat(np.arange(len(found)), [len(cause.evidence.rows) for _, cause in found])
    corrections = {cause.correction for _, cause in found}
    shared = f" (try {min(corrections)})" if len(corrections) == 1 else ""
    return finding(
        check,
        f"{counted(len(found), 'rule misses its', 'rules miss their')} attack: {_CAUSES[check]}{shared}",
        flows=int(np.count_nonzero(np.bincount(rows))),
        details=[
            {
                "rule": rule.id,
                "label": rule.label,
                "correction": cause.correction,
                "would_match": len(cause.evidence.rows),
                "stored_as_attack": cause.evidence.is_stored,
            }
            for rule, cause in found
        ],
        examples=comparison.examples(rows, kinds),
    )
