"""The stage's part in training: limits from the benign flows that may tune a model, and each flow's sign."""

from typing import NamedTuple

import numpy as np

from flowlab.context.stage import Stage
from flowlab.context.window import NAMES, has_counts
from flowlab.kernels.compiled import Array
from flowlab.learn.data.intake import within
from flowlab.learn.data.parts import Parts
from flowlab.learn.models.scores import Scored
from flowlab.sources.counted import contact_columns
from flowlab.sources.flow_source import FlowSource


class Staging(NamedTuple):
    stage: Stage
    signs: Array | None  # by row of the source, for those that are tested; None without addresses or times

    @classmethod
    def of(cls, parts: Parts, counted: FlowSource, of_benign_traffic: Stage) -> "Staging":
        """`counted` is the parts' source, with its counts."""
        if not has_counts(counted.column_names):
            return cls(of_benign_traffic, None)
        truth, columns = np.full(counted.row_count(), -1, np.int16), stage_columns(counted)
        for part in (parts.train, parts.validation):
            truth[part.rows] = part.truth
        batches = counted.batches(columns, "Learning the usual counts")
        stage = Stage.learnt((each.table, truth[each.offset :][: len(each)]) for each in batches)
        stage = stage.raised_like(of_benign_traffic)
        signs, tested = np.zeros(len(truth), np.uint8), np.union1d(parts.test.rows, parts.attempted.rows)
        for batch in counted.batches(columns, "Looking across flows"):
            places = within(tested, batch.offset, len(batch))
            signs[batch.offset + places] = stage.signs(batch.table.take(places))
        return cls(stage, signs)

    def added_to(self, flows: Scored) -> Scored:
        if self.signs is None:
            return flows
        return flows.having(flows.data.with_signs(self.stage, self.signs[flows.rows]))


def stage_columns(counted: FlowSource) -> list[str]:
    return [*contact_columns(counted), *NAMES]
