"""The times of an attack log: a date in its own column or not, an end or a duration, a local date order."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from flowlab.base.progress import log
from flowlab.base.times import (
    MINUTE,
    SECOND,
    CalendarTime,
    Time,
    Written,
    read_written,
    shown_day_first,
    time_of,
)
from flowlab.truth.headers import SECONDS_IN

_HALF_DAY, _DAY = 12 * 60, 24 * 60  # in minutes
_BACKWARDS = "it ends before it starts. Check the dates and the 24-hour clock."
_NEAR = 10 * _DAY * MINUTE  # swapping day and month moves a date by four weeks at least
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d|\d\d? ?[ap]\.?m\b", re.IGNORECASE)
_DOTTED = re.compile(r"\d\d?\.\d\d(\.\d\d)?")
_SMALL_HOUR = re.compile(r"(?<![^ ])0?[1-6](?=:[\d:.]+$)")
_AMOUNT = re.compile(r"(\d{1,9}(?:[.,]\d+)?) *([a-z]*) *")


class RowTimes(NamedTuple):
    """As the cells have them. Empty for any time."""

    start: str = ""
    end: str = ""
    date: str = ""
    end_date: str = ""

    def dated(self) -> tuple[str, str]:
        """An end that is only a time of day has the start's date, and a date alone is its whole day."""
        if dotted := self.date and next(filter(_DOTTED.fullmatch, (self.start, self.end)), ""):
            raise ValueError(f"{dotted!r} could be a date or a time of day. Write a time like 13:30:00.")
        date = _date_in(self.date)
        start = _on(date, self.start) or self.date
        end = _on(_date_in(self.end_date or start), self.end) or self.end_date
        return start, end or ("" if self.start else date)

    def in_daytime(self) -> "RowTimes":
        """The small hours are those of the afternoon."""
        start, end = (_SMALL_HOUR.sub(lambda hour: str(int(hour[0]) + 12), text) for text in self[:2])
        return self._replace(start=start, end=end)

    def turns_back_from(self, above: "RowTimes") -> bool:
        """On one date, the small hours follow the day: they may be its afternoon, or the night after it."""
        hours = [re.fullmatch(r"(\d\d?):[\d:.]+", each.start) for each in (above, self)]
        return bool(
            self.date == above.date and hours[0] and hours[1] and int(hours[1][1]) < 7 <= int(hours[0][1])
        )

    def written(self) -> list[Written]:
        return [read_written(text) for text in self.dated() if text]

    def bounds(self, zone: tzinfo | None, day_first: bool | None) -> tuple[Time | None, Time | None]:
        """Raises ValueError."""
        start_text, end_text = self.dated()
        begun, ended = (read_written(text) if text else None for text in (start_text, end_text))
        start = begun and _time(begun, start_text, zone, day_first)
        is_on_the_clock = _TIME_OF_DAY.match(self.end) and not self.end_date
        if start and is_on_the_clock and isinstance(begun, CalendarTime) and isinstance(ended, CalendarTime):
            ended = _following(begun, start.first, ended, begun.zone or zone)
        end = ended and _time(ended, end_text, zone, day_first)
        if start and end and end.last < start.first:
            raise ValueError(_BACKWARDS)
        return start, end


def _following(begun: CalendarTime, start: int, ended: CalendarTime, zone: tzinfo | None) -> CalendarTime:
    """An end that is a time of day is on the start's clock, and may lie past midnight."""
    first, last = ((each.hour or 0) * 60 + each.minute for each in (begun, ended))
    if ended.says_am_or_pm and not begun.says_am_or_pm and 60 <= first <= last - _HALF_DAY:
        raise ValueError("its end says PM, and its start could be AM or PM. Say which.")
    if last < first <= last + _HALF_DAY and not ended.zone:  # 11:00 to 1:00 is a 12-hour clock
        raise ValueError(_BACKWARDS)
    is_next_day = last + _HALF_DAY < first or last == _DAY
    day = datetime.fromtimestamp(start // SECOND, zone) + timedelta(days=is_next_day)
    dated = ended._replace(year=day.year, month=day.month, day=day.day, is_order_open=False)
    return dated._replace(hour=0 if last == _DAY else ended.hour, zone=ended.zone or zone)


def date_order(
    rows: list[RowTimes], stated: str | None, traffic_times: Callable[[], Iterable[int]]
) -> bool | None:
    """Whether the day comes first: a 13 or more shows it, as do dots, or the dates of the traffic."""
    texts = [text for row in rows for text in row.dated() if text]
    dates = [
        each for each in map(read_written, texts) if isinstance(each, CalendarTime) and each.is_order_open
    ]
    if (shown := shown_day_first(dates)) is not None or all(each.day == each.month for each in dates):
        return shown
    if stated:
        return stated == "dmy"
    if all(re.match(r"\d\d?\.\d\d?\.\d{4}", text) for text in texts):
        return True
    seen = list(traffic_times())

    def is_near(day_first: bool) -> bool:
        try:
            times = [time_of(each, "", UTC, day_first).first for each in dates if each.day != each.month]
        except ValueError:
            return False
        return any(abs(time - other) < _NEAR for time in times for other in seen)

    orders = list(filter(is_near, (True, False)))
    if len(orders) != 1:
        return None
    log.info(
        f"The log's dates are read {'day' if orders[0] else 'month'} first, as the traffic's dates show."
    )
    return orders[0]


def parse_duration(text: str, unit: str) -> int:
    """Nanoseconds, from 1:30:00, 1h 30m, or a number in the header's `unit`. Raises ValueError."""
    if clock := re.fullmatch(r"(\d{1,4}):([0-5]\d):([0-5]\d)", text):
        return (int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])) * SECOND
    amounts = [(number, name or unit) for number, name in _AMOUNT.findall(text.lower())]
    seconds = [
        SECONDS_IN.get(name) or SECONDS_IN.get(re.sub(r"(?<=..)s$", "", name), 0) for _, name in amounts
    ]
    if _AMOUNT.sub("", text.lower()) or not all(seconds):
        raise ValueError(
            f"the duration {text!r} has no unit that is known. Write it like 90 s, 15 min or 1:30:00."
        )
    numbers = (float(number.replace(",", ".")) for number, _ in amounts)
    return round(sum(number * size for number, size in zip(numbers, seconds, strict=True)) * SECOND)


def _date_in(text: str) -> str:
    return re.sub(r"[T ,_]+\d\d?(:\d\d| ?[apAP]\.?[mM]\b).*", "", text)


def _on(date: str, text: str) -> str:
    if not (date and _TIME_OF_DAY.match(text)):
        return text
    return date + " " + (text if ":" in text else re.sub(r"^\d+", r"\g<0>:00", text))


def _time(written: Written, text: str, zone: tzinfo | None, day_first: bool | None) -> Time:
    if isinstance(written, CalendarTime):
        if not (written.zone or zone):
            raise ValueError(f"{text!r} has no time zone. Give the log's, as in --timezone Europe/Paris.")
        if written.is_order_open and written.day != written.month and day_first is None:
            cure = "Give --date-order dmy or mdy."
            raise ValueError(f"the date in {text!r} could be day first or month first. {cure}")
    return time_of(written, text, zone, day_first)
