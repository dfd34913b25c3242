"""What each feature holds, and a fingerprint of every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import EXAMPLES
from flowlab.auditing.features.hashing import add_to_hashes
from flowlab.auditing.features.matrix import fill
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch


@dataclass(frozen=True)
class Profile:
    """Of successive flows. Every sequence has an entry for each feature."""

    first_row: pa.Table
    lowest: Array  # NaN if any value is
    highest: Array
    non_finite: Array
    first_non_finite: list[list[int]]  # a few flows
    non_finite_flows: int

    def followed_by(self, later: "Profile") -> "Profile":
        firsts = zip(self.first_non_finite, later.first_non_finite, strict=True)
        return Profile(
            self.first_row,
            np.minimum(self.lowest, later.lowest),
            np.maximum(self.highest, later.highest),
            self.non_finite + later.non_finite,
            [(ours + theirs)[:EXAMPLES] for ours, theirs in firsts],
            self.non_finite_flows + later.non_finite_flows,
        )


def profile_of(batch: Batch, names: Sequence[str]) -> tuple[Profile, Array]:
    """Also 64 bits for each row, which are equal where all features are."""
    lowest, highest = np.empty((2, len(names)))
    counts, is_broken = np.zeros(len(names), np.int64), np.zeros(len(batch), np.bool_)
    firsts: list[list[int]] = [[] for _ in names]
    fingerprints, values = np.zeros(len(batch), np.uint64), np.empty(len(batch))
    for feature, name in enumerate(names):  # a column at a time stays in the processor's cache
        fill(values, batch.table[name])
        add_to_hashes(values, fingerprints)
        lowest[feature], highest[feature] = low, high = values.min(), values.max()
        if not (isfinite(low) and isfinite(high)):
            rows = np.flatnonzero(~np.isfinite(values))
            counts[feature], firsts[feature] = len(rows), (batch.offset + rows[:EXAMPLES]).tolist()
            is_broken[rows] = True
    first_row = batch.table.slice(0, 1)
    return Profile(first_row, lowest, highest, counts, firsts, int(is_broken.sum())), fingerprints
