"""The flows under audit: who, when and with what label. Features are read apart, a few at a time."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.auditing.classes import NO_CLASS, stored_classes
from flowlab.auditing.finding import Row, endpoint_text
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import Pack
from flowlab.labels.language.times import format_time
from flowlab.schema import protocols
from flowlab.schema.classes import Taxonomy
from flowlab.schema.settings import SECOND
from flowlab.sources.source import Source

IDENTITY = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time")
COLUMNS = frozenset(
    {"flow_id", *IDENTITY, "piece", "fwd_byte_count", "bwd_byte_count", "label", "is_attack", "attempted"}
)
NO_TIME = np.iinfo(np.int64).min
QUARTER_HOUR = 900 * SECOND
EXAMPLES = 5


class Hosts(NamedTuple):
    """Each flow's ends, as places in `names`."""

    names: pa.Array
    src: Array
    dst: Array

    def pairs(self, rows: Array) -> Array:
        """One number for each two hosts, whichever of them began."""
        src, dst = self.src[rows].astype(np.int64), self.dst[rows]
        pairs: Array = np.minimum(src, dst) * len(self.names) + np.maximum(src, dst)
        return pairs

    def name(self, host: int) -> str:
        return str(self.names[host].as_py())


class AuditedFlows:
    def __init__(self, source: Source, pack: Pack | None) -> None:
        self.source = replace(source, table=source.table.combine_chunks())
        self.table = self.source.table
        self.zone = pack.timezone if pack else UTC
        self.classes, self.stored = stored_classes(
            self.table, len(self), pack.taxonomy if pack else Taxonomy()
        )
        self.is_labelled = bool((self.stored != NO_CLASS).any())

    def __len__(self) -> int:
        return len(self.source.row_numbers)

    def has(self, *columns: str) -> bool:
        return set(columns) <= set(self.table.schema.names)

    def numbers(self, column: str, missing: int) -> Array:
        """`missing` stands in where the source has no value."""
        if not self.has(column):
            return np.full(len(self), missing)
        numbers: Array = self.table[column].cast(pa.int64(), safe=False).fill_null(missing).to_numpy()
        return numbers

    @cached_property
    def times(self) -> Array:
        return self.numbers("start_time", NO_TIME)

    @cached_property
    def busy_quarters(self) -> Array:
        """The quarter hours, counted from 1970, in which some flow starts."""
        return np.unique(self.times[self.times != NO_TIME] // QUARTER_HOUR)

    @cached_property
    def attempted(self) -> Array:
        return self.numbers("attempted", 0).astype(np.bool_)

    @cached_property
    def knows_attempted(self) -> Array:
        """Another tool's file that marks no attempt at all is taken to have no opinion."""
        has_opinion = bool(self.attempted.any() or (self.source.manifest or {}).get("rules"))
        return (self.numbers("attempted", -1) >= 0) & has_opinion

    @cached_property
    def hosts(self) -> Hosts:
        ends = [chunk.cast(pa.string()) for end in ("src_ip", "dst_ip") for chunk in self.table[end].chunks]
        coded = pc.dictionary_encode(pa.chunked_array(ends, pa.string()), "encode").combine_chunks()
        return Hosts(coded.dictionary, *coded.indices.to_numpy().reshape(2, len(self)))

    def time_text(self, nanoseconds: int) -> str:
        return format_time(nanoseconds, self.zone)

    def shares_of_classes(self, labels: Array, rows: Array) -> list[Row]:
        """How many flows of each class these rows are."""
        sizes = np.bincount(labels - NO_CLASS)
        return [
            {
                "label": self.classes.name(labels[group[0]]),
                "flows": len(group),
                "share_of_class": len(group) / int(sizes[labels[group[0]] - NO_CLASS]),
            }
            for group in groups(rows, labels[rows])
        ]

    def examples(self, rows: Array, kinds: Array | None = None) -> list[Row]:
        return [self.describe(row) for row in varied(rows, self.stored[rows] if kinds is None else kinds)]

    def describe(self, row: int) -> Row:
        """`flow` is the name that `flowlab explain` takes."""
        names = [name for name in ("flow_id", *IDENTITY[:-1]) if self.has(name)]
        cells = {name: self.table[name][row].as_py() for name in names}
        place = self.source.places(np.array([row])).to_pylist()[0]
        has_id = self.source.manifest and "flow_id" in cells
        described: Row = {
            "flow": str(cells["flow_id"]) if has_id else f"{Path(place['file']).name}:{place['row']}"
        }
        if self.has("start_time"):
            described["start"] = None if self.times[row] == NO_TIME else self.time_text(self.times[row])
        if self.has("src_ip", "dst_ip"):
            described["from"] = endpoint_text(cells["src_ip"], cells.get("src_port"))
            described["to"] = endpoint_text(cells["dst_ip"], cells.get("dst_port"))
        if self.has("protocol"):
            described["protocol"] = protocols.NAMES.get(
                cells["protocol"], cells["protocol"] and str(cells["protocol"])
            )
        return {**described, "stored_label": self.classes.name(self.stored[row])}


def groups(rows: Array, *keys: Array) -> Iterator[Array]:
    """The rows that share their keys, from the largest group down. A key has a value for each of `rows`."""
    if not len(rows):
        return
    order = np.lexsort(keys[::-1])
    starts = np.flatnonzero(np.any([np.diff(key[order]) != 0 for key in keys], axis=0)) + 1
    bounds = np.concatenate([[0], starts, [len(rows)]])
    for group in np.argsort(-np.diff(bounds), kind="stable"):
        yield rows[order[bounds[group] : bounds[group + 1]]]


def varied(rows: Array, kinds: Array) -> list[int]:
    """A few of the rows: one of each of the commonest kinds, before a second of any."""
    commonest = list(islice(groups(rows, kinds), EXAMPLES))
    return [int(group[turn]) for turn in range(EXAMPLES) for group in commonest if turn < len(group)][
        :EXAMPLES
    ]
