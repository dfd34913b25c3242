"""Delimited text as people save it. Light enough for `build` to import.

Arrow parses it a block at a time, so that threads share the work and packed files need no unpacking.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import csv

from flowlab.base import arrow, arrow_views
from flowlab.base.wording import counted
from flowlab.kernels.compiled import Array
from flowlab.tables import cells
from flowlab.tables.cells import MISSING, BadRow, Cells, Request, decoded
from flowlab.tables.distinct import distinct
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.layout import find_layout
from flowlab.tables.names import tidy

_LONGEST_CELL = 1000  # lines
_CACHED_BYTES = 1 << 20  # Arrow is quickest on pieces that stay in the processor's cache
_SUMMARY = re.compile(r"Summary(:|$)|flows,bytes,packets,")  # what nfdump writes below its flows
_TOTALS = re.compile(r'"?(grand )?totals?:?"?[,;|\t]', re.I)
_SPACE = " \t\x1a\xa0"


class DelimitedReader:
    def __init__(self, file: TableFile) -> None:
        self.file: TableFile | MemoryTable = file
        self._file, self._layout = file, find_layout(file)
        self.header, self.first_row = self._layout.header, self._layout.first_row
        self.delimiter, self._has_quotes = self._layout.delimiter, not self._layout.is_zeek
        self._positions = range(len(self.header))
        self._sample = [
            row
            for row in self._layout.sample
            if len(row) == len(self.header) and not all(map(self._is_title, self._positions, row))
        ]
        # Columns with a cell such as 0x0b, which would make Arrow give up on each block's numbers.
        self._not_plain = {each for each in self._positions if not _is_plain(self.sample(each))}

    def sample(self, position: int) -> list[str]:
        return [row[position] for row in self._sample]

    def is_numeric(self, position: int) -> None:
        return None

    def tasks(self, request: Request) -> Iterator[Callable[[], Cells]]:
        return (partial(self._cells, block, request) for block in self._blocks())

    def _blocks(self) -> Iterator[bytes]:
        """Of whole rows. nfdump's summary stays in one."""
        with self._file.open() as stream:
            stream.read(self._layout.offset)
            block = stream.read(cells.BLOCK_BYTES)
            while True:
                rest = [stream.readline()]
                quotes = _quotes(block) + _quotes(rest[0]) if self._has_quotes else 0
                last = _last_line(block[-200:] + rest[0])
                while (quotes % 2 or _SUMMARY.match(last)) and rest[-1] and len(rest) < _LONGEST_CELL:
                    rest.append(stream.readline())
                    quotes, last = quotes + _quotes(rest[-1]), _last_line(rest[-1])
                whole, block = b"".join([block, *rest]), stream.read(cells.BLOCK_BYTES)
                if not block and _last_line(whole).startswith("#close"):  # every Zeek log ends so
                    whole = whole[: whole.rindex(b"#close")]
                yield whole
                if not block:
                    return

    def _cells(self, block: bytes, request: Request) -> Cells:
        block = self._standard(block)
        columns, misfits = self._parsed(block, request)
        count = len(columns[0])
        places = np.delete(np.arange(count + len(misfits)), [row.number - 1 for row in misfits])
        if self._has_quotes and b'"' in block:
            self._check_quotes(block, columns, places)
        skipped = Counter(self._why_no_data(misfits))
        is_data = np.ones(count, np.bool_)
        for reason, rows in self._other_rows(block, columns).items():
            skipped[reason] += int(is_data[rows].sum())
            is_data[rows] = False
        if count and _TOTALS.match(_last_line(block)) and any(not each[-1].as_py() for each in columns):
            raise BadRow(int(places[-1]), "it holds totals. Remove it.")
        wanted = {position: columns[position] for position in request.positions}
        if not is_data.all():
            wanted = {position: each.filter(arrow.from_numpy(is_data)) for position, each in wanted.items()}
        return Cells(wanted, places[is_data], +skipped)

    def _standard(self, block: bytes) -> bytes:
        """The block as UTF-8 in which quoted cells start with their quote."""
        block = self._layout.divided(block)
        if not block.isascii():
            block = block.replace(b" \x96 ", b" - ")  # CIC-IDS2017's one cp1252 byte, in "Web Attack - XSS"
            decoded(block)
        if self._has_quotes and b'"' in block and b' "' in block:
            start = rb"(?<![^\r\n" + re.escape(self.delimiter).encode() + rb"])"
            block = re.sub(start + rb' *((?:"[^"]*")+)', rb"\1", block)
        return block

    def _parsed(self, block: bytes, request: Request) -> tuple[list[pa.ChunkedArray], list[csv.InvalidRow]]:
        """Numbers come as doubles, unless one of the block's is written in another way."""
        numbers = set(request.numbers) - self._not_plain
        with suppress(pa.ArrowInvalid):
            return self._read(block, numbers, request.decimal, _CACHED_BYTES)
        columns, misfits = self._read(block, (), request.decimal, len(block) + 1)
        odd = {each for each in numbers if not _is_plain(columns[each].unique().to_pylist())}
        if odd != numbers:  # or else the fault is a row's, such as a repeated header
            self._not_plain |= odd
        return columns, misfits

    def _read(
        self, block: bytes, numbers: Collection[int], decimal: str, piece_bytes: int
    ) -> tuple[list[pa.ChunkedArray], list[csv.InvalidRow]]:
        types = {str(each): pa.float64() if each in numbers else pa.string() for each in self._positions}
        misfits: list[csv.InvalidRow] = []

        def set_aside(row: csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        if not block:
            return pa.Table.from_batches([], pa.schema(types)).columns, misfits
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=piece_bytes),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if self._has_quotes else False,
                newlines_in_values=self._has_quotes and b'"' in block,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                column_types=types, null_values=MISSING, decimal_point=decimal, check_utf8=False
            ),
        )
        return table.columns, misfits

    def _why_no_data(self, misfits: list[csv.InvalidRow]) -> Iterator[str]:
        """For each row that has too few or too many cells."""
        summary = -1  # the number of its last row so far
        for row in misfits:
            if not row.text.strip(_SPACE + self.delimiter):
                yield "blank"
            elif row.text.startswith("#"):
                yield "comment"
            elif row.number == summary + 1 or _SUMMARY.match(row.text.strip()):
                summary = row.number
                yield "summary"
            elif "\n" in row.text and row.text.count('"') % 2:
                raise BadRow(row.number - 1, "it opens a quote that never closes. Remove the quote.")
            else:
                found = counted(row.actual_columns, "cell")
                problem = f"it has {found} where the header has {row.expected_columns}"
                raise BadRow(row.number - 1, f"{problem}. Repair or remove the row.")

    def _other_rows(self, block: bytes, columns: list[pa.ChunkedArray]) -> dict[str, Array]:
        """Rows of the right width that hold no data, by reason."""
        # Numbers, and then columns that have few values, rule out most rows at the least cost.
        order = sorted(
            self._positions,
            key=lambda each: (pa.types.is_string(columns[each].type), len({*self.sample(each)})),
        )
        found = {"blank": _rows_where(columns, order, lambda _, cell: not cell.strip(_SPACE))}
        if any(self.header):
            found["repeated header"] = _rows_where(columns, order, self._is_title)
        if self._layout.is_zeek and b"#" in block:
            found["comment"] = _rows_where(columns, [0], lambda _, cell: cell.startswith("#"))
        return found

    def _is_title(self, position: int, cell: str) -> bool:
        title = self.header[position]
        return 0 <= len(cell) - len(title) <= 4 and tidy(cell) == tidy(title)

    def _check_quotes(self, block: bytes, columns: list[pa.ChunkedArray], places: Array) -> None:
        """A cell may hold several lines, but a stray quote makes one cell of whole rows."""
        for column in columns:
            for index, cell in _cells_of_several_lines(column):
                if index == len(column) - 1 and block.endswith(b'"' + cell.encode()):
                    raise BadRow(int(places[index]), "it opens a quote that never closes. Remove the quote.")
                if cell.count(self.delimiter) == cell.count("\n") * (len(columns) - 1):
                    problem = "it opens a quote that swallows the rows below"
                    raise BadRow(int(places[index]), f"{problem}. Remove the quote.")


