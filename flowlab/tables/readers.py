"""Any kind of table as a stream of blocks, parsed on threads. Light enough for `build` to import."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.tables.cells import BadRow, Cells, Request, TableReader, UnknownKind
from flowlab.tables.delimited import DelimitedReader
from flowlab.tables.files import MemoryTable, TableFile

T = TypeVar("T")

_MOST_JOBS = 4  # each holds a block, about 100 MB with its cells


class Block(NamedTuple, Generic[T]):
    contents: T
    first_row: int  # the number in the file of its first row, which may hold no data
    rows: Array  # those of the rows that do
    skipped: Counter[str]  # the others, by reason


def open_reader(file: TableFile | MemoryTable, *, only_flows: bool) -> TableReader:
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


def read_blocks(reader: TableReader, request: Request, convert: Callable[[Cells], T]) -> Generator[Block[T]]:
    """At least one block. `convert` runs on any thread."""

    def converted(task: Callable[[], Cells]) -> tuple[T, Array, Counter[str]]:
        cells = task()
        return convert(cells), cells.rows, cells.skipped

    next_row = reader.first_row
    tasks = (partial(converted, task) for task in reader.tasks(request))
    with closing(in_order(tasks, min(job_count(None), _MOST_JOBS))) as blocks:
        try:
            for contents, places, skipped in blocks:
                yield Block(contents, next_row, places + next_row, skipped)
                next_row += len(places) + skipped.total()
        except BadRow as bad:
            raise bad.at(reader.file, next_row + bad.index) from None
