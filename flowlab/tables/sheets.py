"""Tables that people type or save, such as ground truth and costs, read as text."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.times import EARLIEST, LATEST, Time, Written, read_written, shown_day_first, time_of
from flowlab.kernels.compiled import Array
from flowlab.tables.cells import MISSING, BadRow, Reader, Request
from flowlab.tables.distinct import TimeColumn, distinct
from flowlab.tables.files import TableFile
from flowlab.tables.layout import tidy
from flowlab.tables.readers import open_reader, read_blocks

T = TypeVar("T")


class Sheet(NamedTuple):
    file: TableFile
    columns: dict[str, pa.ChunkedArray]  # by tidy name; cells keep any spaces, and an empty one is ''
    rows: Array  # each row's number in the file
    skipped: Counter[str]
    delimiter: str  # empty unless the file is delimited text

    def parsed(self, name: str, parse: Callable[[str], T]) -> tuple[list[T], Array]:
        """The column's distinct values, and each row's place among them. `parse` may raise ValueError."""
        cells = distinct(self.columns[name])
        with self.naming_rows():
            return cells.parsed(parse), cells.codes

    def times(self, name: str, zone: tzinfo | None, day_first: bool | None = None) -> Array:
        """Each row's first and last nanosecond, as two columns. An empty cell is all time."""

        def read(text: str) -> Written | None:
            return None if text in MISSING else read_written(text)

        def parse(text: str) -> tuple[Written | None, Time]:
            written = read(text)
            return written, time_of(written, text, zone, day_first) if written else Time(EARLIEST, LATEST)

        column = TimeColumn(self.columns[name])
        with self.naming_rows():
            if day_first is None:
                day_first = shown_day_first(filter(None, column.stems.parsed(read)))
            return column.bounds(parse)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """A `BadRow` raised inside becomes an error with the file and the row."""
        try:
            yield
        except BadRow as bad:
            raise bad.at(self.file, self.rows[bad.index]) from None


def read_sheet(file: Path | TableFile) -> Sheet:
    """All the rows at once."""
    first, *_ = sheets = list(sheet_batches(file))
    chunks = {
        name: [chunk for each in sheets for chunk in each.columns[name].chunks] for name in first.columns
    }
    return first._replace(
        columns={name: pa.chunked_array(chunks[name], pa.string()) for name in chunks},
        rows=np.concatenate([each.rows for each in sheets]),
        skipped=sum((each.skipped for each in sheets), Counter[str]()),
    )


def sheet_header(file: Path | TableFile) -> list[str]:
    return list(_opened(file)[2])


def sheet_batches(file: Path | TableFile, columns: Collection[str] | None = None) -> Iterator[Sheet]:
    """At least one batch, with those of `columns` that the file has."""
    file, reader, positions = _opened(file)
    wanted = {name: position for name, position in positions.items() if columns is None or name in columns}

    def as_text(found: dict[int, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
        return {name: _text(found[position]) for name, position in wanted.items()}

    for block in read_blocks(reader, Request(wanted.values()), as_text):
        yield Sheet(file, block.contents, block.rows, block.skipped, reader.delimiter)


def _opened(file: Path | TableFile) -> tuple[TableFile, Reader, dict[str, int]]:
    """One or two columns without a header are called '0' and '1'."""
    file = file if isinstance(file, TableFile) else TableFile(file)
    reader = open_reader(file, only_flows=False)
    names = [tidy(name) for name in reader.header]
    if not any(names):
        if len(names) > 2:
            raise FlowlabError(f"{file} has no header. Put the column names above row {reader.first_row}.")
        names = [str(position) for position in range(len(names))]
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated and reader.delimiter:
        raise FlowlabError(f"{file} has two columns called '{repeated[0]}'. Rename or remove one.")
    return file, reader, {name: names.index(name) for name in names if name}


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([pa.nulls(len(column))])
    is_text = pa.types.is_string(column.type) and not column.null_count
    return column if is_text else column.cast(pa.string()).fill_null("")
