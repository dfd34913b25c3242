"""Stored labels that the pack contradicts, or cannot confirm."""

from collections.abc import Iterator

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.comparison import Comparison, Outcome
from flowlab.findings.finding import Check, Finding, Row, Severity, counted, duration_text
from flowlab.findings.subject import groups
from flowlab.labels.decide import NO_RULE
from flowlab.labels.verdicts import NO


def disagreements(comparison: Comparison) -> Iterator[Finding]:
    subject, rows = comparison.subject, comparison.rows(Outcome.DISAGREE)
    if not len(rows):
        return
    advice = (
        "changes.csv lists each flow with its deciding rule. 'flowlab explain' shows why a rule missed one."
    )
    stored = np.unique(subject.stored[rows])
    if unknown := [subject.classes.names[each] for each in stored if not subject.classes.is_known(each)]:
        advice += (
            f" The pack has no class called {' or '.join(map(repr, unknown[:3]))}: if that is another spelling "
            "of one of its classes, add it to the class's aliases."
        )
    yield Finding(
        check=Check.DISAGREEMENT,
        severity=Severity.ERROR,
        title=f"{counted(len(rows), 'stored label disagrees', 'stored labels disagree')} with the pack",
        advice=advice,
        flows=len(rows),
        details=_by_change(comparison, rows),
        examples=comparison.examples(rows, subject.stored[rows]),
    )


def attempted_differences(comparison: Comparison) -> Iterator[Finding]:
    rows = np.flatnonzero(comparison.attempted_differs)
    if len(rows):
        yield Finding(
            check=Check.ATTEMPTED_DIFFERS,
            severity=Severity.WARNING,
            title=f"{counted(len(rows), 'flow has', 'flows have')} the pack's class, but not its mark of attempted",
            advice="This changes labels as soon as attempted flows are dropped or made benign. "
            "changes.csv lists them.",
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


def unchecked(comparison: Comparison, *, pack_was_named: bool) -> Iterator[Finding]:
    """A pack that was asked for, and can check nothing, must not pass for a clean result."""
    subject, rows = comparison.subject, comparison.rows(Outcome.UNCHECKED)
    if not len(rows):
        return
    details: list[Row] = []
    cures = []
    if outside := int(np.count_nonzero(comparison.decision.covered == NO)):
        details.append({"rule": "(covers)", "reason": "outside the time that the pack covers"})
        cures.append(
            f"The pack's 'covers' leaves out {counted(outside, 'flow')}: see that pack and clock are right."
        )
    if outside < len(rows):
        lacking = comparison.pack.unchecked_rules(subject.table.schema.names)
        if comparison.pack.covers and not subject.has("start_time"):
            lacking = {"(covers)": ["start_time"], **lacking}
        details += [{"rule": rule, "reason": f"needs {', '.join(names)}"} for rule, names in lacking.items()]
        columns = sorted({name for names in lacking.values() for name in names})
        cures.append(
            f"The source lacks {', '.join(columns)}. Use a copy that has them, or name them with --column."
        )
    yield Finding(
        check=Check.UNCHECKED,
        severity=Severity.ERROR if pack_was_named and len(rows) == len(subject) else Severity.WARNING,
        title=f"{counted(len(rows), 'flow')} could not be checked against the pack",
        advice=" ".join(cures),
        flows=len(rows),
        details=details,
        examples=subject.examples(rows),
    )


def undecidable(comparison: Comparison) -> Iterator[Finding]:
    subject, rows = comparison.subject, comparison.rows(Outcome.UNDECIDABLE)
    if not len(rows):
        return
    step = subject.source.time_resolution_ns
    coarse = f"Times are cut to {duration_text(step)}, so a flow at a window's edge may lie on either side. "
    yield Finding(
        check=Check.UNDECIDABLE,
        severity=Severity.NOTE,
        title=f"{counted(len(rows), 'label is', 'labels are')} undecidable",
        advice=coarse
        * (step >= 10**9)
        + "A rule cannot decide a flow whose time is too coarse, or whose cell is empty. "
        "These count as neither right nor wrong; flows built from the captures would settle them.",
        flows=len(rows),
        details=[
            {"rule": comparison.rule_id(comparison.doubt[group[0]]) or "(covers)", "flows": len(group)}
            for group in groups(rows, comparison.doubt[rows])
        ],
        examples=subject.examples(rows, comparison.doubt[rows]),
    )


def one_sided(comparison: Comparison) -> Iterator[Finding]:
    """Flows that only the pack, or only the source, gives a label."""
    wordings = {
        Outcome.DROPPED: (
            Check.DROPPED,
            "The pack drops {}",
            "Their stored labels were not compared. A dataset made with this pack would not have them.",
        ),
        Outcome.UNLABELLED: (
            Check.UNLABELLED,
            "The pack labels {} that the source leaves unlabelled",
            "There is nothing to compare. 'flowlab label' writes them with the pack's labels.",
        ),
    }
    for outcome, (check, title, advice) in wordings.items():
        if len(rows := comparison.rows(outcome)):
            yield Finding(
                check=check,
                severity=Severity.NOTE,
                title=title.format(counted(len(rows), "flow")),
                advice=advice,
                flows=len(rows),
                details=_by_change(comparison, rows),
                examples=comparison.examples(rows, comparison.rule[rows]),
            )


def other_timeouts(comparison: Comparison) -> Iterator[Finding]:
    used = comparison.subject.source.timeouts
    details: list[Row] = [
        {"timeout": kind, "pack": f"{tuned:g} s", "flows": "none" if theirs is None else f"{theirs:g} s"}
        for kind, tuned in comparison.pack.timeouts.items()
        if used and (theirs := getattr(used, kind)) != tuned
    ]
    if details and any(rule.where for rule in comparison.pack.rules) and (comparison.rule != NO_RULE).any():
        yield Finding(
            check=Check.TIMEOUTS,
            severity=Severity.NOTE,
            title="The pack was tuned for other timeouts",
            advice="Connections are cut at other places, so conditions on packet counts and payload may pick "
            "other flows than the pack's author saw.",
            details=details,
        )


def _by_change(comparison: Comparison, rows: Array) -> list[Row]:
    name, stored = comparison.subject.classes.name, comparison.subject.stored
    return [
        {
            "stored_label": name(stored[group[0]]),
            "pack_label": name(comparison.given[group[0]]),
            "rule": comparison.rule_id(comparison.rule[group[0]]),
            "flows": len(group),
        }
        for group in groups(rows, stored[rows], comparison.rule[rows])
    ]
