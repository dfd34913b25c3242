"""The one way to open DuckDB, whose defaults download extensions, take most memory and spill into `.tmp`."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import job_count
from flowlab.base.paths import StrPath

if TYPE_CHECKING:
    import duckdb

Database: TypeAlias = "duckdb.DuckDBPyConnection"

MEMORY = 600 * 10**6
_MEMORY_PER_THREAD = 125 * 10**6  # the least that DuckDB's manual allows


@contextmanager
def database(memory: int = MEMORY, *, keep_order: bool = True, jobs: int | None = None) -> Iterator[Database]:
    """An empty database that holds about `memory` bytes, and spills the rest into a folder under TMPDIR.

    Without `keep_order`, rows come in any order unless a query sorts them, which takes less memory.
    A sort runs out of memory at some size, which is the larger the fewer `jobs` share it.
    """
    threads = max(1, min(job_count(jobs), memory // _MEMORY_PER_THREAD))
    with (
        tempfile.TemporaryDirectory(prefix="flowlab-") as spill,
        _explaining(memory),
        _connect(memory, threads, spill, keep_order=keep_order) as connection,
    ):
        yield connection


@contextmanager
def block_database() -> Iterator[Database]:
    """For a query on one block of rows. It runs on the caller's thread, keeps order and never spills."""
    with _explaining(MEMORY), _shared().cursor() as cursor:
        yield cursor


@cache
def _shared() -> Database:
    """Connecting takes as long as parsing a small file."""
    return _connect(MEMORY, threads=1, spill="", keep_order=True)


def _connect(memory: int, threads: int, spill: str, *, keep_order: bool) -> Database:
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,  # or a table's name could mean a Python variable
            "memory_limit": f"{memory}B",
            "threads": threads,
            "temp_directory": spill,
            "preserve_insertion_order": keep_order,
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


@contextmanager
def _explaining(memory: int) -> Iterator[None]:
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError, RuntimeError) as error:  # Arrow's readers pass it on as an OSError
        message, folder = str(error), tempfile.gettempdir()
        if message.startswith(("Query interrupted", "INTERRUPT Error")):
            raise KeyboardInterrupt from None
        if "max_temp_directory_size" in message or ("Could not write file" in message and folder in message):
            raise _no_room("it is full") from None
        if "Out of Memory Error" in message:
            raise FlowlabError(
                f"Out of memory in a step that may use {memory // 10**6} MB. Try --jobs 1, or fewer columns."
            ) from None
        raise


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _no_room(os.strerror(error.errno) if error.errno else str(error)) from None


def _no_room(reason: str | None) -> FlowlabError:
    return FlowlabError(
        f"{tempfile.gettempdir()} cannot hold the temporary files ({reason}). "
        "Set TMPDIR to a folder on a larger disk."
    )


def quoted(name: str) -> str:
    """A column's name in a query. DuckDB ignores its case. Values go in as parameters instead."""
    return '"' + name.replace('"', '""') + '"'


def exact_path(path: StrPath) -> str:
    """DuckDB takes a path as a pattern, or as an address if it starts like one. Pass this as a parameter."""
    return glob.escape(str(Path(path).absolute()))


def literal(text: str) -> str:
    """Text in a query, where a parameter cannot stand."""
    return "'" + text.replace("'", "''") + "'"
