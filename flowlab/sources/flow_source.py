"""The door. Every SOURCE becomes datasets here, and everything behind it reads those in batches."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.base.progress import log, progress
from flowlab.dataset.entries import Manifest, Settings
from flowlab.dataset.manifest import is_dataset
from flowlab.dataset.stored import dataset_at, open_dataset
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import PATH_OF_TABLE
from flowlab.sources.captures import MeasuredCaptures, Metering, holds_captures
from flowlab.sources.frames import Frame, MeterRecord, to_arrow
from flowlab.sources.opened import Dataset, MeterTimeouts, as_text, common_schema, conformed
from flowlab.sources.parsed import OpenTable, ParsedTable, announce
from flowlab.tables.files import table_files
from flowlab.tables.formats import FLOWLAB
from flowlab.tables.options import NO_OPTIONS, ReadOptions

Sources: TypeAlias = "StrPath | Frame | FlowSource | Iterable[StrPath | Frame]"

SOURCE_FILE = PATH_OF_TABLE

_UNLABELLED = Metering()


@dataclass(frozen=True)
class Batch:
    """Successive rows of one file, dataset or frame."""

    table: pa.Table
    file: int  # its place in `FlowSource.files`
    rows: Array  # each row's number in its file, as an editor or a spreadsheet shows it
    resolution_ns: int  # a flow began less than this long after its `start_time`
    offset: int  # how many of the source's flows come before

    def __len__(self) -> int:
        return len(self.rows)


class FlowSource:
    """Datasets of one meter, read as one."""

    def __init__(self, members: Sequence[Dataset], paths: Sequence[Path] = ()) -> None:
        first = members[0]
        self.members, self.paths = tuple(members), tuple(paths)  # a frame has no path
        self.datasets = tuple(each for each in members if not each.is_table)
        self.has_captures = any(isinstance(each, MeasuredCaptures) for each in members)
        self.files = tuple(each.name for each in members)  # a dataset or a frame counts as one file
        self.short_names = names_apart(
            [Path(each.name).resolve() if each.path else Path(each.name) for each in members]
        )
        self.name = first.name
        if len(members) > 1:
            is_one_folder = len(paths) == 1 and all(each.path for each in members)
            self.name = as_text(paths[0]) if is_one_folder else f"{first.name} and {len(members) - 1:,} more"
        self.format, self.meter = first.format, first.format.meter
        self.column_names = tuple(dict.fromkeys(name for each in members for name in each.column_names))
        self.roles = {name: role for each in reversed(members) for name, role in each.roles.items()}
        # The next three hold only what every file agrees on.
        self.feature_names = tuple(
            name for name in first.feature_names if all(name in each.feature_names for each in members)
        )
        is_cut_alike = all(each.format.timeouts == first.format.timeouts for each in members)
        self.timeouts = (
            MeterTimeouts(*first.format.timeouts) if is_cut_alike and first.format.timeouts else None
        )
        self.settings: dict[str, Any] = {
            name: value
            for name, value in first.settings.items()
            if all(each.settings.get(name) == value for each in members)
        }
        skipped = (Counter(each.manifest["source"]["skipped_rows"]) for each in members if each.is_table)
        self.skipped_rows = dict(sum(skipped, Counter[str]()))  # rows that hold no flow, by reason

    @property
    def manifest(self) -> Manifest | None:
        """When the source is one dataset of ours."""
        return self.datasets[0].manifest if len(self.members) == len(self.datasets) == 1 else None

    @property
    def labels(self) -> set[str]:
        return {label for each in self.members for label in each.manifest["labels"]}

    def row_count(self) -> int:
        return sum(each.row_count for each in self.members)

    def time_resolution_ns(self) -> int:
        """The coarsest of the batches'."""
        return max(each.resolution_ns(part) for each in self.members for part in each.parts)

    def each_file(self) -> Iterator["FlowSource"]:
        for member, short_name in zip(self.members, self.short_names, strict=True):
            alone = FlowSource([member])
            alone.short_names = (short_name,)
            yield alone

    def schema(self, columns: Collection[str] | None = None) -> pa.Schema:
        """Of these columns or all, in the source's order. One that the source lacks is left out."""
        names = [name for name in self.column_names if columns is None or name in columns]
        for member in self.members:
            for name in filter(member.faults.__contains__, names):
                raise FlowlabError(member.faults[name])
        return common_schema({each.schema for each in self.members}, names)

    def batches(
        self, columns: Collection[str] | None = None, doing: str = "Reading flows"
    ) -> Iterator[Batch]:
        """At least one batch, each of `schema(columns)`. A column that only some files lack is null there.

        `source_file`, if asked for by name, is a table's short name. `doing` titles the bar.
        """
        schema, offset = self.schema(columns), 0
        adds_file = SOURCE_FILE in (columns or ()) and SOURCE_FILE not in schema.names and not self.datasets
        files = (file for file, each in enumerate(self.members) for _ in each.parts)
        tasks = (task for each in self.members for task in each.tasks(schema.names))
        with progress(doing, self.row_count()) as advance:
            for file, (table, rows, resolution_ns) in zip(
                files, in_order(tasks, job_count(None)), strict=True
            ):
                table = conformed(table, schema)
                if adds_file:
                    table = table.append_column(SOURCE_FILE, pa.repeat(self.short_names[file], len(rows)))
                yield Batch(table, file, rows, resolution_ns, offset)
                offset += len(rows)
                advance(len(rows))

    def table(self, columns: Collection[str] | None = None) -> pa.Table:
        """All the rows at once, for a caller who wants them in memory."""
        return pa.concat_tables(batch.table for batch in self.batches(columns))

    def meter_record(self, columns: Collection[str]) -> MeterRecord:
        return {
            "meter": self.meter,
            "timeouts": self.timeouts and self.timeouts.stored(),
            "settings": cast(Settings, self.settings),
            "not_features": [name for name in columns if name not in self.feature_names],
        }

    def places(self, files: Array, rows: Array) -> pa.Table:
        """The columns `file` and `row`, from each flow's `Batch.file` and its number in `Batch.rows`."""
        named = pa.DictionaryArray.from_arrays(np.asarray(files, np.int32), pa.array(self.files))
        return pa.table({"file": named, "row": rows})


