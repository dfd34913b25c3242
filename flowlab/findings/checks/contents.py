"""What the classes and the files hold."""

from collections.abc import Iterator

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.classes import BENIGN_CLASS, NO_CLASS
from flowlab.findings.comparison import Comparison
from flowlab.findings.finding import Check, Finding, Severity, counted
from flowlab.findings.subject import Subject

SMALL_CLASS = 100  # flows; a 15% test set gets fewer than 15 of them


def small_classes(subject: Subject, labels: Array) -> Iterator[Finding]:
    sizes = np.bincount(labels[labels != NO_CLASS])
    small = np.flatnonzero((sizes > 0) & (sizes < SMALL_CLASS))
    if len(small):
        rows = np.flatnonzero(np.isin(labels, small))
        yield Finding(
            check=Check.SMALL_CLASSES,
            severity=Severity.WARNING,
            title=f"{counted(len(small), 'class is', 'classes are')} too small to score",
            advice=f"With under {SMALL_CLASS} flows, a few test flows decide a class's score and swing the macro "
            "average. Give counts or intervals beside the scores, or score by family.",
            flows=len(rows),
            details=[
                {"label": subject.classes.name(label), "flows": int(sizes[label])}
                for label in small[np.argsort(sizes[small], kind="stable")]
            ],
            examples=subject.examples(rows, labels[rows]),
        )


def empty_attacks(subject: Subject, comparison: Comparison | None, labels: Array) -> Iterator[Finding]:
    """A scan needs no payload, and a later piece of a connection may well be quiet."""
    payload, attempted = subject.numbers("fwd_byte_count", -1), subject.attempted
    if comparison:
        payload = np.where(comparison.decision.reversed, subject.numbers("bwd_byte_count", -1), payload)
        attempted = attempted if subject.is_labelled else comparison.attempted
    is_empty = (payload == 0) & (subject.numbers("piece", 0) == 0) & ~attempted
    rows = np.flatnonzero(is_empty & _needs_payload(subject, labels)[labels])
    if len(rows):
        padding = " This meter counts Ethernet padding as payload, so there are more than these."
        yield Finding(
            check=Check.EMPTY_ATTACKS,
            severity=Severity.WARNING,
            title=f"{counted(len(rows), 'attack flow carries', 'attack flows carry')} no payload from the attacker",
            advice="Unless the attack is a flood of bare packets, these hold nothing of it. Mark them attempted, "
            "with a rule whose condition is 'piece == 0 and fwd_byte_count == 0'."
            + padding
            * subject.source.format.pads_payload,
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
        yield Finding(
            check=Check.SKIPPED_ROWS,
            severity=Severity.NOTE,
            title=f"{counted(sum(skipped.values()), 'row holds', 'rows hold')} no flow",
            advice="The audit passed over them. See that your own loader does too.",
            details=[{"reason": reason, "rows": count} for reason, count in skipped.items()],
        )
