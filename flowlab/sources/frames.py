"""Tables in memory: pandas and Polars DataFrames, and Arrow tables."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.tables.files import TableFile


@runtime_checkable
class Frame(Protocol):
    """Anything that hands over its rows by Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class FrameFile(TableFile):
    contents: bytes = b""

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        yield io.BytesIO(self.contents)


def frame_file(frame: Frame, name: str) -> TableFile:
    sink = io.BytesIO()
    try:
        pq.write_table(pa.table(frame), sink)
    except (pa.ArrowException, ValueError) as error:
        raise FlowlabError(
            f"{name} cannot be read ({error}). Give each column one name and one type."
        ) from error
    return FrameFile(Path(name), name, sink.getvalue())
