"""The one grammar of times, for rules, ground truth and flow tables. Nothing ambiguous is guessed.

`read_written` takes a text apart. `parse_time` turns it into UTC nanoseconds, given what the text leaves
open: its zone, the order of day and month, or the unit of a Unix time. Both raise ValueError with the cure.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

SECOND = 10**9
MINUTE = 60 * SECOND
EARLIEST, LATEST = -(2**63) + 1, 2**63 - 1
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
OFFSET = r"Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{1,2}(?::?[0-9]{2})?"

_EXAMPLE = "2017-07-04 13:30:00"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Java and spreadsheets write AM and PM in the computer's language. These are without dots and spaces.
_AM = ("am", "上午", "午前", "오전", "vorm", "öö", "sa", "dop", "πμ", "ص", "damanhã")
_PM = ("pm", "下午", "午後", "오후", "nachm", "ös", "ch", "odp", "μμ", "م", "datarde")
_UNIT_BY_DIGITS = {9: "s", 10: "s", 12: "ms", 13: "ms", 15: "us", 16: "us", 18: "ns", 19: "ns"}

_SECONDS = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
_WITH_MARKS = re.compile(
    r"(?P<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<b>\d\d?|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})"
    r"(?:(?:[T ,_]+|-(?=\d\d:\d\d:))(?P<early_half>[^\d\s:+-]{2} ?)?"
    rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECONDS})? ?(?P<half>[^\d:+-]+?)??)? ?(?P<zone>{OFFSET})?",
    re.ASCII | re.IGNORECASE,
)
_COMPACT = re.compile(
    r"(?P<a>(?:19|20)\d\d)(?P<b>\d\d)(?P<c>\d\d)"
    rf"(?:[T _-]?(?P<hour>\d\d):?(?P<minute>\d\d)(?::?{_SECONDS})?)? ?(?P<zone>{OFFSET})?",
    re.ASCII | re.IGNORECASE,
)
_NUMBER = re.compile(r"(\d{1,19})(?:[.,](\d*))?", re.ASCII)
_SCIENTIFIC = re.compile(r"([1-9])[.,](\d+)[eE](\+?)(\d\d?)", re.ASCII)
SERIAL_DATE = re.compile(r"\d{5}([.,]\d+)?")  # a spreadsheet's count of days
# 2017070417 and 140720171710 have the size of Unix times in 2033 and 1974.
_MAY_BE_A_DATE = re.compile(r"20\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])|[0-3]\d{11}|0\d+")


class Time(NamedTuple):
    """A written time stands for everything from `first` to `last`: 10:20 lasts a minute."""

    first: int
    last: int


class UnixTime(NamedTuple):
    digits: int  # all of them, as if there were no decimal mark
    power: int  # the last digit counts 10**power nanoseconds
    unit: str


class CalendarTime(NamedTuple):
    year: int
    month: int  # these two may have to swap, if `is_order_open`
    day: int
    hour: int | None  # on a 24-hour clock, if the text says AM or PM; None for a date alone
    minute: int
    digits: int  # of the seconds, as in `UnixTime`
    power: int | None  # None without seconds
    zone: tzinfo | None
    is_order_open: bool
    has_short_year: bool
    says_am_or_pm: bool


Written = UnixTime | CalendarTime


class ClockChange(ValueError):
    """The time falls into the hour that a zone skips or repeats."""


def parse_zone(text: str) -> tzinfo:
    """An offset such as -03:00 or UTC-3, or a name such as America/Halifax. Raises ValueError."""
    if re.fullmatch(OFFSET, text, re.IGNORECASE):
        offset = re.search(r"([+-])(\d\d??):?(00|30|45)?$", text)
        if offset is None and text.isalpha():
            return UTC
        if offset and int(offset[2]) <= 14:
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(ahead if offset[1] == "+" else -ahead)
    from zoneinfo import ZoneInfo  # slow to import, and the default pack has no use for it

    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{text!r} is not a time zone. Write UTC, -03:00 or America/Halifax.") from error


def parse_time(text: str, zone: tzinfo | None, day_first: bool | None = None) -> Time:
    """`zone` serves times that carry none, and `day_first` dates such as 06/07/2017."""
    return time_of(read_written(text), text, zone, day_first)


def format_time(nanoseconds: int, zone: tzinfo = UTC) -> str:
    """As `parse_time` reads it, with no more decimals than it needs."""
    seconds, fraction = divmod(int(nanoseconds), SECOND)
    text = (EPOCH + timedelta(seconds=seconds)).astimezone(zone).isoformat(" ")
    decimals = f".{fraction:09d}".removesuffix("000").removesuffix("000").removesuffix(".000")
    return text[:19] + decimals + text[19:].replace("+00:00", "Z")


def read_written(text: str, unit: str | None = None) -> Written:
    """`unit` says that a bare number is a Unix time in that unit. Without it, the number's size tells."""
    plain = _without_exponent(" ".join(text.split()))
    number = _NUMBER.fullmatch(plain)
    if not (number and unit) and (found := _COMPACT.fullmatch(plain) or _WITH_MARKS.fullmatch(plain)):
        return _calendar_time(found)
    if not number:
        raise ValueError(_why_unreadable(plain))
    whole, fraction = number[1], number[2] or ""
    unit = unit or (None if _MAY_BE_A_DATE.fullmatch(whole) else _UNIT_BY_DIGITS.get(len(whole)))
    if unit is None:
        raise ValueError(_why_unreadable(plain))
    return UnixTime(int(whole + fraction), 9 - 3 * list(PER_SECOND).index(unit) - len(fraction), unit)


