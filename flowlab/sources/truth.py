"""A SOURCE as the ground truth for other flows."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.tables.options import ReadOptions


def read_source(
    options: ReadOptions, path: Path, zone: str | None, columns: Collection[str]
) -> Iterator[tuple[pa.Table, Array, int]]:
    """The `SourceReader` that commands hand to `choose_pack`."""
    from flowlab.sources.flow_source import open_flows  # slow to import, and most builds have no use for it

    for batch in open_flows(path, replace(options, timezone=zone)).batches(columns, "Reading the truth"):
        yield batch.table, batch.rows, batch.resolution_ns
