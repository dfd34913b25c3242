"""A sample of the labelled flows: all of a rare class, and equally many of each large one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.features.hashing import random_bits
from flowlab.auditing.features.matrix import Words, matrix_of, words_of
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch

MOST_FLOWS = 1 << 17
_MOST_CELLS = 12_000_000
_ANY_TICKET = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Sample:
    flows: Array  # ascending
    labels: Array
    matrix: Array
    words: list[Words]  # for each feature
    weights: Array  # by class: how many of the source's flows each one here stands for

    @property
    def is_whole(self) -> bool:
        return bool((self.weights <= 1).all())


class _Piece(NamedTuple):
    flows: Array
    labels: Array
    tickets: Array
    features: pa.Table

    def within(self, limits: Array) -> "_Piece":
        rows = np.flatnonzero((self.tickets <= limits[self.labels]) & (self.labels != NO_CLASS))
        return _Piece(self.flows[rows], self.labels[rows], self.tickets[rows], self.features.take(rows))


class Sampler:
    """Each flow draws a random ticket, and each class keeps its lowest, whatever the size of the batches."""

    def __init__(self, feature_names: Sequence[str], class_count: int) -> None:
        self._names = list(feature_names)
        self._room = min(MOST_FLOWS, _MOST_CELLS // max(len(self._names), 1))
        self._sizes = np.zeros(class_count, np.int64)
        self._limits = np.full(class_count, _ANY_TICKET, np.uint64)
        self._pieces: list[_Piece] = []

    def add(self, batch: Batch, labels: Array) -> None:
        self._sizes += np.bincount(labels[labels != NO_CLASS], minlength=len(self._sizes))
        flows = batch.offset + np.arange(len(batch))
        tickets = random_bits(-1 - flows)  # the forest draws on those of `flows`
        piece = _Piece(flows, labels, tickets, batch.table.select(self._names)).within(self._limits)
        self._pieces += [piece] if len(piece.flows) else []
        if sum(len(each.flows) for each in self._pieces) > 1.25 * self._room:
            self._thin_out()

    def finish(self) -> Sample:
        self._thin_out()
        flows, labels = self._joined("flows"), self._joined("labels")
        matrix, start = np.empty((len(self._names), len(flows))), 0
        words: list[Words] = [{} for _ in self._names]
        while self._pieces:
            piece = self._pieces.pop(0)
            matrix[:, start : start + len(piece.flows)] = matrix_of(piece.features, self._names)
            start += len(piece.flows)
            for known, name in zip(words, self._names, strict=True):
                known |= words_of(piece.features, name)
        kept = np.bincount(labels, minlength=len(self._sizes))
        return Sample(flows, labels, matrix, words, self._sizes / np.maximum(kept, 1))

    def _joined(self, field: str) -> Array:
        return np.concatenate([getattr(piece, field) for piece in self._pieces] or [np.zeros(0, np.int32)])

    def _thin_out(self) -> None:
        if self._sizes.sum() <= self._room:
            return
        labels, tickets, quota = self._joined("labels"), self._joined("tickets"), self._quota()
        counts = np.bincount(labels)
        crowded = np.flatnonzero(counts > quota)
        starts = np.cumsum(counts) - counts
        self._limits[crowded] = tickets[np.lexsort([tickets, labels])][starts[crowded] + quota - 1]
        pieces, self._pieces = self._pieces[::-1], []
        while pieces:  # one at a time, so that the sample is never held twice
            piece = pieces.pop().within(self._limits)
            self._pieces += [piece] if len(piece.flows) else []

    def _quota(self) -> int:
        """The most flows of one class with which all classes fit."""
        sizes = np.sort(self._sizes)
        left_by_smaller = self._room - (np.cumsum(sizes) - sizes)
        return max(1, int((left_by_smaller // np.arange(len(sizes), 0, -1)).max()))
