"""Tests of one feature that pick out a class."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.features.sample import Sample
from flowlab.kernels.compiled import Array

FEWEST_TO_SEPARATE = 30  # flows; a smaller class may fall into a narrow range by chance
MOST_CLASSES = 200  # the search takes time in the square of this
ERRORS_ALLOWED = 0.02  # of the class or of the rest, whichever is smaller: an F1 of about 0.99

_TAILS = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02])  # shares of a class that a range may cut off


class Range(NamedTuple):
    """Of one feature, for one class. NaN counts as the highest value."""

    label: int
    feature: int
    low: float
    high: float

    def flows_in(self, matrix: Array, labels: Array) -> tuple[int, int]:
        """The flows in it that are of the class, and those of other classes."""
        values = matrix[self.feature]
        is_inside = np.isnan(values) if np.isnan(self.low) else ~(values < self.low)
        if not np.isnan(self.high):
            is_inside &= values <= self.high
        caught = np.count_nonzero(is_inside & (labels == self.label))
        return int(caught), int(np.count_nonzero(is_inside & (labels != NO_CLASS)) - caught)


def errors_allowed(label: int, sizes: Mapping[int, int]) -> float:
    return ERRORS_ALLOWED * min(sizes[label], sum(sizes.values()) - sizes[label])


def promising_ranges(sample: Sample, sizes: Mapping[int, int]) -> Iterator[Range]:
    """Those that pass in the sample, or nearly. Only a count of all flows can confirm them."""
    largest, total = sorted(sizes, key=lambda label: -sizes[label])[:MOST_CLASSES], sum(sizes.values())
    examined = [label for label in largest if min(sizes[label], total - sizes[label]) >= FEWEST_TO_SEPARATE]
    if not examined:
        return
    groups = [np.flatnonzero(sample.labels == label) for label in examined]
    groups.append(np.flatnonzero(~np.isin(sample.labels, examined)))
    weights = np.array([sample.weights[sample.labels[rows]].sum() / max(len(rows), 1) for rows in groups])
    allowed = [errors_allowed(label, sizes) * (1 if sample.is_whole else 2) for label in examined]
    for feature, (values, words) in enumerate(zip(sample.matrix, sample.words, strict=True)):
        by_class = [np.sort(values[rows]) for rows in groups]
        lows, highs = np.array([_range_ends(each, bool(words)) for each in by_class[:-1]]).swapaxes(0, 1)
        below = np.array([np.searchsorted(each, lows, "left") for each in by_class])
        up_to = np.array([np.searchsorted(each, highs, "right") for each in by_class])
        for index, label in enumerate(examined):
            # By class, low end and high end.
            inside = (up_to[:, index, None, :] - below[:, index, :, None]) * weights[:, None, None]
            errors = sizes[label] + inside.sum(axis=0) - 2 * inside[index]
            low, high = np.unravel_index(errors.argmin(), errors.shape)
            if errors[low, high] <= allowed[index]:
                yield Range(label, feature, lows[index, low], highs[index, high])


def _range_ends(ordered: Array, is_text: bool) -> tuple[Array, Array]:
    """Words have no order, so their only range is the one word that most of the class may have."""
    cuts = np.array([len(ordered) // 2]) if is_text else (_TAILS * len(ordered)).astype(np.intp)
    return ordered[cuts], ordered[cuts if is_text else -1 - cuts]
