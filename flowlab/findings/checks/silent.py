"""Rules that match nothing."""

from collections.abc import Iterator

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.causes import Cause, Diagnosis
from flowlab.findings.comparison import Comparison
from flowlab.findings.finding import Check, Finding, Row, Severity, counted
from flowlab.labels.pack import Rule

_CAUSES = {
    Check.RULE_CLOCK: (
        "the clock looks wrong",
        "The traffic is there, but at another time. Check the pack's time zone, the source's (--timezone), and "
        "whether either uses a 12-hour clock.",
    ),
    Check.RULE_NAT: (
        "the addresses look like those before NAT",
        "Other hosts do what the rules describe, at the right time. A capture inside a firewall shows addresses "
        "after NAT: use the ones that it shows.",
    ),
    Check.RULE_DIRECTION: (
        "the direction looks reversed",
        "The traffic runs the other way. Swap src and dst, or remove 'direction: forward'.",
    ),
    Check.RULE_SERVICE: (
        "a port or protocol looks wrong",
        "The hosts do talk in the window, but on another port or protocol. Compare the rule with these flows.",
    ),
}


def silent_rules(comparison: Comparison, explained: Array) -> Iterator[Finding]:
    silent, working = [], []
    for index, rule in enumerate(comparison.pack.rules):
        (working if comparison.decided_by[index] or comparison.hits(rule).any else silent).append(rule)
    # An exception or a rule for attempts may rightly find nothing, while its attack's own rule works.
    suspects = [rule for rule in silent if rule.is_attack and not _refines(rule, working)]
    causes = Diagnosis(comparison, explained).causes(suspects)
    for check in _CAUSES:
        if found := [
            (rule, causes[rule.id]) for rule in silent if rule.id in causes and causes[rule.id].check == check
        ]:
            yield _with_cause(comparison, check, found)

    unexplained = [rule for rule in silent if rule.id not in causes]
    worrying = [
        rule
        for rule in unexplained
        if rule in suspects and not rule.attempted and _has_flows(comparison, rule)
    ]
    if worrying:
        yield Finding(
            check=Check.RULE_SILENT,
            severity=Severity.WARNING,
            title=f"{counted(len(worrying), 'rule matches', 'rules match')} nothing, for no cause that was tested",
            advice="There are flows in the window, but no shift of the clock, other address, direction or port "
            "brings the attack back. It may be missing from the capture, or a condition may be too strict.",
            details=[
                {"rule": rule.id, "label": rule.label, "tests": str(rule.sides[0])} for rule in worrying
            ],
        )
    if unused := [rule for rule in unexplained if rule not in worrying]:
        yield Finding(
            check=Check.RULE_UNUSED,
            severity=Severity.NOTE,
            title=f"{counted(len(unused), 'rule has', 'rules have')} nothing to do in these flows",
            advice="This is expected of exceptions, and when the source is only a part of the dataset.",
            details=[_unused(comparison, rule) for rule in unused],
        )


def _refines(rule: Rule, working: list[Rule]) -> bool:
    return bool(rule.attempted) and any(other.label == rule.label for other in working)


def _has_flows(comparison: Comparison, rule: Rule) -> bool:
    return comparison.hits(Rule(id="", label=None, window=rule.span)).any


def _unused(comparison: Comparison, rule: Rule) -> Row:
    reason = "no flow passes its tests" if _has_flows(comparison, rule) else "no flow starts in its window"
    return {"rule": rule.id, "label": rule.label, "reason": reason}


def _with_cause(comparison: Comparison, check: Check, found: list[tuple[Rule, Cause]]) -> Finding:
    diagnosis, advice = _CAUSES[check]
    rows = np.concatenate([cause.evidence.rows for _, cause in found])
    kinds = np.repeat(np.arange(len(found)), [len(cause.evidence.rows) for _, cause in found])
    corrections = {cause.correction for _, cause in found}
    shared = f" (try {min(corrections)})" if len(corrections) == 1 else ""
    return Finding(
        check=check,
        severity=Severity.ERROR,
        title=f"{counted(len(found), 'rule matches', 'rules match')} nothing: {diagnosis}{shared}",
        advice=advice,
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
