"""A sample of the labelled flows: all of a rare class, and about equally many of each large one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowlab.auditing.classes import NO_CLASS, StoredLabels
from flowlab.auditing.features.profile import Words, matrix_of, words_of
from flowlab.base.hashing import hashed
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch

MOST_FLOWS = 1 << 17
_MOST_CELLS = 12_000_000


class LabelledSample(NamedTuple):
    flows: Array  # ascending
    labels: Array
    matrix: Array
    words: dict[str, Words]  # for the features that hold text
    weights: Array  # by class: how many of the source's flows each one here stands for

    @property
    def is_whole(self) -> bool:
        return bool((self.weights <= 1).all())

    def largest_classes(self, sizes: Mapping[int, int], most: int) -> list[int]:
        """Of those that it holds, by their `sizes` in the source."""
        return sorted(np.unique(self.labels).tolist(), key=lambda label: -sizes[label])[:most]


def sampling_weights(labels: StoredLabels, row_count: int, feature_count: int) -> Array:
    """By class. Where only a pack gives the classes, their sizes are not known yet, and all fare alike."""
    room = min(MOST_FLOWS, _MOST_CELLS // max(feature_count, 1))
    if not labels.sizes.any():
        return np.full(len(labels.sizes), max(row_count / room, 1))
    sizes = np.sort(labels.sizes)
    left_by_smaller = room - (np.cumsum(sizes) - sizes)
    quota = max(1, (left_by_smaller // np.arange(len(sizes), 0, -1)).max())  # the most with which all fit
    weights: Array = np.maximum(labels.sizes / quota, 1)
    return weights


def sample_of(batch: Batch, labels: Array, names: Sequence[str], weights: Array) -> LabelledSample:
    """A flow's luck depends on its number alone, and so not on how the source is cut into batches."""
    flows = batch.offset + np.arange(len(batch))
    luck = hashed(hashed(flows + 1)) / 2.0**64  # hashing once leaves a trace of the order
    rows = np.flatnonzero((luck * weights[labels] <= 1) & (labels != NO_CLASS))
    features = batch.table.select(names).take(rows)
    return LabelledSample(
        flows[rows], labels[rows], matrix_of(features, names), words_of(features, names), weights
    )


def joined(samples: Sequence[LabelledSample]) -> LabelledSample:
    flows, labels, matrices, words, weights = zip(*samples, strict=True)
    all_words = {name: {key: word for each in words for key, word in each[name].items()} for name in words[0]}
    return LabelledSample(np.hstack(flows), np.hstack(labels), np.hstack(matrices), all_words, weights[0])
