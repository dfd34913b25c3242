"""Memory that is reused, because fresh pages cost more than the work done in them."""

import threading
import weakref
from collections import deque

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


class _Loan(weakref.ref[Array]):
    """Reports an array's end with no Python code, in which an interrupt would be ignored."""

    block: Array


class _LentBlock(Array):
    loan: _Loan  # must last as long as the array


class Recycler(threading.local):
    """Arrays that pass between threads. Their memory comes back once nothing refers to them."""

    def __init__(self, dtype: np.dtype, *, keep: int = 32) -> None:
        self._dtype = dtype
        self._free: deque[_Loan] = deque(maxlen=keep)

    def take(self, size: int) -> Array:
        needed = size * self._dtype.itemsize
        block = self._free.pop().block if self._free else None
        if block is None or len(block) < needed:
            block = np.empty(needed + needed // 4, np.uint8)
        lent = block.view(_LentBlock)
        array: Array = np.frombuffer(lent.data, self._dtype, size)  # every view of it keeps it alive
        lent.loan = _Loan(array, self._free.append)
        lent.loan.block = block
        return array


def grown(array: Array, used: int, needed: int) -> Array:
    """The array, or a larger one that starts with its first `used` elements."""
    if needed <= len(array):
        return array
    # Untouched pages cost nothing, and long strides keep the copy from doubling the peak.
    stride = 24 if array.nbytes < 2**26 else 2
    larger = np.empty(max(needed, len(array) * stride), array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def joined(*arrays: Array) -> Array:
    """`numpy.concatenate` for records, which it would copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)
