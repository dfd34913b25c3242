"""The readers' cells as text, for tables that hold no flows: logs, alerts, label maps and costs."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.tables.cells import BadRow, Cells, Request, TableReader
from flowlab.tables.distinct import TimeColumn, distinct
from flowlab.tables.files import TableFile
from flowlab.tables.names import numbered_apart, tidy
from flowlab.tables.options import ReadOptions
from flowlab.tables.readers import open_reader, read_blocks
from flowlab.tables.times import FormatClock, TimeReader

T = TypeVar("T")


class Sheet(NamedTuple):
    file: TableFile
    columns: dict[str, pa.ChunkedArray]  # by tidy name; cells keep any spaces, and an empty one is ''
    rows: Array  # each row's number in the file
    skipped: Counter[str]
    delimiter: str  # empty unless the file is delimited text
    header: list[str]  # as written; all empty if the file has none
    header_row: int

    def parsed(self, name: str, parse: Callable[[str], T]) -> tuple[list[T], Array]:
        """The column's distinct values, and each row's place among them. `parse` may raise ValueError."""
        cells = distinct(self.columns[name])
        with self._naming_rows():
            return cells.parsed(parse), cells.codes

    def times(self, name: str, options: ReadOptions) -> Array:
        """Each row's first and last nanosecond, as two columns. An empty cell is all time."""
        clock = TimeReader(repr(name), None, FormatClock(), options)
        column = TimeColumn(self.columns[name])
        with self._naming_rows():
            clock.note(clock.survey(column))
            return clock.bounds(column)

    def refuse(self, is_faulty: Array, problem: str) -> None:
        if is_faulty.any():
            raise FlowlabError(f"{self.file}, row {self.rows[is_faulty.argmax()]}: {problem}")

    @contextmanager
    def _naming_rows(self) -> Iterator[None]:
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


def has_header(file: Path | TableFile) -> bool:
    return any(_opened(file)[1].header)


def sheet_batches(file: Path | TableFile, columns: Collection[str] | None = None) -> Iterator[Sheet]:
    """At least one batch, with those of `columns` that the file has."""
    file, reader, positions = _opened(file)
    wanted = {name: position for name, position in positions.items() if columns is None or name in columns}

    def as_text(found: Cells) -> dict[str, pa.ChunkedArray]:
        return {name: _text(found.columns[position]) for name, position in wanted.items()}

    for block in read_blocks(reader, Request(wanted.values()), as_text):
        yield Sheet(
            file,
            block.contents,
            block.rows,
            block.skipped,
            reader.delimiter,
            reader.header,
            reader.first_row - 1,
        )


def _opened(file: Path | TableFile) -> tuple[TableFile, TableReader, dict[str, int]]:
    """Columns without a header are called '0', '1' and so on."""
    file = file if isinstance(file, TableFile) else TableFile(file)
    reader = open_reader(file, only_flows=False)
    header = numbered_apart(reader.header) if any(reader.header) else map(str, range(len(reader.header)))
    return file, reader, {tidy(title): position for position, title in enumerate(header) if tidy(title)}


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([pa.nulls(len(column))])
    is_text = pa.types.is_string(column.type) and not column.null_count
    return column if is_text else column.cast(pa.string()).fill_null("")
