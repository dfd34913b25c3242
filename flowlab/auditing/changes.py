"""What the pack would change: as a class-by-class matrix, and row by row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import IDENTITY, AuditedFlows
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.comparison import Outcome, PackComparison
from flowlab.kernels.arrow import from_codes, from_numpy
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE

NO_LABEL = "(unlabelled)"
NOT_COMPARED = {
    each: f"({each.name.lower()})" for each in (Outcome.UNDECIDABLE, Outcome.UNCHECKED, Outcome.DROPPED)
}

# What changes.csv calls each outcome that it lists. An agreeing flow is there only if `attempted` differs.
_CHANGES = ("attempted", "label", "undecidable", "", "dropped", "unlabelled")
_BATCH = 1 << 17


@dataclass(frozen=True)
class Cell:
    stored_label: str
    pack_label: str  # or why the pack gives none
    flows: int
    disagrees: bool


def matrix_of(comparison: PackComparison) -> list[Cell]:
    """The cells that hold a flow, in the order of the classes."""
    classes = comparison.audited.classes
    stored_names = [*classes.names, NO_LABEL]
    given_names = [*classes.taxonomy.families, *(NOT_COMPARED.get(each, "") for each in Outcome)]
    given = np.where(
        comparison.given == NO_CLASS,
        comparison.outcome + np.int32(len(classes.taxonomy.families)),
        comparison.given,
    )
    places = (comparison.audited.stored % len(stored_names)).astype(np.int64) * len(given_names) + given
    counts = np.bincount(places)
    disagreeing = np.bincount(places[comparison.outcome == Outcome.DISAGREE], minlength=len(counts))
    return [
        Cell(
            stored_names[place // len(given_names)],
            given_names[place % len(given_names)],
            int(counts[place]),
            bool(disagreeing[place]),
        )
        for place in np.flatnonzero(counts)
    ]


def changed_rows(audited: AuditedFlows, comparison: PackComparison | None) -> Iterator[pa.Table]:
    """The rows of changes.csv, in the source's order. With none, there is still a table for the header."""
    if comparison is None:
        yield _identities(audited, np.zeros(0, np.intp))
        return
    is_listed = (comparison.outcome != Outcome.AGREE) & (comparison.outcome != Outcome.UNCHECKED)
    rows = np.flatnonzero(is_listed | comparison.attempted_differs)
    for start in range(0, max(len(rows), 1), _BATCH):
        yield _changes(comparison, rows[start : start + _BATCH])


def _identities(audited: AuditedFlows, rows: Array) -> pa.Table:
    table = audited.source.places(rows)
    for name in ("flow_id", *IDENTITY):
        if audited.has(name):
            table = table.append_column(name, audited.table[name].take(rows))
    return table


def _changes(comparison: PackComparison, rows: Array) -> pa.Table:
    audited, table = comparison.audited, _identities(comparison.audited, rows)
    has_label = comparison.given[rows] != NO_CLASS
    rule = np.where(comparison.is_decided[rows], comparison.rule[rows], comparison.doubt[rows])
    columns = {
        "change": from_codes(comparison.outcome[rows], _CHANGES),
        "stored_label": from_codes(audited.stored[rows], audited.classes.names),
        "pack_label": from_codes(comparison.given[rows], audited.classes.names),
        "stored_attempted": from_numpy(audited.attempted[rows], valid=audited.knows_attempted[rows]),
        "pack_attempted": from_numpy(
            comparison.attempted[rows], valid=has_label & (comparison.decision.attempt_doubt[rows] == NO_RULE)
        ),
        "rule": from_codes(rule, [each.id for each in comparison.pack.rules]),
        "reversed": from_numpy(comparison.decision.reversed[rows], valid=has_label & (rule != NO_RULE)),
    }
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table
