"""A SOURCE: flowlab's datasets, or files and folders of flows from any tool, as one table."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import Paths, path_list
from flowlab.base.progress import log, progress
from flowlab.dataset.manifest import Manifest, is_dataset
from flowlab.dataset.parts import FLOWS, Part
from flowlab.dataset.stored import complete_parts, dataset_at, open_dataset, read_part, time_resolution_ns
from flowlab.kernels.compiled import Array
from flowlab.tables.files import table_files
from flowlab.tables.flow_table import FlowFile, FlowRows
from flowlab.tables.formats import FLOWLAB, Format, format_of
from flowlab.tables.layout import tidy
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.tables.plan import NOT_INPUTS, existing_column
from flowlab.tables.spool import Spool


class Timeouts(NamedTuple):
    """In seconds; None where the meter has no such timeout."""

    idle: float | None
    active: float | None


class Stretch(NamedTuple):
    """Successive rows under one clock: a file, or some of a dataset that was made from several."""

    file: int  # its place in `Source.files`
    rows: int
    resolution_ns: int


@dataclass(frozen=True)
class Source:
    table: pa.Table  # the columns asked for, as far as the source has them
    meter: str  # the tool that defined the features
    timeouts: Timeouts | None
    column_names: tuple[str, ...]  # all that could be asked for
    feature_names: tuple[str, ...]  # model inputs that every file has, whether asked for or not
    skipped_rows: dict[str, int]  # rows that held no flow, by reason
    manifest: Manifest | None  # when the source is one dataset of ours
    files: tuple[str, ...]  # a dataset counts as one file
    file_sizes: tuple[int, ...]  # in rows
    stretches: tuple[Stretch, ...]
    row_numbers: Array  # each row's number in its file, as an editor or a spreadsheet shows it

    @property
    def format(self) -> Format:
        return format_of(self.meter)

    @property
    def time_resolution_ns(self) -> int:
        """A flow began less than this long after its `start_time`. The coarsest of the files."""
        return max(stretch.resolution_ns for stretch in self.stretches)

    def row_resolutions_ns(self) -> Array:
        _, sizes, resolutions = zip(*self.stretches, strict=True)
        return np.repeat(resolutions, sizes)

    def places(self, rows: Array) -> pa.Table:
        """The `file` and `row` that these rows of the table came from."""
        numbers = np.searchsorted(np.cumsum(self.file_sizes), rows, side="right").astype(np.int32)
        files = pa.DictionaryArray.from_arrays(numbers, pa.array(self.files))
        return pa.table({"file": files, "row": self.row_numbers[rows]})

    def provenance(self) -> dict[str, Any]:
        """The manifest's `source` entry, by which a dataset made from these rows remembers their meter."""
        return {
            "meter": self.meter,
            "timeouts": self.timeouts and self.timeouts._asdict(),
            "time_resolution_ns": self.time_resolution_ns,
            "feature_names": list(self.feature_names),
            "skipped_rows": self.skipped_rows,
        }


def open_source(
    paths: Paths,
    options: ReadOptions = NO_OPTIONS,
    columns: Collection[str] | None = None,
    spool: Spool | None = None,
) -> Source:
    """Read `columns`, or all. One that the source lacks is left out, for the caller to judge.

    Text is slow to parse twice, so `spool` receives the other numeric features of delimited files.
    """
    members = [member for path in _distinct(path_list(paths)) for member in _members(path, options)]
    _check_one_meter(members)
    if options.columns and all(isinstance(member, _Dataset) for member in members):
        raise FlowlabError(
            f"{members[0].file} is a dataset, whose columns have their names. Leave --column out."
        )
    parts = []
    with progress("Reading flows", len(members)) as advance:
        for member in members:
            parts.append(member.read(columns, spool))
            advance(1)
    timeouts = {member.format.timeouts for member in members}
    shared = set.intersection(*(set(member.feature_names) for member in members))
    agreed = timeouts.pop() if len(timeouts) == 1 else None
    source = Source(
        table=_joined([part.table for part in parts]),
        meter=members[0].format.meter,
        timeouts=Timeouts(*agreed) if agreed else None,
        column_names=tuple(dict.fromkeys(name for member in members for name in member.column_names)),
        feature_names=tuple(name for name in members[0].feature_names if name in shared),
        skipped_rows=dict(sum((part.skipped for part in parts), Counter[str]())),
        manifest=members[0].manifest if len(members) == 1 and isinstance(members[0], _Dataset) else None,
        files=tuple(str(member.file) for member in members),
        file_sizes=tuple(len(part.rows) for part in parts),
        stretches=tuple(Stretch(file, *clock) for file, part in enumerate(parts) for clock in part.clocks),
        row_numbers=np.concatenate([part.rows for part in parts]),
    )
    _announce(source)
    return source


def _announce(source: Source) -> None:
    if source.skipped_rows:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in source.skipped_rows.items())
        log.info(f"Passed over rows that hold no flow: {reasons}.")
    if source.format.pads_payload and {"fwd_byte_count", "bwd_byte_count"} & set(source.table.column_names):
        log.info(
            f"The {source.meter} counts Ethernet padding as payload, so an empty packet can show 6 bytes. "
            "A test for 'no payload' misses such flows."
        )


