"""Times as tools and spreadsheets write them become UTC nanoseconds. Nothing ambiguous is guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.zones import parse_zone
from flowlab.kernels.compiled import Array
from flowlab.schema.settings import SECOND
from flowlab.tables.options import ReadOptions
from flowlab.tables.values import PER_SECOND, Column, bad_cell, is_text, present, refuse, strictly

MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
UTC_TIME = pa.timestamp("ns", "UTC")

_WALL_TIME = pa.timestamp("ns")
_FIRST_MORNING_HOUR = 7  # where Liu et al. (IEEE CNS 2022) cut the 12-hour clock
_TOO_MANY_FOR_CHANCE = 100  # among fewer times, a written fraction of .000 may be true
_EARLIEST_EPOCH, _LATEST_EPOCH = 10**8, 9 * 10**9  # in seconds: 1973 and 2255
_COMPACT_DATE = r"^20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d([0-5]\d)?$"
_EPOCH = r"^(?P<whole>\d{1,19})(?:[.,](?P<fraction>\d{0,9})\d*)?$"
_WRITTEN = (
    r"(?i)^(?P<first>\d{1,4})[-/. ]+(?P<second>\d\d?|[a-z]{3,9})[-/. ]+(?P<third>\d{1,4})[T ,]+"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    r"[\s\p{Zs}]*(?:(?P<half>[AP])\.?M\.?)?\s*(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
_CICFLOWMETER_STYLE = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d [AP]M")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


class Recording(NamedTuple):
    """A published capture whose times are local, day first and on a 12-hour clock without AM or PM."""

    first_day: str
    last_day: str
    zone: str


@dataclass(frozen=True)
class Clock:
    """What a format says about times that do not say it themselves."""

    zone: str | None = None
    day_first_with_am_pm: bool = False
    recording: Recording | None = None


@dataclass(frozen=True)
class TimeReader:
    title: str  # the column, for messages
    unit: str | None  # of epoch numbers; by default their size tells
    clock: Clock
    options: ReadOptions

    def read(self, column: Column) -> Column:
        if pa.types.is_timestamp(column.type):
            times = strictly(lambda part: part.cast(_WALL_TIME), column, column, self._not_a_time)
            return times.cast(UTC_TIME) if column.type.tz else self._from_wall(times, column)
        if column.null_count == len(column):
            return pa.chunked_array([pa.nulls(len(column), UTC_TIME)])
        if pa.types.is_floating(column.type):  # digits past the microsecond are noise in a double
            whole = column.cast(pa.float64())
            column = pc.if_else(pc.is_finite(whole), whole, None).cast(pa.decimal128(38, 6))
        text = present(column)
        if text.null_count == len(text):
            return self.read(text)
        if re.fullmatch(r"[\d.,]+([eE][-+]?\d+)?", text[_first(text)].as_py()):
            return self._from_epoch(text)
        for iso_type in (_WALL_TIME, UTC_TIME):
            with suppress(pa.ArrowInvalid):
                text[_first(text) :][:1].cast(iso_type)  # failing on a whole column is slow
                times = text.cast(iso_type)
                break
        else:
            return self._from_written(text)
        refuse(pc.less(pc.binary_length(text), len("2017-07-06 09:15")), text, self._not_a_time)
        return times if times.type.tz else self._from_wall(times, text)

    @property
    def _not_a_time(self) -> str:
        return (
            f"in {self.title} is not a date with a time of day, such as 2017-07-06 09:15:00. "
            "If a spreadsheet shortened it, use the original file."
        )

    def _from_epoch(self, text: Column) -> Column:
        parts = pc.extract_regex(text, _EPOCH)
        refuse(pc.and_(parts.is_null(), text.is_valid()), text, self._not_a_time)
        digits = pc.struct_field(parts, "whole")
        whole = strictly(lambda part: part.cast(pa.int64()), digits, text, self._not_a_time)
        tick = SECOND // PER_SECOND[self.unit or self._unit_by_size(whole, text)]
        refuse(pc.greater_equal(whole, np.iinfo(np.int64).max // tick), text, self._not_a_time)
        billionths = pc.utf8_rpad(pc.struct_field(parts, "fraction"), 9, "0").cast(pa.int64())
        return pc.add(pc.multiply(whole, tick), pc.divide(billionths, SECOND // tick)).cast(UTC_TIME)

    def _unit_by_size(self, whole: Column, text: Column) -> str:
        typical = pc.approximate_median(whole).as_py()
        sizes = {unit: (_EARLIEST_EPOCH * each, _LATEST_EPOCH * each) for unit, each in PER_SECOND.items()}
        unit = next((unit for unit, (low, high) in sizes.items() if low <= typical < high), None)
        if unit is None or _is_compact_date(text):
            problem = f"in {self.title} is no Unix time in s, ms, us or ns. If it is, give its unit"
            raise bad_cell(text, _first(text), f"{problem}, as in --column start_time=NAME:s.")
        too_small = pc.and_(pc.greater_equal(whole, _EARLIEST_EPOCH), pc.less(whole, sizes[unit][0] // 10))
        refuse(too_small, text, f"in {self.title} is not in {unit}, as most times are. Use one unit.")
        return unit

    def _from_written(self, text: Column) -> Column:
        distinct = pc.unique(text).drop_null()
        found = pc.extract_regex(distinct, _WRITTEN).take(pc.index_in(text, distinct))
        refuse(pc.and_(found.is_null(), text.is_valid()), text, self._not_a_time)
        parts = {field.name: pc.struct_field(found, field.name) for field in found.type}
        has_zone = pc.not_equal(parts["zone"], "")
        if pc.any(has_zone).as_py():
            refuse(pc.invert(has_zone), text, f"in {self.title} has no zone, though other rows have one.")
            zones = pc.replace_substring_regex(parts["zone"], "(?i)^(z|utc|gmt)$", "Z")
            iso = _joined(_iso(parts, self._day_first(parts, text)), zones)
            return strictly(lambda part: part.cast(UTC_TIME), iso, text, self._not_a_time)
        with suppress(pa.ArrowInvalid):
            if self.clock.recording and self._is_recording(wall := _iso(parts, True).cast(_WALL_TIME)):
                return self._from_wall(wall, text)
        iso = _iso(parts, self._day_first(parts, text))
        wall = strictly(lambda part: part.cast(_WALL_TIME), iso, text, self._not_a_time)
        says_half = pc.any(pc.not_equal(parts["half"], "")).as_py()
        return self._from_wall(wall, text, may_lack_pm=not says_half)

    def _day_first(self, parts: dict[str, Column], text: Column) -> bool:
        year_last = pc.and_(pc.less(pc.utf8_length(parts["first"]), 4), pc.utf8_is_digit(parts["second"]))
        first, second = (
            pc.if_else(year_last, parts[name], None).cast(pa.int64()) for name in ("first", "second")
        )
        day_first, month_first = (pc.any(pc.greater(each, 12)).as_py() for each in (first, second))
        if day_first and not (self.options.date_order or self.clock.day_first_with_am_pm):
            problem = "may have the day or the year first. Pass --date-order dmy, or write the year in full."
            is_short = pc.and_(year_last, pc.less(pc.utf8_length(parts["third"]), 4))
            refuse(is_short, text, f"in {self.title} {problem}")
        if bool(day_first) != bool(month_first):
            return bool(day_first)
        if self.options.date_order:
            return self.options.date_order == "dmy"
        if not (
            self.clock.day_first_with_am_pm and _CICFLOWMETER_STYLE.fullmatch(text[_first(text)].as_py())
        ):
            problem = f"in {self.title} may have the day or the month first. Pass --date-order dmy or mdy."
            refuse(pc.not_equal(first, second), text, problem)
        return True

    def _from_wall(self, wall: Column, text: Column, *, may_lack_pm: bool = False) -> Column:
        zone, clock = self.clock.zone or self.options.timezone, self.options.clock
        if self.clock.recording and self._is_recording(wall):
            zone, clock = self.clock.recording.zone, "daytime"
        elif not _fits_12_hours(wall) or self.clock.zone:
            clock = "24h"
        elif self.clock.recording and may_lack_pm and not clock:
            problem = "may be morning or afternoon, as this meter leaves out AM and PM. Pass --clock"
            raise bad_cell(text, _first(text), f"in {self.title} {problem} daytime or 24h.")
        if wall.null_count < len(wall) and not zone:
            problem = f"in {self.title} has no time zone. Pass --timezone, as in UTC, -03:00 or Europe/Paris."
            raise bad_cell(text, _first(text), problem)
        if clock == "daytime":
            afternoon = (_nanoseconds(wall) % DAY < _FIRST_MORNING_HOUR * HOUR) * (12 * HOUR)
            wall = pc.add(wall, pa.array(afternoon, pa.duration("ns")))
        return self._in_zone(wall, _zone(zone or "UTC"), text)

    def _in_zone(self, wall: Column, zone: tzinfo, text: Column) -> Column:
        if (offset := zone.utcoffset(None)) is not None:
            return pc.subtract(wall, pa.scalar(offset, pa.duration("ns"))).cast(UTC_TIME)
        problem = f"in {self.title} falls in a change of clocks in {zone}. Give --timezone as an offset."
        return strictly(lambda part: pc.assume_timezone(part, str(zone)), wall, text, problem).cast(UTC_TIME)

    def _is_recording(self, wall: Column) -> bool:
        """Other captures have the same header, and a few published rows are dated 1970."""
        assert self.clock.recording
        first, last = (np.datetime64(day, "ns").astype(np.int64) for day in self.clock.recording[:2])
        times = _nanoseconds(wall.drop_null())
        return bool(2 * ((first <= times) & (times < last + DAY)).sum() >= len(times)) and _fits_12_hours(
            wall
        )


def resolution_of(times: Column, written: Column) -> int:
    """The step of the clock in nanoseconds: 9:15 and 09:15:00 alike may hide the rest of a minute."""
    values = _nanoseconds(times.drop_null())
    steps = [MINUTE, SECOND, 10**6, 10**3, 1]
    if len(values) < _TOO_MANY_FOR_CHANCE and is_text(written):
        fraction = re.search(r"(:\d\d|^\s*\d{9,10})[.,](\d+)", written[_first(times)].as_py())
        steps = [step for step in steps if not fraction or step <= max(1, SECOND // 10 ** len(fraction[2]))]
    return next(step for step in steps if not (values[:100] % step).any() and not (values % step).any())


def _iso(parts: dict[str, Column], day_first: bool) -> Column:
    named = pc.index_in(pc.utf8_lower(pc.utf8_slice_codeunits(parts["second"], 0, 3)), pa.array(_MONTHS))
    first, third = parts["first"], parts["third"]
    second = pc.coalesce(pc.add(named, 1).cast(pa.string()), parts["second"])
    year_first = pc.equal(pc.utf8_length(first), 4)
    month_second = pc.or_(pc.or_(year_first, named.is_valid()), day_first)
    year = pc.if_else(year_first, first, third)
    year = pc.if_else(pc.equal(pc.utf8_length(year), 2), _joined("20", year), year)
    month = pc.if_else(month_second, second, first)
    day = pc.if_else(year_first, third, pc.if_else(month_second, first, second))
    hour, half = parts["hour"].cast(pa.int64()), pc.utf8_upper(parts["half"])
    hour = pc.if_else(pc.and_(pc.equal(half, "A"), pc.equal(hour, 12)), 0, hour)
    hour = pc.if_else(pc.and_(pc.equal(half, "P"), pc.less(hour, 12)), pc.add(hour, 12), hour)
    month, day, hour, seconds = (
        pc.utf8_lpad(each.cast(pa.string()), 2, "0") for each in (month, day, hour, parts["seconds"])
    )
    clock = (hour, ":", parts["minute"], ":", seconds, ".", pc.utf8_rpad(parts["fraction"], 1, "0"))
    return _joined(year, "-", month, "-", day, " ", *clock)


def _zone(name: str) -> tzinfo:
    try:
        return parse_zone(name.strip())
    except ValueError:
        raise FlowlabError(f"--timezone {name} is unknown. Give UTC, -03:00 or Europe/Paris.") from None


def _is_compact_date(text: Column) -> bool:
    """202001011000 has the size of a Unix time too."""
    return bool(pc.all(pc.match_substring_regex(text[_first(text) :][:1000], _COMPACT_DATE)).as_py())


def _fits_12_hours(wall: Column) -> bool:
    parts = (
        _nanoseconds(part.drop_null()) % DAY // HOUR for part in (wall[:1000], wall)
    )  # the first is quick
    return all(((hours >= 1) & (hours <= 12)).all() for hours in parts)


def _nanoseconds(times: Column) -> Array:
    return np.asarray(times.cast(pa.int64()).fill_null(0).to_numpy())


def _joined(*pieces: Column | str) -> Column:
    return pc.binary_join_element_wise(*pieces, "")


def _first(column: Column) -> int:
    """The first row that has a value."""
    return int(pc.index(column.is_valid(), True).as_py()) if column.null_count else 0