def open_flows(
    sources: Sources,
    options: ReadOptions = NO_OPTIONS,
    metering: Metering = _UNLABELLED,
    *,
    benign: Collection[str] = (),
    only_copies: bool = False,
    in_memory: bool = False,
) -> FlowSource:
    """All the captures among the sources become one dataset. `benign` are the labels that the user calls so.

    A table whose columns are ambiguous is refused, unless the caller `only_copies` them and draws no result.
    """
    if isinstance(sources, FlowSource):
        return sources
    given = listed(sources)
    found: list[Dataset | OpenTable] = []
    captures, place = list[Path](), 0
    for number, each in enumerate(given, 1):
        if isinstance(each, Frame):
            name = f"<{type(each).__name__} {number}>" if len(given) > 1 else f"<{type(each).__name__}>"
            found.append(OpenTable(to_arrow(each, name), options))
        elif flows := _flows_at(each, options):
            found += flows
        else:
            place = place if captures else len(found)
            captures.append(each)
    if captures:
        if foreign := [each for each in found if each.format.meter != FLOWLAB.meter]:
            raise FlowlabError(_of_two_meters(captures[0], FLOWLAB.meter, foreign[0]))
        found.insert(place, measured := MeasuredCaptures(captures, metering))
        measured.ignore(options)
    tables = [each for each in found if isinstance(each, OpenTable)]
    check_one_meter(found)
    _check_headers(tables, only_copies=only_copies)
    if options.columns and not (tables or captures or options.elsewhere):
        raise FlowlabError(f"{given[0]} is a dataset, whose columns have their names. Leave --column out.")
    members = _parsed(found, in_memory=in_memory) if tables else cast(list[Dataset], found)
    source = FlowSource(members, [each for each in given if isinstance(each, Path)])
    if tables:
        announce(source.name, [each for each in members if isinstance(each, ParsedTable)], benign)
    return source


