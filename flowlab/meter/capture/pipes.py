"""Waits for a pipe, but never for long."""

import select
import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase

DELAY = 0.02  # seconds for which bytes that have arrived wait for others
BEAT = 0.25  # seconds between reports of a silence
_CAPACITY = 2**20  # the most that Linux grants by default


def widen(pipe: BufferedIOBase) -> None:
    """So that the writer can go on while a chunk is being worked on."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe.fileno(), fcntl.F_SETPIPE_SZ, _CAPACITY)


def silences(pipe: BufferedIOBase) -> Iterator[None]:
    """Yields until there is something to read; or just once, where that cannot be asked."""
    wait = DELAY
    try:
        while not select.select([pipe], [], [], wait)[0]:
            yield
            wait = BEAT
    except (OSError, ValueError):  # as on Windows
        yield
