"""A source's flows as the rows of one file, in their own columns or a layout's."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import pyarrow as pa

from flowlab.base import arrow_views
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath, is_parquet
from flowlab.dataset.entries import Manifest
from flowlab.exports.anonymity import Anonymizer, safe_settings
from flowlab.exports.layout import Convert, Layout
from flowlab.sources.flow_ids import with_distinct_ids
from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.sources.frames import with_record
from flowlab.sources.opened import Dataset, TemporaryFolder, with_columns
from flowlab.tables.write import table_output

WriteFlows = Callable[[FlowSource, list[str], Anonymizer | None], None]  # takes the columns to read


def through_a_dataset(out: StrPath, build: Callable[..., Manifest], *, force: bool) -> Manifest:
    """For a command that writes a dataset and was given a table's name. `build` takes the folder as `out`."""
    with flat_file(out, force=force) as write:
        scratch = TemporaryFolder()
        folder = scratch.path / "dataset"
        dataset = Dataset(folder, build(out=folder), scratch)
        write(FlowSource([dataset]), dataset.column_names, None)
    return dataset.manifest


@contextmanager
def flat_file(
    out: StrPath, layout: Layout | None = None, zone: str = "UTC", *, force: bool
) -> Iterator[WriteFlows]:
    """`out` is checked and claimed at once, since the flows may take long to make."""
    with table_output(out, layout.lines if layout else None, force=force) as write:

        def write_flows(source: FlowSource, columns: list[str], anonymizer: Anonymizer | None) -> None:
            if layout:
                columns = layout.columns_in(source.datasets[0])
                convert = layout.converter(source.datasets[0], None if is_parquet(out) else zone)
            else:
                convert = _own_columns(source, columns, anonymizer, for_parquet=is_parquet(out))

            def rows_of(batch: Batch) -> pa.Table:
                return convert(anonymizer.apply(batch.table) if anonymizer else batch.table, batch.offset)

            tasks = (partial(rows_of, batch) for batch in with_distinct_ids(source, columns, "Exporting"))
            with closing(in_order(tasks, job_count(None))) as tables:
                write(tables)

        yield write_flows


def _own_columns(
    source: FlowSource, columns: list[str], anonymizer: Anonymizer | None, *, for_parquet: bool
) -> Convert:
    record = source.meter_record(columns)
    if anonymizer:
        record["settings"] = safe_settings(record["settings"])
    coarse = _whole_microseconds(source, columns) if for_parquet else []

    def convert(table: pa.Table, _rows_before: int) -> pa.Table:
        times = {name: table[name].cast(pa.timestamp("us", table[name].type.tz)) for name in coarse}
        return with_record(with_columns(table, times) if times else table, record)

    return convert


def _whole_microseconds(source: FlowSource, columns: list[str]) -> list[str]:
    """The columns of nanosecond times, which Spark refuses, if microseconds would lose nothing of any."""
    names = [
        field.name
        for field in source.schema()
        if field.name in columns and pa.types.is_timestamp(field.type) and field.type.unit == "ns"
    ]
    for batch in source.batches(names) if names else ():
        for times in batch.table.columns:
            if (arrow_views.values(times.drop_null().combine_chunks()) % 1000).any():
                return []
    return names
