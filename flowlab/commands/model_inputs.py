"""Captures, or flows that need no labels, as tables with a model's features."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import progress
from flowlab.context.counting import Counting
from flowlab.context.window import NAMES
from flowlab.dataset.manifest import is_dataset
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.meaning import Meaning
from flowlab.meter.capture.files import STDIN, find_captures
from flowlab.meter.capture.formats import is_capture
from flowlab.schema.settings import END_OF_TIME
from flowlab.sources.flow_source import Batch, FlowSource, Sources
from flowlab.sources.frames import Frame


def listed(sources: Sources) -> list[Path | Frame]:
    if isinstance(sources, FlowSource):
        return list(sources.paths)
    given = [sources] if isinstance(sources, str | os.PathLike | Frame) else sources
    return [each if isinstance(each, Frame) else Path(each) for each in given]


def holds_captures(given: Path) -> bool:
    if is_dataset(given):
        return False
    if given == STDIN or given.is_fifo() or is_capture(given):
        return True
    try:
        return bool(find_captures([given])[0])
    except FlowlabError:  # it finds none, or a damaged one, which measuring will report
        return given.is_dir() and any(map(is_capture, given.rglob("*")))


def measured_tables(
    captures: list[Path], meaning: Meaning, encoder: Encoder, more_sets: Collection[str] = ()
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """With their counts, and as learnt. None for captures without a flow."""
    from flowlab.commands.flows import flows  # slow to load, and tables do not need it

    as_learnt = meaning.converter(encoder, f"What flowlab measures in {captures[0]}")
    options, counting = meaning.build_options(), Counting()
    options = options | {"features": [*options.get("features", ()), *more_sets]}
    with progress("Measuring flows", None) as advance:
        for batch in flows(captures, rules="none", **options):
            counting.add(pa.table(batch).drop_columns([name for name in NAMES if name in batch.column_names]))
            advance(len(batch))
    for counted in counting.ended_before(END_OF_TIME):
        yield counted, as_learnt(counted)


def source_tables(
    source: FlowSource, batches: Iterator[tuple[Batch, pa.Table]]
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """At least one. Unless the source is one dataset, each flow names the file and row that it came from."""
    is_placed = source.manifest or not {"source_file", "source_row"}.isdisjoint(source.column_names)
    for batch, table in batches:
        if not is_placed:
            places = source.places(np.full(len(batch), batch.file), batch.rows)
            for name in places.column_names:
                table = table.append_column(f"source_{name}", places[name])
        yield batch.table, table
