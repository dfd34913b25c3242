"""Arrays whose memory goes back to the system bit by bit. Without that, a sweep would hold packets twice."""

import mmap
from collections import Counter
from contextlib import suppress

import numpy as np

from flowlab.kernels.compiled import Array

_HUGE_PAGE = 2**21
_SMALLEST = 4 * _HUGE_PAGE  # for less, memory that malloc has used before is quicker


class _Pages(mmap.mmap):
    spent: Counter[int]  # bytes, by huge page


def releasable(size: int, dtype: np.dtype) -> Array:
    """As `numpy.empty`."""
    needed = size * dtype.itemsize
    if needed >= _SMALLEST and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages = _Pages(-1, needed + -needed % _HUGE_PAGE, mmap.MAP_PRIVATE)
            pages.spent = Counter()
            pages.madvise(mmap.MADV_HUGEPAGE)
            return np.ndarray(size, dtype, pages)
    return np.empty(size, dtype)


def release(part: Array) -> None:
    """Nothing will read this slice again. Say so only once, or its neighbours' contents may go with it."""
    whole = part.base
    if isinstance(whole, np.ndarray) and isinstance(pages := whole.base, _Pages):
        start = part.ctypes.data - whole.ctypes.data
        stop = start + part.nbytes
        for page in range(start - start % _HUGE_PAGE, stop, _HUGE_PAGE):
            pages.spent[page] += min(stop, page + _HUGE_PAGE) - max(start, page)
            if pages.spent[page] == _HUGE_PAGE:
                pages.madvise(mmap.MADV_DONTNEED, page, _HUGE_PAGE)
