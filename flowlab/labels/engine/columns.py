"""A table's columns in the forms that clauses test."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.times import EARLIEST, LATEST, PER_SECOND, SECOND
from flowlab.kernels.compiled import Array
from flowlab.schema import addresses
from flowlab.schema.settings import LONGEST_TIMEOUT

# Other tools do not cut connections into pieces, so each of their rows is a first piece.
ZERO_WHEN_ABSENT = frozenset({"piece"})
# Where flows have no `capture`, the name of their table stands in for it.
PATH_OF_TABLE = "source_file"

_CAPTURE_TICK = 1000  # most captures know no finer time, so such a time hides nothing
_IPV4_BLOCK = np.uint64(addresses.IPV4_PREFIX)


class Numbers(NamedTuple):
    values: Array
    known: Array | None  # None when every row has a value


class Addresses:
    def __init__(self, packed: Array, known: Array | None) -> None:
        self.packed = packed
        self.known = None if known is None or known.all() else known

    @cached_property
    def is_ipv4(self) -> Array:
        is_ipv4: Array = (self.packed[:, 0] == 0) & (self.packed[:, 1] >> np.uint64(32) == _IPV4_BLOCK)
        return is_ipv4

    @cached_property
    def ipv4(self) -> Array:
        return self.packed[:, 1].astype(np.uint32)


class Flows:
    """A table under flowlab's column names. Each column is converted once, when a clause first asks.

    A source that writes whole minutes has a `time_resolution_ns` of 60e9, and each of its times stands for
    any instant up to `blur_ns` later. `packed` is both addresses, if the caller has them.
    """

    def __init__(
        self, table: pa.Table, time_resolution_ns: int = 1, packed: tuple[Array, Array] | None = None
    ) -> None:
        if "capture" not in table.schema.names and PATH_OF_TABLE in table.schema.names:
            table = table.append_column("capture", table[PATH_OF_TABLE])
        self.table = table
        self.time_resolution_ns = time_resolution_ns
        self.blur_ns = 0 if time_resolution_ns == _CAPTURE_TICK else time_resolution_ns - 1
        self.answers: dict[object, Any] = {}  # by the clause or the table that gave them
        self._packed = packed
        self._names = frozenset(table.schema.names)
        self._numbers: dict[str, Numbers] = {}
        self._addresses: dict[str, Addresses] = {}
        if packed is not None:
            self._addresses = {"src_ip": Addresses(packed[0], None), "dst_ip": Addresses(packed[1], None)}

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, column: object) -> bool:
        return column in self._names or column in self._addresses or column in ZERO_WHEN_ABSENT

    def slice(self, start: int, stop: int) -> "Flows":
        packed = self._packed and (self._packed[0][start:stop], self._packed[1][start:stop])
        return Flows(self.table.slice(start, stop - start), self.time_resolution_ns, packed)

    def numbers(self, column: str) -> Numbers:
        """Times are nanoseconds. Null and NaN are not known."""
        if column not in self._numbers:
            absent = column not in self._names and column in ZERO_WHEN_ABSENT
            self._numbers[column] = (
                Numbers(np.zeros(len(self), np.int64), None)
                if absent
                else _numbers(self.array(column), column)
            )
        return self._numbers[column]

    def addresses(self, column: str) -> Addresses:
        if column not in self._addresses:
            self._addresses[column] = Addresses(*addresses.from_text(self.table[column]))
        return self._addresses[column]

    def look_up(self, column: str, meaning: Callable[[str], int | bool]) -> Numbers:
        """What each row's text means. `meaning` is called once for each distinct text."""
        coded = self.array(column)
        if not (pa.types.is_dictionary(coded.type) and coded.type.value_type == pa.string()):
            coded = coded.cast(pa.string()).dictionary_encode()
        meanings = np.array([meaning(text) for text in (*coded.dictionary.to_pylist(), "")])
        return Numbers(
            meanings.take(arrow_views.values(coded.indices), mode="clip"), arrow_views.present(coded)
        )

    def array(self, column: str) -> pa.Array:
        chunked = self.table[column]
        return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()

    @cached_property
    def end_times(self) -> Array:
        """From `end_time` or else `duration`. A flow with neither ends as it starts."""
        starts = self.numbers("start_time").values
        if "end_time" in self:
            ends, known = self.numbers("end_time")
        elif "duration" in self:
            seconds, known = self.numbers("duration")
            ends = starts + np.rint(np.nan_to_num(seconds).clip(0, LONGEST_TIMEOUT) * 1e9).astype(np.int64)
        else:
            return starts
        return np.asarray(np.maximum(starts, ends if known is None else np.where(known, ends, starts)))

    @cached_property
    def span(self) -> tuple[int, int]:
        """The first and last instant at which any of the flows may have started."""
        if "start_time" not in self or not len(self):
            return EARLIEST, LATEST
        times, known = self.numbers("start_time")
        if known is not None:
            return EARLIEST, LATEST
        return int(times.min()), int(times.max()) + self.blur_ns


def _numbers(array: pa.Array, column: str) -> Numbers:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp)
    if not any(is_kind(array.type) for is_kind in kinds):
        try:
            array = array.cast(pa.float64())
        except pa.ArrowException as error:
            raise FlowlabError(
                f"A rule compares {column} with a number, but the column holds text. "
                "Put the rule's value in quotes."
            ) from error
    values, known = arrow_views.values(array), arrow_views.present(array)
    if pa.types.is_timestamp(array.type) and array.type.unit != "ns":
        values = values * (SECOND // PER_SECOND[array.type.unit])
    if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
        known = ~is_nan if known is None else known & ~is_nan
    return Numbers(values, known)
