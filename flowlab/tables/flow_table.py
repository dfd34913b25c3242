"""One file of flows from any tool becomes a stream of batches under our names and units.

A column's type and a clock's meaning depend on all the rows: one word makes a column text, and one 13 puts
the day first. So a column is parsed to its end when it is first asked for, and waits in a spool, from which
every pass draws it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import Advance
from flowlab.base.times import PER_SECOND, SECOND
from flowlab.kernels.compiled import Array
from flowlab.schema.protocols import NUMBERS
from flowlab.schema.settings import LONGEST_TIMEOUT
from flowlab.tables import values
from flowlab.tables.cells import BadRow, Request
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.options import ReadOptions
from flowlab.tables.plan import ADDRESSES, TIMES, Origin, Plan
from flowlab.tables.readers import open_reader, read_blocks
from flowlab.tables.roles import OUR_FEATURES, OUR_NAMES, WORKED_OUT, role_of
from flowlab.tables.spool import Kept, Spool
from flowlab.tables.stored_labels import split_labels
from flowlab.tables.times import UTC_TIME, TimeReader, TimeSurvey
from flowlab.tables.values import Column

_TRUTHS = ("is_attack", "attempted")
_SERIALS = ("flow_id", "connection_id", "piece")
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


class _Stored(NamedTuple):
    type: pa.DataType  # the widest of the blocks'
    blocks: list[Kept]


class FlowFile:
    """Opening looks at the header and the first rows, unless it gets the `plan` of a table like this one."""

    def __init__(
        self,
        file: TableFile | MemoryTable,
        options: ReadOptions,
        spool: Spool | None = None,
        plan: Plan | None = None,
    ) -> None:
        self.file, self._options, self._spool = file, options, spool or Spool()
        self._reader = open_reader(file, only_flows=True)
        self.plan = plan = plan or Plan(self._reader, options)
        self.format, self._origins = plan.format, plan.origins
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
        self.row_count: int | None = None  # known once anything is parsed
        self._blocks: list[tuple[Kept, Counter[str]]] = []  # the numbers of its rows, and the rows skipped
        self._stored: dict[str, _Stored] = {}
        self._worded: set[str] = set()  # columns that hold numbers in some blocks and words in others
        self._resolution_ns = 1

    def prepare(
        self, columns: Collection[str], advance: Advance = lambda _rows: None, *, hold: bool = False
    ) -> None:
        """Parse those of the columns that are new. `hold` is for a caller who keeps all the rows anyway."""
        needed = self._needed(columns)
        while (new := [name for name in needed if name not in self._stored]) or not self._blocks:
            self._parse(new, partial(self._spool.keep, in_memory=hold), advance)

    def batches(self, columns: Collection[str] | None = None) -> Iterator[FlowBatch]:
        """At least one, all of one schema, with those of `columns` that the file has."""
        asked = [name for name in self.column_names if columns is None or name in columns]
        self.prepare(asked)
        return (self._batch(number, asked) for number in range(len(self._blocks)))

    def schema(self, columns: Collection[str]) -> pa.Schema:
        """That of `batches(columns)`."""
        return next(self.batches(columns)).table.schema

    def _needed(self, columns: Collection[str]) -> list[str]:
        asked = (name for name in self.column_names if name in columns)
        needed = [need for name in asked for need in self._derived.get(name, (name,))]
        # The label's parsing also gives this column.
        return list(dict.fromkeys(needed + ["attempted"] * ("attempted" in columns and "label" in needed)))

    def _parse(self, names: list[str], keep: Callable[[Column], Kept], advance: Advance) -> None:
        """One pass over the file. A column that turns out to be worded is left for another."""
        if self.format.has_dotted_icmp and "dst_port" in names:
            names = [*names, "protocol"]
        if self.format.has_one_icmp and "protocol" in names:
            names = [*names, "src_ip"]
        origins = {name: origin for name, origin in self._origins.items() if name in names}
        clocks = {
            name: TimeReader(origin.title, origin.unit, self.format.clock, self._options)
            for name, origin in origins.items()
            if name in TIMES
        }

        def convert(cells: dict[int, Column]) -> tuple[dict[str, _Stored], dict[str, TimeSurvey]]:
            found = self._convert(origins, cells)
            surveys = {name: clock.survey(found[name]) for name, clock in clocks.items()}
            return {name: _Stored(each.type, [keep(each)]) for name, each in found.items()}, surveys

        blocks, parts, row_count = [], defaultdict[str, list[_Stored]](list), 0
        for block in read_blocks(self._reader, self._request(origins), convert):
            columns, surveys = block.contents
            for name, column in columns.items():
                parts[name].append(column)
            for name, survey in surveys.items():
                clocks[name].note(survey)
            blocks.append((keep(pa.chunked_array([block.rows])), block.skipped))
            row_count += len(block.rows)
            advance(len(block.rows))
        if self._blocks and (len(blocks), row_count) != (len(self._blocks), self.row_count):
            raise FlowlabError(f"{self.file} changed while it was read. Try again, or read a copy of it.")
        self._blocks, self.row_count = blocks, row_count
        for name, each in parts.items():
            types, kept = {part.type for part in each}, [part.blocks[0] for part in each]
            if name in clocks:
                self._stored[name] = self._as_times(kept, clocks[name], keep)
            elif len(types) == 1:
                self._stored[name] = _Stored(types.pop(), kept)
            elif pa.string() in types:
                self._worded.add(name)
            else:
                self._stored[name] = _Stored(pa.float64(), kept)
        if "start_time" in clocks:
            self._resolution_ns = clocks["start_time"].resolution_ns

    def _as_times(self, written: list[Kept], clock: TimeReader, keep: Callable[[Column], Kept]) -> _Stored:
        def finish(number: int) -> Kept:
            with self._naming_rows(number):
                return keep(clock.finish(written[number]()))

        tasks = (partial(finish, number) for number in range(len(written)))
        return _Stored(UTC_TIME, list(in_order(tasks, job_count(None))))

    @contextmanager
    def _naming_rows(self, block: int) -> Iterator[None]:
        try:
            yield
        except BadRow as bad:
            rows, _ = self._blocks[block]
            raise bad.at(self.file, rows()[bad.index].as_py()) from None

    def _request(self, origins: dict[str, Origin]) -> Request:
        labels = {origin.where_empty for origin in origins.values() if origin.where_empty is not None}
        labels |= {position for origin in origins.values() for position in origin.repeats}
        as_text = {origin.position for name, origin in origins.items() if not self._is_number(name)} | labels
        positions = {origin.position for origin in origins.values()} | labels
        return Request(positions, positions - as_text, self._decimal)

    @cached_property
    def _decimal(self) -> str:
        if self._options.decimal or not self._reader.delimiter:
            return "," if self._options.decimal == "comma" and self._reader.delimiter else "."
        cells = (
            values.UNIT.sub("", cell) if origin.holds_units else cell
            for origin in self._origins.values()
            if origin.role.is_measured and (origin.holds_numbers or origin.holds_units)
            for cell in self._reader.sample(origin.position)
        )
        return values.decimal_mark(self.file, self._reader.delimiter, cells)

    def _is_open(self, name: str) -> bool:
        """Whether the column has no known meaning, so that its cells decide its type."""
        return not self._origins[name].is_category and (name not in OUR_NAMES or name in _SERIALS)

    def _is_number(self, name: str) -> bool:
        """Whether it is read as doubles. An id of ours can pass their 53 bits."""
        origin = self._origins[name]
        if not self._is_open(name):
            is_dotted = name == "dst_port" and self.format.has_dotted_icmp
            return name in OUR_FEATURES and name != "protocol" and not is_dotted
        may_be_long = self.plan.has_our_names and not origin.role.is_measured
        return origin.holds_numbers and not may_be_long and name not in self._worded

    def _convert(self, origins: dict[str, Origin], cells: dict[int, Column]) -> dict[str, Column]:
        written = {name: cells[origin.position] for name, origin in origins.items()}
        if self.format.has_dotted_icmp and {"dst_port", "protocol"} <= written.keys():
            protocol = self._column("protocol", written["protocol"])
            written["dst_port"] = values.undotted_icmp(written["dst_port"], protocol)
        found = {name: self._column(name, column) for name, column in written.items()}
        if "label" in found:
            for position in self._origins["label"].repeats:
                self._check_repeat(written["label"], cells[position])
            if (coarser := self._origins["label"].where_empty) is not None:
                found["label"] = pc.coalesce(values.present(found["label"]), values.words(cells[coarser]))
            found["label"], attempted = split_labels(found["label"], self.format)
            if "attempted" in self._derived:
                found["attempted"] = attempted
        if self.format.has_one_icmp and {"protocol", "src_ip"} <= found.keys():
            is_ipv6 = pc.match_substring(found["src_ip"], ":").fill_null(False)
            is_icmp6 = pc.and_(pc.equal(found["protocol"], NUMBERS["icmp"]), is_ipv6)
            found["protocol"] = pc.if_else(is_icmp6, NUMBERS["icmp6"], found["protocol"])
        return found

    def _check_repeat(self, label: Column, repeat: Column) -> None:
        first, second = (values.words(each).fill_null("") for each in (label, repeat))
        if (index := pc.index(pc.equal(first, second), False).as_py()) >= 0:
            raise BadRow(index, f"its labels differ. {self.plan.label_choice}")

    def _column(self, name: str, column: Column) -> Column:
        origin = self._origins[name]
        if name in TIMES:
            return column
        if self.format.no_values and values.is_text(column) and name not in ADDRESSES:
            column = values.words(column, self.format.no_values)
        if name == "protocol":
            return values.protocols(column, origin.title, strict=origin.role.is_measured)
        if name in _TRUTHS:
            return values.truths(column, origin.title)
        if name in OUR_FEATURES:
            return self._feature(name, column)
        if self._is_open(name) and name not in self._worded:
            with suppress(BadRow):
                return self._open_numbers(name, column)
        return values.words(column) if values.is_text(column) or name in ADDRESSES else column

    def _feature(self, name: str, column: Column) -> Column:
        origin = self._origins[name]
        if origin.holds_units:
            return values.seconds(column, origin.title, self._decimal)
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

    def _batch(self, number: int, asked: list[str]) -> FlowBatch:
        found = {}
        for name in self._needed(asked):
            kind, blocks = self._stored[name]
            column = blocks[number]()
            found[name] = column if column.type == kind else column.cast(kind, safe=False)
        if "label" in found and "start_time" in found and found["start_time"].null_count:
            is_stray = pc.and_(found["start_time"].is_null(), found["label"].is_null())
            if (index := pc.index(is_stray, True).as_py()) >= 0:
                with self._naming_rows(number):
                    problem = "it has neither a time nor a label. If it holds totals or units, remove it."
                    raise BadRow(index, problem)
        table = pa.table({name: found[name] if name in found else _derive(name, found) for name in asked})
        rows, skipped = self._blocks[number]
        resolution = self._resolution_ns if "start_time" in found else 1
        return FlowBatch(table, rows().to_numpy(), resolution, skipped)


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
