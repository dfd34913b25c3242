"""What every reader of a table gives: blocks of cells. Light enough for `build` to import."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Protocol

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.tables.files import MemoryTable, TableFile

MISSING = ("", "-", "(empty)", "NA", "N/A", "n/a", "#N/A", "null", "NULL")
BLOCK_BYTES = 1 << 24
SAMPLE_ROWS = 200


class UnknownKind(FlowlabError):
    """The whole file is something other than a table."""

    def __init__(self, file: TableFile, reason: str) -> None:
        super().__init__(
            f"{file} is of a kind that flowlab does not read: {reason}. "
            "Tables are read as CSV in UTF-8, .xlsx, Parquet, Zeek logs, or JSON lines."
        )


class BadRow(Exception):
    """A fault in the row at `index`, which the catcher turns into a file and a row number."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem

    def at(self, file: TableFile | MemoryTable, row: int) -> FlowlabError:
        return FlowlabError(f"{file}, row {row}: {self.problem}")


class Cells(NamedTuple):
    """The rows of a block that hold data."""

    columns: dict[int, pa.ChunkedArray]  # by position
    rows: Array  # each row's place in the block
    skipped: Counter[str]  # the other rows, by reason


class Request(NamedTuple):
    positions: Collection[int]
    numbers: Collection[int] = ()  # those that may come as doubles, where all their cells are plain numbers
    decimal: str = "."


class TableReader(Protocol):
    file: TableFile | MemoryTable
    header: list[str]  # all empty when the file has none
    first_row: int  # the number of the first row of data, as an editor shows it
    delimiter: str  # empty unless the file is delimited text

    def sample(self, position: int) -> list[str]:
        """The column's first cells, trimmed."""

    def is_numeric(self, position: int) -> bool | None:
        """None where the file does not say."""

    def tasks(self, request: Request) -> Iterator[Callable[[], Cells]]:
        """One for each block, and at least one. They may run side by side."""


def are_few(odd_cells: int, rows: int) -> bool:
    """Beyond a fifth of them, a column is not what its name says."""
    return 5 * odd_cells <= rows or odd_cells == 1 < rows


def decoded(block: bytes) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        index = len(block[: error.start + 1].splitlines()) - 1
        raise BadRow(index, "this is not UTF-8 text. Save the file as 'CSV UTF-8'.") from None
