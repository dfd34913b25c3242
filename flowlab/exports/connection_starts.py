"""When the connection of each flow began."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.times import LATEST
from flowlab.exports.layout import numbers
from flowlab.kernels.compiled import Array
from flowlab.sources.opened import Dataset

ConnectionStarts = Callable[[pa.Table], Array]  # nanoseconds, for each flow of a table
_REMEMBERED = 2**19  # connections; up to twice as many are


def stored_starts(dataset: Dataset) -> ConnectionStarts:
    """For any parts of this dataset, in any order."""

    def parts(*names: str) -> Iterator[pa.Table]:
        return (
            dataset.reader.read(part, ("connection_id", "piece", *names))
            for part in dataset.manifest["parts"]
        )

    long = np.unique(
        np.concatenate([numbers(each, "connection_id")[numbers(each, "piece") > 0] for each in parts()])
    )
    beginnings = np.full(len(long), LATEST)
    for table in parts("start_time") if len(long) else ():
        ids = numbers(table, "connection_id")
        places = np.searchsorted(long, ids).clip(max=len(long) - 1)
        is_long = long[places] == ids
        np.minimum.at(beginnings, places[is_long], numbers(table, "start_time")[is_long])

    def starts(table: pa.Table) -> Array:
        times, is_later = numbers(table, "start_time").copy(), numbers(table, "piece") > 0
        times[is_later] = beginnings[np.searchsorted(long, numbers(table, "connection_id")[is_later])]
        return times

    return starts


class RememberedStarts:
    """For tables in the order in which they are measured. A forgotten connection begins anew."""

    def __init__(self) -> None:
        self._newer: dict[int, int] = {}
        self._older: dict[int, int] = {}

    def __call__(self, table: pa.Table) -> Array:
        ids, times = numbers(table, "connection_id"), numbers(table, "start_time").copy()
        is_later = numbers(table, "piece") > 0
        is_over = pc.is_in(table["end_reason"].cast(pa.string()), pa.array(["reused", "capture_end"]))
        if len(self._newer) > _REMEMBERED:
            self._older, self._newer = self._newer, {}
        heads = ~is_over.to_numpy() & ~is_later
        self._newer.update(zip(ids[heads].tolist(), times[heads].tolist(), strict=True))
        times[is_later] = [
            self._newer.setdefault(each, self._older.get(each, time))
            for each, time in zip(ids[is_later].tolist(), times[is_later].tolist(), strict=True)
        ]
        return times