def _rows_where(columns: list[pa.ChunkedArray], order: list[int], test: Callable[[int, str], bool]) -> Array:
    """Those in which every cell passes the test. Among numbers, only an empty cell can."""
    rows = np.arange(len(columns[0]))
    for position in order:
        column = columns[position]
        if len(rows) < len(column):
            column = column.take(arrow.from_numpy(rows))
        if pa.types.is_string(column.type):
            found = distinct(column)
            rows = rows[np.array([test(position, text) for text in found.texts], np.bool_)[found.codes]]
        elif column.null_count and test(position, ""):
            rows = rows[arrow_views.values(column.is_null().combine_chunks())]
        else:
            rows = rows[:0]
        if not len(rows):
            break
    return rows


def _cells_of_several_lines(column: pa.ChunkedArray) -> Iterator[tuple[int, str]]:
    first = 0
    for chunk in column.chunks if pa.types.is_string(column.type) else ():
        offsets, text = arrow_views.text(chunk)
        breaks = np.flatnonzero(text[: offsets[-1]] == ord("\n"))
        for index in np.unique(np.searchsorted(offsets, breaks, "right") - 1).tolist():
            yield first + index, chunk[index].as_py()
        first += len(chunk)


def _quotes(text: bytes) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"'))) if b'"' in text else 0


def _last_line(block: bytes) -> str:
    return block[block.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace").strip()


def _is_plain(cells: Iterable[str]) -> bool:
    try:
        for cell in set(cells).difference(MISSING):
            float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
