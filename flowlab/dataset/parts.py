"""The Parquet parts under flows/."""

import os
import secrets
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base import arrow_views
from flowlab.base.inventory import file_hash

FLOWS = "flows"

_NUMBERS = (pa.int64(), pa.float64(), pa.timestamp("ns", "UTC"))
_SAMPLE = 128


class Part(TypedDict):
    """A part as the manifest lists it."""

    name: str
    rows: int
    size: int
    xxh3_128: str


def part_name(stream: int, number: int) -> str:
    """Names sort into row order."""
    return f"part-{stream:06d}-{number:06d}.parquet"


def write_part(dataset: Path, table: pa.Table, stream: int, number: int) -> Part:
    """Threads may do this side by side."""
    path = dataset / FLOWS / part_name(stream, number)
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(f".{secrets.token_hex(4)}")  # two workers may be given the same part
    with pa.OSFile(os.fsencode(draft), "w") as file:
        write_parquet(table, file)
    part = Part(name=path.name, rows=len(table), size=draft.stat().st_size, xxh3_128=file_hash(draft))
    draft.replace(path)
    return part


def write_parquet(table: pa.Table, sink: pa.NativeFile) -> None:
    """Each column is stored in the way that is quickest for its values."""
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    varied = {
        name: column.type
        for name, column in zip(table.schema.names, table.columns, strict=True)
        if _is_varied(column)
    }
    encodings = {name: "DELTA_BINARY_PACKED" for name, kind in varied.items() if kind != pa.float64()}
    encodings |= {field.name: "PLAIN" for field in table.schema if field.type == pa.bool_()}
    pq.write_table(
        table,
        sink,
        # LZ4 is quick on long runs. On varied numbers it is slow, and saves little.
        compression={path: "none" if name in varied else "lz4" for name, path in _paths(table.schema)},
        column_encoding=encodings,
        use_dictionary=coded,
        write_statistics=["start_time"],
        write_batch_size=2**15,
        store_schema=False,  # so that coded columns read back as plain text
    )


def _is_varied(column: pa.ChunkedArray) -> bool:
    if not len(column) or column.type not in _NUMBERS:
        return False
    numbers = arrow_views.values(max(column.chunks, key=len))
    sample = numbers[:: len(numbers) // _SAMPLE + 1]
    return bool(np.count_nonzero(sample[1:] != sample[:-1]) > len(sample) // 4)


def _paths(schema: pa.Schema) -> list[tuple[str, str]]:
    """Each column's name, and what Parquet calls its values."""
    return [(field.name, field.name + ".list.element" * pa.types.is_list(field.type)) for field in schema]
