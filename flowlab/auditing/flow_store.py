"""Who, when and with what label: the few columns that checks go over again and again, in temporary files.

There is a Parquet file for each batch of the source. Rules are tried on one such block at a time, and DuckDB
counts over all of them as the table `flows`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.arrow import from_numpy
from flowlab.base.database import Database, exact_path, writing_temporary_files
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import progress
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.clauses import Window
from flowlab.sources.flow_source import Batch

T = TypeVar("T")

# Every block has these, null where the source does not. Times are nanoseconds.
IDENTITY = {
    "src_ip": pa.string(),
    "src_port": pa.int32(),
    "dst_ip": pa.string(),
    "dst_port": pa.int32(),
    "protocol": pa.int32(),
    "start_time": pa.int64(),
}
NO_TIME = np.iinfo(np.int64).min

_ASCENDING = ("flow", "row_number", "start_time")
# Their ranges let queries skip blocks.
_MOSTLY_CONSTANT = ("outcome", "overrun", "missed_by", "is_contested", "broken")


class BlockFile(NamedTuple):
    path: Path
    offset: int  # how many flows come before
    size: int
    span: tuple[int, int]  # the first and last instant at which any of its flows may have started
    resolution_ns: int
    source_columns: tuple[tuple[str, str], ...]  # each one's name in the file, and in the source


class FlowBlock:
    """`block["stored"]` is a column that the audit added, and `flows` is what rules test."""

    def __init__(self, file: BlockFile) -> None:
        self.file = file
        self._parquet = pq.ParquetFile(pa.BufferReader(file.path.read_bytes()))
        self._arrays: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            self._arrays[name] = self.table([name])[name].to_numpy()
        return self._arrays[name]

    def table(self, names: Collection[str] | None = None) -> pa.Table:
        return self._parquet.read(names, use_threads=False)

    @cached_property
    def flows(self) -> Flows:
        names = dict(self.file.source_columns)
        return Flows(self.table(list(names)).rename_columns(list(names.values())), self.file.resolution_ns)

    @cached_property
    def times(self) -> Array:
        times: Array = self.table(["start_time"])["start_time"].fill_null(NO_TIME).to_numpy()
        return times


class FlowStore:
    """`tested` are the source's columns that rules need."""

    def __init__(self, folder: Path, tested: Collection[str]) -> None:
        self._folder = folder
        self.files: list[BlockFile] = []
        # A user's name for a column could be one of the audit's own.
        self._names_in_files = {name: f"tested_{number}" for number, name in enumerate(sorted(tested))}
        self._names_in_files |= {name: name for name in IDENTITY}

    def write(self, batch: Batch, added: Mapping[str, Array | pa.Array]) -> BlockFile:
        """Any thread may call this. The caller appends the results to `files`, in the source's order."""
        names = {
            kept: name for name, kept in self._names_in_files.items() if name in batch.table.column_names
        }
        columns = {
            "flow": batch.offset + np.arange(len(batch)),
            "file": np.full(len(batch), batch.file, np.int32),
            "row_number": batch.rows.astype(np.int64),
            **{name: pa.nulls(len(batch), kind) for name, kind in IDENTITY.items()},
            **{kept: batch.table[name] for kept, name in names.items()},
            **added,
        }
        columns |= {name: columns[name].cast(kind, safe=False) for name, kind in IDENTITY.items()}
        path = self._folder / f"{batch.offset}.parquet"
        _write(columns, path)
        span = Flows(batch.table, batch.resolution_ns).span
        return BlockFile(path, batch.offset, len(batch), span, batch.resolution_ns, tuple(names.items()))

    def replace_column(self, block: FlowBlock, name: str, values: Array) -> None:
        table = block.table()
        _write({**dict(zip(table.column_names, table.columns, strict=True)), name: values}, block.file.path)

    def show_to(self, database: Database) -> None:
        database.execute("SET enable_external_file_cache = false")  # a block may be written again
        paths = [exact_path(file.path) for file in self.files]
        database.read_parquet(paths, hive_partitioning=False).create_view("flows")

    def map(
        self, work: Callable[[FlowBlock], T], doing: str, within: Collection[Window] = (Window(),)
    ) -> Iterator[T]:
        """Work on the blocks in which a flow may start `within` one of some windows, in order."""
        files = [file for file in self.files if any(window.overlaps(*file.span) for window in within)]

        def work_on(file: BlockFile) -> T:
            return work(FlowBlock(file))

        with progress(doing, sum(file.size for file in files)) as advance:
            results = in_order((partial(work_on, file) for file in files), job_count(None))
            for file, result in zip(files, results, strict=True):
                advance(file.size)
                yield result


def _write(columns: Mapping[str, Array | pa.Array | pa.ChunkedArray], path: Path) -> None:
    arrays = {
        name: from_numpy(each) if isinstance(each, np.ndarray) else each for name, each in columns.items()
    }
    with writing_temporary_files():
        pq.write_table(
            pa.table(arrays),
            path,
            compression="lz4",
            write_batch_size=1 << 15,
            use_dictionary=["src_ip", "dst_ip"],
            write_statistics=[*_ASCENDING, *_MOSTLY_CONSTANT],
            column_encoding=dict.fromkeys(_ASCENDING, "DELTA_BINARY_PACKED"),
        )
