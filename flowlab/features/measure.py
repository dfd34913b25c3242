"""Measures the 71 features of a batch of flows."""

import numpy as np

from flowlab.assemble.flows import FlowBatch
from flowlab.base.compiled import Array, Record, inlined, kernel
from flowlab.base.memory import Scratch
from flowlab.features.catalogue import FEATURES
from flowlab.features.groups import activity, bulk, flags, header, length, rates, subflow, timing, volume
from flowlab.features.statistics import RADIX, Work

ROW = np.dtype([(feature.name, feature.type) for feature in FEATURES], align=True)
_TILE = 32  # rows are measured in cache, a few at a time, and then turned into columns
_work = Scratch(np.int64)


def measure(batch: FlowBatch) -> dict[str, Array]:
    rows = np.empty(_TILE, ROW)
    columns = np.empty((len(FEATURES), len(batch.flows)), np.int64)
    _measure(batch, work_for(batch), rows, rows.view(np.int64).reshape(_TILE, -1), columns)
    return {
        feature.name: column.view(feature.type) for feature, column in zip(FEATURES, columns, strict=True)
    }


def work_for(batch: FlowBatch) -> Work:
    room = int(batch.flows["packets"].max(initial=0)) + 1
    return Work(*np.split(_work.take(2 * room + RADIX), [room, 2 * room]))


@kernel
def _measure(batch: FlowBatch, work: Work, rows: Array, cells: Array, columns: Array) -> None:
    for start in range(0, len(batch.flows), _TILE):
        flows = batch.flows[start : start + _TILE]
        for index in range(len(flows)):
            flow = flows[index]
            _measure_flow(
                flow, batch.packets[flow.first_packet : flow.first_packet + flow.packets], work, rows[index]
            )
        for feature in range(len(columns)):
            column = columns[feature, start : start + _TILE]
            for index in range(len(column)):
                column[index] = cells[index, feature]


@inlined
def _measure_flow(flow: Record, packets: Array, work: Work, row: Record) -> None:
    volume.measure(packets, row)
    timing.measure(packets, work, row)
    length.measure(packets, work, row)
    flags.measure(packets, row)
    rates.measure(row)
    header.measure(flow, packets, row)
    bulk.measure(packets, row)
    subflow.measure(packets, row)
    activity.measure(packets, work, row)
