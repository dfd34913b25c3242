"""What a SOURCE is made of: datasets, files and frames, each under the same face."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from flowlab.base.parallel import in_order, job_count
from flowlab.dataset.manifest import Manifest
from flowlab.dataset.parts import Part
from flowlab.dataset.stored import PartReader, complete_parts, open_dataset, time_resolution_ns
from flowlab.kernels.compiled import Array
from flowlab.tables.flow_table import FlowFile
from flowlab.tables.formats import FLOWLAB, Format, format_of
from flowlab.tables.layout import tidy
from flowlab.tables.plan import NOT_INPUTS, existing_column

BATCH_ROWS = 1 << 17


class Timeouts(NamedTuple):
    """In seconds; None where the meter has no such timeout."""

    idle: float | None
    active: float | None


@dataclass(frozen=True)
class Rows:
    """Successive rows of one member."""

    table: pa.Table
    numbers: Array  # each row's number in its file, as an editor or a spreadsheet shows it
    resolution_ns: int  # a flow began less than this long after its `start_time`
    skipped: Counter[str] = field(default_factory=Counter)  # rows among them that held no flow, by reason


class Member(Protocol):
    name: str
    format: Format
    settings: Mapping[str, Any]  # the options of `flowlab build` that made the flows, as far as known
    column_names: list[str]
    feature_names: list[str]
    label_title: str | None  # the column that the labels come from, quoted
    row_count: int | None  # if known without reading

    def read(self, columns: Collection[str]) -> Iterator[Rows]:
        """Those of the columns that the member has. Even an empty member gives one table."""


class DatasetMember:
    def __init__(self, folder: Path, ignored: Collection[str]) -> None:
        self.folder, self.manifest = open_dataset(folder)
        self.name = str(self.folder)
        self.settings: Mapping[str, Any] = self.manifest.get("settings", {})
        self.format = _format_of(self.manifest)
        self.row_count: int | None = self.manifest["flows"]
        self._parts, self._reader = complete_parts(self.folder, self.manifest), PartReader(self.folder)
        schema = self._reader.schema(self._parts[0])
        left_out = {
            existing_column(folder, schema.names, name, f"--ignore-column {name}") for name in ignored
        }
        own_inputs = [field.name for field in schema if _is_model_input(field)]
        inputs = (self.manifest.get("source") or {}).get("feature_names", own_inputs)
        self.column_names = [name for name in schema.names if tidy(name) not in left_out]
        self.feature_names = [name for name in inputs if tidy(name) not in left_out]
        self.label_title = "'label'" if "label" in self.column_names else None

    def read(self, columns: Collection[str]) -> Iterator[Rows]:
        names, first = [name for name in self.column_names if name in columns], 1
        tables = in_order((partial(self._reader.read, part, names) for part in self._parts), job_count(None))
        for part, table in zip(self._parts, tables, strict=True):
            yield Rows(table, np.arange(first, first + part["rows"]), self._resolution(part))
            first += part["rows"]

    def _resolution(self, part: Part) -> int:
        return time_resolution_ns(self.folder, self.manifest, part)


class TableMember:
    """A file or a frame."""

    def __init__(self, name: str, file: FlowFile) -> None:
        self.name, self._file, self.format = name, file, file.format
        self.column_names, self.feature_names = file.column_names, file.feature_names
        self.settings: Mapping[str, Any] = {}
        self.label_title = "'label'" if "label" in file.column_names else None
        self.row_count: int | None = None

    def read(self, columns: Collection[str]) -> Iterator[Rows]:
        whole = self._file.read(columns, None)
        for start in range(0, max(len(whole.rows), 1), BATCH_ROWS):
            table, numbers = whole.table.slice(start, BATCH_ROWS), whole.rows[start : start + BATCH_ROWS]
            yield Rows(table, numbers, whole.clocks[0][1], Counter() if start else whole.skipped)


def _format_of(manifest: Manifest) -> Format:
    if source := manifest.get("source"):
        timeouts = source["timeouts"]
        return replace(
            format_of(source["meter"]), timeouts=timeouts and (timeouts["idle"], timeouts["active"])
        )
    settings = manifest.get("settings", {})
    if "idle_timeout" not in settings:
        return FLOWLAB
    return replace(FLOWLAB, timeouts=(settings["idle_timeout"], settings["active_timeout"] or None))


def _is_model_input(field: pa.Field) -> bool:
    """Text, such as a server name or a Community ID, identifies a flow and must not be learnt."""
    return field.name not in NOT_INPUTS and (
        pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    )
