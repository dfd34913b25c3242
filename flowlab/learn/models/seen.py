"""The rows that shaped a model or scored it, remembered by the fingerprints of their features."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array


class Seen(NamedTuple):
    """Each is sorted."""

    train: Array
    validation: Array
    test: Array


class Fingerprints:
    """Collects them in one growing buffer, as joining millions of them would take twice the memory."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, fingerprints: Array) -> None:
        self._bytes += fingerprints.tobytes()

    def sorted(self) -> Array:
        every = np.frombuffer(self._bytes, np.uint64)
        every.sort()
        return every


def among(fingerprints: Array, known: Iterable[Array]) -> Array:
    """Whether each is in any of these sorted arrays."""
    order = np.argsort(fingerprints)  # searches in order stay in the cache
    ordered, found = fingerprints[order], np.zeros(len(fingerprints), np.bool_)
    for each in filter(len, known):
        found[order] |= each.take(np.searchsorted(each, ordered), mode="clip") == ordered
    return found
