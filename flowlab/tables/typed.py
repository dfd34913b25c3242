"""Parquet files and tables in memory, whose columns come with types."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.tables.cells import SAMPLE_ROWS, Cells, Request
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.values import Column

_BATCH_ROWS = 1 << 16


class TypedReader:
    first_row, delimiter = 1, ""

    def __init__(self, file: TableFile | MemoryTable) -> None:
        self.file = file
        with self._opened() as source:
            self.schema = source.schema if isinstance(source, pa.Table) else source.schema_arrow
        self.header: list[str] = self.schema.names

    def sample(self, position: int) -> list[str]:
        with suppress(pa.ArrowException):  # such as a list, which is no text
            column = _plain(self._first_rows[position]).cast(pa.string())
            return [cell.strip() for cell in column.fill_null("").to_pylist()]
        return []

    def is_numeric(self, position: int) -> bool:
        kind = self.schema.field(position).type
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))

    def tasks(self, request: Request) -> Iterator[Callable[[], Cells]]:
        positions = sorted(request.positions)
        return (partial(_cells, table, positions) for table in self._tables(positions, _BATCH_ROWS))

    @cached_property
    def _first_rows(self) -> pa.Table:
        return next(self._tables(list(range(len(self.header))), SAMPLE_ROWS))

    def _tables(self, positions: list[int], rows: int) -> Iterator[pa.Table]:
        with self._opened() as source:
            if isinstance(source, pa.Table):
                yield from (
                    source.slice(at, rows).select(positions) for at in range(0, len(source) or 1, rows)
                )
            elif not source.metadata.num_rows:
                yield self.schema.empty_table().select(positions)
            else:
                names = [self.header[each] for each in positions]
                for batch in source.iter_batches(rows, columns=names, use_threads=False):
                    yield pa.Table.from_batches([batch]).select(names)

    @contextmanager
    def _opened(self) -> Iterator[pa.Table | pq.ParquetFile]:
        if isinstance(self.file, MemoryTable):
            yield self.file.table
            return
        try:
            with self.file.open() as stream:
                is_packed = self.file.member or self.file.is_gzipped
                source = pa.BufferReader(stream.read()) if is_packed else stream
                yield pq.ParquetFile(source, buffer_size=1 << 18, pre_buffer=False)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise FlowlabError(f"{self.file} cannot be read as Parquet ({error}).") from error


def _cells(table: pa.Table, positions: list[int]) -> Cells:
    return Cells(
        dict(zip(positions, map(_plain, table.columns), strict=True)), np.arange(len(table)), Counter()
    )


def _plain(column: Column) -> Column:
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    is_text = pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type)
    return column.cast(pa.string()) if is_text else column
