"""A source becomes a dataset with new labels, part by part."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.paths import StrPath
from flowlab.dataset.manifest import Manifest, read_manifest
from flowlab.dataset.parts import Part, write_part
from flowlab.dataset.stored import PartReader, complete_parts, open_dataset, part_place, time_resolution_ns
from flowlab.kernels import arrow
from flowlab.labels.engine.apply import Labelled, label_table
from flowlab.labels.engine.tally import Tally
from flowlab.labels.language.pack import Pack
from flowlab.tables.options import ReadOptions

_ROWS_PER_PART = 1 << 17
_VERSIONS = ("format_version", "flowlab_version")


class Labeller(NamedTuple):
    """Writes labelled parts into the dataset at `folder`."""

    folder: Path
    pack: Pack | None
    attempted: str

    def label(self, table: pa.Table, resolution: int) -> Labelled:
        return label_table(table, self.pack, self.attempted, time_resolution_ns=resolution)


Batch = Callable[[Labeller], tuple[Part, Tally]]  # labels and writes one part


@dataclass(frozen=True)
class Batches:
    batches: list[Batch]
    column_names: list[str]
    provenance: Manifest  # what the new manifest inherits
    dropped: dict[str, int]  # flows that earlier labellings left out, by rule


def dataset_batches(folder: Path) -> Batches:
    """One of our datasets keeps its parts, and everything that its manifest says of the captures."""
    folder, manifest = open_dataset(folder)
    parts = complete_parts(folder, manifest)
    batches: list[Batch] = [partial(_relabel_part, folder, part, manifest) for part in parts]
    names = PartReader(folder).schema(parts[0]).names
    provenance = {key: value for key, value in manifest.items() if key not in _VERSIONS}
    return Batches(batches, names, provenance, manifest.get("dropped", {}))


def _relabel_part(folder: Path, part: Part, manifest: Manifest, labeller: Labeller) -> tuple[Part, Tally]:
    place, resolution = part_place(folder, part), time_resolution_ns(folder, manifest, part)
    return _label_rows(PartReader(folder).read(part, coded=True), place, resolution, labeller)


def _label_rows(
    table: pa.Table, place: tuple[int, int], resolution: int, labeller: Labeller
) -> tuple[Part, Tally]:
    table, tally = labeller.label(table, resolution)
    return write_part(labeller.folder, table, *place), tally


def _opened(contents: pa.Buffer) -> pq.ParquetFile:
    """Columns that were stored as codes are read as codes, and so are stored that way again."""
    metadata = pq.read_metadata(pa.BufferReader(contents))
    columns = (metadata.row_group(0).column(index) for index in range(metadata.num_columns))
    coded = [each.path_in_schema for each in columns if each.has_dictionary_page] if metadata.num_rows else []
    return pq.ParquetFile(pa.BufferReader(contents), metadata=metadata, read_dictionary=coded)


def source_batches(paths: list[Path], options: ReadOptions) -> Batches:
    """Other tools' files, or several datasets. Each row remembers its file and its place there."""
    from flowlab.sources.source import open_source  # loads pandas, which one dataset does not need

    source = open_source(paths, options)
    names = [_short_name(file) for file in source.files]
    files = np.repeat(np.arange(len(names)), source.file_sizes)
    places = {
        "source_file": arrow.from_codes(files, names),
        "source_row": source.row_numbers.astype(np.int64),
    }
    table = _with_columns(_with_flow_ids(source.table, files), places)
    provenance = {
        "settings": {},
        "source": source.provenance(),
        "inputs": [
            {"name": names[file], "rows": rows, "time_resolution_ns": resolution}
            for file, rows, resolution in source.stretches
        ],
    }
    dropped: dict[str, int] = {}
    for file in map(Path, source.files):
        for rule, count in read_manifest(file).get("dropped", {}).items() if file.is_dir() else ():
            dropped[rule] = dropped.get(rule, 0) + count
    batches = list(_slices(table, source.stretches))
    return Batches(batches, table.schema.names, provenance, dropped)


def _short_name(file: StrPath) -> str:
    """Datasets get published, so they do not record the folders of their maker."""
    return Path(file).resolve().name


def _slices(table: pa.Table, stretches: Iterable[tuple[int, int, int]]) -> Iterator[Batch]:
    """An empty file still gives a part, so that an empty dataset has its columns."""
    start = 0
    for stream, (_, size, resolution) in enumerate(stretches):
        for number, offset in enumerate(range(0, max(size, 1), _ROWS_PER_PART)):
            rows = table.slice(start + offset, min(_ROWS_PER_PART, size - offset))
            yield partial(_label_rows, rows, (stream, number), resolution)
        start += size


def _with_flow_ids(table: pa.Table, files: np.ndarray) -> pa.Table:
    """Keep ids that are unique numbers. Otherwise count the rows, and keep the old ids beside the new."""
    names = table.schema.names
    is_numbered = "flow_id" in names and table["flow_id"].type == pa.int64()
    if is_numbered and len(table["flow_id"].drop_null().unique()) == len(table):
        return table
    ids = np.arange(1, len(table) + 1)
    new = {"source_flow_id": table["flow_id"]} if "flow_id" in names else {}
    if "connection_id" in names and not table["connection_id"].null_count:
        codes = table["connection_id"].combine_chunks().dictionary_encode().indices.to_numpy()
        _, firsts, connections = np.unique(files * len(table) + codes, return_index=True, return_inverse=True)
        new["connection_id"] = ids[firsts][connections]
    others = table.select([name for name in names if name != "flow_id"])
    return _with_columns(others, new).add_column(0, "flow_id", [ids])


def _with_columns(table: pa.Table, columns: dict[str, pa.Array | np.ndarray]) -> pa.Table:
    return pa.table({**dict(zip(table.schema.names, table.columns, strict=True)), **columns})
