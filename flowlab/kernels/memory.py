"""Memory that is reused, because fresh pages cost more than the work done in them."""

import threading
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from flowlab.kernels.compiled import Array

_PAGE = 4096
_SMALLEST_RECYCLED = 2**19  # bytes; the allocator keeps smaller blocks by itself
_spare_blocks: deque[Array] = deque(maxlen=16)


def page_aligned(size: int) -> Array:
    """Bytes to read a file into. Some processors copy four times slower to where malloc would put them."""
    block = np.empty(size + _PAGE, np.uint8)
    return block[-block.ctypes.data % _PAGE :][:size]


class Scratch(threading.local):
    """One array per thread. Its contents last until that thread takes it again."""

    def __init__(self, dtype: np.dtype | type) -> None:
        self._array: Array = np.empty(0, dtype)

    def take(self, size: int) -> Array:
        if len(self._array) < size:
            self._array = page_aligned((size + size // 4) * self._array.itemsize).view(self._array.dtype)
        return self._array[:size]


def recycled(size: int, dtype: np.dtype) -> Array:
    """As `numpy.empty`, for arrays of like sizes that pass between threads and do not live long."""
    needed = size * dtype.itemsize
    if needed < _SMALLEST_RECYCLED:
        return np.empty(size, dtype)
    block = np.empty(0, np.uint8)
    with suppress(IndexError):
        block = _spare_blocks.pop()
    if not needed <= len(block) <= 2 * needed:
        block = np.empty(needed + needed // 8, np.uint8)
    array = np.frombuffer(block.data, dtype, size)  # every view of it keeps it alive
    weakref.finalize(array, _spare_blocks.append, block)
    return array


def joined(*arrays: Array) -> Array:
    """`numpy.concatenate` for records, which it would copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)
