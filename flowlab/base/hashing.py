"""64-bit hashes of rows, a column at a time. Stored models hold such hashes, so they must never change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def mix(hashes: NDArray[np.uint64], values: NDArray[Any] | np.uint64) -> None:
    """Add a column of unsigned integers to the hashes, in place."""
    hashes ^= values
    hashes *= ODD
    hashes ^= hashes >> np.uint64(29)


def hashed(first: NDArray[Any], *others: NDArray[Any] | np.uint64) -> NDArray[np.uint64]:
    hashes = np.zeros(len(first), np.uint64)
    for column in (first.astype(np.uint64), *others):
        mix(hashes, column)
    return hashes
