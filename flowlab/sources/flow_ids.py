"""Unique ids for flows that come from tables, or from several datasets."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa

from flowlab.base.database import Database, database
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.sources.loading import load

_IDS = ("flow_id", "connection_id")
_FIRST_FLOWS = "SELECT min(number) OVER (PARTITION BY file, connection_id) FROM ids ORDER BY number"


def with_flow_ids(source: FlowSource) -> Iterator[Batch]:
    """Keep ids that are unique numbers. Otherwise count the rows, and keep the old ids beside the new.

    A `connection_id` then becomes the new id of the connection's first flow.
    """
    with tempfile.TemporaryFile(prefix="flowlab-") as first_flows:
        keeps_ids = _survey(source, first_flows)
        has_connections = first_flows.tell() > 0
        first_flows.seek(0)
        for batch in source.batches(doing="Labelling"):
            if not keeps_ids:
                connections = np.frombuffer(first_flows.read(8 * len(batch)), np.int64)
                batch = replace(batch, table=_numbered(batch, connections if has_connections else None))
            yield batch


def with_columns(table: pa.Table, columns: Mapping[str, pa.Array | Array]) -> pa.Table:
    """Each takes the place of its namesake, or goes last."""
    return pa.table({**dict(zip(table.schema.names, table.columns, strict=True)), **columns})


def _survey(source: FlowSource, first_flows: IO[bytes]) -> bool:
    """Whether the ids can stay. If not, and every row has a connection, write each row's first flow."""
    if not set(_IDS).intersection(source.column_names):
        return False
    schema = source.schema()  # one look through a text file settles every column's type
    is_numbered = "flow_id" in schema.names and schema.field("flow_id").type == pa.int64()
    if not is_numbered and "connection_id" not in schema.names:
        return False
    with database() as db:
        load(db, "ids", map(_with_places, source.batches(_IDS, "Checking ids")))
        if is_numbered and _holds(db, "count(DISTINCT flow_id) = count(*)"):
            return True
        if "connection_id" in schema.names and _holds(db, "count(connection_id) = count(*)"):
            for rows in db.sql(_FIRST_FLOWS).arrow(1 << 16):
                first_flows.write(rows[0].to_numpy().tobytes())
    return False


def _with_places(batch: Batch) -> pa.Table:
    return with_columns(batch.table, {"number": _numbers(batch), "file": np.full(len(batch), batch.file)})


def _holds(db: Database, condition: str) -> bool:
    return bool(db.execute(f"SELECT {condition} FROM ids").fetchall()[0][0])


def _numbers(batch: Batch) -> Array:
    return np.arange(batch.offset + 1, batch.offset + 1 + len(batch), dtype=np.int64)


def _numbered(batch: Batch, connections: Array | None) -> pa.Table:
    table, new = batch.table, {}
    if "flow_id" in table.column_names:
        table, new = table.drop_columns("flow_id"), {"source_flow_id": table["flow_id"]}
    if connections is not None:
        new["connection_id"] = connections
    return with_columns(table, new).add_column(0, "flow_id", [_numbers(batch)])
