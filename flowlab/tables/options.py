"""What a user can say about a table that does not say it itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    """Each option settles what a file leaves open. None overrides a zone or a date order that is known.

    `columns` maps flowlab's names to the table's, with a unit after a colon where one is needed:
    `{"src_ip": "Client", "duration": "Length:ms"}`. `clock="daytime"` reads a 12-hour clock that lacks
    AM and PM, by taking hours below 7 as afternoon. `keep` lists columns that are also wanted as written,
    where flowlab would give them its own name or unit.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    clock: Literal["24h", "daytime"] | None = None
    decimal: Literal["point", "comma"] | None = None
    keep: tuple[str, ...] = ()


NO_OPTIONS = ReadOptions()
