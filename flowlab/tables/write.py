"""Tables become the file that its name says: Parquet, or CSV in which a spreadsheet finds no formula."""

import bz2
import gzip
import lzma
import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath

FORMULA_START = r"\s*[=+\-@]|[\t\r]"

Tables = Iterable[pa.Table | pa.RecordBatch]
Lines = Callable[[pa.Table, bool], pa.Buffer | bytes]  # rows as text, under a header if they are the first
Compress = Callable[[pa.Buffer | bytes], bytes]

# In each of these formats, pieces that were compressed apart make one valid file.
_COMPRESSORS: dict[str, Compress] = {
    ".gz": partial(gzip.compress, compresslevel=4, mtime=0),
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=1),
    ".zst": partial(pa.compress, codec="zstd"),
    ".lz4": partial(pa.compress, codec="lz4"),
}
_PARQUET = {".parquet", ".pq"}
_NOT_WRITTEN = {
    ".7z",
    ".arff",
    ".arrow",
    ".feather",
    ".h5",
    ".json",
    ".jsonl",
    ".npy",
    ".npz",
    ".pcap",
    ".pcapng",
    ".pkl",
    ".tar",
    ".tgz",
    ".xls",
    ".xlsx",
    ".yaml",
    ".zip",
}


def writer_for(name: StrPath, lines: Lines | None = None) -> Callable[[Tables, Path], None]:
    """The function that writes tables as this name says. A name that says nothing means CSV."""
    path = Path(Path(name).name.lower())
    compress = _COMPRESSORS.get(path.suffix)
    kind = Path(path.stem).suffix if compress else path.suffix
    if kind in _NOT_WRITTEN or (compress and kind in _PARQUET):
        raise FlowlabError(
            f"flowlab cannot write {name}. End the name in .parquet, .csv or .tsv; the last two may be "
            f"followed by {', '.join(_COMPRESSORS)}."
        )
    if kind in _PARQUET:
        return _write_parquet
    lines = lines or partial(csv_lines, delimiter="\t" if kind == ".tsv" else ",")
    return partial(_write_text, lines, compress)


def _write_parquet(tables: Tables, path: Path) -> None:
    rest = iter(tables)
    first = next(rest)
    with pa.OSFile(os.fsencode(path), "w") as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], rest):
            writer.write(table)


def write_csv(tables: pa.Table | Tables, path: Path) -> None:
    """Write a table, or several with the same columns."""
    _write_text(csv_lines, None, [tables] if isinstance(tables, pa.Table) else tables, path)


def _write_text(lines: Lines, compress: Compress | None, tables: Tables, path: Path) -> None:
    def piece(number: int, table: pa.Table | pa.RecordBatch) -> pa.Buffer | bytes:
        text = lines(table if isinstance(table, pa.Table) else pa.Table.from_batches([table]), number == 0)
        return compress(text) if compress else text

    with path.open("wb") as file:
        file.writelines(in_order((partial(piece, *each) for each in enumerate(tables)), job_count(None)))


def csv_lines(table: pa.Table, is_first: bool, delimiter: str = ",") -> pa.Buffer:
    """Times are ISO 8601 in UTC, lists are spaced out, and bytes are hex."""
    names = _as_text(pa.array(table.schema.names)).to_pylist()
    plain, sink = pa.table([_plain(column) for column in table.columns], names=names), pa.BufferOutputStream()
    csv.write_csv(
        plain, sink, csv.WriteOptions(include_header=is_first, delimiter=delimiter, batch_size=2**13)
    )
    return sink.getvalue()


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_timestamp(kind) and kind.tz:  # Arrow formats a time with a zone many times slower
        return pc.binary_join_element_wise(column.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z", "")
    if _is_bytes(kind):
        return _hex(column)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lists = pa.chunked_array(column).cast(pa.list_(kind.value_type)).combine_chunks()
        items = _hex(lists.values) if _is_bytes(kind.value_type) else lists.values.cast(pa.string())
        joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), " ")
        return _as_text(pc.if_else(lists.is_valid(), joined, None))
    return _as_text(column) if pa.types.is_string(kind) or pa.types.is_large_string(kind) else column


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    )


def _hex(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pa.array([None if cell is None else cell.hex() for cell in cells.to_pylist()], pa.string())


def _as_text(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    if not pc.any(pc.match_substring_regex(pc.unique(text), f"^({FORMULA_START})")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1", max_replacements=1)
