"""Times as rules write them, in integer nanoseconds."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from flowlab.base.zones import OFFSET, parse_zone
from flowlab.schema.settings import SECOND

EARLIEST, LATEST = -(2**63) + 1, 2**63 - 1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATE_AND_TIME = re.compile(
    r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
    r"(?:[T ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?)?"
    rf" *(?P<zone>{OFFSET})?",
    re.ASCII | re.IGNORECASE,
)
# Seconds since 1970 have 9 or 10 digits; milli-, micro- and nanoseconds have 3, 6 or 9 more.
_EPOCH_TIME = re.compile(r"(?P<second>\d{9,10})(?:[.,](?=\d)|(?=(?:\d{3})*$))(?P<fraction>\d{0,9})", re.ASCII)


class Time(NamedTuple):
    """A written time stands for everything from `first` to `last`: 10:20 lasts a minute."""

    first: int
    last: int

    @property
    def as_end(self) -> int:
        """In a rule, a date includes its whole day, and a time of day is one instant."""
        return self.last if self.last - self.first > 60 * SECOND else self.first


def parse_time(text: str, zone: tzinfo | None) -> Time:
    """`zone` serves times that carry none. Raises ValueError with the cause and the cure."""
    if epoch := _EPOCH_TIME.fullmatch(text):
        time = _with_fraction(int(epoch["second"]) * SECOND, epoch["fraction"])
    elif written := _DATE_AND_TIME.fullmatch(text):
        time = _calendar_time(written, parse_zone(written["zone"]) if written["zone"] else zone)
    else:
        raise ValueError(_why_unreadable(text))
    if not EARLIEST < time.first <= time.last < LATEST:
        raise ValueError(f"{text!r} is outside the years 1678 to 2261.")
    return time


def format_time(nanoseconds: int, zone: tzinfo = UTC) -> str:
    """As `parse_time` reads it, with no more decimals than it needs."""
    seconds, fraction = divmod(int(nanoseconds), SECOND)
    text = (_EPOCH + timedelta(seconds=seconds)).astimezone(zone).isoformat(" ")
    decimals = f".{fraction:09d}".removesuffix("000").removesuffix("000").removesuffix(".000")
    return text[:19] + decimals + text[19:].replace("+00:00", "Z")


def _calendar_time(written: re.Match[str], zone: tzinfo | None) -> Time:
    if written["hour"] is None and written[0].startswith(("+", "-"), written.end("day")):
        raise ValueError(f"{written[0]!r} could end in a time or in an offset. Put a space after the date.")
    if zone is None:
        raise ValueError(
            f"{written[0]!r} has no time zone. End it with Z for UTC or an offset such as -03:00, "
            "or give a 'timezone'."
        )
    year, month, day, hour, minute, second = (int(part or 0) for part in written.groups()[:6])
    try:
        local = datetime(year, month, day, hour, minute, second, tzinfo=zone)
        next_day = local + timedelta(days=1)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{written[0]!r} is not a real time: {error}.") from error
    first = _nanoseconds(local)
    if written["hour"] is None:
        return Time(first, _nanoseconds(next_day) - 1)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise ValueError(f"the clocks of {zone} skip or repeat {written[0]!r}. End it with its UTC offset.")
    if written["second"] is None:
        return Time(first, first + 60 * SECOND - 1)
    return _with_fraction(first, written["fraction"] or "")


def _nanoseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(seconds=1) * SECOND


def _with_fraction(whole: int, digits: str) -> Time:
    return Time(whole + int(digits.ljust(9, "0")), whole + int(digits.ljust(9, "9")))


def _why_unreadable(text: str) -> str:
    example = "2017-07-04 13:30:00"
    if re.match(r"\d\d?:\d\d", text):
        return f"{text!r} is a time of day with no date. Write it like {example}."
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        return f"the date in {text!r} could be day first or month first. Write it year first, like {example}."
    if re.fullmatch(r"[\d.,]+e\+?\d+", text, re.IGNORECASE):
        return f"{text!r} has lost digits, as in a spreadsheet. Use the original, or save all the digits."
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return f"{text!r} looks like a spreadsheet's count of days. Format the cells like {example}."
    return f"{text!r} is not a time. Write it like {example}, on a 24-hour clock, or as seconds since 1970."
