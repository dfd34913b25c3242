"""What the classes and the files hold."""

from collections.abc import Iterator

from flowlab.auditing.audited_flows import AuditedFlows, one_of
from flowlab.auditing.finding import Check, Finding
from flowlab.auditing.guide import finding
from flowlab.base.wording import counted

SMALL_CLASS = 100  # flows; a 15% test set gets fewer than 15 of them


def no_labels(audited: AuditedFlows, *, has_pack: bool) -> Iterator[Finding]:
    """A dataset may be unlabelled on purpose, to try a pack on. In a table, we may have missed the column."""
    if not audited.is_labelled:
        is_ours = len(audited.source.datasets) == len(audited.source.members)
        yield finding(
            Check.NO_LABELS,
            "No labels were found, so none was checked",
            remark="The checks of classes went by the pack's labels." * has_pack,
            is_error=not (has_pack and is_ours),
            flows=len(audited),
        )


def small_classes(audited: AuditedFlows) -> Iterator[Finding]:
    if small := {label: size for label, size in audited.class_sizes.items() if size < SMALL_CLASS}:
        yield finding(
            Check.SMALL_CLASSES,
            f"{counted(len(small), 'class is', 'classes are')} too small to score",
            flows=sum(small.values()),
            details=[
                {"label": audited.classes.name(label), "flows": small[label]}
                for label in sorted(small, key=small.__getitem__)
            ],
            examples=audited.where(one_of("label", small)).examples("label"),
        )


def empty_attacks(audited: AuditedFlows) -> Iterator[Finding]:
    """A scan needs no payload."""
    needing = [label for label in audited.attacks if not audited.classes.is_scan(label)]
    if flows := audited.where(f"is_empty AND {one_of('label', needing)}"):
        padding = "This meter counts Ethernet padding as payload, so there are more than these."
        yield finding(
            Check.EMPTY_ATTACKS,
            f"{counted(flows.count, 'attack flow carries', 'attack flows carry')} no payload",
            remark=padding if audited.source.format.pads_payload else "",
            flows=flows.count,
            details=flows.shares_of_classes(),
            examples=flows.examples("label"),
        )


def skipped_rows(audited: AuditedFlows) -> Iterator[Finding]:
    if skipped := audited.source.skipped_rows:
        yield finding(
            Check.SKIPPED_ROWS,
            f"{counted(sum(skipped.values()), 'row holds', 'rows hold')} no flow",
            details=[{"reason": reason, "rows": count} for reason, count in skipped.items()],
        )
