"""What a dataset keeps of its truth. Another tool's rows are kept as Parquet, under flowlab's names."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from flowlab.base import arrow, arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import file_hash
from flowlab.kernels.compiled import Array
from flowlab.labels.rows.index import BLOCK, Tuples
from flowlab.labels.rows.table import RowLabel, TupleTable
from flowlab.schema import addresses

ROWS_SUFFIX = ".rows.parquet"

Contents = bytes | Path | TupleTable  # a file as read, a file too large to hold, or rows to write

_LARGEST_HELD = 1 << 24
_FACTS = ("opinion", "resolution_ns", "has_argus_names", "has_vlans", "by_overlap")
_METADATA = b"flowlab"
_TIMESTAMP = pa.timestamp("ns", "UTC")


def contents_of(path: Path) -> Contents:
    return path.read_bytes() if path.stat().st_size <= _LARGEST_HELD else path.absolute()


def digest_of(contents: Contents) -> str:
    if isinstance(contents, bytes):
        return xxhash.xxh3_128_hexdigest(contents)
    if isinstance(contents, Path):
        return file_hash(contents)
    digest = xxhash.xxh3_128(ascii(contents.kinds).encode())
    for column in (*contents.tuples, contents.starts, contents.ends, contents.kind_of_row):
        digest.update(column.data)
    return digest.hexdigest()


def save_files(files: dict[str, Contents], folder: Path) -> None:
    for name, contents in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, bytes):
            path.write_bytes(contents)
        elif isinstance(contents, Path):
            shutil.copyfile(contents, path)
        else:
            _write_rows(contents, path)


def read_rows(path: Path) -> TupleTable:
    original = path.with_name(path.name.removesuffix(ROWS_SUFFIX))
    try:
        with path.open("rb") as file:
            return _table_in(pq.ParquetFile(file, page_checksum_verification=True), original)
    except (pa.ArrowInvalid, OSError, LookupError, TypeError, ValueError) as error:
        raise FlowlabError(
            f"{path} is damaged ({error}). Name {original.name} with --rules instead."
        ) from error


def _table_in(parquet: pq.ParquetFile, original: Path) -> TupleTable:
    def column(name: str) -> Array:
        groups = range(parquet.num_row_groups)
        parts = (parquet.read_row_group(group, [name], use_threads=False)[name] for group in groups)
        if name.endswith("_ip"):
            return np.concatenate([addresses.from_text(part)[0] for part in parts])
        return np.concatenate([arrow_views.values(chunk) for part in parts for chunk in part.chunks])

    facts = {"by_overlap": True} | json.loads(parquet.schema_arrow.metadata[_METADATA])
    kinds, kind_of_row = tuple(RowLabel(*kind) for kind in facts["kinds"]), column("kind").astype(np.int16)
    if not 0 <= kind_of_row.min() <= kind_of_row.max() < len(kinds):
        raise ValueError("a row has no label")
    tuples = Tuples.of(*map(column, ("src_ip", "dst_ip", "src_port", "dst_port", "protocol")))
    if facts.get("has_vlans"):
        tuples = tuples._replace(vlans=column("vlans"))
    starts, ends = column("start_time"), column("end_time")
    stated = {name: facts[name] for name in _FACTS if name in facts}
    return TupleTable(original, tuples, starts, ends, kinds, kind_of_row, column("row"), **stated)


def _write_rows(table: TupleTable, path: Path) -> None:
    facts = {"kinds": table.kinds, **{name: getattr(table, name) for name in _FACTS}}
    schema = _block(table, slice(0)).schema.with_metadata({_METADATA: json.dumps(facts)})
    with (
        path.open("wb") as file,
        pq.ParquetWriter(
            file, schema, compression="zstd", use_dictionary=["label"], write_page_checksum=True
        ) as writer,
    ):
        for start in range(0, len(table), BLOCK):
            writer.write_table(_block(table, slice(start, start + BLOCK)))


def _block(table: TupleTable, rows: slice) -> pa.Table:
    tuples, kinds = table.tuples.take(rows), table.kind_of_row[rows]
    columns = {
        "src_ip": addresses.to_text(tuples.src),
        "src_port": arrow.from_numpy(tuples.src_port),
        "dst_ip": addresses.to_text(tuples.dst),
        "dst_port": arrow.from_numpy(tuples.dst_port),
        "protocol": arrow.from_numpy(tuples.protocol),
        "vlans": arrow.from_numpy(tuples.vlans),
        "start_time": arrow.from_numpy(table.starts[rows], _TIMESTAMP),
        "end_time": arrow.from_numpy(table.ends[rows], _TIMESTAMP),
        "label": arrow.from_codes(kinds.astype(np.int32), [kind.label or "" for kind in table.kinds]),
        "kind": arrow.from_numpy(kinds),
        "row": arrow.from_numpy(table.row_numbers[rows]),
    }
    return pa.Table.from_arrays([*columns.values()], [*columns])
