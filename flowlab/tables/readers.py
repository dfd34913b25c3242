"""Any kind of table as a stream of blocks, parsed on threads. Light enough for `build` to import."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.tables.cells import BadRow, Cells, Reader, Request
from flowlab.tables.delimited import DelimitedReader
from flowlab.tables.files import MemoryTable, TableFile, refuse_workbook

T = TypeVar("T")

_MOST_JOBS = 4  # each holds a block, about 100 MB with its cells


@dataclass
class Block(Generic[T]):
    contents: T
    rows: Array  # each row's number in the file
    skipped: Counter[str]  # rows without data, by reason


def open_reader(file: TableFile | MemoryTable, *, only_flows: bool) -> Reader:
    """`only_flows` passes over the other events of an EVE log."""
    if isinstance(file, TableFile):
        refuse_workbook(file)
        with file.open() as stream:
            start = stream.read(64).removeprefix(codecs.BOM_UTF8)
        if re.match(rb'\s*\{\s*"', start):
            from flowlab.tables.json_lines import JsonReader

            return JsonReader(file, only_flows=only_flows)
        if re.match(rb"\s*\[\s*\{", start):
            raise FlowlabError(f"{file} is a JSON array. Put one record on each line, as jq -c '.[]' does.")
        if not start.startswith(b"PAR1"):
            return DelimitedReader(file)
    from flowlab.tables.typed import TypedReader

    return TypedReader(file)


def read_blocks(
    reader: Reader, request: Request, convert: Callable[[dict[int, pa.ChunkedArray]], T]
) -> Iterator[Block[T]]:
    """At least one block. `convert` gets the columns by position, on any thread, and may raise `BadRow`."""

    def converted(task: Callable[[], Cells]) -> Block[T]:
        cells = task()
        try:
            return Block(convert(cells.columns), cells.rows, cells.skipped)
        except BadRow as bad:
            raise BadRow(int(cells.rows[bad.index]), bad.problem) from None

    next_row = reader.first_row
    tasks = (partial(converted, task) for task in reader.tasks(request))
    with closing(in_order(tasks, min(job_count(None), _MOST_JOBS))) as blocks:
        try:
            for block in blocks:
                block.rows = block.rows + next_row
                next_row += len(block.rows) + block.skipped.total()
                yield block
        except BadRow as bad:
            raise bad.at(reader.file, next_row + bad.index) from None
