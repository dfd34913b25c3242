"""The labelled flows of a source, ready to learn from or to score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data import leakage_groups
from flowlab.learn.data.classes import UNLABELLED, Classes
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.truth import Truth
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored


@dataclass(frozen=True)
class Examples:
    matrix: Matrix
    truth: Array  # class codes
    classes: Classes
    spellings: list[str]
    connections: Array
    twins: Array
    times: Array | None  # None unless every flow has one
    attempted: Matrix  # the attempted flows, if they are kept apart
    attempted_truth: Array
    unlabelled: int
    screened: dict[str, str] = field(default_factory=dict)  # columns that were left out, and why

    @cached_property
    def groups(self) -> Array:
        """Connections that begin with the same feature row.

        Joining connections on any shared row would fuse whole classes through their lone last packets.
        """
        groups: Array = self.twins[self.connections]
        return groups

    def scored(self, detector: Detector, rows: Array) -> Scored:
        return Scored(detector.score(self.matrix, rows), self.truth[rows], self.groups[rows])

    def scored_attempts(self, detector: Detector) -> Scored:
        rows = np.arange(len(self.attempted))
        return Scored(detector.score(self.attempted, rows), self.attempted_truth, rows)


def examples_of(table: pa.Table, truth: Truth, features: Sequence[str], *, attempted_apart: bool) -> Examples:
    labelled = truth.codes != UNLABELLED
    apart = labelled & truth.attempted & attempted_apart
    rows, attempted_rows = np.flatnonzero(labelled & ~apart), np.flatnonzero(apart)
    if not len(rows):
        usable = "labelled and more than attempted" if apart.any() else "labelled"
        raise FlowlabError(
            f"Of the source's {len(table):,} flows, none is {usable}. "
            "Label them with `flowlab label` and a rule pack that covers their time."
        )
    matrix = Matrix.of(table, features, None if len(rows) == len(table) else rows)
    return Examples(
        matrix=matrix,
        truth=truth.codes[rows],
        classes=truth.classes,
        spellings=truth.spellings,
        connections=leakage_groups.connections(table, rows),
        twins=leakage_groups.twins(matrix),
        times=_times(table, rows),
        attempted=Matrix.of(table, matrix.names, attempted_rows),
        attempted_truth=truth.codes[attempted_rows],
        unlabelled=int((~labelled).sum()),
    )


def _times(table: pa.Table, rows: Array) -> Array | None:
    if "start_time" not in table.column_names:
        return None
    times = table["start_time"].take(rows)
    return None if times.null_count else np.asarray(times.cast(pa.int64()).to_numpy())
