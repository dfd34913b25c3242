"""The Parquet parts under flows/."""

from pathlib import Path
from typing import TypedDict

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

FLOWS = "flows"


class Part(TypedDict):
    """A part as the manifest lists it."""

    name: str
    rows: int
    size: int
    xxh3_128: str


def write_part(dataset: Path, table: pa.Table, stream: int, number: int) -> Part:
    """Write one part. Threads may do this side by side; names sort into row order."""
    name = f"part-{stream:06d}-{number:06d}.parquet"
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    sink = pa.BufferOutputStream()
    # Without the Arrow schema, coded columns read back as plain text.
    pq.write_table(
        table,
        sink,
        compression="lz4",
        use_dictionary=coded,
        write_statistics=["start_time"],
        store_schema=False,
    )
    contents = sink.getvalue()
    (dataset / FLOWS).mkdir(exist_ok=True)
    (dataset / FLOWS / name).write_bytes(contents)
    return Part(name=name, rows=len(table), size=len(contents), xxh3_128=xxhash.xxh3_128_hexdigest(contents))
