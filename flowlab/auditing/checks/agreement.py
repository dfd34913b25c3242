"""Stored labels that the pack contradicts, or cannot confirm."""

from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import groups
from flowlab.auditing.comparison import Outcome, PackComparison
from flowlab.auditing.finding import Check, Finding, Row, counted, duration_text
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.engine.verdicts import NO
from flowlab.schema.settings import SECOND


def disagreements(comparison: PackComparison) -> Iterator[Finding]:
    audited, rows = comparison.audited, comparison.rows(Outcome.DISAGREE)
    if not len(rows):
        return
    classes = audited.classes
    unknown = [classes.names[each] for each in np.unique(audited.stored[rows]) if not classes.is_known(each)]
    remark = (
        f"The pack has no class called {' or '.join(map(repr, unknown[:3]))}; "
        "if that is one of its classes by another name, it needs an alias."
    )
    yield finding(
        Check.DISAGREEMENT,
        f"{counted(len(rows), 'stored label disagrees', 'stored labels disagree')} with the pack",
        remark=remark if unknown else "",
        flows=len(rows),
        details=_by_change(comparison, rows),
        examples=comparison.examples(rows, audited.stored[rows]),
    )


def attempted_differences(comparison: PackComparison) -> Iterator[Finding]:
    rows = np.flatnonzero(comparison.attempted_differs)
    if len(rows):
        yield finding(
            Check.ATTEMPTED_DIFFERS,
            f"{counted(len(rows), 'flow has', 'flows have')} 'attempted' set otherwise than by the pack",
            flows=len(rows),
            details=[
                {
                    "rule": comparison.rule_id(comparison.rule[group[0]]),
                    "attempted_by_pack": bool(comparison.attempted[group[0]]),
                    "flows": len(group),
                }
                for group in groups(rows, comparison.rule[rows])
            ],
            examples=comparison.examples(rows, comparison.rule[rows]),
        )


def unchecked(comparison: PackComparison, *, pack_was_named: bool) -> Iterator[Finding]:
    """A pack that was asked for, and can check nothing, must not pass for a clean result."""
    audited, rows = comparison.audited, comparison.rows(Outcome.UNCHECKED)
    if not len(rows):
        return
    details: list[Row] = []
    remarks = []
    if outside := int(np.count_nonzero(comparison.decision.covered == NO)):
        details.append({"rule": "(covers)", "reason": "outside the time that the pack covers"})
        remarks.append(f"The time that the pack covers leaves out {counted(outside, 'flow')}.")
    if outside < len(rows):
        lacking = comparison.pack.unchecked_rules(audited.table.schema.names)
        if comparison.pack.covers and not audited.has("start_time"):
            lacking = {"(covers)": ["start_time"], **lacking}
        details += [{"rule": rule, "reason": f"needs {', '.join(names)}"} for rule, names in lacking.items()]
        remarks.append(f"The source lacks {', '.join(sorted(set().union(*lacking.values())))}.")
    yield finding(
        Check.UNCHECKED,
        f"{counted(len(rows), 'flow')} could not be checked against the pack",
        remark=" ".join(remarks),
        is_error=pack_was_named and len(rows) == len(audited),
        flows=len(rows),
        details=details,
        examples=audited.examples(rows),
    )


def undecidable(comparison: PackComparison) -> Iterator[Finding]:
    audited, rows = comparison.audited, comparison.rows(Outcome.UNDECIDABLE)
    if not len(rows):
        return
    step = audited.source.time_resolution_ns
    yield finding(
        Check.UNDECIDABLE,
        f"{counted(len(rows), 'label is', 'labels are')} undecidable",
        remark=f"Times are kept only to {duration_text(step)}." if step >= SECOND else "",
        flows=len(rows),
        details=[
            {"rule": comparison.rule_id(comparison.doubt[group[0]]) or "(covers)", "flows": len(group)}
            for group in groups(rows, comparison.doubt[rows])
        ],
        examples=audited.examples(rows, comparison.doubt[rows]),
    )


def one_sided(comparison: PackComparison) -> Iterator[Finding]:
    """Flows that only the pack, or only the source, gives a label."""
    wordings = {
        Outcome.DROPPED: (Check.DROPPED, "The pack drops {}"),
        Outcome.UNLABELLED: (Check.UNLABELLED, "The pack labels {} that the source leaves unlabelled"),
    }
    for outcome, (check, title) in wordings.items():
        if len(rows := comparison.rows(outcome)):
            yield finding(
                check,
                title.format(counted(len(rows), "flow")),
                flows=len(rows),
                details=_by_change(comparison, rows),
                examples=comparison.examples(rows, comparison.rule[rows]),
            )


def other_timeouts(comparison: PackComparison) -> Iterator[Finding]:
    used = comparison.audited.source.timeouts
    details: list[Row] = [
        {"timeout": kind, "pack": f"{tuned:g} s", "flows": "none" if theirs is None else f"{theirs:g} s"}
        for kind, tuned in comparison.pack.timeouts.items()
        if used and (theirs := getattr(used, kind)) != tuned
    ]
    if details and any(rule.where for rule in comparison.pack.rules) and (comparison.rule != NO_RULE).any():
        yield finding(
            Check.TIMEOUTS,
            "The pack was tuned for other timeouts",
            details=details,
        )


def _by_change(comparison: PackComparison, rows: Array) -> list[Row]:
    name, stored = comparison.audited.classes.name, comparison.audited.stored
    return [
        {
            "stored_label": name(stored[group[0]]),
            "pack_label": name(comparison.given[group[0]]),
            "rule": comparison.rule_id(comparison.rule[group[0]]),
            "flows": len(group),
        }
        for group in groups(rows, stored[rows], comparison.rule[rows])
    ]
