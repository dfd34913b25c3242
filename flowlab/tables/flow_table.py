"""One file of flows from any tool becomes a table under our names and units."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.schema.settings import LONGEST_TIMEOUT, SECOND
from flowlab.tables import values
from flowlab.tables.delimited import BadRow
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.formats import OWN_TABLE
from flowlab.tables.options import ReadOptions
from flowlab.tables.plan import OUR_FEATURES, OUR_NAMES, TIMES, plan_columns
from flowlab.tables.readers import open_reader
from flowlab.tables.roles import role_of
from flowlab.tables.spool import Spool
from flowlab.tables.stored_labels import split_labels
from flowlab.tables.times import TimeReader, resolution_of
from flowlab.tables.values import Column

_ADDRESSES = ("src_ip", "dst_ip")
_TRUTHS = ("is_attack", "attempted")
_SERIALS = ("flow_id", "connection_id", "piece")
# Columns that a file may lack and we can work out, with what that takes.
_DERIVED = {
    "end_time": ("start_time", "duration"),
    "pkt_count": ("fwd_pkt_count", "bwd_pkt_count"),
    "byte_count": ("fwd_byte_count", "bwd_byte_count"),
    "attempted": ("label",),
}


@dataclass(frozen=True)
class FlowRows:
    table: pa.Table
    rows: Array  # each row's number in the file
    skipped: Counter[str]
    clocks: list[tuple[int, int]]  # how many successive rows have which time resolution, in ns


class FlowBatch(NamedTuple):
    table: pa.Table
    rows: Array  # each row's number in the file


class Survey(NamedTuple):
    schema: pa.Schema
    rows: int
    skipped: Counter[str]
    time_resolution_ns: int


class FlowFile:
    """Opening looks at the header only."""

    def __init__(self, file: TableFile | MemoryTable, options: ReadOptions) -> None:
        self.file, self._options = file, options
        self._reader = open_reader(file, options)
        plan = plan_columns(file, self._reader.header, options)
        self.format, self._origins = plan.format, plan.origins
        self._derived = {
            name: needs
            for name, needs in _DERIVED.items()
            if name not in self._origins and set(needs) <= set(self._origins)
        }
        self.column_names = [*self._origins, *self._derived]
        self.feature_names = [name for name in self._origins if self._is_input(name)]
        self.roles = {name: role_of(name, self.format) for name in self.column_names}
        self.label_title = self._origins["label"].title[1:-1] if "label" in self._origins else None

    @cached_property
    def survey(self) -> Survey:
        found = self.read(None)
        return Survey(found.table.schema, len(found.rows), found.skipped, found.clocks[0][1])

    def batches(self, columns: Collection[str] | None = None) -> Iterator[FlowBatch]:
        found = self.read(columns)
        yield FlowBatch(found.table, found.rows)

    def read(self, columns: Collection[str] | None, spool: Spool | None = None) -> FlowRows:
        asked = [name for name in self.column_names if columns is None or name in columns]
        needed = {need: self._origins[need] for name in asked for need in self._derived.get(name, (name,))}
        wanted = {origin.position: self._number(name) for name, origin in needed.items()}
        spooled = self._numeric_features(apart_from=wanted) if spool and self._reader.is_text else {}
        contents = self._reader.read(
            wanted | {position: self._number(name) for position, name in spooled.items()},
            {position: partial(spool.add, name) for position, name in spooled.items() if spool},
        )
        written = {name: contents.columns[origin.position] for name, origin in needed.items()}
        try:
            tasks = (partial(self._convert, name, column) for name, column in written.items())
            found = dict(zip(written, in_order(tasks, job_count(None), ahead=len(written)), strict=True))
            if "label" in found:
                found["label"], attempted = split_labels(found["label"], self.format.empty_label)
                found.setdefault("attempted", attempted)
                _refuse_strays(found)
        except BadRow as bad:
            raise bad.at(self.file, contents.rows[bad.index]) from None
        lacking = [name for name in asked if name not in found]
        derived = list(in_order([partial(_derive, name, found) for name in lacking], job_count(None)))
        found |= dict(zip(lacking, derived, strict=True))
        has_times = "start_time" in found and found["start_time"].null_count < len(contents.rows)
        resolution = resolution_of(found["start_time"], written["start_time"]) if has_times else 1
        table = pa.table({name: found[name] for name in asked})
        return FlowRows(table, contents.rows, contents.skipped, [(len(contents.rows), resolution)])

    def _numeric_features(self, apart_from: Collection[int]) -> dict[int, str]:
        """Their names, by position."""
        names = {self._origins[name].position: name for name in self.feature_names if self._number(name)}
        return {position: name for position, name in names.items() if position not in apart_from}

    def _is_input(self, name: str) -> bool:
        """Words that someone added to a known format are most likely a second copy of the label."""
        origin = self._origins[name]
        is_expected = (
            name in OUR_NAMES or origin.is_category or self.format.header or self.format is OWN_TABLE
        )
        return origin.is_input and bool(is_expected or self._reader.holds_numbers(origin.position))

    def _number(self, name: str) -> values.Number | None:
        origin, feature = self._origins[name], OUR_FEATURES.get(name)
        if feature and name != "protocol":
            return values.Number(float(values.PER_SECOND[origin.unit or "s"]), feature.type == "int64")
        may_be_long = self.format.uses_our_names and not origin.is_input  # an id can pass a double's 53 bits
        if name in OUR_NAMES or origin.is_category or may_be_long:
            return None
        return (
            values.Number(is_count=not origin.is_input)
            if self._reader.holds_numbers(origin.position)
            else None
        )

    def _convert(self, name: str, column: Column) -> Column:
        origin, decimal = self._origins[name], self._reader.decimal
        if name in TIMES:
            return TimeReader(origin.title, origin.unit, self.format.clock, self._options).read(column)
        if name == "protocol":
            return values.protocols(column, origin.title, strict=origin.is_input)
        if name in _TRUTHS:
            return values.truths(column, origin.title)
        if not values.is_text(column) and name not in _ADDRESSES:
            return column
        if name not in OUR_NAMES or name in _SERIALS:
            return _numbers_or_words(column, decimal, may_be_numbers=not origin.is_category)
        return values.words(column)


def _refuse_strays(found: dict[str, Column]) -> None:
    if "start_time" in found and found["start_time"].null_count:
        is_stray = pc.and_(found["start_time"].is_null(), found["label"].is_null())
        if (index := pc.index(is_stray, True).as_py()) >= 0:
            raise BadRow(index, "it has neither a time nor a label. If it holds totals or units, remove it.")


def _numbers_or_words(column: Column, decimal: str, *, may_be_numbers: bool) -> Column:
    """For serial numbers, and for columns whose first rows were empty."""
    if may_be_numbers:
        with suppress(BadRow):
            values.numbers(column[:100], "", decimal)  # failing on a whole column is slow
            with suppress(pa.ArrowInvalid):
                return values.present(column).cast(pa.int64())
            return values.numbers(column, "", decimal)
    return values.words(column)


def _derive(name: str, found: dict[str, Column]) -> Column:
    first, second = (found[need] for need in _DERIVED[name])
    if name != "end_time":
        return pc.add(first, second)
    # Some meters write negative durations, and Zeek none for a single packet.
    seconds = pc.min_element_wise(pc.max_element_wise(second, 0.0), LONGEST_TIMEOUT)
    nanoseconds = np.rint(seconds.to_numpy() * SECOND).astype(np.int64)
    return pc.add(first, pa.array(nanoseconds, pa.duration("ns")))
