"""A column of written times becomes UTC nanoseconds. Light enough for `build` to import.

What a cell leaves open, such as the order of day and month, is settled by the whole column, by the format
or by an option. So a column is read in two steps: `note` its `survey`, then ask for `bounds`.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.times import (
    EARLIEST,
    LATEST,
    MINUTE,
    SECOND,
    SERIAL_DATE,
    CalendarTime,
    ClockChange,
    Time,
    UnixTime,
    Written,
    parse_zone,
    read_written,
    shown_day_first,
    time_of,
)
from flowlab.kernels.compiled import Array
from flowlab.tables.cells import MISSING
from flowlab.tables.distinct import TimeColumn
from flowlab.tables.options import ReadOptions

UTC_TIME = pa.timestamp("ns", "UTC")

FIRST_MORNING_HOUR = 7  # where Liu et al. (IEEE CNS 2022) cut the 12-hour clock
_TOO_MANY_FOR_CHANCE = 100  # among fewer times, a written fraction of .000 may be true
_MOST_DIGITS_OF_SECONDS = 10
_STEPS = (MINUTE, SECOND, 10**6, 10**3, 1)
_CICFLOWMETER_STYLE = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d \D+")
_ISO_STYLE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d")
_SMALL_NUMBER = re.compile(r"\d{1,8}([.,]\d*)?")  # too small for its size to tell its unit
NO_TIME = EARLIEST  # where an empty cell's bounds begin
_ANY_TIME = Time(EARLIEST, LATEST)


class _Question(ValueError):
    """The cell is sound, but only the user can say what it means."""


class Recording(NamedTuple):
    """A published capture whose times are local."""

    first_day: tuple[int, int, int]
    last_day: tuple[int, int, int]
    zone: str
    lacks_pm: bool = True  # its dates are day first, and its clock has 12 hours without AM or PM


@dataclass(frozen=True)
class FormatClock:
    """What a format says about times that do not say it themselves."""

    zone: str | None = None
    day_first_with_am_pm: bool = False
    recording: Recording | None = None
    small_unit: str | None = None  # of Unix times near 1970
    is_optional: bool = False  # times that need an option are left as text, and the table is still read


class TimeSurvey(NamedTuple):
    """What a block's times show of the clock."""

    hours: Counter[Written]  # the times without their minutes and seconds
    step: int  # the largest that divides them all; 0 if there are none
    first_text: str

    def joined(self, later: "TimeSurvey") -> "TimeSurvey":
        step = math.gcd(self.step, later.step)
        return TimeSurvey(self.hours + later.hours, step, self.first_text or later.first_text)


_Read = Callable[[str], tuple[Written | None, Time]]


class _Settled(NamedTuple):
    unit: str | None
    day_first: bool | None
    zone: tzinfo | None
    clock: str | None  # "24h", "daytime", or None if that is open
    has_zones: bool


