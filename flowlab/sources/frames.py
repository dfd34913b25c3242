"""Tables in memory: pandas and Polars DataFrames, and Arrow tables.

A table from `flowlab.read` carries a record of its meter. It is kept where pandas keeps `DataFrame.attrs`,
so it outlives filtering, and saving as Parquet, in both pandas and Arrow.
"""

import json
import sys
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, runtime_checkable

import msgspec
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.dataset.entries import Settings, StoredTimeouts
from flowlab.tables.files import MemoryTable

if TYPE_CHECKING:
    import pandas as pd

_ATTRS, _OURS = b"PANDAS_ATTRS", "flowlab"


@runtime_checkable
class Frame(Protocol):
    """Anything that hands over its rows by Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class MeterRecord(TypedDict):
    meter: str
    timeouts: StoredTimeouts | None
    settings: Settings
    not_features: list[str]


def to_arrow(frame: Frame, name: str) -> MemoryTable:
    pandas = sys.modules.get("pandas")
    try:
        table = _from_pandas(frame) if pandas and isinstance(frame, pandas.DataFrame) else pa.table(frame)
    except MemoryError:
        raise
    except (pa.ArrowException, ValueError) as error:
        raise FlowlabError(
            f"{name} cannot be read ({error}). Give each column one name and one type."
        ) from error
    return MemoryTable(table, name)


def _from_pandas(frame: "pd.DataFrame") -> pa.Table:
    """An index that has a name, such as `start_time`, is a column. Row numbers left by a filter are not."""
    table = pa.Table.from_pandas(
        frame, preserve_index=all(frame.index.names) and not _is_indexed_twice(frame)
    )
    return with_record(table, frame.attrs[_OURS]) if _OURS in frame.attrs else table


def _is_indexed_twice(frame: "pd.DataFrame") -> bool:
    return any(name in frame.columns for name in frame.index.names)


def with_record(table: pa.Table, record: MeterRecord) -> pa.Table:
    return table.replace_schema_metadata({_ATTRS: json.dumps({_OURS: record})})


def to_pandas(table: pa.Table, record: MeterRecord) -> "pd.DataFrame":
    frame = table.to_pandas()
    frame.attrs[_OURS] = record
    return frame


def record_of(schema: pa.Schema, name: str) -> MeterRecord | None:
    try:
        attrs = json.loads((schema.metadata or {}).get(_ATTRS, "{}"))
        return msgspec.convert(attrs[_OURS], MeterRecord) if _OURS in attrs else None
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise FlowlabError(
            f"The record of the meter in {name} is damaged ({error}). Read the flows from their source again."
        ) from error
