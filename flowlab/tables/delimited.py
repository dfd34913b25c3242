"""Delimited text as people save it, cut into cells. Imports neither pandas nor pyarrow.compute."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.tables.files import TableFile
from flowlab.tables.layout import TextLayout, find_layout, spaces_to_tabs, tidy

MISSING = ("", "-", "(empty)", "NA", "N/A", "n/a", "#N/A", "null", "NULL")
_BLOCK_BYTES = 1 << 23
_LONGEST_CELL = 1000  # lines


class BadRow(Exception):
    """A fault in the row at `index`, which the catcher turns into a file and a row number."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem

    def at(self, file: TableFile, row: int) -> FlowlabError:
        return FlowlabError(f"{file}, row {row}: {self.problem}")


class Cells(NamedTuple):
    """The rows of a block that hold data."""

    table: pa.Table  # columns are named by position: "0", "1"...
    rows: Array  # each row's place in the block
    skipped: Counter[str]  # the other rows, by reason

    @property
    def span(self) -> int:
        return len(self.rows) + self.skipped.total()


class TextTable(NamedTuple):
    """A whole file as text. Cells keep any spaces around them, and an empty cell is ''."""

    columns: dict[str, pa.ChunkedArray]  # by tidy name
    rows: Array  # each row's number in the file
    skipped: Counter[str]
    layout: TextLayout


