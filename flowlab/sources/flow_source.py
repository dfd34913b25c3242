"""A SOURCE as a stream of batches: our datasets, files and folders of flows from any tool, or frames."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.progress import log, progress
from flowlab.dataset.entries import Manifest, Settings
from flowlab.dataset.manifest import is_dataset
from flowlab.dataset.stored import dataset_at
from flowlab.kernels.compiled import Array
from flowlab.schema.classes import is_benign
from flowlab.sources.frames import Frame, MeterRecord, to_arrow
from flowlab.sources.members import DatasetMember, Member, TableMember, Timeouts, as_text
from flowlab.sources.schemas import common_schema, conformed
from flowlab.tables.files import table_files
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.tables.spool import Spool

Sources: TypeAlias = "StrPath | Frame | FlowSource | Iterable[StrPath | Frame]"

SOURCE_FILE = "source_file"

_NAMED_LABELS = 4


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
    """Knows what the headers say. `batches` reads the rows, as often as it is called."""

    def __init__(
        self, members: Sequence[Member], paths: Sequence[Path] = (), benign: Collection[str] = ()
    ) -> None:
        first = members[0]
        self.members, self.paths = tuple(members), tuple(paths)  # a frame has no path
        self.files = tuple(member.name for member in members)  # a dataset or a frame counts as one file
        self.short_names = _short_names(members)
        self.name = first.name
        if len(members) > 1:
            is_one_folder = len(paths) == 1 and all(each.path for each in members)
            self.name = as_text(paths[0]) if is_one_folder else f"{first.name} and {len(members) - 1:,} more"
        self.format, self.meter = first.format, first.format.meter
        self.column_names = tuple(dict.fromkeys(name for each in members for name in each.column_names))
        self.roles = {name: role for each in reversed(members) for name, role in each.roles.items()}
        # Model inputs that every file has.
        self.feature_names = tuple(
            name for name in first.feature_names if all(name in each.feature_names for each in members)
        )
        # The next two hold only what every file agrees on.
        is_cut_alike = all(each.format.timeouts == first.format.timeouts for each in members)
        self.timeouts = Timeouts(*first.format.timeouts) if is_cut_alike and first.format.timeouts else None
        self.settings: dict[str, Any] = {
            name: value
            for name, value in first.settings.items()
            if all(each.settings.get(name) == value for each in members)
        }
        self.datasets = tuple(each for each in members if isinstance(each, DatasetMember))
        self.tables = tuple(each for each in members if isinstance(each, TableMember))
        self.skipped_rows: dict[str, int] = {}  # rows that hold no flow, by reason; set by a whole reading
        self._resolution_ns: int | None = None
        self._benign, self._is_announced = benign, False

    @property
    def manifest(self) -> Manifest | None:
        """When the source is one dataset of ours."""
        return self.datasets[0].manifest if len(self.members) == len(self.datasets) == 1 else None

    @property
    def known_row_count(self) -> int | None:
        """Datasets state theirs. That of a text file is known once it is parsed."""
        counts = [each.row_count for each in self.members]
        return None if None in counts else sum(filter(None, counts))

    def row_count(self) -> int:
        known = self.known_row_count
        return sum(map(len, self.batches(()))) if known is None else known

    def time_resolution_ns(self) -> int:
        """The coarsest of the batches'. Text files must have been read, or are read now."""
        return self._resolution_ns or max(batch.resolution_ns for batch in self.batches(["start_time"]))

    def each_file(self) -> Iterator["FlowSource"]:
        for member, short_name in zip(self.members, self.short_names, strict=True):
            alone = FlowSource([member])
            alone._is_announced, alone.short_names = True, (short_name,)
            yield alone

    def batches(
        self, columns: Collection[str] | None = None, doing: str = "Reading flows"
    ) -> Iterator[Batch]:
        """At least one batch, all of one schema: these columns or all, in the source's order.

        A column that the source lacks is left out, for the caller to judge. One that only some files lack is
        null there. `source_file`, if asked for by name, is a table's short name. `doing` titles the bar.
        """
        names = self._names(columns)
        self.prepare(self._with_labels(names))
        common = self.schema(names) if names and len(self.members) > 1 else None
        adds_file = SOURCE_FILE in (columns or ()) and SOURCE_FILE not in names and not self.datasets
        for batch in self._read(names, doing):
            table = conformed(batch.table, common) if common else batch.table
            if adds_file:
                table = table.append_column(SOURCE_FILE, pa.repeat(self.short_names[batch.file], len(batch)))
            yield replace(batch, table=table)

    def table(self, columns: Collection[str] | None = None) -> pa.Table:
        """All the rows at once, for a caller who wants them in memory."""
        names = self._names(columns)
        self.prepare(self._with_labels(names), hold=True)
        tables = [batch.table for batch in self._read(names, "Reading flows")]
        if names and len(self.members) > 1:
            common = common_schema([table.schema for table in tables], names)
            tables = [conformed(table, common) for table in tables]
        return pa.concat_tables(tables)

    def schema(self, columns: Collection[str] | None = None) -> pa.Schema:
        """That of `batches(columns)`. Files are parsed for it."""
        names = self._names(columns)
        self.prepare(names)
        return common_schema([member.schema(names) for member in self.members], names)

    def _names(self, columns: Collection[str] | None) -> list[str]:
        return [name for name in self.column_names if columns is None or name in columns]

    def _with_labels(self, names: list[str]) -> set[str]:
        """The first reading also looks at the labels, to announce them."""
        return {*names} if self._is_announced else {*names, "label"}

    def prepare(self, columns: Collection[str], *, hold: bool = False) -> None:
        """Parse text for these columns now. A caller who will ask for them in turns so spares passes."""
        if self.tables:
            with progress("Parsing", self.known_row_count) as advance:
                for table in self.tables:
                    table.prepare(columns, advance, hold=hold)

    def _read(self, names: list[str], doing: str) -> Iterator[Batch]:
        """Each file's own columns and types."""
        wanted = self._with_labels(names)
        offset, resolution, labels = 0, 1, set[str]()
        with progress(doing, self.known_row_count) as advance:
            for file, member in enumerate(self.members):
                own = [name for name in names if name in member.column_names]
                for table, rows, resolution_ns in member.read(wanted):
                    if not self._is_announced and "label" in table.column_names:
                        labels.update(map(str, table["label"].unique().drop_null().to_pylist()))
                    yield Batch(table.select(own), file, rows, resolution_ns, offset)
                    offset, resolution = offset + len(rows), max(resolution, resolution_ns)
                    advance(len(rows))
        if "start_time" in names:
            self._resolution_ns = resolution
        self.skipped_rows = dict(sum((member.skipped() for member in self.members), Counter[str]()))
        self.announce(labels)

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

    def announce(self, labels: Collection[str]) -> None:
        """Say once how the source was understood. A whole reading does this by itself."""
        if self._is_announced:
            return
        self._is_announced = True
        log.info(f"{self.name}: the meter is {self.meter}; {self._labels_in_words(labels)}.")
        if self.skipped_rows:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped_rows.items())
            log.info(f"Passed over rows that hold no flow: {reasons}.")

    def _labels_in_words(self, labels: Collection[str]) -> str:
        titles = dict.fromkeys(each.label_title for each in self.members if each.label_title)
        if not titles:
            return "no column holds a label"
        if not labels:
            return "no flow has a label"
        benign = [repr(label) for label in sorted(labels) if is_benign(label, self._benign)]
        more = f" and {len(benign) - _NAMED_LABELS:,} more" if len(benign) > _NAMED_LABELS else ""
        found = (
            f"benign is {', '.join(benign[:_NAMED_LABELS])}{more}" if benign else "no label read is benign"
        )
        return f"the label is {' or '.join(map(repr, titles))}; {found}"


