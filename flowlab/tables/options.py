"""What a user can say about a table that does not say it itself."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Flag, Options
from flowlab.base.times import parse_zone
from flowlab.tables.names import tidy


@dataclass(frozen=True)
class ReadOptions(Options):
    """Each option settles what a file leaves open. None overrides a zone or a date order that is known.

    `columns` maps flowlab's names to the table's, with a unit after a colon where one is needed:
    `{"src_ip": "Client", "duration": "Length:ms"}`. `keep` lists columns that are also wanted as written,
    where flowlab would give them its own name or unit.
    """

    columns: Annotated[
        Mapping[str, str],
        Flag(
            "OURS=THEIRS[:UNIT]",
            "Name a column of your own table, as in src_ip=Client or duration=Length:ms.",
            repeats=True,
            keyword="column",
        ),
    ] = field(default_factory=dict)
    ignore: Annotated[
        tuple[str, ...], Flag("NAME", "Leave a table's column unread.", repeats=True, keyword="ignore_column")
    ] = ()
    timezone: Annotated[
        str | None, Flag("ZONE", "Zone of times that carry none: UTC, -03:00 or America/Halifax.")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Flag(None, "Whether 06/07/2017 has the day or the month first.")
    ] = None
    clock: Annotated[
        Literal["24h", "daytime"] | None,
        Flag(None, "For times without AM or PM: daytime takes hours below 7 as afternoon."),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Flag(None, "The decimal mark, where 1,234 leaves it open.")
    ] = None
    keep: tuple[str, ...] = ()
    # The flows and their truth share the options. These tidy titles may be the other's, so may be lacking.
    elsewhere: frozenset[str] = field(default=frozenset(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.columns, tuple):
            object.__setattr__(self, "columns", _pairs(self.columns))
        if self.timezone is not None:
            try:
                parse_zone(self.timezone)
            except ValueError as error:
                raise FlowlabError(f"--timezone: {error}") from error

    @property
    def titles(self) -> frozenset[str]:
        """Of the columns that are named or ignored."""
        return frozenset(map(title_in, (*self.columns.values(), *self.ignore)))

    def about(self, header: Collection[str]) -> Self:
        """Without the options for columns that are `elsewhere`, and not in this header."""
        others = self.elsewhere.difference(map(tidy, header))
        columns = {ours: theirs for ours, theirs in self.columns.items() if title_in(theirs) not in others}
        ignore = tuple(title for title in self.ignore if title_in(title) not in others)
        return replace(self, columns=columns, ignore=ignore, elsewhere=frozenset())


def title_in(theirs: str) -> str:
    """Tidy, and without the unit of `Length:ms`."""
    return tidy(re.sub(r":[a-z]+$", "", theirs))


def _pairs(typed: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in typed:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not (ours and theirs) or ours in columns:
            raise FlowlabError(f"--column {pair}: give each name once, as OURS=THEIRS (src_ip=Client).")
        columns[ours] = theirs
    return columns


NO_OPTIONS = ReadOptions()
