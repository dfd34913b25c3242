"""Where parsed columns wait between passes, so that text is parsed only once."""

import io
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import IO, TypeAlias

import pyarrow as pa

from flowlab.tables.database import writing_temporary_files
from flowlab.tables.values import Column

Kept: TypeAlias = Callable[[], Column]  # gives the column back

_IN_MEMORY = 64 * 10**6  # bytes


class Spool:
    """The first columns stay in memory. The rest go into one file without a name, which no crash leaves."""

    def __init__(self) -> None:
        self._room, self._lock = _IN_MEMORY, threading.Lock()

    def keep(self, column: Column, *, in_memory: bool = False) -> Kept:
        """Any thread may call this, and what it returns."""
        with self._lock:
            self._room -= column.nbytes
            stays = in_memory or self._room >= 0
        if stays:  # as a copy, since one column of DuckDB's keeps all the others of its block alive
            copy = pa.chunked_array([pa.concat_arrays([each]) for each in column.chunks], column.type)
            return lambda: copy
        packed, table = pa.BufferOutputStream(), pa.table({"": column})
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(packed, table.schema, options=options) as writer:
            writer.write_table(table)
        with writing_temporary_files(), self._lock:
            offset, size = self._file.seek(0, io.SEEK_END), self._file.write(packed.getvalue())
            self._file.flush()
        return partial(self._read, offset, size)

    def _read(self, offset: int, size: int) -> Column:
        with self._lock:
            self._file.seek(offset)
            packed = self._file.read(size)
        return pa.ipc.open_stream(packed, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()[0]

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="flowlab-")  # noqa: SIM115
        weakref.finalize(self, file.raw.close)  # not the buffer, which a full disk may have left unwritten
        return file
