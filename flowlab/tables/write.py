"""Tables become the file that its name says: Parquet, or CSV in which a spreadsheet finds no formula."""

import bz2
import lzma
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from isal import igzip
from pyarrow import csv

from flowlab.base.arrow import from_strings
from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import FOREIGN_ENDINGS, PACKED_ENDINGS, PARQUET_ENDINGS, StrPath, is_stdout

FORMULA_START = r"\s*[=+\-@]|[\t\r]"

Tables = Iterable[pa.Table | pa.RecordBatch]
Lines = Callable[[pa.Table, bool], pa.Buffer | bytes]  # rows as text, under a header if they are the first
Compress = Callable[[pa.Buffer | bytes], bytes]

# In each of these formats, pieces that were compressed apart make one valid file.
_COMPRESSORS: dict[str, Compress] = {
    ".gz": partial(igzip.compress, compresslevel=2, mtime=0),
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=1),
    ".zst": partial(pa.compress, codec="zstd"),
    ".lz4": partial(pa.compress, codec="lz4"),
}
_ROWS_AT_ONCE = 4096  # a fifth quicker than Arrow's default
_NOTHING, _POINT_ZERO, _UTC = from_strings(["", ".0", "Z"])


@contextmanager
def table_output(
    out: StrPath, lines: Lines | None = None, *, force: bool
) -> Iterator[Callable[[Tables], None]]:
    """Yield the function that writes `out`, whole or not at all. A bad name is refused before any work."""
    write = writer_for(out, lines)
    with nullcontext(Path(out)) if is_stdout(out) else whole_file(out, force=force) as draft:
        yield lambda tables: write(tables, draft)


def writer_for(name: StrPath, lines: Lines | None = None) -> Callable[[Tables, Path], None]:
    """A name that says nothing means CSV."""
    path = Path(Path(name).name.lower())
    compress = _COMPRESSORS.get(path.suffix)
    kind = Path(path.stem).suffix if compress else path.suffix
    if kind in FOREIGN_ENDINGS or (compress and kind in PARQUET_ENDINGS):
        raise FlowlabError(
            f"flowlab cannot write {name}. End the name in .parquet, .csv or .tsv; the last two may be "
            f"followed by {', '.join(PACKED_ENDINGS)}."
        )
    if kind in PARQUET_ENDINGS:
        return _write_parquet
    lines = lines or partial(csv_lines, delimiter="\t" if kind == ".tsv" else ",")
    return partial(_write_text, lines, compress)


def _write_parquet(tables: Tables, path: Path) -> None:
    rest = map(_with_distinct_names, tables)
    first = next(rest)
    with pa.OSFile(os.fsencode(path), "w") as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], rest):
            writer.write(table)


def _with_distinct_names(table: pa.Table) -> pa.Table:
    """Parquet's readers refuse a name that comes twice. The second is called as pandas calls it in a CSV."""
    names = table.schema.names
    if len(set(names)) == len(names):
        return table
    return table.rename_columns(
        [f"{name}.1" if name in names[:at] else name for at, name in enumerate(names)]
    )


def write_csv(tables: pa.Table | Tables, path: Path) -> None:
    """Write a table, or several with the same columns."""
    _write_text(csv_lines, None, [tables] if isinstance(tables, pa.Table) else tables, path)


def _write_text(lines: Lines, compress: Compress | None, tables: Tables, path: Path) -> None:
    def piece(number: int, table: pa.Table | pa.RecordBatch) -> pa.Buffer | bytes:
        text = lines(table if isinstance(table, pa.Table) else pa.Table.from_batches([table]), number == 0)
        return compress(text) if compress else text

    with nullcontext(sys.stdout.buffer) if is_stdout(path) else path.open("wb") as file:
        file.writelines(in_order((partial(piece, *each) for each in enumerate(tables)), job_count(None)))
        file.flush()


def csv_lines(table: pa.Table, is_first: bool, delimiter: str = ",") -> pa.Buffer | bytes:
    """Times are ISO 8601 in UTC, lists are spaced out, and bytes are hex."""
    rows = _delimited([_plain(column) for column in table.columns], delimiter)
    if not is_first:
        return rows
    titles = _as_text(from_strings(table.schema.names))
    return b"".join([_delimited([titles.slice(at, 1) for at in range(len(titles))], delimiter), rows])


def _delimited(columns: list[pa.Array], delimiter: str) -> pa.Buffer:
    """Arrow quotes all text or none, and refuses none if a cell needs it."""
    table = pa.Table.from_arrays(columns, names=[""] * len(columns))

    def written(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(
            include_header=False, batch_size=_ROWS_AT_ONCE, delimiter=delimiter, quoting_style=quoting
        )
        csv.write_csv(table, sink, options)
        return sink.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_floating(kind):
        return _with_points(column)
    if pa.types.is_timestamp(kind) and kind.tz:  # Arrow formats a time with a zone many times slower
        return pc.binary_join_element_wise(
            column.cast(pa.timestamp(kind.unit)).cast(pa.string()), _UTC, _NOTHING
        )
    if _is_bytes(kind):
        return _hex(column)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lists = pa.chunked_array(column).cast(pa.list_(kind.value_type)).combine_chunks()
        items = _hex(lists.values) if _is_bytes(kind.value_type) else lists.values.cast(pa.string())
        joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), " ")
        return _as_text(pc.if_else(lists.is_valid(), joined, None))
    return _as_text(column) if pa.types.is_string(kind) or pa.types.is_large_string(kind) else column


def _with_points(numbers: pa.ChunkedArray) -> pa.Array:
    """Arrow writes 1.0 as 1, and Polars, which takes a column's type from its first rows, then fails.

    Flows share many values, and each is formatted once.
    """
    coded = numbers.combine_chunks().dictionary_encode()
    text = coded.dictionary.cast(pa.string())
    endings = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), _POINT_ZERO, _NOTHING)
    return pc.binary_join_element_wise(text, endings, _NOTHING).take(coded.indices)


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
