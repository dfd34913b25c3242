"""CSV in which a spreadsheet finds no formula."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from flowlab.base.parallel import in_order, job_count

FORMULA_START = r"\s*[=+\-@]|[\t\r]"


def write_csv(tables: pa.Table | Iterable[pa.Table | pa.RecordBatch], path: Path) -> None:
    """Write a table, or several with the same columns. Times are ISO 8601 in UTC; lists are spaced out."""
    pieces = enumerate([tables] if isinstance(tables, pa.Table) else tables)
    tasks = (partial(_lines, table, with_header=number == 0) for number, table in pieces)
    with path.open("wb") as sink:
        sink.writelines(in_order(tasks, job_count(None)))


def _lines(table: pa.Table | pa.RecordBatch, *, with_header: bool) -> pa.Buffer:
    names = _as_text(pa.array(table.schema.names)).to_pylist()
    plain = pa.table([_plain(column) for column in table.columns], names=names)
    sink = pa.BufferOutputStream()
    csv.write_csv(plain, sink, csv.WriteOptions(include_header=with_header))
    return sink.getvalue()


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_timestamp(kind) and kind.tz:  # Arrow formats a time with a zone many times slower
        return pc.binary_join_element_wise(column.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z", "")
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _as_text(pc.binary_join(column.cast(pa.list_(pa.string())), " "))
    return _as_text(column) if pa.types.is_string(kind) or pa.types.is_large_string(kind) else column


def _as_text(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    if not pc.any(pc.match_substring_regex(pc.unique(text), f"^({FORMULA_START})")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1", max_replacements=1)
