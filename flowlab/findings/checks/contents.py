"""What the classes and the files hold."""

from collections.abc import Iterator

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.classes import BENIGN_CLASS, NO_CLASS
from flowlab.findings.comparison import Comparison
from flowlab.findings.finding import Check, Finding, counted
from flowlab.findings.guide import finding
from flowlab.findings.subject import Subject

SMALL_CLASS = 100  # flows; a 15% test set gets fewer than 15 of them


def small_classes(subject: Subject, labels: Array) -> Iterator[Finding]:
    sizes = np.bincount(labels[labels != NO_CLASS])
    small = np.flatnonzero((sizes > 0) & (sizes < SMALL_CLASS))
    if len(small):
        rows = np.flatnonzero(np.isin(labels, small))
        yield finding(
            Check.SMALL_CLASSES,
            f"{counted(len(small), 'class is', 'classes are')} too small to score",
            flows=len(rows),
            details=[
                {"label": subject.classes.name(label), "flows": int(sizes[label])}
                for label in small[np.argsort(sizes[small], kind="stable")]
            ],
            examples=subject.examples(rows, labels[rows]),
        )


def empty_attacks(subject: Subject, comparison: Comparison | None, labels: Array) -> Iterator[Finding]:
    """A scan needs no payload, and a later piece of a connection may well be quiet."""
    is_empty, attempted = subject.numbers("fwd_byte_count", -1) == 0, subject.attempted
    if comparison:
        # Recorded backwards, a flow has the attacker's payload on its other side.
        is_empty &= ~comparison.decision.reversed | (subject.numbers("bwd_byte_count", -1) == 0)
        attempted = attempted if subject.is_labelled else comparison.attempted
    is_empty &= (subject.numbers("piece", 0) == 0) & ~attempted
    rows = np.flatnonzero(is_empty & _needs_payload(subject, labels)[labels])
    if len(rows):
        padding = "This meter counts Ethernet padding as payload, so there are more than these."
        yield finding(
            Check.EMPTY_ATTACKS,
            f"{counted(len(rows), 'attack flow carries', 'attack flows carry')} no payload",
            remark=padding if subject.source.format.pads_payload else "",
            flows=len(rows),
            details=subject.shares_of_classes(labels, rows),
            examples=subject.examples(rows, labels[rows]),
        )


def _needs_payload(subject: Subject, labels: Array) -> Array:
    """By class, and last for NO_CLASS. If no flow is benign, any unknown name may be the benign class."""
    classes, has_benign = subject.classes, (labels == BENIGN_CLASS).any()
    needs = np.zeros(len(classes.names) + 1, np.bool_)
    for number, name in enumerate(classes.names[1:], 1):
        words = f"{name} {classes.taxonomy.families.get(name, '')}".casefold()
        is_scan = any(word in words for word in ("scan", "recon", "probe", "sweep"))
        needs[number] = (has_benign or classes.is_known(number)) and not is_scan
    return needs


def skipped_rows(subject: Subject) -> Iterator[Finding]:
    if skipped := subject.source.skipped_rows:
        yield finding(
            Check.SKIPPED_ROWS,
            f"{counted(sum(skipped.values()), 'row holds', 'rows hold')} no flow",
            details=[{"reason": reason, "rows": count} for reason, count in skipped.items()],
        )
