"""What the classes and the files hold."""

from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows
from flowlab.auditing.classes import BENIGN_CLASS, NO_CLASS
from flowlab.auditing.comparison import PackComparison
from flowlab.auditing.finding import Check, Finding, counted
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array

SMALL_CLASS = 100  # flows; a 15% test set gets fewer than 15 of them


def small_classes(audited: AuditedFlows, labels: Array) -> Iterator[Finding]:
    sizes = np.bincount(labels[labels != NO_CLASS])
    small = np.flatnonzero((sizes > 0) & (sizes < SMALL_CLASS))
    if len(small):
        rows = np.flatnonzero(np.isin(labels, small))
        yield finding(
            Check.SMALL_CLASSES,
            f"{counted(len(small), 'class is', 'classes are')} too small to score",
            flows=len(rows),
            details=[
                {"label": audited.classes.name(label), "flows": int(sizes[label])}
                for label in small[np.argsort(sizes[small], kind="stable")]
            ],
            examples=audited.examples(rows, labels[rows]),
        )


def empty_attacks(
    audited: AuditedFlows, comparison: PackComparison | None, labels: Array
) -> Iterator[Finding]:
    """A scan needs no payload, and a later piece of a connection may well be quiet."""
    is_empty, attempted = audited.numbers("fwd_byte_count", -1) == 0, audited.attempted
    if comparison:
        # Recorded backwards, a flow has the attacker's payload on its other side.
        is_empty &= ~comparison.decision.reversed | (audited.numbers("bwd_byte_count", -1) == 0)
        attempted = attempted if audited.is_labelled else comparison.attempted
    is_empty &= (audited.numbers("piece", 0) == 0) & ~attempted
    rows = np.flatnonzero(is_empty & _needs_payload(audited, labels)[labels])
    if len(rows):
        padding = "This meter counts Ethernet padding as payload, so there are more than these."
        yield finding(
            Check.EMPTY_ATTACKS,
            f"{counted(len(rows), 'attack flow carries', 'attack flows carry')} no payload",
            remark=padding if audited.source.format.pads_payload else "",
            flows=len(rows),
            details=audited.shares_of_classes(labels, rows),
            examples=audited.examples(rows, labels[rows]),
        )


def _needs_payload(audited: AuditedFlows, labels: Array) -> Array:
    """By class, and last for NO_CLASS. If no flow is benign, any unknown name may be the benign class."""
    classes, has_benign = audited.classes, (labels == BENIGN_CLASS).any()
    needs = np.zeros(len(classes.names) + 1, np.bool_)
    for number, name in enumerate(classes.names[1:], 1):
        words = f"{name} {classes.taxonomy.families.get(name, '')}".casefold()
        is_scan = any(word in words for word in ("scan", "recon", "probe", "sweep"))
        needs[number] = (has_benign or classes.is_known(number)) and not is_scan
    return needs


def skipped_rows(audited: AuditedFlows) -> Iterator[Finding]:
    if skipped := audited.source.skipped_rows:
        yield finding(
            Check.SKIPPED_ROWS,
            f"{counted(sum(skipped.values()), 'row holds', 'rows hold')} no flow",
            details=[{"reason": reason, "rows": count} for reason, count in skipped.items()],
        )
