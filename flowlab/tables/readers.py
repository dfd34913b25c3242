"""The kinds of file that hold a table: delimited text, Parquet and JSON lines."""

import codecs
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.tables import values
from flowlab.tables.delimited import MISSING, BadRow, Cells, blocks, text_cells, typed_cells
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.layout import find_layout, is_number
from flowlab.tables.options import ReadOptions
from flowlab.tables.plain_rows import plain_cells

Wanted = Mapping[int, values.Number | None]  # by position; None leaves a column as it is
Sinks = Mapping[int, Callable[[values.Column], None]]  # take these wanted columns away, piece by piece
_VOTERS = 50
_WORTH_A_KERNEL = 1 << 24  # bytes; a smaller file is not worth a first compilation


class Contents(NamedTuple):
    columns: dict[int, values.Column]  # by position
    rows: Array  # each row's number in the file
    skipped: Counter[str]


class Reader(Protocol):
    header: list[str]
    decimal: str
    is_text: bool  # so that reading a few columns costs almost as much as reading all

    def holds_numbers(self, position: int) -> bool: ...

    def read(self, wanted: Wanted, sinks: Sinks) -> Contents: ...


def open_reader(file: TableFile | MemoryTable, options: ReadOptions) -> Reader:
    if isinstance(file, MemoryTable):
        return _Typed(file, is_parquet=False)
    with file.open() as stream:
        start = stream.read(8)
    is_typed = start.removeprefix(codecs.BOM_UTF8).startswith((b"PAR1", b'{"'))
    return _Typed(file, is_parquet=start.startswith(b"PAR1")) if is_typed else _Delimited(file, options)


class _Typed:
    """Parquet and JSON lines, whose columns come with types."""

    decimal, is_text = ".", False

    def __init__(self, file: TableFile, *, is_parquet: bool) -> None:
        self._file, self._is_parquet = file, is_parquet
        self._whole = (
            file.table if isinstance(file, MemoryTable) else None if is_parquet else self._load(None)
        )
        self._schema = (self._load([], rows=False) if self._whole is None else self._whole).schema
        self.header: list[str] = self._schema.names

    def holds_numbers(self, position: int) -> bool:
        kind = self._schema.field(position).type
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))

    def read(self, wanted: Wanted, sinks: Sinks) -> Contents:
        table = self._load([self.header[each] for each in wanted]) if self._whole is None else self._whole
        columns = {position: _plain(table[self.header[position]]) for position in wanted}
        try:
            for position, number in wanted.items():
                if number:
                    columns[position] = self._numbers(columns[position], position, number)
        except BadRow as bad:
            raise bad.at(self._file, bad.index + 1) from None
        for position, sink in sinks.items():
            sink(columns.pop(position))
        return Contents(columns, np.arange(1, len(table) + 1), Counter())

    def _numbers(self, column: values.Column, position: int, number: values.Number) -> values.Column:
        title = repr(self.header[position])
        if pa.types.is_duration(column.type):  # it knows its own unit
            column, number = column.cast(pa.int64()), values.Number(values.PER_SECOND[column.type.unit])
        try:
            return number.finish(values.numbers(column, title))
        except pa.ArrowNotImplementedError:
            raise FlowlabError(
                f"{self._file} has {column.type} in {title}, not numbers. Leave it out with --ignore-column."
            ) from None

    def _load(self, names: list[str] | None, *, rows: bool = True) -> pa.Table:
        try:
            with self._file.open() as stream:
                if not self._is_parquet:
                    return pyarrow.json.read_json(stream)
                is_packed = self._file.member or self._file.is_gzipped
                parquet = pq.ParquetFile(pa.BufferReader(stream.read()) if is_packed else self._file.path)
                return parquet.read(names) if rows else parquet.schema_arrow.empty_table()
        except (pa.ArrowException, OSError) as error:
            kind = "Parquet" if self._is_parquet else "JSON lines"
            raise FlowlabError(f"{self._file} cannot be read as {kind} ({error}).") from error


def _plain(column: values.Column) -> values.Column:
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    is_text = pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type)
    return column.cast(pa.string()) if is_text else column


