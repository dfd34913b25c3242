"""`flowlab.read`: any SOURCE as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, overload

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import takes_options
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.sources.flow_ids import with_distinct_ids
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.sources.frames import to_pandas, with_record
from flowlab.tables.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_KINDS = ("arrow", "pandas", "polars", "batches")


@overload
def read(sources: Sources, *, to: Literal["arrow"] = "arrow", **options: Any) -> pa.Table: ...


@overload
def read(sources: Sources, *, to: Literal["pandas"], **options: Any) -> "pd.DataFrame": ...


@overload
def read(sources: Sources, *, to: Literal["polars"], **options: Any) -> "pl.DataFrame": ...


@overload
def read(sources: Sources, *, to: Literal["batches"], **options: Any) -> Iterator[pa.Table]: ...


@takes_options
def read(
    sources: Sources,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["arrow", "pandas", "polars", "batches"] = "arrow",
    labelling: RuleOptions,
    metering: FlowOptions,
    options: ReadOptions,
) -> "pa.Table | pd.DataFrame | pl.DataFrame | Iterator[pa.Table]":
    """Read captures, datasets, or flows from another tool, under flowlab's names and units.

    Captures are measured and labelled as by `build`, and take its options. `to="batches"` yields Arrow tables
    one after another, for a source that does not fit in memory. The ids of several sources do not collide.

    >>> flowlab.read("monday.pcap", to="pandas", features=["app"])
    """
    if to not in _KINDS:
        raise FlowlabError(f"to={to!r} is unknown. {did_you_mean(str(to), _KINDS)}")
    if to == "polars" and not find_spec("polars"):
        raise FlowlabError('to="polars" needs Polars. Run: pip install polars')
    is_whole = columns is None and to != "batches"
    source = open_source(sources, options, labelling, metering, only_copies=True, in_memory=is_whole)
    if metering.features in ("context", ["context"], ("context",)):  # the one set that needs no packets
        source, metering = _with_counts(source), replace(metering, features=())
    check_needs_captures(source, labelling, metering)
    names = (
        [columns] if isinstance(columns, str) else list(source.column_names if columns is None else columns)
    )
    for name in names:
        if name not in source.column_names:
            cure = did_you_mean(name, source.column_names)
            raise FlowlabError(f"{source.name} has no column '{name}'. {cure}")
    tables = (batch.table for batch in with_distinct_ids(source, names, "Reading flows"))
    record = source.meter_record(names)
    if to == "batches":
        return (with_record(table, record) for table in tables)
    table = pa.concat_tables(tables)
    if to == "polars":
        import polars as pl

        return pl.DataFrame(table)
    return to_pandas(table, record) if to == "pandas" else with_record(table, record)


def _with_counts(source: FlowSource) -> FlowSource:
    from flowlab.context.window import has_counts  # slow to load
    from flowlab.sources.counted import with_counts

    if not has_counts((counted := with_counts(source)).column_names):
        raise FlowlabError(f"{source.name} lacks the addresses or readable times that 'context' needs.")
    return counted
