"""What the pack would change: as a class-by-class matrix, and row by row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.comparison import Agreement, PackComparison
from flowlab.auditing.finding import NO_LABEL
from flowlab.auditing.flow_store import FlowBlock
from flowlab.base.arrow import from_codes, from_numpy
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE

NOT_COMPARED = {
    each: f"({each.name.lower()})" for each in (Agreement.UNDECIDABLE, Agreement.UNCHECKED, Agreement.DROPPED)
}

# What changes.csv calls each outcome that it lists. An agreeing flow is there only if `attempted` differs.
_CHANGES = ("attempted", "label", "undecidable", "", "dropped", "unlabelled")


@dataclass(frozen=True)
class MatrixCell:
    stored_label: str
    pack_label: str  # or why the pack gives none
    flows: int
    disagrees: bool


def change_matrix(comparison: PackComparison) -> list[MatrixCell]:
    """The cells that hold a flow, in the order of the classes."""
    names = comparison.audited.classes.names
    stored_names, given_names = (
        [*names, NO_LABEL],
        [*names, *(NOT_COMPARED.get(each, "") for each in Agreement)],
    )
    sizes = Counter[tuple[int, int, bool]]()
    for stored, given, outcome, _, flows in comparison.cells:
        column = len(names) + outcome if given == NO_CLASS else given
        sizes[stored % len(stored_names), column, outcome == Agreement.DISAGREE] += flows
    return [
        MatrixCell(stored_names[row], given_names[column], flows, disagrees)
        for (row, column, disagrees), flows in sorted(sizes.items())
    ]


def changed_rows(audited: AuditedFlows, comparison: PackComparison | None) -> Iterator[pa.Table]:
    """The rows of changes.csv, in the source's order. With none, there is still a table for the header."""
    first, no_rows = FlowBlock(audited.store.files[0]), np.zeros(0, np.intp)
    if comparison is None:
        yield audited.named(first.table(audited.naming_columns).take(no_rows))
        return

    def of_block(block: FlowBlock) -> pa.Table | None:
        is_listed = (block["outcome"] != Agreement.AGREE) & (block["outcome"] != Agreement.UNCHECKED)
        rows = np.flatnonzero(is_listed | block["attempted_differs"])
        return _changes(comparison, block, rows) if len(rows) else None

    yield _changes(comparison, first, no_rows)
    yield from filter(None, audited.store.map(of_block, "Listing changes"))


def _changes(comparison: PackComparison, block: FlowBlock, rows: Array) -> pa.Table:
    audited, names = comparison.audited, comparison.audited.classes.names
    rule = np.where(block["is_decided"][rows], block["rule"][rows], block["doubt"][rows])
    has_rule = (block["given"][rows] != NO_CLASS) & (rule != NO_RULE)
    columns = {
        "change": from_codes(block["outcome"][rows], _CHANGES),
        "stored_label": from_codes(block["stored"][rows], names),
        "pack_label": from_codes(block["given"][rows], names),
        "stored_attempted": from_numpy(
            block["stored_attempted"][rows], valid=block["knows_stored_attempted"][rows]
        ),
        "pack_attempted": from_numpy(block["attempted"][rows], valid=block["knows_attempted"][rows]),
        "rule": from_codes(rule, [each.id for each in comparison.pack.rules]),
        "reversed": from_numpy(block["is_reversed"][rows], valid=has_rule),
    }
    table = audited.named(block.table(audited.naming_columns).take(rows))
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table