class _Delimited:
    is_text = True

    def __init__(self, file: TableFile, options: ReadOptions) -> None:
        self._file, self._layout = file, find_layout(file)
        self.header = self._layout.header
        marks = {"point": ".", "comma": ","}
        self.decimal = marks[options.decimal] if options.decimal else values.decimal_mark(file, self._layout)
        self._is_large = file.path.stat().st_size >= _WORTH_A_KERNEL

    def holds_numbers(self, position: int) -> bool:
        """By the majority, so that one mistyped number is an error and not a column of words."""
        cells = [cell for cell in self._sample(position) if cell not in MISSING]
        return 2 * sum(map(is_number, cells[:_VOTERS])) > len(cells[:_VOTERS])

    def read(self, wanted: Wanted, sinks: Sinks) -> Contents:
        witness = self._witness(wanted)
        kept = [str(position) for position in wanted if position not in sinks]
        pieces, rows, next_row = [], [np.zeros(0, np.int64)], self._layout.first_row
        tasks = (partial(self._parse, block, wanted, witness) for block in blocks(self._file, self._layout))
        try:
            for cells in in_order(tasks, job_count(None), ahead=2):
                for position, sink in sinks.items():
                    sink(cells.table[str(position)])
                pieces.append(cells._replace(table=_copied(cells.table.select(kept))) if sinks else cells)
                rows.append(next_row + cells.rows)
                next_row += cells.span
        except BadRow as bad:
            raise bad.at(self._file, next_row + bad.index) from None
        tables = [cells.table for cells in pieces or [self._parse_with_care(b"", wanted)]]
        table = pa.concat_tables(tables, promote_options="permissive")
        skipped = sum((cells.skipped for cells in pieces), Counter[str]())
        return Contents({int(each): table[each] for each in kept}, np.concatenate(rows), skipped)

    def _sample(self, position: int) -> list[str]:
        return [row[position] for row in self._layout.sample if position < len(row)]

    def _witness(self, wanted: Wanted) -> int | None:
        """A column of numbers without gaps: if it parses and is full, no row is blank or a header."""
        candidates = (each for each in range(len(self.header)) if wanted.get(each, True))
        return next((each for each in candidates if all(map(is_number, self._sample(each)))), None)

    def _parse(self, block: bytes, wanted: Wanted, witness: int | None) -> Cells:
        if witness is not None:
            with suppress(pa.ArrowInvalid):
                table = self._parse_if_clean(block, {witness: values.Number(), **wanted})
                if not table[str(witness)].null_count:
                    return Cells(table.select(list(map(str, wanted))), np.arange(len(table)), Counter())
        return self._parse_with_care(block, wanted)

    def _parse_if_clean(self, block: bytes, wanted: Wanted) -> pa.Table:
        if self._is_large and self.decimal == ".":
            with suppress(pa.ArrowInvalid, BadRow):
                if table := plain_cells(block, self._layout, wanted):
                    return table
        types = {
            str(position): pa.float64() if number else pa.string() for position, number in wanted.items()
        }
        return _finished(typed_cells(block, self._layout, types, self.decimal), wanted)

    def _parse_with_care(self, block: bytes, wanted: Wanted) -> Cells:
        cells = text_cells(block, self._layout)
        columns = {str(position): cells.table[position] for position in wanted}
        try:
            for position in filter(wanted.get, wanted):
                title = repr(self.header[position]) if any(self.header) else f"column {position + 1}"
                columns[str(position)] = values.numbers(cells.table[position], title, self.decimal)
        except BadRow as bad:
            raise BadRow(int(cells.rows[bad.index]), bad.problem) from None
        return Cells(_finished(pa.table(columns), wanted), cells.rows, cells.skipped)


def _copied(table: pa.Table) -> pa.Table:
    """A block's numbers share one buffer, which any one of its columns would keep alive."""
    return pa.table(
        [pa.concat_arrays(each.chunks) if each.chunks else each for each in table.columns], table.column_names
    )


def _finished(table: pa.Table, wanted: Wanted) -> pa.Table:
    numbers = zip(table.columns, wanted.values(), strict=True)
    return pa.table([number.finish(each) if number else each for each, number in numbers], table.column_names)
