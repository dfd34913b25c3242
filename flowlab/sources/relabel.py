"""A source's flows as the parts of a new dataset, one at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.progress import progress
from flowlab.dataset.entries import Input, Provenance
from flowlab.dataset.parts import Part
from flowlab.dataset.stored import part_place
from flowlab.meter.assemble.flows import POSITION_BITS
from flowlab.sources.batching import in_batches
from flowlab.sources.flow_ids import raised, with_ids_apart
from flowlab.sources.flow_source import SOURCE_FILE, Batch, FlowSource
from flowlab.sources.opened import Dataset, with_columns

ORIGIN = "origin"

_ROWS_PER_PART = 1 << 16


class NewPart(NamedTuple):
    read: Callable[[], pa.Table]  # any thread may call it
    file: int  # the place in `FlowSource.files` of where it comes from
    stream: int
    number: int
    resolution_ns: int


class SameParts:
    """One dataset keeps its parts, and all that its manifest says of the captures.

    So do several that were built alike. Their streams are then numbered on, and with them their ids.
    """

    def __init__(self, source: FlowSource) -> None:
        self._datasets, self._first_streams = source.datasets, [0]
        for each in self._datasets[:-1]:
            streams = max(entry["stream"] for entry in each.manifest["inputs"]) + 1
            self._first_streams.append(self._first_streams[-1] + streams)
        self._source = source
        first, *others = (
            dict(zip(each.schema.names, each.schema.types, strict=True)) for each in self._datasets
        )
        self.columns = [name for name in first if all(other.get(name) == first[name] for other in others)]

    def __iter__(self) -> Iterator[NewPart]:
        with progress("Writing", self._source.row_count()) as advance:
            for file, (dataset, first) in enumerate(zip(self._datasets, self._first_streams, strict=True)):
                for part in dataset.parts:
                    stream, number = part_place(dataset.folder, part)
                    read = partial(self._read, dataset, part, first)
                    yield NewPart(read, file, first + stream, number, dataset.resolution_ns(part))
                    advance(part["rows"])

    def manifest_entries(self) -> dict[str, Any]:
        manifests = [each.manifest for each in self._datasets]
        if len(manifests) == 1:
            entries: dict[str, Any] = dict(manifests[0])
            if entries.pop("publication", {}).get("anonymized"):  # the credit was for other labels
                entries["publication"] = {"anonymized": True}
            return entries
        settings = [each["settings"] for each in manifests]
        sets = [
            name for name in settings[0]["features"] if all(name in each["features"] for each in settings)
        ]
        described = manifests[0].get("user_features", {})
        return {
            "settings": self._source.settings
            | {"features": sets, "salvage": any(each.get("salvage") for each in settings)},
            "packets": {
                "read": sum(each["packets"]["read"] for each in manifests),
                "in_flows": sum(each["packets"]["in_flows"] for each in manifests),
                "skipped": summed([each["packets"]["skipped"] for each in manifests]),
            },
            "notes": summed([each.get("notes", {}) for each in manifests]),
            "inputs": [
                {**entry, "stream": first + entry["stream"]}
                for each, first in zip(manifests, self._first_streams, strict=True)
                for entry in each["inputs"]
            ],
            "missing_slices": [gap for each in manifests for gap in each.get("missing_slices", [])],
            "user_features": {name: text for name, text in described.items() if name in self.columns},
        }

    def _read(self, dataset: Dataset, part: Part, first_stream: int) -> pa.Table:
        names = (
            [*self.columns, ORIGIN]
            if "origins" in dataset.manifest and ORIGIN not in self.columns
            else self.columns
        )
        table = dataset.reader.read(part, names, coded=True).select(names)
        return raised(table, first_stream << POSITION_BITS)


class PlacedParts:
    """Of any other source, each row remembers its file and its place there."""

    def __init__(self, source: FlowSource) -> None:
        self._source, self.columns = source, list(source.column_names)
        self._inputs: list[Input] = []

    def __iter__(self) -> Iterator[NewPart]:
        """Successive rows of one file and one clock are a stream."""
        batches = with_ids_apart(self._source, doing="Writing")
        streams = groupby(batches, lambda batch: (batch.file, batch.resolution_ns))
        for stream, ((file, resolution), alike) in enumerate(streams):
            name, rows = self._source.short_names[file], 0
            # Evenly, so that a dataset's bytes do not depend on how it was read.
            for number, table in enumerate(
                in_batches((_placed(each, name) for each in alike), _ROWS_PER_PART)
            ):
                rows += len(table)
                yield NewPart(table.combine_chunks, file, stream, number, resolution)
            self._inputs.append({"name": name, "rows": rows, "time_resolution_ns": resolution})

    def manifest_entries(self) -> dict[str, Any]:
        """Ask once the parts have been read."""
        source = self._source
        provenance = Provenance(
            meter=source.meter,
            timeouts=source.timeouts and source.timeouts.stored(),
            time_resolution_ns=source.time_resolution_ns(),
            feature_names=list(source.feature_names),
            skipped_rows=source.skipped_rows,
        )
        return {"settings": source.settings, "source": provenance, "inputs": self._inputs}


def summed(counts: list[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return dict(total)


def _placed(batch: Batch, name: str) -> pa.Table:
    files = arrow.from_codes(np.zeros(len(batch), np.int32), [name])
    return with_columns(batch.table, {SOURCE_FILE: files, "source_row": batch.rows.astype(np.int64)})
