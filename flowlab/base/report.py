"""The one model of a report: sections of sentences, tables and charts.

`report/render/` turns it into terminal text, HTML, CSV, LaTeX and figure files, and `base/markdown.py` into
Markdown. No text in it is markup, so a user's label may stand anywhere.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["good", "note", "warning", "error"]

# Control characters can move a terminal's cursor, and direction overrides can disguise text anywhere.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SMALLEST_SHARE = 1e-6  # that a percentage shows


class Percent(float):
    """A share. Readers see a percentage, and a CSV file holds the share itself."""

    def __str__(self) -> str:
        return shown(self)


class Precise(float):
    """A number between 0 and 1 that readers need to four digits, however near it is to either end."""


class Verbatim(str):
    """Lines that are shown as they are, such as a command or a citation."""


@dataclass(frozen=True)
class Shading:
    """For a table of counts by class and class. Cells whose two names differ stand out, with exceptions."""

    row_title: str
    column_title: str
    neutral: Collection[str] = ()  # names that neither agree nor differ
    agreeing: Collection[tuple[str, str]] = ()

    def kind(self, row: str, column: str) -> str:
        if row in self.neutral or column in self.neutral:
            return "neutral"
        return "same" if row == column or (row, column) in self.agreeing else "differs"


@dataclass(frozen=True)
class Table:
    """One without rows does not apply, and is left out. Give ports and ids as text."""

    title: str
    headings: Sequence[str]  # or none, for a plain list
    rows: Sequence[Sequence[object]]
    note: str = ""
    name: str = ""  # of its files, if not the title
    shading: Shading | None = None

    @property
    def columns(self) -> list[Sequence[object]]:
        return list(zip(*self.rows, strict=True))

    @property
    def numeric(self) -> list[bool]:
        return [any(map(is_number, column)) for column in self.columns]

    def texts(self) -> list[Sequence[str]]:
        """The rows as readers see them."""
        return list(zip(*map(_shown_alike, self.columns), strict=True))


@dataclass(frozen=True)
class Chart:
    """`draw` gets an empty figure as wide as the page, and runs only when a page is written."""

    title: str
    draw: Callable[["Figure"], object]
    height: float = 3.5  # inches
    note: str = ""
    name: str = ""  # of its files, if not the title


@dataclass(frozen=True)
class Section:
    """With a tone it is a finding, and a page sets it apart."""

    title: str
    blocks: Sequence["Block"]
    tone: Tone | None = None
    name: str = ""  # by which links and scripts know a finding


Block = str | Table | Chart | Section | None


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    verdict: Section  # the answer that a page leads with
    key_figures: Sequence[tuple[str, object]]  # each with its caption
    blocks: Sequence[Block]


def present(blocks: Iterable[Block]) -> Iterator[str | Table | Chart | Section]:
    """Those that have something to show."""
    for block in blocks:
        if block and not (isinstance(block, Table) and not block.rows):
            yield block


def percent(share: float | None) -> Percent | None:
    return None if share is None else Percent(share)


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def shown(value: object, decimals: int | None = None) -> str:
    """Numbers get thousands separators, and a missing value is a dash."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return printable(str(value))
    decimals = _decimals(value) if decimals is None else decimals
    if not isinstance(value, Percent):
        return format(value, "," if isinstance(value, Integral) and not decimals else f",.{decimals}f")
    if 0 < min(value, 1 - value) < _SMALLEST_SHARE:
        return "<0.0001%" if value < 0.5 else ">99.9999%"
    return f"{value:.{decimals}%}"


def _shown_alike(column: Sequence[object]) -> list[str]:
    """All numbers get as many decimals as the one that needs most."""
    decimals = max(map(_decimals, column))
    return [shown(cell, decimals) for cell in column]


def _decimals(value: object) -> int:
    if not isinstance(value, Real) or isinstance(value, Integral) or not math.isfinite(value):
        return 0
    if not isinstance(value, Percent | Precise):
        return 3
    nearest_end = min(abs(value), abs(1 - value))  # 99.98% must not read as 100%
    if not nearest_end:
        return 0
    zeros = -math.floor(math.log10(nearest_end)) - 1  # or nines, before the first digit that counts
    return min(max(zeros, 1), 4) if isinstance(value, Percent) else min(zeros + 4, 12)
