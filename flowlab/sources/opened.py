"""A dataset that is open for reading: one of the user's, or a temporary one that the door has just made."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.database import writing_temporary_files
from flowlab.base.errors import FlowlabError
from flowlab.dataset.entries import Manifest, Provenance, StoredTimeouts
from flowlab.dataset.manifest import damaged
from flowlab.dataset.parts import Part
from flowlab.dataset.stored import PartReader, time_resolution_ns
from flowlab.kernels.compiled import Array
from flowlab.sources.frames import MeterRecord
from flowlab.tables.formats import FLOWLAB, Format, format_of
from flowlab.tables.names import tidy
from flowlab.tables.options import ReadOptions
from flowlab.tables.plan import existing_column
from flowlab.tables.roles import NOT_INPUTS, role_of


class MeterTimeouts(NamedTuple):
    """In seconds; None where the meter has no such timeout."""

    idle: float | None
    active: float | None

    def stored(self) -> StoredTimeouts:
        return {"idle": self.idle, "active": self.active}


class PartRows(NamedTuple):
    table: pa.Table
    numbers: Array  # each row's number in its file, as an editor or a spreadsheet shows it
    resolution_ns: int  # a flow began less than this long after its `start_time`


class TemporaryFolder:
    """A temporary folder, which lasts as long as anything refers to it."""

    def __init__(self) -> None:
        with writing_temporary_files():
            self.path = Path(tempfile.mkdtemp(prefix="flowlab-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Dataset:
    is_table = False  # whether it stands for a file or a frame

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        scratch: TemporaryFolder | None = None,
        schema: pa.Schema | None = None,  # by default, that of its first part
    ) -> None:
        self.folder, self.manifest, self._scratch = folder, manifest, scratch
        self.name = as_text(folder)  # for messages and reports
        self.path: Path | None = folder  # inside an archive, the archive's path and then the file's
        self.format, self.row_count = _format_of(manifest), manifest["flows"]
        self.settings: Mapping[str, Any] = manifest["settings"]
        self.parts, self.reader = manifest["parts"], PartReader(folder, is_fresh=bool(scratch))
        if (rows := sum(part["rows"] for part in self.parts)) != self.row_count:
            raise damaged(folder, f"its parts hold {rows:,} of {self.row_count:,} flows")
        self.schema = self.reader.schema(self.parts[0]) if schema is None else schema
        self.column_names: list[str] = self.schema.names
        self.roles = {name: role_of(name, self.format) for name in self.column_names}
        self.feature_names = [field.name for field in self.schema if _is_model_input(field)]
        if "source" in manifest:
            self.feature_names = manifest["source"]["feature_names"]
        self.unread: dict[str, str] = {}  # times and durations that would be there with an option, and which
        self.faults: dict[str, str] = {}  # columns that are there but cannot be read, and why

    def ignore(self, options: ReadOptions) -> None:
        """A column that the truth has too is taken for the truth's."""
        names, titles = self.column_names, options.about([]).ignore
        left_out = {existing_column(self.name, names, title, f"--ignore-column {title}") for title in titles}
        self.column_names = [name for name in names if tidy(name) not in left_out]
        self.feature_names = [name for name in self.feature_names if name in self.column_names]
        self.roles = {name: self.roles[name] for name in self.column_names}

    def tasks(self, columns: Collection[str]) -> Iterator[Callable[[], PartRows]]:
        """Each reads a part, with those of the columns that the dataset has. They may run side by side."""
        names, first = [name for name in self.column_names if name in columns], 1
        for part in self.parts:
            yield partial(self._read, part, names, first)
            first += part["rows"]

    def resolution_ns(self, part: Part) -> int:
        return time_resolution_ns(self.folder, self.manifest, part)

    def _read(self, part: Part, names: list[str], first: int) -> PartRows:
        numbers = np.arange(first, first + part["rows"])
        return PartRows(self.reader.read(part, names), numbers, self.resolution_ns(part))


def common_schema(schemas: Collection[pa.Schema], names: Collection[str]) -> pa.Schema:
    """A column that is text in any of them is text in all."""
    words = {field.name for schema in schemas for field in schema if pa.types.is_string(field.type)}
    alike = [
        pa.schema(
            (each.name, pa.string() if each.name in words else each.type)
            for each in schema
            if each.name in names
        )
        for schema in schemas
    ]
    try:
        common = pa.unify_schemas(alike, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise FlowlabError(
            f"The files disagree on a column ({error}). Leave it out with --ignore-column."
        ) from error
    return pa.schema(map(common.field, names))


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A column that the table lacks is null."""
    if table.schema == schema or not len(schema):
        return table if len(schema) else table.select([])
    present = set(table.column_names)
    columns = [
        table[each.name].cast(each.type, safe=False)
        if each.name in present
        else pa.nulls(len(table), each.type)
        for each in schema
    ]
    return pa.table(columns, schema=schema)


def with_columns(table: pa.Table, columns: Mapping[str, pa.Array | Array]) -> pa.Table:
    """Each takes the place of its namesake, or goes last."""
    return pa.table({**dict(zip(table.schema.names, table.columns, strict=True)), **columns})


def as_text(place: object) -> str:
    """A path may hold bytes that are no UTF-8, which Arrow and terminals refuse."""
    return os.fsencode(str(place)).decode(errors="backslashreplace")


def recorded_format(record: Provenance | MeterRecord) -> Format:
    timeouts = record["timeouts"]
    return replace(format_of(record["meter"]), timeouts=timeouts and (timeouts["idle"], timeouts["active"]))


def _format_of(manifest: Manifest) -> Format:
    if "source" in manifest:
        return recorded_format(manifest["source"])
    settings = manifest["settings"]
    if "idle_timeout" not in settings:
        return FLOWLAB
    return replace(FLOWLAB, timeouts=(settings["idle_timeout"], settings.get("active_timeout") or None))


def _is_model_input(field: pa.Field) -> bool:
    """Text, such as a server name or a Community ID, identifies a flow and must not be learnt."""
    is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    return field.name not in NOT_INPUTS and is_number
