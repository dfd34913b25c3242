"""Waits for a pipe, but never for long."""

import select
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase

DELAY = 0.02  # seconds for which bytes that have arrived wait for others
BEAT = 0.25  # seconds between reports of a silence
_GLANCE = 0.002  # seconds between looks at a pipe that cannot be waited for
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
        while not _is_readable(pipe, wait):
            yield
            wait = BEAT
    except (OSError, ValueError):
        yield


def _is_readable(pipe: BufferedIOBase, seconds: float) -> bool:
    if sys.platform == "win32":  # whose `select` takes only sockets
        import ctypes
        import msvcrt

        handle, waiting = ctypes.c_void_p(msvcrt.get_osfhandle(pipe.fileno())), ctypes.c_ulong()
        for _ in range(round(seconds / _GLANCE)):
            is_open = ctypes.windll.kernel32.PeekNamedPipe(handle, None, 0, None, ctypes.byref(waiting), None)
            if waiting.value or not is_open:
                return True
            time.sleep(_GLANCE)
        return False
    return bool(select.select([pipe], [], [], seconds)[0])
