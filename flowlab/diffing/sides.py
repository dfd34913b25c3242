"""Each side of a diff is read once, into a Parquet file of what the diff needs."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.schema import addresses
from flowlab.sources.flow_source import Batch, FlowSource

FIVE_TUPLE = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
MOST_LABELS = 1 << 20

_NEEDED = (*FIVE_TUPLE, "start_time")
_COLUMNS = (*_NEEDED, "end_time", "duration", "label", "is_attack", "attempted", "flow_id")


@dataclass(frozen=True)
class StoredSide:
    source: FlowSource
    path: Path
    first: int  # the number of its first row; the old rows come first
    rows: int
    labels: list[str]  # a row's `spelling` is its label's place here, or -1

    def has(self, column: str) -> bool:
        return column in self.source.column_names


def check_matchable(source: FlowSource) -> None:
    if missing := [name for name in _NEEDED if name not in source.column_names]:
        raise FlowlabError(
            f"{source.name} has no {', '.join(missing)}, and flows are matched by 5-tuple and time. "
            "If it has them under other names, give those with --column."
        )


def store_side(source: FlowSource, path: Path, first: int) -> StoredSide:
    spellings: dict[str, int] = {}
    tables = (_stored(batch, first, spellings) for batch in source.batches(_COLUMNS))
    opening = next(tables)
    with pq.ParquetWriter(path, opening.schema, use_dictionary=False, compression="lz4") as writer:
        for table in chain([opening], tables):
            writer.write(table)
            if len(spellings) >= MOST_LABELS:
                raise FlowlabError(
                    f"{source.name} has over a million labels. Name the right column with --column."
                )
    return StoredSide(source, path, first, source.row_count(), list(spellings))


def _stored(batch: Batch, first: int, spellings: dict[str, int]) -> pa.Table:
    """Times are nanoseconds as plain numbers, since DuckDB's own stop at microseconds."""
    table = batch.table

    def column(kind: pa.DataType, *names: str) -> pa.Array:
        """The first of these that the source has."""
        name = next((each for each in names if each in table.column_names), None)
        return table[name].cast(kind, safe=False).combine_chunks() if name else pa.nulls(len(table), kind)

    labels = column(pa.string(), "label", "is_attack").dictionary_encode()
    places = [spellings.setdefault(label, len(spellings)) for label in labels.dictionary.to_pylist()]
    return pa.table(
        {
            "number": np.arange(len(batch)) + first + batch.offset,
            **{
                name: column(pa.string() if name.endswith("_ip") else pa.int64(), name) for name in FIVE_TUPLE
            },
            "src_host": _hosts(column(pa.string(), "src_ip")),
            "dst_host": _hosts(column(pa.string(), "dst_ip")),
            "start_time": column(pa.int64(), "start_time"),
            "end_time": column(pa.int64(), "end_time", "start_time"),
            "duration": column(pa.float64(), "duration"),
            "resolution": np.full(len(batch), batch.resolution_ns),
            "spelling": pa.array(places, pa.int32()).take(labels.indices).fill_null(-1),
            "attempted": column(pa.bool_(), "attempted"),
            "file": np.full(len(batch), batch.file, np.int32),
            "row": batch.rows.astype(np.int64),
            "flow_id": table["flow_id"]
            if "flow_id" in table.column_names
            else pa.nulls(len(table), pa.int64()),
        }
    )


def _hosts(written: pa.Array) -> pa.Array:
    """Each address's standard spelling, where it is written otherwise. Other names count as written."""
    coded = written.dictionary_encode()
    packed, is_address = addresses.from_text(coded.dictionary)
    standard = addresses.to_text(packed)
    differs = pc.and_(is_address, pc.not_equal(standard, coded.dictionary))
    return pc.if_else(differs, standard, None).take(coded.indices)
