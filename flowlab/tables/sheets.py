"""Tables that people type or save, such as ground truth and costs, read whole and as text."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa

from flowlab.base.times import EARLIEST, LATEST, Time, Written, read_written, shown_day_first, time_of
from flowlab.kernels.compiled import Array
from flowlab.tables.delimited import MISSING, BadRow, read_text_table
from flowlab.tables.distinct import TimeColumn, distinct
from flowlab.tables.files import TableFile
from flowlab.tables.layout import TextLayout

T = TypeVar("T")


class Sheet(NamedTuple):
    file: TableFile
    columns: dict[str, pa.ChunkedArray]  # by tidy name; cells keep any spaces, and an empty one is ''
    rows: Array  # each row's number in the file
    skipped: Counter[str]
    layout: TextLayout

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
    file = file if isinstance(file, TableFile) else TableFile(file)
    return Sheet(file, *read_text_table(file.path))
