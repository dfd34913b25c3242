"""Rows that a model cannot tell apart."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, groups, varied
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.finding import Check, Finding, Row, counted
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array

_MOST_PAIRS = 100
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def repeats(audited: AuditedFlows, fingerprints: Array, labels: Array) -> Iterator[Finding]:
    is_alike = np.zeros(len(audited), np.bool_)
    is_alike[np.concatenate(_repeated(np.arange(len(audited)), fingerprints))] = True
    alike = np.flatnonzero(is_alike)
    yield from _conflicts(audited, alike[labels[alike] != NO_CLASS], fingerprints, labels)

    with_label = fingerprints[alike] + labels[alike].astype(np.uint64) * _MULTIPLIER
    repeated, originals = _repeated(alike, with_label)
    copies, copied = _repeated(alike, with_label + _identities(audited, alike))
    if len(copies):
        yield finding(
            Check.DUPLICATE_ROWS,
            f"{counted(len(copies), 'row is a copy', 'rows are copies')} of an earlier row",
            flows=len(copies),
            details=audited.shares_of_classes(labels, copies),
            examples=_with_twins(audited, copies, copied),
        )
    others = ~np.isin(repeated, copies)
    if count := int(others.sum()):
        yield finding(
            Check.REPEATED_FEATURES,
            f"{counted(count, 'flow has', 'flows have')} the features and label of an earlier flow",
            flows=count,
            details=audited.shares_of_classes(labels, repeated[others]),
            examples=_with_twins(audited, repeated[others], originals[others]),
        )


def _conflicts(
    audited: AuditedFlows, labelled: Array, fingerprints: Array, labels: Array
) -> Iterator[Finding]:
    rows, firsts = _repeated(labelled, fingerprints[labelled])
    differs = labels[rows] != labels[firsts]
    if not differs.any():
        return
    involved = int(np.isin(firsts, firsts[differs]).sum()) + len(np.unique(firsts[differs]))
    rows, firsts = rows[differs], firsts[differs]
    ones, others = np.minimum(labels[rows], labels[firsts]), np.maximum(labels[rows], labels[firsts])
    name = audited.classes.name
    yield finding(
        Check.CONFLICTING_LABELS,
        f"{involved:,} flows have the same features as a flow with another label",
        flows=involved,
        details=[
            {
                "label": name(ones[group[0]]),
                "other_label": name(others[group[0]]),
                "shared_feature_rows": len(np.unique(firsts[group])),
            }
            for group in islice(groups(np.arange(len(rows)), ones, others), _MOST_PAIRS)
        ],
        examples=_with_twins(audited, rows, firsts),
    )


def _repeated(rows: Array, keys: Array) -> tuple[Array, Array]:
    """The rows whose key an earlier row has, and for each the first such row. `rows` ascend."""
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=~keys[order[:1]]))
    firsts = np.empty_like(rows)
    firsts[order] = np.repeat(np.minimum.reduceat(rows[order], starts), np.diff(starts, append=len(rows)))
    return rows[firsts != rows], firsts[firsts != rows]


def _identities(audited: AuditedFlows, rows: Array) -> Array:
    """Equal where the 5-tuple and the start are, as far as the source has them."""
    parts = [audited.numbers(name, 0)[rows] for name in ("src_port", "dst_port", "protocol", "start_time")]
    if audited.has("src_ip", "dst_ip"):
        parts += [audited.hosts.src[rows], audited.hosts.dst[rows]]
    identities = np.zeros(len(rows), np.uint64)
    for part in parts:
        identities = (identities + part.astype(np.uint64)) * _MULTIPLIER
    return identities * _MULTIPLIER


def _with_twins(audited: AuditedFlows, rows: Array, twins: Array) -> list[Row]:
    examples = []
    for place in varied(np.arange(len(rows)), audited.stored[rows]):
        twin = audited.describe(twins[place])
        examples.append(
            audited.describe(rows[place]) | {"same_as": twin["flow"], "its_label": twin["stored_label"]}
        )
    return examples
