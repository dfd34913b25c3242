"""What each feature holds, and a fingerprint of every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from flowlab.auditing.audited_flows import EXAMPLES
from flowlab.auditing.features.hashing import row_hashes
from flowlab.auditing.features.matrix import matrix_of, matrix_pieces, value_text, words_of
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch


@dataclass(frozen=True)
class Profile:
    """Of successive flows. Every sequence has an entry for each feature."""

    first_values: list[str]
    lowest: Array  # NaN if any value is
    highest: Array
    non_finite: Array
    first_non_finite: list[list[int]]  # a few flows
    non_finite_flows: int

    def followed_by(self, later: "Profile") -> "Profile":
        firsts = zip(self.first_non_finite, later.first_non_finite, strict=True)
        return Profile(
            self.first_values,
            np.minimum(self.lowest, later.lowest),
            np.maximum(self.highest, later.highest),
            self.non_finite + later.non_finite,
            [(ours + theirs)[:EXAMPLES] for ours, theirs in firsts],
            self.non_finite_flows + later.non_finite_flows,
        )


def profile_of(batch: Batch, names: Sequence[str]) -> tuple[Profile, Array]:
    """Also 64 bits for each row, which are equal where all features are."""
    first = batch.table.slice(0, 1)
    values = zip(names, matrix_of(first, names)[:, 0], strict=True)
    first_values = [value_text(value, words_of(first, name)) for name, value in values]
    fingerprints, profiles = np.empty(len(batch), np.uint64), []
    for rows, matrix in matrix_pieces(batch.table, names):
        fingerprints[rows] = row_hashes(matrix)
        profiles.append(_of_piece(matrix, batch.offset + rows.start, first_values))
    return reduce(Profile.followed_by, profiles), fingerprints


def _of_piece(matrix: Array, offset: int, first_values: list[str]) -> Profile:
    lowest, highest = matrix.min(axis=1), matrix.max(axis=1)
    counts, is_broken = np.zeros(len(matrix), np.int64), np.zeros(matrix.shape[1], np.bool_)
    firsts: list[list[int]] = [[] for _ in matrix]
    for feature in np.flatnonzero(~np.isfinite(lowest) | ~np.isfinite(highest)):
        rows = np.flatnonzero(~np.isfinite(matrix[feature]))
        counts[feature], firsts[feature], is_broken[rows] = (
            len(rows),
            (offset + rows[:EXAMPLES]).tolist(),
            True,
        )
    return Profile(first_values, lowest, highest, counts, firsts, int(is_broken.sum()))