class TimeReader:
    """In a flow table, the column has a name of `ours`. There a date alone, or any odd cell, is no time."""

    def __init__(
        self, title: str, unit: str | None, clock: FormatClock, options: ReadOptions, ours: str | None = None
    ) -> None:
        self._title, self._unit, self._clock, self._options = title, unit, clock, options
        self._ours, self._of_flows = ours, ours is not None
        self._hours, self._step, self._first_text = Counter[Written](), 0, ""
        self._roughly, self._exactly = self._lenient(self._read_roughly), self._lenient(self._read_exactly)

    def survey(self, times: TimeColumn) -> TimeSurvey:
        rough, stems, hours = times.bounds(self._roughly)[:, 0], times.stems, Counter[Written]()
        first_text = ""
        counts = np.bincount(stems.codes).tolist()
        for text, (written, _), count in zip(stems.texts, stems.parsed(self._roughly), counts, strict=True):
            if written:
                hours[written] += count
                first_text = first_text or text
        return TimeSurvey(hours, step_of(rough[rough != NO_TIME]), first_text if times.is_written else "")

    def note(self, survey: TimeSurvey) -> None:
        """Once, with the survey of all the times that are to decide."""
        self._hours, self._step, self._first_text = survey

    @property
    def has_written_times(self) -> bool:
        return bool(self._hours)

    def bounds(self, times: TimeColumn) -> Array:
        """Each row's first and last nanosecond, as two columns. An empty cell is all time."""
        return times.bounds(self._exactly)

    def problem(self, text: str) -> str:
        """Why a cell counted as empty."""
        try:
            self._read_exactly(text)
        except ValueError as error:
            return str(error)
        return f"{text[:60]!r} in {self._title} is no time."

    def _lenient(self, read: _Read) -> _Read:
        @lru_cache(1 << 15)
        def attempt(text: str) -> tuple[Written | None, Time]:
            try:
                return read(text)
            except ValueError as error:
                if isinstance(error, _Question) or not self._of_flows:
                    raise
                return None, _ANY_TIME

        return attempt

    @property
    def resolution_ns(self) -> int:
        """The step of the clock: 9:15 and 09:15:00 alike may hide the rest of a minute."""
        fraction = re.search(r"(:\d\d|^\d{1,10})[.,](\d+)", self._first_text)
        if self._hours.total() >= _TOO_MANY_FOR_CHANCE or not fraction:
            return self._step or 1
        return next(step for step in _STEPS if step <= min(self._step, SECOND // 10 ** len(fraction[2]) or 1))

    def _written(self, text: str, small_unit: str) -> Written | None:
        if text in MISSING:
            return None
        try:
            written = read_written(
                text, self._unit or (small_unit if _SMALL_NUMBER.fullmatch(text) else None)
            )
        except ValueError as error:
            raise self._no_unix_time(text) if text.isdigit() else self._no_date(str(error)) from None
        if self._of_flows and isinstance(written, CalendarTime) and written.hour is None:
            raise self._no_date(f"{text!r} is a date alone. If a spreadsheet shortened it, use the original.")
        return written

    def _read_roughly(self, text: str) -> tuple[Written | None, Time]:
        """Right to within whole minutes. What is given back of `Written` is what `note` needs."""
        written = self._written(text, "s")
        if written is None:
            return None, _ANY_TIME
        if isinstance(written, UnixTime):
            kind = written._replace(digits=0, unit="" if _SMALL_NUMBER.fullmatch(text) else written.unit)
            return kind, self._time(written, text, None, None)
        any_day = written._replace(year=2000, month=1, day=1, zone=UTC)
        return written._replace(minute=0, digits=0), self._time(any_day, text, None, None)

    def _read_exactly(self, text: str) -> tuple[Written | None, Time]:
        unit, day_first, zone, clock, has_zones = self.settled
        written, cell = self._written(text, unit or "s"), f"{text[:60]!r} in {self._title}"
        if written is None:
            return None, _ANY_TIME
        if isinstance(written, UnixTime):
            if unit is None:
                raise self._no_unix_time(text)
            if written.unit != unit:
                raise ValueError(f"{cell} is not in {unit}, as most times are. Use one unit.")
            return written, self._time(written, text, None, None)
        if written.is_order_open and day_first is None and written.day != written.month:
            if written.has_short_year and written.day > 12:
                cure = "Pass --date-order dmy, or write the year in full."
                raise _Question(f"{cell} may have the day or the year first. {cure}")
            also = "" if zone or written.zone else ", and --timezone"
            raise _Question(
                f"{cell} may have the day or the month first. Pass --date-order dmy or mdy{also}."
            )
        if not written.zone:
            if has_zones and (self._of_flows or zone is None):
                raise _Question(f"{cell} has no time zone, though other rows have one. Add it.")
            if clock is None:
                problem = "may be morning or afternoon, as this meter leaves out AM and PM"
                raise _Question(f"{cell} {problem}. Pass --clock daytime or 24h.")
            if zone is None:
                raise _Question(
                    f"{cell} has no time zone. Pass --timezone, as in UTC, -03:00 or Europe/Paris."
                )
            if clock == "daytime" and _is_afternoon(written):
                written = written._replace(hour=(written.hour or 0) + 12)
        return written, self._time(written, text, zone, day_first)

    def _time(self, written: Written, text: str, zone: tzinfo | None, day_first: bool | None) -> Time:
        try:
            return time_of(written, text, zone, day_first)
        except ClockChange:
            problem = f"falls in a change of clocks in {zone}. Give --timezone as an offset."
            raise _Question(f"{text!r} in {self._title} {problem}") from None
        except ValueError as error:
            raise self._no_date(str(error)) from None

    def _no_date(self, reason: str) -> ValueError:
        return ValueError(f"the cell in {self._title} is not a date with a time of day: {reason}")

    def _no_unix_time(self, text: str) -> ValueError:
        cure = f'If it counts seconds since 1970, pass --column "{self._ours}={self._title[1:-1]}:s".'
        if SERIAL_DATE.fullmatch(text):
            cure += " If it is a spreadsheet's count of days, format the cells as a date and time instead."
        if not self._of_flows or len(text.partition(".")[0]) > _MOST_DIGITS_OF_SECONDS:
            cure = "Write it as a date with a time of day."
        return ValueError(f"{text[:60]!r} in {self._title} is no Unix time in s, ms, us or ns. {cure}")

    @cached_property
    def settled(self) -> _Settled:
        units, dates = Counter[str](), Counter[CalendarTime]()
        for written, count in self._hours.items():
            if isinstance(written, CalendarTime):
                dates[written] = count
            else:
                units[written.unit] += count
        unit = self._unit or max(units, key=units.__getitem__, default="") or self._clock.small_unit
        has_zones = any(each.zone for each in dates)
        fits_12_hours = all(1 <= (each.hour or 0) <= 12 for each in dates)
        recording, day_first = self._clock.recording, self._day_first(dates)
        if recording and (fits_12_hours or not recording.lacks_pm):
            for order in (True, day_first):
                if order is not None and _is_recording(recording, dates, day_first=order):
                    clock = "daytime" if recording.lacks_pm else "24h"
                    return _Settled(unit, order, parse_zone(recording.zone), clock, has_zones)
        zone = self._clock.zone or self._options.timezone
        is_as_published = self._first_text and not _ISO_STYLE.match(self._first_text)
        may_lack_pm = recording and recording.lacks_pm and is_as_published
        stated = self._options.clock or (None if may_lack_pm else "24h")
        is_open = fits_12_hours and not (self._clock.zone or any(each.says_am_or_pm for each in dates))
        return _Settled(
            unit, day_first, parse_zone(zone) if zone else None, stated if is_open else "24h", has_zones
        )

    def _day_first(self, dates: Counter[CalendarTime]) -> bool | None:
        stated = self._options.date_order
        is_year_last = stated or self._clock.day_first_with_am_pm
        shown = shown_day_first(
            each._replace(has_short_year=False) if is_year_last else each for each in dates
        )
        if shown is not None or stated:
            return stated == "dmy" if shown is None else shown
        is_as_written = self._clock.day_first_with_am_pm and _CICFLOWMETER_STYLE.fullmatch(self._first_text)
        return True if is_as_written else None


def _is_afternoon(time: CalendarTime) -> bool:
    """A spreadsheet adds AM to the published afternoons. Our own export of a night has 6/7/2017 2:40 AM."""
    is_our_night = time.says_am_or_pm and time.power is None and not time.has_short_year
    return time.hour is not None and time.hour < FIRST_MORNING_HOUR and not is_our_night


def _is_recording(recording: Recording, dates: Counter[CalendarTime], *, day_first: bool) -> bool:
    """Other captures have the same header, and a few published rows are dated 1970."""
    within = 0
    for each, count in dates.items():
        is_swapped = each.is_order_open and not day_first
        day = (each.year, each.day, each.month) if is_swapped else (each.year, each.month, each.day)
        if recording.first_day <= day <= recording.last_day:
            within += count
    return 2 * within >= dates.total()


def step_of(times: Array) -> int:
    if not len(times):
        return 0
    return next(step for step in _STEPS if not (times[:100] % step).any() and not (times % step).any())