def read_text_table(path: Path) -> TextTable:
    """For tables that people type, such as ground truth and costs."""
    file = TableFile(path)
    layout = find_layout(file)
    if not any(layout.header):
        raise FlowlabError(f"{file} has no header. Put the column names above row {layout.first_row}.")
    names = [tidy(name) for name in layout.header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FlowlabError(f"{file} has two columns called '{repeated[0]}'. Rename or remove one.")
    try:
        cells = text_cells(b"".join(blocks(file, layout)), layout)
    except BadRow as bad:
        raise bad.at(file, layout.first_row + bad.index) from None
    columns = {name: column for name, column in zip(names, cells.table.columns, strict=True) if name}
    return TextTable(columns, layout.first_row + cells.rows, cells.skipped, layout)


def blocks(file: TableFile, layout: TextLayout) -> Iterator[bytes]:
    """The data in pieces of whole rows, which threads can parse side by side."""
    with file.open() as stream:
        stream.read(layout.offset)
        while block := _whole_lines(stream, is_plain=not (file.member or file.is_gzipped)):
            if not layout.is_zeek and b'"' in block and block.count(b'"') % 2:
                for _ in range(_LONGEST_CELL):
                    block += (line := stream.readline())
                    if line.count(b'"') % 2:
                        break
            yield spaces_to_tabs(block) if layout.is_zeek else block


def _whole_lines(stream: IO[bytes], *, is_plain: bool) -> bytes:
    if not is_plain:
        return stream.read(_BLOCK_BYTES) + stream.readline()
    start = stream.tell()  # looking ahead for the last line's end saves copying the block
    stream.seek(start + _BLOCK_BYTES)
    size = _BLOCK_BYTES + len(stream.readline())
    stream.seek(start)
    return stream.read(size)


def typed_cells(block: bytes, layout: TextLayout, types: Mapping[str, pa.DataType], decimal: str) -> pa.Table:
    """The quick way for a clean block. Raises ArrowInvalid at any cell or row that does not fit."""
    conversion = csv.ConvertOptions(
        column_types=types, include_columns=list(types), null_values=MISSING, decimal_point=decimal
    )
    return _parse(block, layout, conversion, None)


def text_cells(block: bytes, layout: TextLayout) -> Cells:
    """Every cell as text, without blank rows, comments and repeats of the header."""
    types = dict.fromkeys(map(str, range(len(layout.header))), pa.string())
    block = block.replace(b" \x96 ", b" - ")  # CIC-IDS2017's one cp1252 byte: the dash in "Web Attack - XSS"
    _check_utf8(block)
    misfits: list[csv.InvalidRow] = []
    table = _parse(block or b"\n", layout, csv.ConvertOptions(column_types=types), misfits)
    table = table if block else table.slice(0, 0)
    skipped = Counter(_why_no_data(row, layout) for row in misfits)
    rows = np.delete(np.arange(len(table) + len(misfits)), [row.number - 1 for row in misfits])
    keep = np.ones(len(table), dtype=np.bool_)
    for reason, matches in _rows_without_data(table, layout).items():
        skipped[reason] += int((matches & keep).sum())
        keep &= ~matches
    return Cells(_only(table, keep), rows[keep], +skipped)


def _parse(
    block: bytes, layout: TextLayout, conversion: csv.ConvertOptions, misfits: list[csv.InvalidRow] | None
) -> pa.Table:
    def set_aside(row: csv.InvalidRow) -> str:
        assert misfits is not None
        misfits.append(row)
        return "skip"

    names = [str(position) for position in range(len(layout.header))]
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
    parsing = csv.ParseOptions(
        delimiter=layout.delimiter,
        quote_char=False if layout.is_zeek else '"',
        ignore_empty_lines=False,
        invalid_row_handler=None if misfits is None else set_aside,
    )
    table = csv.read_csv(pa.BufferReader(block), reading, parsing, conversion)
    if not layout.is_zeek and b'"' in block:
        _check_quotes(block, layout, rows=len(table) + len(misfits or ()))
    return table


def _check_quotes(block: bytes, layout: TextLayout, rows: int) -> None:
    """A cell may hold several lines, but a stray quote makes one cell of whole rows."""
    if rows >= len(block.splitlines()):
        return
    delimiter, extra_lines = layout.delimiter.encode(), 0
    for cell in re.finditer(rb'(?<![^%s\r\n])"(?:[^"]|"")*+"' % re.escape(delimiter), block):
        if breaks := len(cell[0].splitlines()) - 1:
            if cell[0].count(delimiter) == breaks * (len(layout.header) - 1):
                index = len(block[: cell.start() + 1].splitlines()) - 1 - extra_lines
                raise BadRow(index, "it opens a quote that swallows the rows below. Remove the quote.")
            extra_lines += breaks
    if block.count(b'"') % 2:
        raise BadRow(rows - 1, "it opens a quote that never closes. Remove the quote.")


def _check_utf8(block: bytes) -> None:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        index = len(block[: error.start + 1].splitlines()) - 1
        raise BadRow(index, "this is not UTF-8 text. Save the file as 'CSV UTF-8'.") from None


def _why_no_data(row: csv.InvalidRow, layout: TextLayout) -> str:
    if not row.text.strip(layout.delimiter + ' \t"\x1a\xa0'):
        return "blank"
    if row.text.startswith("#"):
        return "comment"
    problem = f"it has {row.actual_columns} cells where the header has {row.expected_columns}"
    raise BadRow(row.number - 1, f"{problem}. Repair or remove the row.")


def _rows_without_data(table: pa.Table, layout: TextLayout) -> dict[str, Array]:
    """Only a row whose cells have the lengths of a blank row or of the header is looked at in Python."""
    lengths = [_lengths(column) for column in table.columns]
    blank = np.logical_and.reduce([length == 0 for length in lengths])
    for index in np.flatnonzero(~blank & np.logical_and.reduce([length <= 1 for length in lengths])):
        blank[index] = not any(column[index].as_py().strip() for column in table.columns)
    header = np.full(len(table), any(layout.header))
    for length, name in zip(lengths, layout.header, strict=True):
        header &= (length >= len(name.encode())) & (length <= len(name.encode()) + 4)
    last = table.columns[-1]
    for index in np.flatnonzero(header):
        header[index] = tidy(last[index].as_py()) == tidy(layout.header[-1]) and all(
            tidy(column[index].as_py()) == tidy(name)
            for column, name in zip(table.columns, layout.header, strict=True)
        )
    return {"blank": blank, "repeated header": header}


def _lengths(text: pa.ChunkedArray) -> Array:
    offsets = (np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1) for chunk in text.chunks)
    return np.concatenate([np.zeros(0, np.int32), *map(np.diff, offsets)])


def _only(table: pa.Table, keep: Array) -> pa.Table:
    """Like `Table.filter`, which would import pyarrow.compute."""
    if keep.all():
        return table
    runs = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
    slices = [table.slice(start, end - start) for start, end in runs.tolist()]
    return pa.concat_tables([table.slice(0, 0), *slices]).combine_chunks()
