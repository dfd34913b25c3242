"""Labelled flows in memory, ready to learn from or to score."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored


@dataclass(frozen=True, kw_only=True)
class Examples:
    matrix: Matrix
    truth: Array  # class codes
    classes: Classes
    rows: Array  # their places in the source, from 0
    groups: Array  # flows that share a number are not independent
    fingerprints: Array  # of the features
    weights: Array  # how many flows each stands for: 1 unless they are a sample
    times: Array | None = None  # start times in nanoseconds, if every flow has one and they were read

    def __len__(self) -> int:
        return len(self.truth)

    def scored(self, detector: Detector, rows: Array | None = None) -> Scored:
        rows = np.arange(len(self)) if rows is None else rows
        return Scored(detector.score(self.matrix, rows), self.truth[rows], self.groups[rows])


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
