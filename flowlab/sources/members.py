"""What a SOURCE is made of: datasets, files and frames, each under the same face."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import Advance
from flowlab.dataset.entries import Manifest, Provenance, StoredTimeouts
from flowlab.dataset.stored import PartReader, complete_parts, open_dataset, time_resolution_ns
from flowlab.kernels.compiled import Array
from flowlab.sources.frames import MeterRecord, record_of
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.flow_table import FlowFile
from flowlab.tables.formats import FLOWLAB, Format, format_of
from flowlab.tables.layout import tidy
from flowlab.tables.options import ReadOptions
from flowlab.tables.plan import existing_column
from flowlab.tables.roles import ADDED, NOT_INPUTS, Role, role_of
from flowlab.tables.spool import Spool


class Timeouts(NamedTuple):
    """In seconds; None where the meter has no such timeout."""

    idle: float | None
    active: float | None

    def stored(self) -> StoredTimeouts:
        return {"idle": self.idle, "active": self.active}


class Rows(NamedTuple):
    """Successive rows of one member."""

    table: pa.Table
    numbers: Array  # each row's number in its file, as an editor or a spreadsheet shows it
    resolution_ns: int  # a flow began less than this long after its `start_time`


class Member(Protocol):
    name: str  # for messages and reports
    path: Path | None  # inside an archive, the archive's path and then the file's
    format: Format
    settings: Mapping[str, Any]  # the options of `flowlab build` that made the flows, as far as known
    column_names: list[str]
    feature_names: list[str]
    roles: dict[str, Role]
    label_title: str | None  # the column that the labels come from
    row_count: int | None  # if known without reading

    def schema(self, columns: Collection[str]) -> pa.Schema: ...

    def skipped(self) -> Counter[str]:
        """Rows that hold no flow, by reason."""

    def read(self, columns: Collection[str]) -> Iterator[Rows]:
        """Those of the columns that the member has. Even an empty member gives one table."""


class DatasetMember:
    def __init__(self, path: Path, ignored: Collection[str]) -> None:
        self.folder, self.manifest = open_dataset(path)
        self.name, self.format = as_text(self.folder), _dataset_format(self.manifest)
        self.path: Path | None = self.folder
        self.settings: Mapping[str, Any] = self.manifest["settings"]
        self.row_count: int | None = self.manifest["flows"]
        self.parts, self.reader = complete_parts(self.folder, self.manifest), PartReader(self.folder)
        self._schema = self.reader.schema(self.parts[0])
        names = self._schema.names
        left_out = {existing_column(path, names, name, f"--ignore-column {name}") for name in ignored}
        inputs = [field.name for field in self._schema if _is_model_input(field)]
        if "source" in self.manifest:
            inputs = self.manifest["source"]["feature_names"]
        self.column_names = [name for name in names if tidy(name) not in left_out]
        self.feature_names = [name for name in inputs if name in self.column_names]
        self.roles = {name: role_of(name, self.format) for name in self.column_names}
        self.label_title = "label" if "label" in self.column_names else None

    def schema(self, columns: Collection[str] = ()) -> pa.Schema:
        return self._schema

    def skipped(self) -> Counter[str]:
        return Counter()

    def read(self, columns: Collection[str]) -> Iterator[Rows]:
        names, first = [name for name in self.column_names if name in columns], 1
        tables = in_order((partial(self.reader.read, part, names) for part in self.parts), job_count(None))
        for part, table in zip(self.parts, tables, strict=True):
            numbers = np.arange(first, first + part["rows"])
            yield Rows(table, numbers, time_resolution_ns(self.folder, self.manifest, part))
            first += part["rows"]


class TableMember:
    """A file or a frame."""

    def __init__(self, table: TableFile | MemoryTable, options: ReadOptions, spool: Spool) -> None:
        self._file = file = FlowFile(table, options, spool)
        self.name, self.format, self.label_title = as_text(table), file.format, file.plan.label_title
        self.path = Path(str(table)) if isinstance(table, TableFile) else None
        self.column_names, self.feature_names, self.roles = file.column_names, file.feature_names, file.roles
        self.settings: Mapping[str, Any] = {}
        self.row_count: int | None = None
        self.plan, self._skipped = file.plan, Counter[str]()
        if file.plan.has_our_names and (record := record_of(table)):
            self._follow(record)

    def _follow(self, record: MeterRecord) -> None:
        """The columns already have our names, which may no longer tell the meter."""
        self.format, self.settings = _recorded_format(record), record["settings"]
        self.feature_names = [name for name in self.feature_names if name not in record["not_features"]]
        for name in set(record["not_features"]).intersection(self.roles):
            role = role_of(name, self.format)
            self.roles[name] = ADDED if role.is_measured and self.roles[name].is_measured else role

    def prepare(self, columns: Collection[str], advance: Advance, *, hold: bool) -> None:
        self._file.prepare(columns, advance, hold=hold)
        self.row_count = self._file.row_count

    def schema(self, columns: Collection[str]) -> pa.Schema:
        return self._file.schema(columns)

    def skipped(self) -> Counter[str]:
        return self._skipped

    def read(self, columns: Collection[str]) -> Iterator[Rows]:
        skipped = Counter[str]()
        for batch in self._file.batches(columns):
            skipped += batch.skipped
            yield Rows(batch.table, batch.rows, batch.resolution_ns)
        self._skipped = skipped


def as_text(place: object) -> str:
    """A path may hold bytes that are no UTF-8, which Arrow and terminals refuse."""
    return os.fsencode(str(place)).decode(errors="backslashreplace")


def _dataset_format(manifest: Manifest) -> Format:
    if "source" in manifest:
        return _recorded_format(manifest["source"])
    settings = manifest["settings"]
    if "idle_timeout" not in settings:
        return FLOWLAB
    return replace(FLOWLAB, timeouts=(settings["idle_timeout"], settings.get("active_timeout") or None))


def _recorded_format(record: Provenance | MeterRecord) -> Format:
    timeouts = record["timeouts"]
    return replace(format_of(record["meter"]), timeouts=timeouts and (timeouts["idle"], timeouts["active"]))


def _is_model_input(field: pa.Field) -> bool:
    """Text, such as a server name or a Community ID, identifies a flow and must not be learnt."""
    return field.name not in NOT_INPUTS and (
        pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    )
