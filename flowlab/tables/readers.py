"""Any kind of table as a stream of blocks, parsed on threads. Light enough for `build` to import."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.tables.cells import BadRow, Cells, Reader, Request, UnknownKind
from flowlab.tables.delimited import DelimitedReader
from flowlab.tables.files import MemoryTable, TableFile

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
        with file.open() as stream:
            start = stream.read(64).removeprefix(codecs.BOM_UTF8)
        if re.match(rb'\s*\{[ \t]*"', start):
            from flowlab.tables.json_lines import JsonReader

            return JsonReader(file, only_flows=only_flows)
        if re.match(rb"\s*(\[\s*)?\{\s*\"", start):
            is_nfdump = re.search(rb'"type" ?: ?"(FLOW|EVENT)"', start)
            cure = "nfdump writes CSV with -o csv" if is_nfdump else "jq -c '.[]' puts each record on a line"
            raise UnknownKind(file, f"it is one JSON document ({cure})")
        if not start.startswith(b"PAR1"):
            return DelimitedReader(file)
    from flowlab.tables.typed import TypedReader

    return TypedReader(file)


def read_blocks(reader: Reader, request: Request, convert: Callable[[Cells], T]) -> Generator[Block[T]]:
    """At least one block. `convert` runs on any thread."""

    def converted(task: Callable[[], Cells]) -> Block[T]:
        cells = task()
        return Block(convert(cells), cells.rows, cells.skipped)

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
