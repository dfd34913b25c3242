"""Features that are useless, broken, or too good to be true."""

from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import EXAMPLES, AuditedFlows
from flowlab.auditing.column_scan import Profile, Scan, Separation
from flowlab.auditing.finding import Check, Finding, Row, counted
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array


def constant_columns(scan: Scan) -> Iterator[Finding]:
    details: list[Row] = [
        {"column": each.name, "value": each.constant} for each in scan.profiles if each.constant is not None
    ]
    if details:
        yield finding(
            Check.CONSTANT_COLUMNS,
            f"{counted(len(details), 'feature has', 'features have')} the same value in every flow",
            details=details,
        )


def non_finite(audited: AuditedFlows, scan: Scan) -> Iterator[Finding]:
    broken = sorted((each for each in scan.profiles if each.non_finite), key=lambda each: -each.non_finite)
    if broken:
        places = [(int(row), each.name) for each in broken for row in each.non_finite_rows]
        yield finding(
            Check.NON_FINITE,
            f"{counted(len(broken), 'feature has', 'features have')} missing or infinite values",
            flows=scan.non_finite_flows,
            details=[{"column": each.name, "flows": each.non_finite} for each in broken],
            examples=[audited.describe(row) | {"column": name} for row, name in places[:EXAMPLES]],
        )


def give_aways(audited: AuditedFlows, scan: Scan, labels: Array) -> Iterator[Finding]:
    by_class: dict[int, list[tuple[Profile, Separation]]] = {}
    for profile in scan.profiles:
        for separation in profile.separations:
            by_class.setdefault(separation.label, []).append((profile, separation))
    if by_class:
        rows = np.flatnonzero(np.isin(labels, list(by_class)))
        sizes = np.bincount(labels[rows])
        yield finding(
            Check.GIVE_AWAY,
            f"A single feature gives away {counted(len(by_class), 'class', 'classes')}",
            flows=len(rows),
            details=[_give_away(audited, by_class[label], int(sizes[label])) for label in sorted(by_class)],
            examples=audited.examples(rows, labels[rows]),
        )


def _give_away(audited: AuditedFlows, found: list[tuple[Profile, Separation]], size: int) -> Row:
    (profile, best), *others = sorted(found, key=lambda each: each[1].others - each[1].caught)
    return {
        "label": audited.classes.name(best.label),
        "feature": profile.name,
        "values": best.test,
        "precision": best.caught / (best.caught + best.others),
        "recall": best.caught / size,
        "other_features": ", ".join(other.name for other, _ in others) or None,
    }
