"""Measures the 71 features of some flows."""

from collections.abc import Sequence

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.prefetch import prefetch
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.features.directions import Work, work_for
from flowlab.meter.features.groups import measure_flow
from flowlab.schema.columns import FEATURES

ROW = np.dtype([(feature.name, feature.type) for feature in FEATURES], align=True)
_TILE = 256  # rows are measured in cache, a few at a time, and then turned into columns
_STAGGER = 8  # columns that lie a power of two apart would compete for the same places in the cache
_PREFETCH_DISTANCE = 4


def measure(batches: Sequence[FlowBatch]) -> dict[str, Array]:
    rows, filled = np.empty(_TILE, ROW), 0
    columns = np.empty((len(FEATURES), sum(len(batch.flows) for batch in batches) + _STAGGER), np.int64)
    for batch in batches:
        _measure(batch, work_for(batch), rows, rows.view(np.int64).reshape(_TILE, -1), columns, filled)
        filled += len(batch.flows)
    return {
        feature.name: column.view(feature.type)
        for feature, column in zip(FEATURES, columns[:, :filled], strict=True)
    }


@kernel
def _measure(batch: FlowBatch, work: Work, rows: Array, cells: Array, columns: Array, filled: int) -> None:
    for start in range(0, len(batch.flows), _TILE):
        flows = batch.flows[start : start + _TILE]
        for index in range(len(flows)):
            flow, soon = flows[index], flows[min(index + _PREFETCH_DISTANCE, len(flows) - 1)]
            prefetch(batch.packets, soon.first_packet)
            prefetch(batch.packets, soon.first_packet + 2)  # the next cache line
            measure_flow(
                flow, batch.packets[flow.first_packet : flow.first_packet + flow.packets], work, rows[index]
            )
        for feature in range(len(columns)):
            column = columns[feature, filled + start : filled + start + len(flows)]
            for index in range(len(column)):
                column[index] = cells[index, feature]
