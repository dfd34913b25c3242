"""Arrays within `--memory`. Those that do not fit lie in temporary files, and are used like any other."""

import mmap
import os
import re
import tempfile
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.options import DEFAULT_MEMORY
from flowlab.base.parallel import job_count
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import Scratch

PROGRAM_BYTES = 400_000_000  # Python and the libraries, and pages of temporary files that await eviction
THREAD_BYTES = 150_000_000  # what a thread reads, sorts and measures at a time
SMALL_ARRAY = 2**25  # bytes; a working array up to this size is part of its thread's share

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {f"{letter}i": 1024**power for power, letter in enumerate("kmgt", 1)}
_SMALLEST_FILE, _HUGE_PAGE, _ALIGNMENT = 2**24, 2**21, 64
_EVICTION_SECONDS = 0.02
_in_use: ContextVar["Storage | None"] = ContextVar("storage", default=None)


def parse_size(size: str | float) -> int:
    """Bytes, from a number of them or from text such as `2GB` and `1.5 GiB`."""
    if isinstance(size, int | float) and size >= 1:
        return int(size)
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([kmgt]i?|(?=b))b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise FlowlabError(f"--memory is {size!r}; give a size with its unit, such as 2GB or 800MB.")
    return int(float(match[1]) * _UNITS[match[2]])


class Storage:
    """One for a whole build. Any thread may take arrays, and they come back when nothing refers to them."""

    def __init__(
        self, memory: str | float = DEFAULT_MEMORY, jobs: int | None = None, folder: Path | None = None
    ) -> None:
        self.memory = parse_size(memory)
        spare = self.memory - PROGRAM_BYTES
        self.threads = max(1, min(job_count(jobs), int(0.8 * spare) // THREAD_BYTES))
        self.folder = folder
        self._allowance = spare - self.threads * THREAD_BYTES
        self._taken = 0
        self._loans: dict[int, tuple[weakref.ref[Array], int]] = {}
        self._returned: deque[weakref.ref[Array]] = deque()
        self._files: list[weakref.ref[mmap.mmap]] = []
        self._filled = 0  # of the latest file
        self._lock = threading.Lock()

    @property
    def bytes_on_disk(self) -> int:
        return sum(len(file) for each in self._files if (file := each()))

    def lasting(self, size: int, dtype: np.dtype | type) -> Array:
        """An array that waits for later. These leave a quarter of the memory to the working ones."""
        return self._take(size, np.dtype(dtype), self._allowance * 3 // 4)

    def working(self, size: int, dtype: np.dtype | type) -> Array:
        """An array for the task at hand."""
        if size * np.dtype(dtype).itemsize <= SMALL_ARRAY:
            return np.empty(size, dtype)
        return self._take(size, np.dtype(dtype), self._allowance)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this block, every `WorkSpace` takes its large arrays from here."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def _take(self, size: int, dtype: np.dtype, limit: int) -> Array:
        needed = size * dtype.itemsize
        with self._lock:
            while self._returned:
                self._taken -= self._loans.pop(id(self._returned.pop()))[1]
            if needed and self._taken + needed > limit:
                return self._on_disk(size, dtype)
            array = _in_memory(size, dtype)
            loan = weakref.ref(array, self._returned.append)
            self._loans[id(loan)], self._taken = (loan, needed), self._taken + needed
            return array

    def _on_disk(self, size: int, dtype: np.dtype) -> Array:
        """Arrays share files, and files grow with the total, since each one that is in use stays open."""
        needed = -(-size * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
        file = self._files[-1]() if self._files else None
        if file is None or self._filled + needed > len(file):
            file = _mapped_file(max(needed, _SMALLEST_FILE, self.bytes_on_disk // 8), self.folder)
            self._files = [*(each for each in self._files if each()), weakref.ref(file)]
            self._filled = 0
        self._filled += needed
        return np.frombuffer(file, dtype, size, self._filled - needed)


class WorkSpace(Scratch):
    """Scratch space that grows with a flow's packets, of which there may be hundreds of millions."""

    def take(self, size: int) -> Array:
        storage = _in_use.get()
        if storage and size * self._array.itemsize > SMALL_ARRAY:
            return storage.working(size, self._array.dtype)
        return super().take(size)


def _in_memory(size: int, dtype: np.dtype) -> Array:
    """A large array gets pages of its own. Linux's allocator would keep them after the array is gone."""
    if size * dtype.itemsize < 2 * _HUGE_PAGE or not hasattr(mmap, "MADV_HUGEPAGE"):
        return np.empty(size, dtype)
    pages = mmap.mmap(-1, -(-size * dtype.itemsize // _HUGE_PAGE) * _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(OSError):  # a kernel may be built without them
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype, size)


def _mapped_file(size: int, folder: Path | None) -> mmap.mmap:
    """The file has no name, so it is gone however the program ends."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            # The space is claimed now: to run out of it while writing to memory would kill the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.writelines(bytes(_SMALLEST_FILE) for _ in range(0, size, _SMALLEST_FILE))
                file.flush()
            mapped = mmap.mmap(file.fileno(), size)
    except OSError as error:
        where = folder.parent if folder else f"{tempfile.gettempdir()} (set by TMPDIR)"
        raise FlowlabError(
            f"The open flows need more than --memory, and {where} has no room for another "
            f"{size / 1e6:,.0f} MB of them ({error.strerror}). Free some space there, or raise --memory."
        ) from error
    if hasattr(mmap, "MADV_DONTNEED"):
        threading.Thread(target=_keep_evicting, args=[weakref.ref(mapped)], daemon=True).start()
    return mapped


def _keep_evicting(file: weakref.ref[mmap.mmap]) -> None:
    """Hand the pages that were touched back to the system's file cache, which keeps their contents."""
    while mapped := file():
        mapped.madvise(mmap.MADV_DONTNEED)
        del mapped
        time.sleep(_EVICTION_SECONDS)