def listed(sources: "StrPath | Frame | Iterable[StrPath | Frame]") -> list[Path | Frame]:
    several = [sources] if isinstance(sources, str | os.PathLike | Frame) else sources
    given = [each if isinstance(each, Frame) else Path(each) for each in several]
    if not given:
        raise FlowlabError("No source was given. Name a dataset, or a file or folder of flows or packets.")
    for path, count in Counter(each.resolve() for each in given if isinstance(each, Path)).items():
        if count > 1:
            raise FlowlabError(f"{path} is given twice. Name it once.")
    return given


def _flows_at(path: Path, options: ReadOptions) -> list[Dataset] | list[OpenTable]:
    """None where the path stands for captures."""
    if dataset_at(path):
        dataset = Dataset(*open_dataset(path))
        dataset.ignore(options)
        return [dataset]
    if holds_captures(path):
        return _beside_captures(path, options) if path.is_dir() or path.suffix.lower() == ".zip" else []
    # Read as loose files, its rules would count as flows, and its flows may be copies of the others.
    if inner := min(filter(is_dataset, path.glob("**/[!.]*/")), default=None):
        raise FlowlabError(f"{path} holds the dataset {inner}. Name the datasets or the files themselves.")
    return [OpenTable(file, options) for file in table_files([path])]


def _beside_captures(path: Path, options: ReadOptions) -> list[OpenTable]:
    """A download may have another meter's flows beside its captures. Other tables there are no flows."""
    try:
        tables = [OpenTable(file, options) for file in table_files([path])]
    except FlowlabError:
        return []
    if any(each.plan.format.uses_our_names for each in tables):
        log.info(f"{path} holds captures and tables. The captures are read; name a table to read that.")
        return []
    log.info(f"{path} holds captures and tables. The tables are read; name the captures to read those.")
    return tables


def _check_headers(tables: list[OpenTable], *, only_copies: bool) -> None:
    """Before the long work of parsing."""
    ambiguities = next(filter(None, (each.plan.ambiguities for each in tables)), [])
    if ambiguities and not only_copies:
        raise FlowlabError(" ".join(ambiguities))
    for warning in [*ambiguities, *next(filter(None, (each.plan.warnings for each in tables)), [])]:
        log.warning(warning)


def _parsed(found: list[Dataset | OpenTable], *, in_memory: bool) -> list[Dataset]:
    with progress("Parsing", None) as advance:
        return [
            ParsedTable(each, advance, in_memory=in_memory) if isinstance(each, OpenTable) else each
            for each in found
        ]


def check_one_meter(members: Sequence[Dataset | OpenTable]) -> None:
    first = members[0]
    for other in members:
        if other.format.meter != first.format.meter:
            raise FlowlabError(_of_two_meters(first.name, first.format.meter, other))


def _of_two_meters(name: object, meter: str, other: Dataset | OpenTable) -> str:
    return (
        f"{name} ({meter}) and {other.name} ({other.format.meter}) have different meters, so their columns "
        "differ in meaning. Name the files of one meter only."
    )


def names_apart(paths: list[Path]) -> tuple[str, ...]:
    """Datasets get published, so they record no more of their maker's folders than tells namesakes apart."""
    counts = Counter(path.name for path in paths)
    namesakes = [path for path in paths if counts[path.name] > 1]
    root = os.path.commonpath(namesakes) if namesakes else ""
    return tuple(path.relative_to(root).as_posix() if counts[path.name] > 1 else path.name for path in paths)
