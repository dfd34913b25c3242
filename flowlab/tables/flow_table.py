"""One file of flows from any tool becomes a stream of batches under our names and units.

A column's type and a clock's meaning depend on all the rows: one word makes a column text, and one 13 puts
the day first. So the blocks are first parsed and surveyed, and then finished. They are held in between if
they are small, and otherwise parsed twice.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.times import PER_SECOND, SECOND
from flowlab.kernels.compiled import Array
from flowlab.schema.protocols import NUMBERS
from flowlab.schema.settings import LONGEST_TIMEOUT
from flowlab.tables import values
from flowlab.tables.cells import BadRow, Request
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.options import ReadOptions
from flowlab.tables.plan import ADDRESSES, TIMES, Plan
from flowlab.tables.readers import Block, open_reader, read_blocks
from flowlab.tables.roles import OUR_FEATURES, OUR_NAMES, WORKED_OUT, role_of
from flowlab.tables.stored_labels import split_labels
from flowlab.tables.times import TimeCells, TimeReader
from flowlab.tables.values import Column

_HELD_BYTES = 100 * 10**6
_TRUTHS = ("is_attack", "attempted")
_SERIALS = ("flow_id", "connection_id", "piece")
_WIDENING = (pa.int64(), pa.float64(), pa.string())
# Columns that a file may lack and we can work out, with what that takes.
_DERIVED = {
    "end_time": ("start_time", "duration"),
    "duration": ("start_time", "end_time"),
    "pkt_count": ("fwd_pkt_count", "bwd_pkt_count"),
    "byte_count": ("fwd_byte_count", "bwd_byte_count"),
    "attempted": ("label",),
}


class FlowBatch(NamedTuple):
    table: pa.Table
    rows: Array  # each row's number in the file
    resolution_ns: int  # a flow began less than this long after its `start_time`; 1 if that is not read
    skipped: Counter[str]  # rows among them that held no flow, by reason


class _Parsed(NamedTuple):
    columns: dict[str, Column]
    times: dict[str, TimeCells]
    size: int  # in bytes


class FlowFile:
    """Opening looks at the header and the first rows."""

    def __init__(self, file: TableFile | MemoryTable, options: ReadOptions) -> None:
        self.file, self._options = file, options
        self._reader = open_reader(file, only_flows=True)
        plan = Plan(self._reader, options)
        self.format, self.doubts = plan.format, plan.doubts
        self._origins, self.has_our_names = plan.origins, plan.has_our_names
        self._derived = {
            name: needs
            for name, needs in _DERIVED.items()
            if name not in self._origins and set(needs) <= set(self._origins)
        }
        self.roles = {name: origin.role for name, origin in self._origins.items()}
        self.roles |= {
            name: WORKED_OUT if name in OUR_FEATURES else role_of(name, self.format) for name in self._derived
        }
        self.column_names = list(self.roles)
        self.feature_names = [name for name, role in self.roles.items() if role.is_measured]
        self.label_title = plan.label_title
        self._types: dict[str, pa.DataType] = {}  # of the columns surveyed so far
        self._fields: dict[str, pa.Field] = {}
        self._clocks: dict[str, TimeReader] = {}

    def batches(self, columns: Collection[str] | None = None, *, hold: bool = False) -> Iterator[FlowBatch]:
        """At least one, all of one schema, with those of `columns` that the file has.

        `hold` is for a caller who keeps all the batches anyway: the file is then parsed only once.
        """
        asked = [name for name in self.column_names if columns is None or name in columns]
        needed = [need for name in asked for need in self._derived.get(name, (name,))]
        if self.format.has_one_icmp and "protocol" in needed and "src_ip" in self._origins:
            needed.append("src_ip")
        needed = list(dict.fromkeys(needed))
        is_new = any(
            self._needs_survey(name) and name not in {*self._types, *self._clocks} for name in needed
        )
        held = self._survey(needed, hold=hold) if is_new else None
        blocks = (held.popleft() for _ in range(len(held))) if held else self._parse(needed, self._clocks)
        resolution = self._clocks["start_time"].resolution_ns if "start_time" in needed else 1
        for block in blocks:
            try:
                table = self._finish(block.contents, asked)
            except BadRow as bad:
                raise bad.at(self.file, block.rows[bad.index]) from None
            yield FlowBatch(table, block.rows, resolution, block.skipped)

    def schema(self, columns: Collection[str]) -> pa.Schema:
        """That of `batches(columns)`."""
        asked = [name for name in self.column_names if name in columns]
        if unseen := [name for name in asked if name not in self._fields]:
            self._fields |= {field.name: field for field in next(self.batches(unseen)).table.schema}
        return pa.schema([self._fields[name] for name in asked])

    def _survey(self, names: list[str], *, hold: bool) -> deque[Block[_Parsed]] | None:
        """Settle types and clocks. The blocks are given back if they can be finished as they are."""
        clocks = {
            name: TimeReader(
                self._origins[name].title, self._origins[name].unit, self.format.clock, self._options
            )
            for name in names
            if name in TIMES
        }
        types: dict[str, set[pa.DataType]] = {}
        held, size = deque[Block[_Parsed]](), 0
        for block in self._parse(names, clocks):
            for name, column in block.contents.columns.items():
                types.setdefault(name, set()).add(column.type)
            for name, cells in block.contents.times.items():
                clocks[name].note(cells)
            held.append(block)
            if (size := size + block.contents.size) > _HELD_BYTES and not hold:
                held.clear()
        self._clocks |= clocks
        mixed = {name: max(each, key=_WIDENING.index) for name, each in types.items() if len(each) > 1}
        self._types |= {name: each.pop() for name, each in types.items()} | mixed
        return None if pa.string() in mixed.values() else held

    def _parse(self, names: list[str], clocks: dict[str, TimeReader]) -> Iterator[Block[_Parsed]]:
        origins = {name: self._origins[name] for name in names}
        coarser = {origin.where_empty for origin in origins.values() if origin.where_empty is not None}
        as_text = {origin.position for name, origin in origins.items() if not self._is_number(name)} | coarser
        positions = {origin.position for origin in origins.values()} | coarser
        request = Request(positions, positions - as_text, self._decimal)
        return read_blocks(self._reader, request, partial(self._convert, names, clocks))

    @cached_property
    def _decimal(self) -> str:
        if self._options.decimal or not self._reader.delimiter:
            return "," if self._options.decimal == "comma" and self._reader.delimiter else "."
        measured = (each for each in self._origins.values() if each.role.is_measured and each.holds_numbers)
        cells = (cell for origin in measured for cell in self._reader.sample(origin.position))
        return values.decimal_mark(self.file, self._reader.delimiter, cells)

    def _is_open(self, name: str) -> bool:
        """Whether the column has no known meaning, so that its cells decide its type."""
        return not self._origins[name].is_category and (name not in OUR_NAMES or name in _SERIALS)

    def _needs_survey(self, name: str) -> bool:
        is_count = name in OUR_FEATURES and OUR_FEATURES[name].type == "int64" and name != "protocol"
        return is_count or name in TIMES or self._is_open(name)

    def _is_number(self, name: str) -> bool:
        """Whether it is read as doubles. An id of ours can pass their 53 bits."""
        origin = self._origins[name]
        if not self._is_open(name):
            return name in OUR_FEATURES and name != "protocol"
        may_be_long = self.has_our_names and not origin.role.is_measured
        return origin.holds_numbers and not may_be_long and self._types.get(name) != pa.string()

    def _convert(self, names: list[str], clocks: dict[str, TimeReader], cells: dict[int, Column]) -> _Parsed:
        written = {name: cells[self._origins[name].position] for name in names}
        times = {name: clocks[name].take_apart(written.pop(name)) for name in names if name in TIMES}
        found = {name: self._column(name, column) for name, column in written.items()}
        if "label" in found:
            if (coarser := self._origins["label"].where_empty) is not None:
                found["label"] = pc.coalesce(values.present(found["label"]), values.words(cells[coarser]))
            found["label"], attempted = split_labels(found["label"], self.format)
            if "attempted" in self._derived:
                found["attempted"] = attempted
        if self.format.has_one_icmp and {"protocol", "src_ip"} <= found.keys():
            is_ipv6 = pc.match_substring(found["src_ip"], ":").fill_null(False)
            is_icmp6 = pc.and_(pc.equal(found["protocol"], NUMBERS["icmp"]), is_ipv6)
            found["protocol"] = pc.if_else(is_icmp6, NUMBERS["icmp6"], found["protocol"])
        return _Parsed(found, times, sum(column.nbytes for column in cells.values()))

    def _column(self, name: str, column: Column) -> Column:
        origin = self._origins[name]
        if self.format.no_values and values.is_text(column) and name not in ADDRESSES:
            column = values.words(column, self.format.no_values)
        if name == "protocol":
            return values.protocols(column, origin.title, strict=origin.role.is_measured)
        if name in _TRUTHS:
            return values.truths(column, origin.title)
        if name in OUR_FEATURES:
            return self._feature(name, column)
        if self._is_open(name) and self._types.get(name) != pa.string():
            with suppress(BadRow):
                return self._open_numbers(name, column)
        return values.words(column) if values.is_text(column) or name in ADDRESSES else column

    def _feature(self, name: str, column: Column) -> Column:
        origin = self._origins[name]
        unit = origin.unit or "s"
        if pa.types.is_duration(column.type):  # it knows its own unit
            column, unit = column.cast(pa.int64()), column.type.unit
        try:
            numbers = values.numbers(column, origin.title, self._decimal)
        except pa.ArrowNotImplementedError:
            problem = f"has {column.type} in {origin.title}, not numbers"
            raise FlowlabError(f"{self.file} {problem}. Leave it out with --ignore-column.") from None
        if unit != "s":  # dividing rounds once, so 199800 us is exactly the 0.1998 s that a rule names
            numbers = pc.divide(numbers, float(PER_SECOND[unit]))
        return values.counts(numbers) if OUR_FEATURES[name].type == "int64" else numbers

    def _open_numbers(self, name: str, column: Column) -> Column:
        """Raises BadRow if there is a word among them."""
        if self._is_number(name):
            numbers = values.numbers(column, "", self._decimal)
            return numbers if self._origins[name].role.is_measured else values.counts(numbers)
        if not values.is_text(column):
            return column
        values.numbers(column[:100], "", self._decimal)  # failing on a whole column is slow
        with suppress(pa.ArrowInvalid):
            return values.present(column).cast(pa.int64())
        return values.numbers(column, "", self._decimal)

    def _finish(self, parsed: _Parsed, asked: list[str]) -> pa.Table:
        found = {name: self._clocks[name].finish(cells) for name, cells in parsed.times.items()}
        for name, column in parsed.columns.items():
            kind = self._types.get(name, column.type)
            found[name] = column if column.type == kind else column.cast(kind, safe=False)
        if "label" in found and "start_time" in found and found["start_time"].null_count:
            is_stray = pc.and_(found["start_time"].is_null(), found["label"].is_null())
            if (index := pc.index(is_stray, True).as_py()) >= 0:
                raise BadRow(
                    index, "it has neither a time nor a label. If it holds totals or units, remove it."
                )
        return pa.table({name: found[name] if name in found else _derive(name, found) for name in asked})


def _derive(name: str, found: dict[str, Column]) -> Column:
    first, second = (found[need] for need in _DERIVED[name])
    if name == "duration":
        return pc.divide(
            pc.subtract(second, first).cast(pa.int64()).cast(pa.float64(), safe=False), float(SECOND)
        )
    if name != "end_time":
        return pc.add(first, second)
    # Some meters write negative durations, and Zeek none for a single packet.
    seconds = pc.min_element_wise(pc.max_element_wise(second, 0.0), LONGEST_TIMEOUT)
    nanoseconds = np.rint(seconds.to_numpy() * SECOND).astype(np.int64)
    return pc.add(first, pa.array(nanoseconds, pa.duration("ns")))
