"""`flowlab.read`: any SOURCE as a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, overload

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import Paths
from flowlab.sources.source import open_source
from flowlab.tables.options import NO_OPTIONS, ReadOptions

if TYPE_CHECKING:
    import pandas as pd


@overload
def read(
    sources: Paths,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["arrow"] = "arrow",
    options: ReadOptions = NO_OPTIONS,
) -> pa.Table: ...


@overload
def read(
    sources: Paths,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["pandas"],
    options: ReadOptions = NO_OPTIONS,
) -> "pd.DataFrame": ...


def read(
    sources: Paths,
    *,
    columns: Sequence[str] | None = None,
    to: Literal["arrow", "pandas"] = "arrow",
    options: ReadOptions = NO_OPTIONS,
) -> "pa.Table | pd.DataFrame":
    """Read datasets, or files and folders of flows from another tool, under flowlab's names and units.

    >>> flowlab.read("TrafficLabelling.zip", columns=["start_time", "duration", "label"], to="pandas")
    """
    if to not in ("arrow", "pandas"):
        raise FlowlabError(f"to={to!r} is unknown. Choose 'arrow' or 'pandas'.")
    names = [columns] if isinstance(columns, str) else columns
    source = open_source(sources, options, names)
    for name in names or ():
        if name not in source.column_names:
            raise FlowlabError(
                f"{source.files[0]} has no column '{name}'. {did_you_mean(name, source.column_names)}"
            )
    table = source.table if names is None else source.table.select(names)
    return table.to_pandas() if to == "pandas" else table
