"""A sample of the labelled flows: all of a rare class, and equally many of each large one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.features.profile import Words, matrix_of, words_of
from flowlab.base.hashing import hashed
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch

MOST_FLOWS = 1 << 17
_MOST_CELLS = 12_000_000
_ANY_TICKET = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class LabelledSample:
    flows: Array  # ascending
    labels: Array
    matrix: Array
    words: list[Words]  # for each feature
    weights: Array  # by class: how many of the source's flows each one here stands for

    @property
    def is_whole(self) -> bool:
        return bool((self.weights <= 1).all())


class Draw(NamedTuple):
    """Flows whose tickets may win them a place in the sample."""

    flows: Array
    labels: Array
    tickets: Array
    matrix: Array

    def within(self, limits: Array) -> "Draw":
        rows = np.flatnonzero(self.tickets <= limits[self.labels])
        return Draw._make(each.take(rows, axis=-1) for each in self)


class StreamSampler:
    """Each flow draws a random ticket, and each class keeps its lowest, whatever the size of the batches."""

    def __init__(self, feature_names: Sequence[str], class_count: int) -> None:
        self._names = list(feature_names)
        self._room = min(MOST_FLOWS, _MOST_CELLS // max(len(self._names), 1))
        self._sizes = np.zeros(class_count, np.int64)
        self._limits = np.full(class_count, _ANY_TICKET, np.uint64)
        self._pieces: list[Draw] = []
        self._held = 0
        self._words: dict[str, Words] = {name: {} for name in self._names}

    def draw(self, batch: Batch, labels: Array) -> Draw:
        """Any thread may call this. Limits only fall, so one that is out of date does no harm."""
        flows = batch.offset + np.arange(len(batch))
        tickets = hashed(hashed(flows + 1))  # once leaves a trace of the order
        rows = np.flatnonzero((tickets <= self._limits[labels]) & (labels != NO_CLASS))
        features = batch.table.select(self._names).take(rows)
        for name, words in words_of(features, self._names).items():
            self._words[name].update(words)
        return Draw(flows[rows], labels[rows], tickets[rows], matrix_of(features, self._names))

    def add(self, draw: Draw, labels: Array) -> None:
        """In the source's order. `labels` are those of the whole batch."""
        self._sizes += np.bincount(labels[labels != NO_CLASS], minlength=len(self._sizes))
        self._pieces.append(draw)
        self._held += len(draw.flows)
        if self._held > 1.25 * self._room:
            self._thin_out()

    def finish(self) -> LabelledSample:
        self._thin_out()
        flows, labels, matrix = map(self._joined, ("flows", "labels", "matrix"))
        self._pieces.clear()
        kept = np.bincount(labels, minlength=len(self._sizes))
        return LabelledSample(
            flows, labels, matrix, [*self._words.values()], self._sizes / np.maximum(kept, 1)
        )

    def _joined(self, field: str) -> Array:
        return np.concatenate([getattr(piece, field) for piece in self._pieces], axis=-1)

    def _thin_out(self) -> None:
        if self._sizes.sum() <= self._room:
            return
        labels, tickets, quota = self._joined("labels"), self._joined("tickets"), self._quota()
        counts = np.bincount(labels)
        crowded = np.flatnonzero(counts > quota)
        starts = np.cumsum(counts) - counts
        self._limits[crowded] = tickets[np.lexsort([tickets, labels])][starts[crowded] + quota - 1]
        for place, piece in enumerate(self._pieces):  # one at a time, so that the sample is not held twice
            self._pieces[place] = piece.within(self._limits)
        self._held = sum(len(piece.flows) for piece in self._pieces)

    def _quota(self) -> int:
        """The most flows of one class with which all classes fit."""
        sizes = np.sort(self._sizes)
        left_by_smaller = self._room - (np.cumsum(sizes) - sizes)
        return max(1, int((left_by_smaller // np.arange(len(sizes), 0, -1)).max()))
