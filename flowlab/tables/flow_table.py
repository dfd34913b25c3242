"""One file of flows from any tool becomes blocks under our names and units.

The first rows say which columns hold numbers and what the clock means, and all rows are read on that
assumption. In the rare file whose later rows prove it wrong, `revise` learns better for a second reading.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.times import PER_SECOND, SECOND
from flowlab.kernels.compiled import Array
from flowlab.schema.protocols import NUMBERS
from flowlab.schema.settings import LONGEST_TIMEOUT
from flowlab.tables import values
from flowlab.tables.cells import BadRow, Cells, Request
from flowlab.tables.distinct import TimeColumn
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.odd_cells import TRUTHS, Oddities, ignoring
from flowlab.tables.options import ReadOptions
from flowlab.tables.plan import ADDRESSES, SERIALS, TIMES, Plan
from flowlab.tables.readers import Block, open_reader, read_blocks
from flowlab.tables.roles import OUR_FEATURES, WORKED_OUT, role_of
from flowlab.tables.times import NO_TIME, UTC_TIME, TimeReader, TimeSurvey, step_of
from flowlab.tables.values import Column

T = TypeVar("T")

# Columns that a file may lack and we can work out, with what that takes.
_DERIVED = {
    "end_time": ("start_time", "duration"),
    "duration": ("start_time", "end_time"),
    "pkt_count": ("fwd_pkt_count", "bwd_pkt_count"),
    "byte_count": ("fwd_byte_count", "bwd_byte_count"),
    "attempted": ("label",),
}


class _Findings(NamedTuple):
    """What rows show beside their values."""

    oddities: Oddities
    surveys: dict[str, TimeSurvey]


class FlowTable:
    """Opening looks at the header and the first rows."""

    def __init__(self, file: TableFile | MemoryTable, options: ReadOptions) -> None:
        self.file, self._options = file, options
        self.reader = open_reader(file, only_flows=True)
        self.plan = Plan(self.reader, options)
        self.format, self._origins = self.plan.format, self.plan.origins
        self._derived = {
            name: needs
            for name, needs in _DERIVED.items()
            if name not in self._origins and set(needs) <= set(self._origins)
        }
        self.roles = {name: origin.role for name, origin in self._origins.items()}
        for name in self._derived:
            self.roles[name] = WORKED_OUT if name in OUR_FEATURES else role_of(name, self.format)
        self._worded: set[str] = set()  # columns whose first rows hold numbers, and later ones words
        self._clocks = {name: self._clock(name) for name in TIMES if name in self._origins}
        self._found, self.skipped = self._nothing_found(), Counter[str]()
        for name, clock in self._clocks.items():
            sample = pa.chunked_array([self.reader.sample(self._origins[name].position)], pa.string())
            is_written = self.reader.is_numeric(self._origins[name].position) is None
            clock.note(clock.survey(TimeColumn(sample, is_written=is_written)))

    def blocks(self, keep: Callable[[pa.Table, Array], T]) -> Iterator[Block[T]]:
        """At least one. `keep` gets each, with its rows' places in it, on any thread.

        They stop at the first if it already calls for a second reading.
        """

        def convert(cells: Cells) -> tuple[T, _Findings]:
            found = self._nothing_found()
            table = self._converted(cells.columns, found)
            found.oddities.refuse_row_of_words(cells.rows)
            return keep(table, cells.rows), found

        self._found, self.skipped = self._nothing_found(), Counter()
        oddities, surveys = self._found
        with closing(read_blocks(self.reader, self._request(), convert)) as blocks:
            for number, block in enumerate(blocks):
                kept, found = block.contents
                oddities.add(found.oddities, block.rows)
                for name, survey in found.surveys.items():
                    surveys[name] = surveys[name].joined(survey) if name in surveys else survey
                self.skipped += block.skipped
                yield Block(kept, block.first_row, block.rows, block.skipped)
                if number == 0 and oddities.worded():
                    return

    def converted(self, table: pa.Table) -> pa.Table:
        """Further rows of a table in memory."""
        return self._converted(dict(enumerate(table.columns)), self._nothing_found())

    def revise(self) -> bool:
        """After `blocks`: learn from all the rows, and say whether those blocks must be read again."""
        worded = self._found.oddities.worded()
        is_wrong = bool(worded)
        self._worded |= worded
        for name, assumed in self._clocks.items():
            self._clocks[name] = clock = self._clock(name)
            clock.note(self._found.surveys[name])
            is_wrong |= clock.settled != assumed.settled and clock.has_written_times
        return is_wrong

    @property
    def resolution_ns(self) -> int:
        """A flow began less than this long after its `start_time`."""
        return self._clocks["start_time"].resolution_ns if "start_time" in self._clocks else 1

    def faults(self) -> dict[str, str]:
        """For each column that cannot be read, why. That stops only a job that needs it."""
        oddities = self._found.oddities
        bad = {name: self._too_many(name) for name in oddities.odd if not oddities.are_few(name)}
        faults = {name: str(row.at(self.file, row.index)) for name, row in (bad | oddities.questions).items()}
        for name, needs in self._derived.items():
            for need in filter(faults.__contains__, needs):
                faults[name] = faults[need]
        return faults

    def odd_cells(self) -> dict[str, tuple[int, str]]:
        """By column, how many were read as no value, and the first in words."""
        oddities, faults = self._found.oddities, self.faults()
        return {
            name: (odd.cells, f"row {odd.row}: {oddities.problem(name)}")
            for name, odd in oddities.odd.items()
            if name not in faults
        }

    def _too_many(self, name: str) -> BadRow:
        cells, row, text = self._found.oddities.odd[name]
        if name in TIMES:
            return BadRow(row, self._clocks[name].problem(text))
        others = f", like {cells - 1:,} more of that column" if cells > 1 else ""
        cure = f"Correct it, or {ignoring(self._origins[name])}"
        return BadRow(row, f"{self._found.oddities.problem(name)}{others}. {cure}")

    def _nothing_found(self) -> _Findings:
        return _Findings(Oddities(self._origins), {})

    def _clock(self, name: str) -> TimeReader:
        origin = self._origins[name]
        return TimeReader(origin.title, origin.unit, self.plan.format.clock, self._options, name)

    def _request(self) -> Request:
        as_text = {origin.position for name, origin in self._origins.items() if not self._is_number(name)}
        for origin in self._origins.values():
            if origin.where_empty is not None:
                as_text.add(origin.where_empty)
            if origin.repeats:
                as_text |= {origin.position, *origin.repeats}
        positions = {origin.position for origin in self._origins.values()} | as_text
        return Request(positions, positions - as_text, self._decimal)

    @cached_property
    def _decimal(self) -> str:
        if not self.reader.delimiter:
            return "."
        if self._options.decimal:
            return "," if self._options.decimal == "comma" else "."
        cells = (
            values.UNIT.sub("", cell) if origin.holds_units else cell
            for origin in self._origins.values()
            if origin.role.is_measured and (origin.holds_numbers or origin.holds_units)
            for cell in self.reader.sample(origin.position)
        )
        cure = "Name the decimal mark with --decimal point or --decimal comma."
        return values.decimal_mark(self.file, self.reader.delimiter, cells, cure)

    def _is_number(self, name: str) -> bool:
        """Whether it is read as doubles. An id of ours can pass their 53 bits."""
        origin = self._origins[name]
        if not origin.is_open:
            is_dotted = name == "dst_port" and self.plan.format.has_dotted_icmp
            return name in OUR_FEATURES and name != "protocol" and not is_dotted
        may_be_long = self.plan.has_our_names and not origin.role.is_measured
        return origin.holds_numbers and not may_be_long and name not in self._worded

    def _converted(self, cells: dict[int, Column], found: _Findings) -> pa.Table:
        written = {name: cells[origin.position] for name, origin in self._origins.items()}
        if self.plan.format.has_dotted_icmp and {"dst_port", "protocol"} <= written.keys():
            written["dst_port"] = values.undotted_icmp(
                written["dst_port"], values.protocols(written["protocol"])
            )
        columns = {}
        for name, column in written.items():
            try:
                columns[name] = self._column(name, column, found)
                self._check_repeats(name, cells)
            except BadRow as bad:
                found.oddities.questions[name], kind = bad, UTC_TIME if name in TIMES else pa.float64()
                columns.setdefault(name, pa.chunked_array([pa.nulls(len(column), kind)]))
        if "label" in columns:
            columns |= self._labels(columns["label"], cells, found.oddities)
        if {"label", "start_time"} <= columns.keys() and columns["start_time"].null_count:
            is_stray = pc.and_(values.present(written["start_time"]).is_null(), columns["label"].is_null())
            if (index := pc.index(is_stray, True).as_py()) >= 0:
                problem = "it has neither a time nor a label. If it holds totals or units, remove it."
                found.oddities.questions.setdefault("start_time", BadRow(index, problem))
        if self.plan.format.has_one_icmp and {"protocol", "src_ip"} <= columns.keys():
            is_ipv6 = pc.match_substring(columns["src_ip"], ":").fill_null(False)
            is_icmp6 = pc.and_(pc.equal(columns["protocol"], NUMBERS["icmp"]), is_ipv6)
            columns["protocol"] = pc.if_else(is_icmp6, NUMBERS["icmp6"], columns["protocol"])
        return pa.table(
            {name: columns[name] if name in columns else _derive(name, columns) for name in self.roles}
        )

    def _labels(self, stored: Column, cells: dict[int, Column], oddities: Oddities) -> dict[str, Column]:
        if (coarser := self._origins["label"].where_empty) is not None:
            stored = pc.coalesce(values.present(stored), values.words(cells[coarser]))
        written, label, attempted = values.labels(stored, self.plan.format)
        oddities.note("label", written, label)
        return {"label": label, "attempted": attempted} if "attempted" in self._derived else {"label": label}

    def _check_repeats(self, name: str, cells: dict[int, Column]) -> None:
        origin = self._origins[name]
        for position in origin.repeats:
            first, second = (values.words(cells[each]).fill_null("") for each in (origin.position, position))
            if (index := pc.index(pc.equal(first, second), False).as_py()) >= 0:
                raise BadRow(index, f"its columns called {origin.title} differ. {origin.choice}")

    def _column(self, name: str, column: Column, found: _Findings) -> Column:
        """Raises BadRow if the column cannot be read without the user's help."""
        origin = self._origins[name]
        if self.plan.format.no_values and values.is_text(column) and name not in ADDRESSES:
            column = values.words(column, self.plan.format.no_values)
        if name in TIMES:
            read = self._times(name, column, found)
        elif name == "protocol":
            read = values.protocols(column)
            if not origin.role.is_measured:  # the names stay in a column of their own
                return read
        elif name in TRUTHS:
            read = values.truths(column)
        elif name in OUR_FEATURES:
            read = self._feature(name, column)
        elif origin.is_open and self._may_hold_numbers(name):
            read = self._open_numbers(name, column)
        else:
            return values.words(column) if values.is_text(column) or name in ADDRESSES else column
        found.oddities.note(name, column, read)
        return read

    def _may_hold_numbers(self, name: str) -> bool:
        origin = self._origins[name]
        is_undecided = origin.is_empty and (origin.role.is_measured or name in SERIALS)
        return (origin.holds_numbers or is_undecided) and name not in self._worded

    def _times(self, name: str, column: Column, found: _Findings) -> Column:
        clock = self._clocks[name]
        if pa.types.is_timestamp(column.type) and column.type.tz:
            exact = values.utc_times(column)
            found.surveys[name] = TimeSurvey(
                Counter(), step_of(exact.drop_null().cast(pa.int64()).to_numpy()), ""
            )
            return exact
        times = TimeColumn(values.time_text(column), is_written=values.is_text(column))
        found.surveys[name] = clock.survey(times)
        first = clock.bounds(times)[:, 0]
        return pa.chunked_array([pa.array(first, UTC_TIME, mask=first == NO_TIME)])

    def _feature(self, name: str, column: Column) -> Column:
        origin = self._origins[name]
        if origin.holds_units:
            return values.seconds(column, self._decimal)
        unit = origin.unit or "s"
        if pa.types.is_duration(column.type):  # it knows its own unit
            column, unit = column.cast(pa.int64()), column.type.unit
        try:
            numbers = values.numbers(column, self._decimal)
        except pa.ArrowNotImplementedError:
            raise BadRow(0, f"it has {column.type} in {origin.title}, not numbers.") from None
        if unit != "s":  # dividing rounds once, so 199800 us is exactly the 0.1998 s that a rule names
            numbers = pc.divide(numbers, float(PER_SECOND[unit]))
        return values.counts(numbers) if OUR_FEATURES[name].type == "int64" else numbers

    def _open_numbers(self, name: str, column: Column) -> Column:
        if self._is_number(name):
            numbers = values.numbers(column, self._decimal)
            return numbers if self._origins[name].role.is_measured else values.counts(numbers)
        return values.long_numbers(column, self._decimal) if values.is_text(column) else column


def _derive(name: str, found: dict[str, Column]) -> Column:
    first, second = (found[need] for need in _DERIVED[name])
    if name == "duration":
        nanoseconds = pc.subtract(second, first).cast(pa.int64())
        return pc.divide(nanoseconds.cast(pa.float64(), safe=False), float(SECOND))
    if name != "end_time":
        return pc.add(first, second)
    # Some meters write negative durations, and Zeek none for a single packet.
    seconds = pc.if_else(
        pc.less_equal(second, LONGEST_TIMEOUT), pc.max_element_wise(second, 0.0), 0.0
    ).fill_null(0.0)
    return pc.add(first, pa.array(np.rint(seconds.to_numpy() * SECOND).astype(np.int64), pa.duration("ns")))
