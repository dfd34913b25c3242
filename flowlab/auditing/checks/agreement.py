"""Stored labels that the pack contradicts, or cannot confirm."""

from collections.abc import Iterator

from flowlab.auditing.comparison import Agreement, PackComparison
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.base.times import SECOND
from flowlab.base.wording import counted, duration_text
from flowlab.labels.engine.decide import NO_RULE


def disagreements(comparison: PackComparison) -> Iterator[Finding]:
    if not (flows := comparison.outcomes[Agreement.DISAGREE]):
        return
    classes = comparison.audited.classes
    stored = {stored for stored, _, outcome, *_ in comparison.cells if outcome == Agreement.DISAGREE}
    unknown = [classes.names[each] for each in sorted(stored) if not classes.is_known(each)]
    remark = (
        f"The $pack has no class called {' or '.join(map(repr, unknown[:3]))}; "
        "if that is one of its classes by another name, rename it with --label-map."
    )
    yield finding(
        Check.DISAGREEMENT,
        f"{counted(flows, 'stored label disagrees', 'stored labels disagree')} with the $pack",
        remark=remark if unknown else "",
        flows=flows,
        details=_by_change(comparison, Agreement.DISAGREE),
        examples=comparison.having(Agreement.DISAGREE).examples("stored", comparison.describe),
    )


def attempted_differences(comparison: PackComparison) -> Iterator[Finding]:
    if flows := comparison.audited.where("attempted_differs"):
        yield finding(
            Check.ATTEMPTED_DIFFERS,
            f"{counted(flows.count, 'flow has', 'flows have')} 'attempted' set otherwise than by the $pack",
            flows=flows.count,
            details=[
                {"rule": comparison.rule_id(rule), "attempted_by_pack": attempted, "flows": size}
                for rule, attempted, size in flows.groups("rule, attempted")
            ],
            examples=flows.examples("rule", comparison.describe),
        )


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
        details += [{"rule": comparison.rule_id(rule), "reason": "gives no label"} for rule in uncovered]
        remarks.append(f"The $pack does not know the class of {counted(unknown, 'flow')}.")
    if outside + unknown < count:
        lacking = pack.unchecked_rules([name for _, name in audited.store.files[0].source_columns])
        if pack.covers and not audited.has("start_time"):
            lacking = {"(covers)": ["start_time"], **lacking}
        details += [{"rule": rule, "reason": f"needs {', '.join(names)}"} for rule, names in lacking.items()]
        remarks.append(f"The source lacks {', '.join(sorted(set().union(*lacking.values())))}.")
    yield finding(
        Check.UNCHECKED,
        f"{counted(count, 'flow')} could not be checked against the $pack",
        remark=" ".join(remarks),
        is_error=pack_was_named and count == len(audited),
        flows=count,
        details=details,
        examples=comparison.having(Agreement.UNCHECKED).examples(),
    )


def undecidable(comparison: PackComparison) -> Iterator[Finding]:
    if not (count := comparison.outcomes[Agreement.UNDECIDABLE]):
        return
    flows, step = comparison.having(Agreement.UNDECIDABLE), comparison.audited.time_resolution_ns
    yield finding(
        Check.UNDECIDABLE,
        f"{counted(count, 'label is', 'labels are')} undecidable",
        remark=f"Times are kept only to {duration_text(step)}." if step >= SECOND else "",
        flows=count,
        details=[
            {"rule": comparison.rule_id(rule) or "(covers)", "flows": size}
            for rule, size in flows.groups("doubt")
        ],
        examples=flows.examples("doubt"),
    )


def one_sided(comparison: PackComparison) -> Iterator[Finding]:
    """Flows that only the pack, or only the source, gives a label."""
    wordings = {
        Agreement.DROPPED: (Check.DROPPED, "The $pack drops {}"),
        Agreement.UNLABELLED: (Check.UNLABELLED, "The $pack labels {} that the source leaves unlabelled"),
    }
    for outcome, (check, title) in wordings.items():
        if count := comparison.outcomes[outcome]:
            yield finding(
                check,
                title.format(counted(count, "flow")),
                flows=count,
                details=_by_change(comparison, outcome),
                examples=comparison.having(outcome).examples("rule", comparison.describe),
            )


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


def _by_change(comparison: PackComparison, wanted: Agreement) -> list[Row]:
    name = comparison.audited.classes.name
    return [
        {
            "stored_label": name(stored),
            "pack_label": name(given),
            "rule": comparison.rule_id(rule),
            "flows": flows,
        }
        for stored, given, outcome, rule, flows in comparison.cells
        if outcome == wanted
    ]
