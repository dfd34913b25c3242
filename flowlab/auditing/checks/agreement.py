"""Stored labels that the pack contradicts, or cannot confirm."""

from collections.abc import Iterator

from flowlab.auditing.audited_flows import AuditedFlows
from flowlab.auditing.comparison import Agreement, PackComparison
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.base.times import SECOND
from flowlab.base.wording import counted, duration_text
from flowlab.labels.engine.decide import NO_RULE


def disagreements(comparison: PackComparison) -> Iterator[Finding]:
    classes = comparison.audited.classes
    stored = {stored for stored, _, outcome, *_ in comparison.cells if outcome == Agreement.DISAGREE}
    unknown = [classes.names[each] for each in sorted(stored) if not classes.is_known(each)]
    remark = (
        f"The $pack has no class called {' or '.join(map(repr, unknown[:3]))}; "
        "if that is one of its classes by another name, rename it with --label-map."
    )
    title = "[stored label disagrees|stored labels disagree] with the $pack"
    return _changes(
        comparison, Agreement.DISAGREE, Check.DISAGREEMENT, title, "stored", remark if unknown else ""
    )


def one_sided(comparison: PackComparison) -> Iterator[Finding]:
    """Flows that only the pack, or only the source, gives a label."""
    yield from _changes(comparison, Agreement.DROPPED, Check.DROPPED, "The $pack drops [flow|flows]", "rule")
    title = "The $pack labels [flow|flows] that the source leaves unlabelled"
    yield from _changes(comparison, Agreement.UNLABELLED, Check.UNLABELLED, title, "rule")


def _changes(
    comparison: PackComparison, outcome: Agreement, check: Check, title: str, by: str, remark: str = ""
) -> Iterator[Finding]:
    flows = comparison.having(outcome)
    details = flows.details(stored_label="stored", pack_label="given", rule="rule")
    yield from flows.finding(check, title, details, by, comparison.audited.describe_with_rule, remark=remark)


def attempted_differences(audited: AuditedFlows) -> Iterator[Finding]:
    flows = audited.where("attempted_differs")
    title = "[flow has|flows have] 'attempted' set otherwise than by the $pack"
    details = flows.details(rule="rule", attempted_by_pack="attempted")
    yield from flows.finding(Check.ATTEMPTED_DIFFERS, title, details, "rule", audited.describe_with_rule)


def unchecked(comparison: PackComparison, *, pack_was_named: bool) -> Iterator[Finding]:
    """A pack that was asked for, and can check nothing, must not pass for a clean result."""
    if not (count := comparison.outcomes[Agreement.UNCHECKED]):
        return
    audited, pack = comparison.audited, comparison.pack
    details: list[Row] = []
    remarks = []
    uncovered = dict(audited.where("NOT is_covered").groups("rule"))
    if outside := uncovered.pop(NO_RULE, 0):
        details.append({"rule": "(covers)", "reason": "outside the time that is covered"})
        remarks.append(f"The time that the $pack covers leaves out {counted(outside, 'flow')}.")
    if unknown := sum(uncovered.values()):
        details += [{"rule": pack.rules[rule].id, "reason": "gives no label"} for rule in uncovered]
        remarks.append(f"The $pack does not know the class of {counted(unknown, 'flow')}.")
    if outside + unknown < count:
        lacking = pack.unchecked_rules([name for _, name in audited.store.files[0].source_columns])
        if pack.covers and not audited.has("start_time"):
            lacking = {"(covers)": ["start_time"], **lacking}
        details += [{"rule": rule, "reason": f"needs {', '.join(names)}"} for rule, names in lacking.items()]
        remarks.append(f"The source lacks {', '.join(sorted(set().union(*lacking.values())))}.")
    title = "[flow|flows] could not be checked against the $pack"
    is_error = pack_was_named and count == len(audited)
    flows = comparison.having(Agreement.UNCHECKED)
    yield from flows.finding(Check.UNCHECKED, title, details, remark=" ".join(remarks), is_error=is_error)


def undecidable(comparison: PackComparison) -> Iterator[Finding]:
    audited, flows = comparison.audited, comparison.having(Agreement.UNDECIDABLE)
    step = audited.time_resolution_ns
    remark = f"Times are kept only to {duration_text(step)}." if step >= SECOND else ""
    details: list[Row] = [
        {"rule": audited.in_words("rule", rule) or "(covers)", "flows": size}
        for rule, size in flows.groups("doubt")
    ]
    title = "[label is|labels are] undecidable"
    yield from flows.finding(Check.UNDECIDABLE, title, details, "doubt", remark=remark)


def other_timeouts(comparison: PackComparison) -> Iterator[Finding]:
    used = comparison.audited.source.timeouts
    details: list[Row] = [
        {"timeout": kind, "pack": f"{tuned:g} s", "flows": "none" if theirs is None else f"{theirs:g} s"}
        for kind, tuned in comparison.pack.timeouts.items()
        if used and (theirs := getattr(used, kind)) != tuned
    ]
    rules_apply = any(rule != NO_RULE for *_, rule, _ in comparison.cells)
    if details and rules_apply and any(rule.where for rule in comparison.pack.rules):
        yield finding(Check.TIMEOUTS, "The $pack was tuned for other timeouts", details=details)
