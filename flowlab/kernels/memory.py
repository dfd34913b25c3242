"""Memory that is reused, because fresh pages cost more than the work done in them."""

import threading

import numpy as np

from flowlab.kernels.compiled import Array

_PAGE = 4096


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


def joined(*arrays: Array) -> Array:
    """`numpy.concatenate` for records, which it would copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)
