"""A file or a frame becomes a temporary dataset: each block is parsed once, and written as a part."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from flowlab.base.database import writing_temporary_files
from flowlab.base.errors import FlowlabError
from flowlab.base.progress import Advance, log
from flowlab.base.wording import first_few
from flowlab.dataset.entries import Manifest, Provenance
from flowlab.dataset.manifest import new_manifest
from flowlab.dataset.parts import Part, part_name, write_part
from flowlab.dataset.stored import PartReader
from flowlab.kernels.compiled import Array
from flowlab.schema.classes import is_benign
from flowlab.sources.frames import record_of
from flowlab.sources.opened import (
    Dataset,
    MeterTimeouts,
    PartRows,
    TemporaryFolder,
    as_text,
    common_schema,
    recorded_format,
    with_columns,
)
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.flow_table import FlowTable
from flowlab.tables.formats import FLOWLAB
from flowlab.tables.options import ReadOptions
from flowlab.tables.roles import ADDED, role_of
from flowlab.tables.typed import TypedReader
from flowlab.tables.values import counted

_PLACE = "#place"  # of a row in its block; no tidy name has this mark
_NAMED_LABELS = 4


class OpenTable(FlowTable):
    """Where the columns have our names, those may no longer tell the meter. A record that we left does."""

    def __init__(self, file: TableFile | MemoryTable, options: ReadOptions) -> None:
        super().__init__(file, options)
        self.name = as_text(file)
        self.record = None
        if self.plan.has_our_names and isinstance(self.reader, TypedReader):
            self.record = record_of(self.reader.schema, self.name)
        if self.record:
            self.format = recorded_format(self.record)


class _Kept(NamedTuple):
    part: Part
    read: Callable[[list[str]], pa.Table]
    schema: pa.Schema
    labels: Counter[str]


class ParsedTable(Dataset):
    """Its rows have the numbers that they have in the file, and its columns the types that fit all blocks.

    For a caller who wants all the rows `in_memory` anyway, its parts stay there.
    """

    is_table = True

    def __init__(self, table: OpenTable, advance: Advance, *, in_memory: bool) -> None:
        while True:
            scratch = TemporaryFolder()
            keep = partial(_keep, table, None if in_memory else scratch.path, itertools.count())
            self._blocks: list[tuple[_Kept, int]] = []
            for block in table.blocks(keep):
                self._blocks.append((block.contents, block.first_row))
                advance(len(block.rows))
            if not table.revise():
                break
        kept = [each for each, _ in self._blocks]
        schema = common_schema({each.schema for each in kept}, table.roles)
        super().__init__(scratch.path, _manifest(table, kept), scratch, schema)
        self.name, self.label_title = table.name, table.plan.label_title
        self.path = Path(str(table.file)) if isinstance(table.file, TableFile) else None
        self.format, self.roles = table.format, table.roles
        self.unread, self.faults, self.odd_cells = table.plan.unread, table.faults(), table.odd_cells()
        not_features = table.record["not_features"] if table.record else []
        self.feature_names = [name for name in self.feature_names if name not in not_features]
        for name in self.roles.keys() & not_features:
            role = role_of(name, self.format)
            self.roles[name] = ADDED if role.is_measured and self.roles[name].is_measured else role

    def tasks(self, columns: Collection[str]) -> Iterator[Callable[[], PartRows]]:
        names = [name for name in self.column_names if name in columns]

        def read(kept: _Kept, first_row: int) -> PartRows:
            table = kept.read([*names, _PLACE])
            return PartRows(
                table.select(names), table[_PLACE].to_numpy() + first_row, self.resolution_ns(kept.part)
            )

        return (partial(read, *block) for block in self._blocks)


def _keep(
    table: OpenTable, folder: Path | None, numbers: Iterator[int], rows: pa.Table, places: Array
) -> _Kept:
    labels = counted(rows["label"].drop_null()) if "label" in rows.column_names else Counter()
    placed = with_columns(rows, {_PLACE: places})
    if folder is None:
        part = Part(name=part_name(0, next(numbers)), rows=len(rows), size=0, xxh3_128="")
        return _Kept(part, placed.select, rows.schema, labels)
    try:
        with writing_temporary_files():
            part = write_part(folder, placed, 0, next(numbers))
    except pa.ArrowNotImplementedError as error:
        cure = "Leave it out with --ignore-column."
        raise FlowlabError(f"{table.file} has a column that cannot be stored ({error}). {cure}") from None
    return _Kept(part, partial(PartReader(folder, is_fresh=True).read, part), rows.schema, labels)


def _manifest(table: OpenTable, kept: list[_Kept]) -> Manifest:
    rows = sum(each.part["rows"] for each in kept)
    labels = sum((each.labels for each in kept), Counter[str]())
    source = Provenance(
        meter=table.format.meter,
        timeouts=table.format.timeouts and MeterTimeouts(*table.format.timeouts).stored(),
        time_resolution_ns=table.resolution_ns,
        feature_names=[name for name, role in table.roles.items() if role.is_measured],
        skipped_rows=dict(table.skipped),
    )
    return new_manifest(
        {
            "flows": rows,
            "labels": dict(labels),
            "unlabelled": rows - labels.total(),
            "settings": table.record["settings"] if table.record else {},
            "source": source,
            "inputs": [{"name": table.file.name, "rows": rows}],
            "parts": [each.part for each in kept],
        }
    )


def announce(name: str, tables: list[ParsedTable], benign: Collection[str]) -> None:
    """Say what was taken for what. flowlab's own rows leave nothing to guess."""
    if tables[0].format.meter != FLOWLAB.meter:
        log.info(f"{name}: the meter is {tables[0].format.meter}; {_labels_in_words(tables, benign)}.")
    skipped = sum((Counter(each.manifest["source"]["skipped_rows"]) for each in tables), Counter[str]())
    if skipped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
        log.info(f"Passed over rows that hold no flow: {reasons}.")
    for column in dict.fromkeys(column for each in tables for column in each.odd_cells):
        having = [each for each in tables if column in each.odd_cells]
        count, (_, first) = sum(each.odd_cells[column][0] for each in having), having[0].odd_cells[column]
        fate = "It is" if count == 1 else f"It and {count - 1:,} more of that column are"
        log.warning(f"{having[0].name}, {first}. {fate} read as no value.")


def _labels_in_words(tables: list[ParsedTable], also_benign: Collection[str]) -> str:
    titles = dict.fromkeys(each.label_title for each in tables if each.label_title)
    labels = sorted({label for each in tables for label in each.manifest["labels"]})
    if not titles:
        return "no column holds a label"
    if not labels:
        return "no flow has a label"
    benign = [repr(label) for label in labels if is_benign(label, also_benign)]
    found = f"benign is {first_few(benign, _NAMED_LABELS)}" if benign else "no label read is benign"
    return f"the label is {' or '.join(map(repr, titles))}; {found}"
