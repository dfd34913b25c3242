"""Each side of a diff is read once, and what the diff needs is dealt into shards on disk.

All the flows of a conversation, old and new, are in one shard. So shards are compared one at a time, and
neither memory nor the cost of a flow grows with the sources.
"""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.database import Database, block_database, writing_temporary_files
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.schema import addresses
from flowlab.schema.protocols import NUMBERS, WITH_PORTS
from flowlab.sources.batching import in_batches
from flowlab.sources.flow_source import Batch, FlowSource

FIVE_TUPLE = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
MOST_LABELS = 1 << 20

_NEEDED = (*FIVE_TUPLE, "start_time")
_COLUMNS = (*_NEEDED, "end_time", "duration", "label", "is_attack", "attempted", "flow_id")
_SHARD_ROWS = 10**6  # of both sides together
_MOST_SHARDS = 200  # each is an open file, and macOS allows 256
_DEALT_ROWS = 1 << 18  # at a time, so that each shard's share is worth writing
_MOST_JOBS = 4


@dataclass(frozen=True)
class StoredSide:
    source: FlowSource
    shards: list[Path]  # Arrow streams
    first: int  # the number of its first row; the old rows come first
    rows: int
    labels: list[str]  # a row's `spelling` is its label's place here, or -1

    def has(self, column: str) -> bool:
        return column in self.source.column_names


class Sides(NamedTuple):
    old: StoredSide
    new: StoredSide


def check_matchable(source: FlowSource) -> None:
    for table in source.members:
        if "end_time" not in table.column_names or "start_time" not in table.column_names:
            for problem in table.unread.values():
                raise FlowlabError(f"{table.name} cannot be matched without its times: {problem}")
    if missing := [name for name in _NEEDED if name not in source.column_names]:
        raise FlowlabError(
            f"{source.name} has no {', '.join(missing)}, and flows are matched by 5-tuple and time. "
            "If it has them under other names, give those with --column."
        )


def store_sides(old: FlowSource, new: FlowSource, folder: Path) -> Sides:
    count = min((old.row_count() + new.row_count()) // _SHARD_ROWS + 1, _MOST_SHARDS)
    query = _conversation_query(old, new)

    def store(name: str, source: FlowSource, first: int) -> StoredSide:
        shards, spellings = [folder / f"{name}-{shard}.arrows" for shard in range(count)], dict[str, int]()
        tables = (_stored(source, batch, first, spellings) for batch in source.batches(_COLUMNS))
        tasks = (partial(_dealt, table, count, query) for table in in_batches(tables, _DEALT_ROWS))
        _write_shards(in_order(tasks, min(job_count(None), _MOST_JOBS), ahead=0), shards)
        return StoredSide(source, shards, first, source.row_count(), list(spellings))

    sides = Sides(store("old", old, first=0), store("new", new, first=old.row_count()))
    pa.default_memory_pool().release_unused()  # DuckDB cannot use what Arrow keeps
    return sides


def load_shard(db: Database, sides: Sides, shard: int) -> None:
    """Make the tables `old_rows` and `new_rows`, and free the disk of them."""
    for name, side in sides._asdict().items():
        with pa.OSFile(os.fsencode(side.shards[shard])) as file:
            db.from_arrow(pa.ipc.open_stream(file)).to_table(f"{name}_rows")
        side.shards[shard].unlink()


def _stored(source: FlowSource, batch: Batch, first: int, spellings: dict[str, int]) -> pa.Table:
    """Times are nanoseconds as plain numbers, since DuckDB's own stop at microseconds."""
    table = batch.table

    def column(kind: pa.DataType, *names: str) -> pa.Array:
        """The first of these that the source has."""
        name = next((each for each in names if each in table.column_names), None)
        return table[name].cast(kind, safe=False).combine_chunks() if name else pa.nulls(len(table), kind)

    labels = column(pa.string(), "label", "is_attack").dictionary_encode()
    places = [spellings.setdefault(label, len(spellings)) for label in labels.dictionary.to_pylist()]
    if len(spellings) >= MOST_LABELS:
        raise FlowlabError(f"{source.name} has over a million labels. Name the right column with --column.")
    return pa.table(
        {
            "number": np.arange(len(batch)) + first + batch.offset,
            **{
                name: column(pa.string() if name.endswith("_ip") else pa.int64(), name) for name in FIVE_TUPLE
            },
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


def _dealt(table: pa.Table, count: int, query: str) -> list[pa.Table]:
    """The rows of each shard, with their `conversation` and whether its ends are `ascending`."""
    hosts = {name: _hosts(table[name].combine_chunks()) for name in ("src_ip", "dst_ip")}
    with block_database() as db:
        db.register("ends", pa.table({name: hosts.get(name, table[name]) for name in FIVE_TUPLE}))
        found = db.sql(query).to_arrow_table()
    for name in found.column_names:
        table = table.append_column(name, found[name])
    shards = (found["conversation"].to_numpy() % count).astype(np.uint8)
    table, sizes = table.take(np.argsort(shards, kind="stable")), np.bincount(shards, minlength=count)
    return [table.slice(end - size, size) for end, size in zip(sizes.cumsum(), sizes, strict=True)]


def _hosts(written: pa.Array) -> pa.Array:
    """Each address in its standard spelling. Other names count as written."""
    coded = written.dictionary_encode()
    packed, is_address = addresses.from_text(coded.dictionary)
    return pc.if_else(is_address, addresses.to_text(packed), coded.dictionary).take(coded.indices)


def _conversation_query(old: FlowSource, new: FlowSource) -> str:
    """An end is a hash of address, protocol and port. Two that are equal by chance must still overlap."""

    def endpoint(end: str) -> str:
        port = f"if({end}_port BETWEEN 0 AND 65535, {end}_port, -1)"
        protocol = "if(protocol BETWEEN 0 AND 255, protocol, -1)"
        # Meters agree on neither the ports nor, in CICFlowMeter's case, the number of other protocols.
        if old.meter != new.meter:
            lumped = old.format.lumps_protocols or new.format.lumps_protocols
            has_ports = f"protocol IN {(NUMBERS['tcp'], NUMBERS['udp']) if lumped else tuple(WITH_PORTS)}"
            port = f"if({has_ports}, {port}, 0)"
            protocol = f"if({has_ports}, protocol, {0 if lumped else protocol})"
        return f"hash({end}_ip, {protocol} * 1048576 + {port})"

    return f"""
        SELECT hash(least(source, destination), greatest(source, destination)) AS conversation,
            source <= destination AS ascending
        FROM (SELECT {endpoint("src")} AS source, {endpoint("dst")} AS destination FROM ends)"""


def _write_shards(dealt: Iterable[list[pa.Table]], paths: list[Path]) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ExitStack() as stack:
        writers: list[pa.ipc.RecordBatchStreamWriter] = []
        for shares in dealt:
            with writing_temporary_files():
                for path in paths[len(writers) :]:  # once, when the schema is known
                    file = stack.enter_context(pa.OSFile(os.fsencode(path), "w"))
                    writers.append(pa.ipc.new_stream(file, shares[0].schema, options=options))
                for writer, share in zip(writers, shares, strict=True):
                    writer.write(share)
        with writing_temporary_files():
            for writer in writers:
                writer.close()
