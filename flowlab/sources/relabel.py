"""A source's flows as the parts of a new dataset, one at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.progress import progress
from flowlab.dataset.entries import Input, Provenance
from flowlab.dataset.stored import part_place, time_resolution_ns
from flowlab.labels.language.pack import Pack
from flowlab.sources.flow_ids import with_columns, with_flow_ids
from flowlab.sources.flow_source import SOURCE_FILE, Batch, FlowSource
from flowlab.sources.packs import folders_to_record

_ROWS_PER_PART = 1 << 16


class NewPart(NamedTuple):
    read: Callable[[], pa.Table]  # any thread may call it
    stream: int
    number: int
    resolution_ns: int


class PartsOf:
    """One of our datasets keeps its parts, and all that its manifest says of the captures.

    Of other sources, each row remembers its file and its place there.
    """

    def __init__(self, source: FlowSource) -> None:
        self._source = source
        self._inputs: list[Input] = []

    def __iter__(self) -> Iterator[NewPart]:
        return self._stored_parts() if self._source.manifest else self._new_parts()

    def manifest_entries(self, pack: Pack | None) -> dict[str, Any]:
        """What the new manifest inherits. Ask once the parts have been read."""
        source = self._source
        if source.manifest:
            entries: dict[str, Any] = dict(source.manifest)
            if entries.pop("publication", {}).get("anonymized"):  # the credit was for other labels
                entries["publication"] = {"anonymized": True}
            return entries
        provenance = Provenance(
            meter=source.meter,
            timeouts=source.timeouts and source.timeouts.stored(),
            time_resolution_ns=source.time_resolution_ns(),
            feature_names=list(source.feature_names),
            skipped_rows=source.skipped_rows,
        )
        return {
            "settings": source.settings,
            "source": provenance,
            "inputs": self._inputs,
            "class_folders": folders_to_record(source, pack),
        }

    def dropped_earlier(self) -> Counter[str]:
        """Flows that earlier labellings left out, by rule."""
        return sum((Counter(each.manifest["dropped"]) for each in self._source.datasets), Counter[str]())

    def _stored_parts(self) -> Iterator[NewPart]:
        dataset = self._source.datasets[0]
        with progress("Labelling", dataset.row_count) as advance:
            for part in dataset.parts:
                resolution = time_resolution_ns(dataset.folder, dataset.manifest, part)
                read = partial(dataset.reader.read, part, coded=True)
                yield NewPart(read, *part_place(dataset.folder, part), resolution)
                advance(part["rows"])

    def _new_parts(self) -> Iterator[NewPart]:
        """Successive rows of one file and one clock are a stream."""
        streams = groupby(with_flow_ids(self._source), lambda batch: (batch.file, batch.resolution_ns))
        for stream, ((file, resolution), batches) in enumerate(streams):
            name, rows = self._source.short_names[file], 0
            for number, table in enumerate(_evenly(_with_places(batch, name) for batch in batches)):
                rows += len(table)
                yield NewPart(table.combine_chunks, stream, number, resolution)
            self._inputs.append({"name": name, "rows": rows, "time_resolution_ns": resolution})


def _with_places(batch: Batch, name: str) -> pa.Table:
    files = arrow.from_codes(np.zeros(len(batch), np.int32), [name])
    return with_columns(batch.table, {SOURCE_FILE: files, "source_row": batch.rows.astype(np.int64)})


def _evenly(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """So that a dataset's bytes do not depend on how it was read. An empty file still gives its columns."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) > _ROWS_PER_PART:
            yield held[:_ROWS_PER_PART]
            held = held[_ROWS_PER_PART:]
    yield held
