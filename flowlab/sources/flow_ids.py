"""Ids that stay apart, for flows that come from tables or from several datasets."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.sources.opened import with_columns

IDS = ("flow_id", "connection_id")
_LARGEST = 2**63 - 1


def with_ids_apart(
    source: FlowSource, columns: Collection[str] | None = None, doing: str = "Reading flows"
) -> Iterator[Batch]:
    """The batches with a `flow_id` that is a unique number, and any other old id as `source_flow_id`.

    Where the ids of several files collide, each file's are raised above those of the one before, and so are
    its `connection_id`s. Ids that are words, or repeat within a file, give way to a count of the rows.
    """
    batches = source.batches(columns, doing)
    if _are_unique(source):
        return batches
    offsets = _offsets(source)
    has_numbers = offsets is not None and all(map(_are_unique, source.each_file()))
    return (_renumbered(batch, offsets, has_numbers=has_numbers) for batch in batches)


def with_distinct_ids(source: FlowSource, columns: Collection[str], doing: str) -> Iterator[Batch]:
    """These columns, in this order. The ids change only where several sources come together."""
    are_wanted = len(source.members) > 1 and not set(IDS).isdisjoint(columns)
    may_collide = are_wanted and source.schema(["flow_id"]).types == [pa.int64()]
    batches = with_ids_apart(source, columns, doing) if may_collide else source.batches(columns, doing)
    return (replace(batch, table=batch.table.select(list(columns))) for batch in batches)


def raised(table: pa.Table, offset: int) -> pa.Table:
    names = [name for name in IDS if name in table.column_names and table[name].type == pa.int64()]
    return with_columns(table, {name: pc.add(table[name], offset) for name in names}) if offset else table


def _are_unique(source: FlowSource) -> bool:
    if source.manifest:
        return True
    if source.schema(["flow_id"]).types != [pa.int64()]:
        return False
    ids = np.empty(source.row_count(), np.int64)
    for batch in source.batches(["flow_id"], "Checking ids"):
        if batch.table[0].null_count:
            return False
        ids[batch.offset : batch.offset + len(batch)] = batch.table[0].to_numpy()
    ids.sort()
    return not (ids[1:] == ids[:-1]).any()


def _offsets(source: FlowSource) -> list[int] | None:
    """What each file's ids must be raised by, unless that takes more than 64 bits."""
    names = [field.name for field in source.schema(IDS) if field.type == pa.int64()]
    spans = [0] * len(source.members)
    for batch in source.batches(names, "Checking ids") if names else ():
        for ids in batch.table.columns:
            extremes = pc.min_max(ids).as_py()
            if (extremes["min"] or 0) < 0:
                return None
            spans[batch.file] = max(spans[batch.file], (extremes["max"] or 0) + 1)
    return [0, *accumulate(spans)] if sum(spans) <= _LARGEST else None


def _renumbered(batch: Batch, offsets: list[int] | None, *, has_numbers: bool) -> Batch:
    table = raised(batch.table, offsets[batch.file] if offsets else 0)
    if "flow_id" in table.column_names:
        table = with_columns(table, {"source_flow_id": batch.table["flow_id"]})
    if not has_numbers:
        table = table.select([name for name in table.column_names if name != "flow_id"])
        table = table.add_column(0, "flow_id", [np.arange(len(batch)) + batch.offset + 1])
    return replace(batch, table=table)