def open_flows(
    sources: Sources,
    options: ReadOptions = NO_OPTIONS,
    *,
    benign: Collection[str] = (),
    only_copies: bool = False,
) -> FlowSource:
    """Look at the headers only. `benign` are the labels that the user calls so.

    A table whose columns are ambiguous is refused, unless the caller `only_copies` them and draws no result.
    """
    if isinstance(sources, FlowSource):
        return sources
    given = [sources] if isinstance(sources, str | os.PathLike | Frame) else list(sources)
    if not given:
        raise FlowlabError("No source was given. Name a dataset, or a file or folder of flows.")
    paths = [Path(each) for each in given if not isinstance(each, Frame)]
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise FlowlabError(f"{path} is given twice. Name it once.")
    members: list[Member] = []
    spool = Spool()
    for number, each in enumerate(given, 1):
        if isinstance(each, Frame):
            name = f"<{type(each).__name__}{f' {number}' * (len(given) > 1)}>"
            members.append(TableMember(to_arrow(each, name), options, spool))
        else:
            members += _members_at(Path(each), options, spool)
    _check_one_meter(members)
    plans = [each.plan for each in members if isinstance(each, TableMember)]
    ambiguities = next(filter(None, (plan.ambiguities for plan in plans)), [])
    if ambiguities and not only_copies:
        raise FlowlabError(" ".join(ambiguities))
    for warning in [*ambiguities, *next(filter(None, (plan.warnings for plan in plans)), [])]:
        log.warning(warning)
    if options.columns and all(isinstance(member, DatasetMember) for member in members):
        raise FlowlabError(
            f"{members[0].name} is a dataset, whose columns have their names. Leave --column out."
        )
    return FlowSource(members, paths, benign)


def _members_at(path: Path, options: ReadOptions, spool: Spool) -> list[Member]:
    if dataset := dataset_at(path):
        return [DatasetMember(dataset, options.ignore)]
    # Read as loose files, its rules would count as flows, and its flows may be copies of the others.
    if inner := min(filter(is_dataset, path.glob("**/[!.]*/")), default=None):
        raise FlowlabError(f"{path} holds the dataset {inner}. Name the datasets or the files themselves.")
    return [TableMember(file, options, spool) for file in table_files([path])]


def _check_one_meter(members: list[Member]) -> None:
    first = members[0]
    for other in members:
        if other.format.meter != first.format.meter:
            raise FlowlabError(
                f"{first.name} ({first.format.meter}) and {other.name} ({other.format.meter}) have different "
                "meters, so their columns differ in meaning. Name the files of one meter only."
            )


def _short_names(members: Sequence[Member]) -> tuple[str, ...]:
    """Datasets get published, so they record no more of their maker's folders than tells namesakes apart."""
    paths = [Path(each.name).resolve() if each.path else Path(each.name) for each in members]
    counts = Counter(path.name for path in paths)
    namesakes = [path for path in paths if counts[path.name] > 1]
    root = os.path.commonpath(namesakes) if namesakes else ""
    return tuple(path.relative_to(root).as_posix() if counts[path.name] > 1 else path.name for path in paths)
