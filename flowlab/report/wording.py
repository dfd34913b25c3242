"""Values as readers see them, on pages and in terminals."""

import math
import re
from numbers import Integral, Real

# Control characters can move a terminal's cursor, and direction overrides can disguise text anywhere.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Percent(float):
    """A share. Readers see a percentage, and a CSV file holds the share itself."""

    def __str__(self) -> str:
        nearest_end = min(self, 1 - self)  # 99.98% must not read as 100%
        if 0 < nearest_end < 1e-6:
            return "<0.0001%" if self < 0.5 else ">99.9999%"
        digits = 0 if nearest_end <= 0 else next((n for n in (1, 2, 3) if nearest_end >= 10 ** -(n + 1)), 4)
        return f"{self:.{digits}%}"


def percent(share: float | None) -> Percent | None:
    return None if share is None else Percent(share)


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def shown(value: object) -> str:
    """Counts get thousands separators, other numbers three decimals, and a missing value a dash."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real) and not isinstance(value, Percent):
        return format(value, "," if isinstance(value, Integral) else ",.3f")
    return printable(str(value))
