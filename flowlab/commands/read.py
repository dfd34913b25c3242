"""`flowlab.read`: any SOURCE as a table."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import takes_options
from flowlab.sources.flow_source import Sources, open_flows
from flowlab.sources.frames import to_pandas, with_record
from flowlab.tables.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


@overload
def read(
    sources: Sources,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["arrow"] = "arrow",
    **options: Any,
) -> pa.Table: ...


@overload
def read(
    sources: Sources,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["pandas"],
    **options: Any,
) -> "pd.DataFrame": ...


@overload
def read(
    sources: Sources,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["batches"],
    **options: Any,
) -> Iterator[pa.Table]: ...


@takes_options
def read(
    sources: Sources,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["arrow", "pandas", "batches"] = "arrow",
    options: ReadOptions,
) -> "pa.Table | pd.DataFrame | Iterator[pa.Table]":
    """Read datasets, or files and folders of flows from another tool, under flowlab's names and units.

    `to="batches"` yields Arrow tables one after another, for a source that does not fit in memory.

    >>> flowlab.read("TrafficLabelling.zip", columns=["start_time", "duration", "label"], to="pandas")
    """
    if to not in ("arrow", "pandas", "batches"):
        raise FlowlabError(f"to={to!r} is unknown. Choose 'arrow', 'pandas' or 'batches'.")
    names = [columns] if isinstance(columns, str) else columns
    source = open_flows(sources, options, only_copies=True)
    for name in names or ():
        if name not in source.column_names:
            raise FlowlabError(
                f"{source.name} has no column '{name}'. {did_you_mean(name, source.column_names)}"
            )
    record = source.meter_record(names or source.column_names)
    if to == "batches":
        return (with_record(_in_order(batch.table, names), record) for batch in source.batches(names))
    table = _in_order(source.table(names), names)
    return to_pandas(table, record) if to == "pandas" else with_record(table, record)


def _in_order(table: pa.Table, names: Sequence[str] | None) -> pa.Table:
    return table if names is None else table.select(names)
