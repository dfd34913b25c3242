"""Labelled flows in memory, ready to learn from or to score."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored

_BY_ROW = ("truth", "rows", "groups", "weights")


@dataclass(frozen=True, kw_only=True)
class Examples:
    matrix: Matrix
    truth: Array  # class codes
    classes: Classes
    rows: Array  # their places in the source, from 0
    groups: Array  # flows that share a number are not independent
    weights: Array  # how many flows each stands for: 1 unless they are a sample

    def __len__(self) -> int:
        return len(self.truth)

    def only(self, rows: Array) -> "Examples":
        arrays = {name: getattr(self, name)[rows] for name in _BY_ROW}
        return Examples(matrix=self.matrix.only(rows), classes=self.classes, **arrays)

    def followed_by(self, other: "Examples") -> "Examples":
        matrix = Matrix.joined([self.matrix, other.matrix], self.matrix.names, len(self) + len(other))
        arrays = {name: np.concatenate([getattr(each, name) for each in (self, other)]) for name in _BY_ROW}
        return Examples(matrix=matrix, classes=self.classes, **arrays)

    def scored(self, detector: Detector, rows: Array | None = None, floor: float = 0.0) -> Scored:
        rows = np.arange(len(self)) if rows is None else rows
        return Scored(detector.score(self.matrix, rows, floor), self.truth[rows], self.groups[rows])


@dataclass(frozen=True, kw_only=True)
class ExampleBatch(Examples):
    """With the batch's other flows."""

    attempted: Matrix  # if they are kept apart
    attempted_truth: Array
    unlabelled: int

    def scored_attempts(self, detector: Detector) -> Scored:
        rows = np.arange(len(self.attempted))
        return Scored(detector.score(self.attempted, rows), self.attempted_truth, rows)


def start_times(table: pa.Table) -> Array | None:
    if "start_time" not in table.column_names or table["start_time"].null_count:
        return None
    return np.asarray(table["start_time"].cast(pa.int64()).to_numpy())