def time_of(written: Written, text: str, zone: tzinfo | None, day_first: bool | None) -> Time:
    """`text` is for messages."""
    if isinstance(written, UnixTime):
        time = _after(0, written.digits, written.power)
    else:
        time = _in_zone(written, text, written.zone or zone, day_first)
    if not EARLIEST < time.first <= time.last < LATEST:
        raise ValueError(f"{text!r} is outside the years 1678 to 2261.")
    return time


def shown_day_first(column: Iterable[Written]) -> bool | None:
    """The order that a column's dates show, by a 13 or more in one of the two places."""
    dates = [each for each in column if isinstance(each, CalendarTime) and each.is_order_open]
    day_first, month_first = any(each.day > 12 for each in dates), any(each.month > 12 for each in dates)
    if day_first == month_first or any(each.day > 12 and each.has_short_year for each in dates):
        return None  # 20/01/02 may start with its year
    return day_first


def _without_exponent(text: str) -> str:
    """Java writes 1.7416008E9 for an exact time. A spreadsheet's 1.7416E+09 has lost digits, and stays."""
    if not (found := _SCIENTIFIC.fullmatch(text)):
        return text
    digits, size = found[1] + found[2], int(found[4]) + 1
    if found[3] and len(digits) < size:
        return text
    return f"{digits[:size].ljust(size, '0')}.{digits[size:]}"


def _calendar_time(found: re.Match[str]) -> CalendarTime:
    text, parts = found[0], found.groupdict()
    a, b, c = parts["a"], parts["b"], parts["c"]
    if parts["hour"] is None and text.startswith(("+", "-"), found.end("c")):
        raise ValueError(f"{text!r} could end in a time or in an offset. Put a space after the date.")
    is_year_first = len(a) == 4 and a.isdigit()
    year, month, day = (a, b, c) if is_year_first else (c, b, a) if a.isdigit() else (c, a, b)
    if not day.isdigit() or len(year) not in (2, 4) or not (month.isdigit() or month[:3].lower() in _MONTHS):
        raise ValueError(_why_unreadable(text))
    hour = None if parts["hour"] is None else int(parts["hour"])
    half = (parts.get("half") or parts.get("early_half") or "").strip()
    if half and hour is not None:
        hour = _on_24_hours(hour, half, text)
    fraction = parts["fraction"] or ""
    return CalendarTime(
        year=int(year) + (2000 if len(year) == 2 else 0),
        month=int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1,
        day=int(day),
        hour=hour,
        minute=int(parts["minute"] or 0),
        digits=int((parts["second"] or "0") + fraction),
        power=None if parts["second"] is None else 9 - len(fraction),
        zone=parse_zone(parts["zone"]) if parts["zone"] else None,
        is_order_open=not is_year_first and a.isdigit() and b.isdigit(),
        has_short_year=len(year) == 2,
        says_am_or_pm=bool(half),
    )


def _on_24_hours(hour: int, half: str, text: str) -> int:
    word = re.sub(r"[. ]", "", half).lower()
    if word not in _AM + _PM:
        raise ValueError(f"{text!r} has the word {half!r}. Write AM, PM or an offset such as -03:00 for it.")
    return hour if hour > 12 else hour % 12 + (12 if word in _PM else 0)


def _in_zone(written: CalendarTime, text: str, zone: tzinfo | None, day_first: bool | None) -> Time:
    month, day = written.month, written.day
    if written.is_order_open and month != day:
        if day_first is None:
            raise ValueError(
                f"the date in {text!r} could be day first or month first. "
                f"Write it year first, like {_EXAMPLE}."
            )
        month, day = (month, day) if day_first else (day, month)
    if zone is None:
        raise ValueError(
            f"{text!r} has no time zone. End it with Z for UTC or an offset such as -03:00, "
            "or give a 'timezone'."
        )
    power = 9 if written.power is None else written.power
    second = written.digits // 10 ** (9 - power)
    try:
        local = datetime(written.year, month, day, written.hour or 0, written.minute, second, tzinfo=zone)
        next_day = local + timedelta(days=1)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{text!r} is not a real time: {error}.") from error
    start = _nanoseconds(local) - second * SECOND
    if written.hour is None:
        return Time(start, _nanoseconds(next_day) - 1)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise ClockChange(f"the clocks of {zone} skip or repeat {text!r}. End it with its UTC offset.")
    return Time(start, start + MINUTE - 1) if written.power is None else _after(start, written.digits, power)


def _after(start: int, digits: int, power: int) -> Time:
    step, excess = 10 ** max(power, 0), 10 ** max(-power, 0)
    first = start + digits * step // excess
    return Time(first, first + step - 1)


def _nanoseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(seconds=1) * SECOND


def _why_unreadable(text: str) -> str:
    if re.fullmatch(r"\d\d:\d\d[.,]\d|[\d.,]+e\+?\d+", text, re.IGNORECASE):
        return f"{text!r} has lost digits, as in a spreadsheet. Use the original, or save all the digits."
    if re.match(r"\d\d?:\d\d", text):
        return f"{text!r} is a time of day with no date. Write it like {_EXAMPLE}."
    if SERIAL_DATE.fullmatch(text):
        return f"{text!r} looks like a spreadsheet's count of days. Format the cells like {_EXAMPLE}."
    if _MAY_BE_A_DATE.fullmatch(text):
        return f"{text!r} could be a date or a count since 1970. Write it like {_EXAMPLE}."
    return f"{text!r} is not a time. Write it like {_EXAMPLE}, on a 24-hour clock, or as seconds since 1970."
