"""Exact-match rules: a flow is listed in a table of 5-tuples with time bounds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.compiled import Array
from flowlab.labels.clauses import HAS_PORTS, Window
from flowlab.labels.columns import Flows
from flowlab.labels.join import NOT_LISTED, Index, Tuples
from flowlab.labels.verdicts import NO, Clause, verdicts

_COLUMNS = frozenset({"src_ip", "dst_ip", "src_port", "dst_port", "protocol", "start_time"})

# Argus, which named UNSW-NB15's protocols, has one name for several numbers. Such a name gets a number
# that no packet has, and each flow is looked up under that too.
SHARED_NAMES = {"any": 256, "unas": 257}
_SHARED = np.arange(256)
_SHARED[[61, 63, 68]] = SHARED_NAMES["any"]
_SHARED[135:] = SHARED_NAMES["unas"]


class Kind(NamedTuple):
    """What some rows say of their flows. A field is None where the table is silent."""

    label: str | None
    family: str | None
    attempted: str | None
    first_row: int


class Found(NamedTuple):
    """For each flow, the first row that it may belong to."""

    row: Array  # or NOT_LISTED
    kind: Array  # or NOT_LISTED
    backwards: Array
    in_bounds: Array  # false where a coarse time lies partly outside the row's bounds
    known: Array | None  # false where a null value may hide a match


@dataclass(frozen=True, eq=False)
class TupleTable:
    path: Path
    tuples: Tuples
    starts: Array
    ends: Array
    kinds: tuple[Kind, ...]
    kind_of_row: Array
    row_numbers: Array  # in the file
    forward_only: bool = False

    def __len__(self) -> int:
        return len(self.starts)

    def find(self, flows: Flows) -> Found:
        if self not in flows.answers:
            flows.answers[self] = self._find(flows)
        found: Found = flows.answers[self]
        return found

    def rows_with_tuple_of(self, flow: Flows) -> Array:
        """At any time, and in either direction."""
        return np.flatnonzero(
            (self._index.keys.words == self._index.keys_of(_tuples_of(flow)).words).all(axis=1)
        )

    def first_overlapping_rows(self) -> Array:
        """For each row, the first with its 5-tuple and some of its time, which may be itself."""
        return self._index.first_rows(self._index.keys, self.starts, self.ends)

    def as_flows(self, rows: Array, times: Array) -> Flows:
        src, dst, *numbers = (column[rows] for column in self.tuples)
        columns = [arrow.from_numpy(column) for column in (*numbers, times)]
        table = pa.Table.from_arrays(columns, ["src_port", "dst_port", "protocol", "start_time"])
        return Flows(table, packed=(src, dst))

    @cached_property
    def _index(self) -> Index:
        return Index(self.tuples, self.starts, self.ends, forward_only=self.forward_only)

    @cached_property
    def _has_shared_names(self) -> bool:
        return bool((self.tuples.protocol >= len(_SHARED)).any())

    def _find(self, flows: Flows) -> Found:
        tuples = _tuples_of(flows)
        times, blur = flows.numbers("start_time").values, flows.time_resolution_ns - 1
        keys = self._index.keys_of(tuples)
        rows = self._index.first_rows(keys, times, times + blur)
        if self._has_shared_names:
            self._find_under_shared_names(tuples, times, blur, rows)

        hits = np.flatnonzero(rows != NOT_LISTED)
        row = rows[hits]
        kind = np.full(len(rows), NOT_LISTED, np.int16)
        backwards, in_bounds = np.zeros((2, len(rows)), np.bool_)
        kind[hits] = self.kind_of_row[row]
        backwards[hits] = keys.flipped[hits] != self._index.keys.flipped[row]
        in_bounds[hits] = (
            True if not blur else (times[hits] >= self.starts[row]) & (times[hits] + blur <= self.ends[row])
        )
        return Found(rows, kind, backwards, in_bounds, self._known(flows))

    def _find_under_shared_names(self, tuples: Tuples, times: Array, blur: int, rows: Array) -> None:
        shared = _SHARED.take(np.nan_to_num(tuples.protocol).astype(np.intp, copy=False), mode="clip")
        picks = np.flatnonzero(shared >= len(_SHARED))
        renamed = Tuples(*(column[picks] for column in tuples._replace(protocol=shared)))
        others = self._index.first_rows(self._index.keys_of(renamed), times[picks], times[picks] + blur)
        rows[picks] = np.minimum(rows[picks].view(np.uint64), others.view(np.uint64)).view(np.int64)

    def _known(self, flows: Flows) -> Array | None:
        """A null port, protocol or time can hide a match only between two hosts that some row names."""
        src, dst = flows.addresses("src_ip"), flows.addresses("dst_ip")
        known = _all_known([flows.numbers(name).known for name in ("src_port", "dst_port")])
        if known is not None:
            known |= HAS_PORTS.test(flows) == NO
        known = _all_known([known, flows.numbers("protocol").known, flows.numbers("start_time").known])
        if known is not None:
            known |= ~np.isin(_host_pairs(src.packed, dst.packed), self._listed_pairs)
        return _all_known([known, src.known, dst.known])

    @cached_property
    def _listed_pairs(self) -> Array:
        return np.unique(_host_pairs(self.tuples.src, self.tuples.dst))


def _tuples_of(flows: Flows) -> Tuples:
    numbers = (flows.numbers(name).values for name in ("src_port", "dst_port", "protocol"))
    return Tuples(flows.addresses("src_ip").packed, flows.addresses("dst_ip").packed, *numbers)


def _host_pairs(src: Array, dst: Array) -> Array:
    """A fingerprint that ignores direction. Pairs that share one only add to the doubt."""
    pairs: Array = (src[:, 1] * np.uint64(2) + np.uint64(1)) * (dst[:, 1] * np.uint64(2) + np.uint64(1))
    return pairs


def _all_known(masks: list[Array | None]) -> Array | None:
    partial = [mask for mask in masks if mask is not None]
    return np.logical_and.reduce(partial) if partial else None


@dataclass(frozen=True)
class Listed(Clause):
    """The first row of `table` that holds the flow is of the kind with this index."""

    table: TupleTable
    kind: int
    backwards: bool = field(default=False, kw_only=True)

    @property
    def columns(self) -> frozenset[str]:
        return _COLUMNS

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.table.kind_of_row == self.kind)

    @cached_property
    def span(self) -> Window:
        return Window(int(self.table.starts[self.rows].min()), int(self.table.ends[self.rows].max()))

    def mirrored(self) -> "Listed":
        return replace(self, backwards=not self.backwards)

    def _test(self, flows: Flows) -> Array:
        found = self.table.find(flows)
        holds = (found.kind == self.kind) & (found.backwards == self.backwards)
        known = found.in_bounds | ~holds
        return verdicts(holds, known if found.known is None else known & found.known)

    def __str__(self) -> str:
        return f"listed in {self.table.path.name}"
