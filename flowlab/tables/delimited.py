"""Delimited text as people save it. Light enough for `build` to import.

DuckDB parses it a block at a time, so that zipped files need no unpacking and every row keeps its number.
A block that is more than plain rows of data is first sifted line by line.
"""

import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array
from flowlab.tables import cells
from flowlab.tables.cells import BadRow, Cells, Request, decoded
from flowlab.tables.database import block_database, exact_path, literal, writing_temporary_files
from flowlab.tables.distinct import distinct
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.layout import find_layout, tidy

_LONGEST_CELL = 1000  # lines
_WORTH_DUCKDB = 2**10  # bytes; a plain build must not load it, though the default pack has a few rows
_SUMMARY = re.compile(r"Summary(:|$)|flows,bytes,packets,")  # what nfdump writes below its flows
_TOTALS = re.compile(r'"?(grand )?totals?:?"?[,;|\t]', re.I)
_END = "\0"  # a last line, which a quote that never closes would swallow


class DelimitedReader:
    def __init__(self, file: TableFile) -> None:
        self.file: TableFile | MemoryTable = file
        self._file, self._layout = file, find_layout(file)
        self.header, self.first_row = self._layout.header, self._layout.first_row
        self.delimiter = self._layout.delimiter
        self._quote = None if self._layout.is_zeek else '"'
        self._sample = [row for row in self._layout.sample if not self._why_no_data(row)]
        # If the cells of this column are there, and are not its title, no row is blank or a header.
        filled = (each for each in reversed(range(len(self.header))) if all(self.sample(each)))
        self._witness = next(filled, 0)
        # Columns in which DuckDB would meet a cell such as - or 0x0b.
        self._not_plain = {each for each in range(len(self.header)) if not _is_plain(self.sample(each))}

    def sample(self, position: int) -> list[str]:
        return [row[position] for row in self._sample]

    def is_numeric(self, position: int) -> None:
        return None

    def tasks(self, request: Request) -> Iterator[Callable[[], Cells]]:
        for block in self._blocks():
            is_tiny = len(block) < _WORTH_DUCKDB and not request.numbers
            yield partial(self._few_cells if is_tiny else self._cells, block, request)

    def _blocks(self) -> Iterator[bytes]:
        with self._file.open() as stream:
            stream.read(self._layout.offset)
            block = stream.read(cells.BLOCK_BYTES)
            while True:
                block += stream.readline()
                is_in_quotes = not self._layout.is_zeek and b'"' in block and _count(block, '"') % 2 == 1
                for _ in range(_LONGEST_CELL):
                    if not (is_in_quotes or _SUMMARY.match(_last_line(block))) or not (
                        line := stream.readline()
                    ):
                        break
                    block += line
                    is_in_quotes ^= line.count(b'"') % 2 == 1
                following = stream.read(cells.BLOCK_BYTES)
                if not following and _last_line(block).startswith("#close"):  # spares Zeek's logs a sifting
                    block = block[: block.rindex(b"#close")]
                yield self._layout.divided(block)
                if not (block := following):
                    return

    def _few_cells(self, block: bytes, request: Request) -> Cells:
        sifted, kept = Counter[str](), list[int]()
        rows = list(self._sift(block, kept, sifted))
        columns = {each: arrow.from_strings([row[each] for row in rows]) for each in request.positions}
        return Cells(
            {each: pa.chunked_array([columns[each]]) for each in columns}, np.array(kept, np.int64), sifted
        )

    def _cells(self, block: bytes, request: Request) -> Cells:
        import duckdb

        lines = _count(block, "\n") + (block[-1:] not in b"\n")
        with suppress(duckdb.InvalidInputException):
            found = self._parse_numbers(block, request)
            if len(found[self._witness]) == lines and self._is_all_data(block, found[self._witness]):
                return Cells({each: found[each] for each in request.positions}, np.arange(lines), Counter())
        sifted, kept, text = Counter[str](), list[int](), io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, quotechar=self._quote, lineterminator="\n")
        writer.writerows(self._sift(block, kept, sifted))
        try:
            found = self._parse_numbers(text.getvalue().encode(), request)
        except duckdb.InvalidInputException as error:  # such as a row of megabytes
            reason = str(error).splitlines()[0]
            raise BadRow(0, f"a row from here on cannot be read ({reason}). Repair or remove it.") from None
        if len(found[self._witness]) != len(kept):
            raise BadRow(0, "the rows from here on cannot be told apart. Save the file again as CSV.")
        return Cells({each: found[each] for each in request.positions}, np.array(kept, np.int64), sifted)

    def _parse_numbers(self, block: bytes, request: Request) -> dict[int, pa.ChunkedArray]:
        """Numbers come as doubles, unless a cell of the block is no plain number."""
        import duckdb

        numbers = set(request.numbers) - self._not_plain
        with suppress(duckdb.ConversionException):
            return self._parse(block, request._replace(numbers=numbers))
        found = self._parse(block, Request(request.positions))
        odd = {each for each in numbers if not _is_plain(found[each].unique().to_pylist())}
        if len(odd) < len(numbers):  # or else the fault is a row's, such as a repeated header
            self._not_plain |= odd
        return found

    def _parse(self, block: bytes, request: Request) -> dict[int, pa.ChunkedArray]:
        """Raises DuckDB's error at any cell or row that does not fit."""
        positions = sorted({*request.positions, self._witness})
        types = {f"c{each}": "VARCHAR" for each in range(len(self.header))}
        types |= {f"c{each}": "DOUBLE" for each in request.numbers}
        text = [name for name, kind in types.items() if kind == "VARCHAR"]
        quote = literal(self._quote or "")
        settings = f"""
            auto_detect = false, header = false, parallel = false, strict_mode = true, columns = {types},
            delim = {literal(self.delimiter)}, quote = {quote}, escape = {quote},
            decimal_separator = {literal(request.decimal)}"""
        settings += f", force_not_null = {text}" if text else ""
        with tempfile.TemporaryDirectory(prefix="flowlab-") as folder, block_database() as db:
            path = Path(folder, "block.csv")
            with writing_temporary_files():
                path.write_bytes(block)
            names = ", ".join(f"c{each}" for each in positions)
            table = db.sql(f"SELECT {names} FROM read_csv({literal(exact_path(path))}, {settings})")
            return dict(zip(positions, table.to_arrow_table().columns, strict=True))

    def _is_all_data(self, block: bytes, witness: pa.ChunkedArray) -> bool:
        quotes = _places(block, '"') if self._quote and b'"' in block else np.empty(0, np.int64)
        # DuckDB lets an empty cell pass beyond the last column, though the others may have slipped.
        extra = _count(block, self.delimiter) - len(witness) * (len(self.header) - 1)
        if extra and extra != _count_between(quotes, _places(block, self.delimiter)):
            return False
        # DuckDB takes a quote after several spaces for a letter.
        before = np.frombuffer(block, np.uint8)[(quotes - [[1], [2]]).clip(0)]
        if (before == ord(" ")).all(axis=0).any() or _TOTALS.match(_last_line(block)):
            return False
        if self._layout.is_zeek and b"#" in block and (block.startswith(b"#") or b"\n#" in block):
            return False
        if not pa.types.is_string(witness.type):
            return not witness.null_count
        return {"", self.header[self._witness].lower()}.isdisjoint(map(str.lower, distinct(witness).texts))

    def _sift(self, block: bytes, kept: list[int], sifted: Counter[str]) -> Iterator[list[str]]:
        """The rows of data. Their places go into `kept`, and the others are counted in `sifted`."""
        block = block.replace(b" \x96 ", b" - ")  # CIC-IDS2017's one cp1252 byte, in "Web Attack - XSS"
        lines = [*io.StringIO(decoded(block), newline=None), _END]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, quotechar=self._quote)
        index, line, reason = 0, 0, None
        try:
            for row in reader:
                if reader.line_num > line + 1:
                    self._check_quotes(row, index, is_closed=reader.line_num < len(lines))
                if (line := reader.line_num) == len(lines):
                    return
                previous, reason = reason, self._why_no_data(row)
                if reason == "misfit":
                    if previous != "summary" and not _SUMMARY.match(lines[line - 1].strip()):
                        problem = f"it has {len(row)} cells where the header has {len(self.header)}"
                        raise BadRow(index, f"{problem}. Repair or remove the row.")
                    reason = "summary"
                if not reason and _TOTALS.match(lines[line - 1]) and not all(row):
                    raise BadRow(index, "it holds totals. Remove it.")
                if reason:
                    sifted[reason] += 1
                else:
                    kept.append(index)
                    yield row
                index += 1
        except csv.Error:
            problem = f"it opens a quote that never closes, or a cell is over {csv.field_size_limit():,} long"
            raise BadRow(index, f"{problem}. Repair or remove the row.") from None

    def _why_no_data(self, row: list[str]) -> str | None:
        if not any(cell.strip(" \t\x1a\xa0") for cell in row):
            return "blank"
        fits = len(row) == len(self.header)
        if row[0].startswith("#") and (self._layout.is_zeek or not fits):
            return "comment"
        if not fits:
            return "misfit"
        if any(self.header) and all(map(_is_title, reversed(row), reversed(self.header))):
            return "repeated header"
        return None

    def _check_quotes(self, row: Collection[str], index: int, *, is_closed: bool) -> None:
        """A cell may hold several lines, but a stray quote makes one cell of whole rows."""
        if not is_closed:
            raise BadRow(index, "it opens a quote that never closes. Remove the quote.")
        for cell in row:
            breaks = cell.count("\n")
            if breaks and cell.count(self.delimiter) == breaks * (len(self.header) - 1):
                raise BadRow(index, "it opens a quote that swallows the rows below. Remove the quote.")


def _count(block: bytes, letter: str) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(letter)))


def _places(block: bytes, letter: str) -> Array:
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord(letter))


def _count_between(quotes: Array, places: Array) -> int:
    before_quote = np.searchsorted(places, quotes)
    return int(before_quote[1::2].sum() - before_quote[::2].sum())


def _last_line(block: bytes) -> str:
    return block[block.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace").strip()


def _is_title(cell: str, title: str) -> bool:
    return 0 <= len(cell) - len(title) <= 4 and tidy(cell) == tidy(title)


def _is_plain(cells: Iterable[str]) -> bool:
    try:
        for cell in filter(None, cells):
            float(cell)
    except ValueError:
        return False
    return True