class _Dataset:
    """One of our datasets, with the face of a `FlowFile`."""

    def __init__(self, folder: Path, ignored: Collection[str]) -> None:
        self.file, self.manifest = open_dataset(folder)
        origin = self.manifest.get("source") or {}
        timeouts = origin.get("timeouts") if origin else _timeouts_of(self.manifest.get("settings", {}))
        self.format = replace(
            format_of(origin.get("meter", FLOWLAB.meter)),
            timeouts=(timeouts["idle"], timeouts["active"]) if timeouts else None,
        )
        self._parts = complete_parts(folder, self.manifest)
        self._schema = self._open(self._parts[0]).schema_arrow
        left_out = {
            existing_column(folder, self._schema.names, name, f"--ignore-column {name}") for name in ignored
        }
        self.column_names: list[str] = [name for name in self._schema.names if tidy(name) not in left_out]
        inputs = origin.get("feature_names", [field.name for field in self._schema if _is_model_input(field)])
        self.feature_names: list[str] = [name for name in inputs if tidy(name) not in left_out]

    def read(self, columns: Collection[str] | None, _spool: Spool | None) -> FlowRows:
        asked = [name for name in self.column_names if columns is None or name in columns]
        tasks = (partial(self._read_part, part, asked) for part in self._parts)
        tables = list(in_order(tasks, job_count(None), ahead=2))
        rows = np.arange(1, sum(part["rows"] for part in self._parts) + 1)
        return FlowRows(_joined(tables), rows, Counter(), self._clocks())

    def _clocks(self) -> list[tuple[int, int]]:
        alike = groupby(self._parts, partial(time_resolution_ns, self.file, self.manifest))
        return [(sum(part["rows"] for part in parts), resolution) for resolution, parts in alike]

    def _read_part(self, part: Part, names: list[str]) -> pa.Table:
        if names == self._schema.names:  # all its bytes are read, so the hash costs next to nothing
            return read_part(self.file, part)
        try:
            return self._open(part).read(names, use_threads=len(self._parts) == 1)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(part, str(error)) from error

    def _open(self, part: Part) -> pq.ParquetFile:
        try:
            parquet = pq.ParquetFile(self.file / FLOWS / Path(part["name"]).name)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(part, str(error)) from error
        if parquet.metadata.num_rows != part["rows"]:
            raise self._damaged(part, f"it has {parquet.metadata.num_rows:,} rows, not {part['rows']:,}")
        return parquet

    def _damaged(self, part: Part, reason: str) -> FlowlabError:
        path = self.file / FLOWS / part["name"]
        return FlowlabError(f"{path} is missing or damaged ({reason}). Copy or build the dataset again.")


def _timeouts_of(settings: dict[str, Any]) -> dict[str, float | None] | None:
    if "idle_timeout" not in settings:
        return None
    return {"idle": settings["idle_timeout"], "active": settings["active_timeout"] or None}


def _is_model_input(field: pa.Field) -> bool:
    """Text, such as a server name or a Community ID, identifies a flow and must not be learnt."""
    return field.name not in NOT_INPUTS and (
        pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    )


def _distinct(paths: list[Path]) -> list[Path]:
    if not paths:
        raise FlowlabError("No source was given. Name a dataset, or a file or folder of flows.")
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise FlowlabError(f"{path} is given twice. Name it once.")
    return paths


def _members(path: Path, options: ReadOptions) -> Iterable[FlowFile | _Dataset]:
    if dataset := dataset_at(path):
        return [_Dataset(dataset, options.ignore)]
    # Read as loose files, its rules would count as flows, and its flows may be copies of the others.
    if inner := min(filter(is_dataset, path.glob("**/[!.]*/")), default=None):
        raise FlowlabError(f"{path} holds the dataset {inner}. Name the datasets or the files themselves.")
    return [FlowFile(file, options) for file in table_files([path])]


def _check_one_meter(members: list[FlowFile | _Dataset]) -> None:
    first = members[0]
    for other in members:
        if other.format.meter != first.format.meter:
            raise FlowlabError(
                f"{first.file} ({first.format.meter}) and {other.file} ({other.format.meter}) have different "
                "meters, so their columns differ in meaning. Name the files of one meter only."
            )


def _joined(tables: list[pa.Table]) -> pa.Table:
    """A column that a file lacks is null there. One that is text in any file is text in all."""
    words = {field.name for table in tables for field in table.schema if pa.types.is_string(field.type)}
    alike = []
    for table in tables:
        fields = [field.with_type(pa.string()) if field.name in words else field for field in table.schema]
        alike.append(table if fields == list(table.schema) else table.cast(pa.schema(fields)))
    try:
        return pa.concat_tables(alike, promote_options="permissive")
    except pa.ArrowException as error:
        raise FlowlabError(
            f"The files disagree on a column ({error}). Leave it out with --ignore-column."
        ) from error
