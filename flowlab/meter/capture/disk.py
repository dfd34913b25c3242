"""Reads from the page cache what it holds, and the rest straight from the disk.

Filling the cache costs the kernel more than decoding costs us, and a large capture is read only once.
"""

import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

from flowlab.kernels.compiled import Array

_PAGE = 4096
SMALLEST_DIRECT_READ = 2**20  # shorter reads gain more from the kernel's reading ahead
_CAN_READ_DIRECTLY = all(hasattr(os, name) for name in ("O_DIRECT", "RWF_NOWAIT", "posix_fadvise"))


def read_range(path: Path, offset: int, room: Array) -> int:
    """Fills the room unless the file ends first. Returns the number of bytes."""
    count = _read_uncached(path, offset, room) if len(room) >= SMALLEST_DIRECT_READ else 0
    if count < len(room):
        with FileIO(path) as file:
            file.seek(offset + count)
            while count < len(room) and (more := file.readinto(room.data[count:])):
                count += more
    return count


def _read_uncached(path: Path, offset: int, room: Array) -> int:
    """Reads nothing if the range is cached, or if the file system cannot tell or cannot read directly."""
    size = len(room) // _PAGE * _PAGE
    last_page, count = (offset + size) // _PAGE * _PAGE - _PAGE, 0
    if _CAN_READ_DIRECTLY:
        with suppress(OSError), FileIO(path) as file:
            if not _is_cached(file, last_page):
                with FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_DIRECT)) as direct:
                    count = os.preadv(direct.fileno(), [room.data[:size]], offset)
                # Asking fetched that page, which would pass for the whole range next time.
                os.posix_fadvise(file.fileno(), last_page, _PAGE, os.POSIX_FADV_DONTNEED)
    return count


def _is_cached(file: FileIO, offset: int) -> bool:
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)  # or asking would start reading ahead
    try:
        os.preadv(file.fileno(), [bytearray(1)], offset, os.RWF_NOWAIT)
    except BlockingIOError:
        return False
    return True
