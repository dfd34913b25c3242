"""Exact-match rules: a flow is listed in a table of 5-tuples with time bounds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels import arrow
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows, Numbers
from flowlab.labels.engine.verdicts import MAYBE, Clause, verdicts
from flowlab.labels.language.clauses import Window
from flowlab.labels.truth import argus
from flowlab.labels.truth.join import NOT_LISTED, Index, Keys, Tuples
from flowlab.schema.protocols import WITH_PORTS

_COLUMNS = frozenset({"src_ip", "dst_ip", "src_port", "dst_port", "protocol", "start_time"})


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
    rivals: Array  # pairs of a flow and a kind, whose row holds another part of the flow's coarse time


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
    has_argus_names: bool = False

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
            (self._index.keys.words == self._index.keys_of(self._tuples_of(flow)).words).all(axis=1)
        )

    def first_overlapping_rows(self) -> Array:
        """For each row, the first with its 5-tuple and some of its time, which may be itself."""
        return self._index.first_rows(self._index.keys, self.starts, self.ends)

    def as_flows(self, rows: Array, times: Array) -> Flows:
        src, dst, *numbers = self.tuples.take(rows)
        columns = [arrow.from_numpy(column) for column in (*numbers, times)]
        table = pa.Table.from_arrays(columns, ["src_port", "dst_port", "protocol", "start_time"])
        return Flows(table, packed=(src, dst))

    @cached_property
    def _index(self) -> Index:
        return Index(self.tuples, self.starts, self.ends, forward_only=self.forward_only)

    def _protocols(self, flows: Flows) -> Numbers:
        return argus.protocols(flows) if self.has_argus_names else flows.numbers("protocol")

    def _tuples_of(self, flows: Flows) -> Tuples:
        hosts = (flows.addresses(name).packed for name in ("src_ip", "dst_ip"))
        ports = (flows.numbers(name).values for name in ("src_port", "dst_port"))
        return Tuples._make((*hosts, *ports, self._protocols(flows).values))

    def _find(self, flows: Flows) -> Found:
        tuples = self._tuples_of(flows)
        times, blur = flows.numbers("start_time").values, flows.blur_ns
        keys = self._index.keys_of(tuples)
        rows = self._first_rows(tuples, keys, times, times + blur)

        hits = np.flatnonzero(rows != NOT_LISTED)
        row = rows[hits]
        kind = np.full(len(rows), NOT_LISTED, np.int16)
        backwards, in_bounds = np.zeros((2, len(rows)), np.bool_)
        kind[hits] = self.kind_of_row[row]
        backwards[hits] = keys.flipped[hits] != self._index.keys.flipped[row]
        in_bounds[hits] = (
            True if not blur else (times[hits] >= self.starts[row]) & (times[hits] + blur <= self.ends[row])
        )
        straddling = hits[~in_bounds[hits]]
        rivals = self._rivals(
            tuples, straddling, rows[straddling], (times[straddling], times[straddling] + blur)
        )
        return Found(rows, kind, backwards, in_bounds, self._known(flows), rivals)

    def _first_rows(self, tuples: Tuples, keys: Keys, firsts: Array, lasts: Array) -> Array:
        rows = self._index.first_rows(keys, firsts, lasts)
        if self.has_argus_names:
            shared = argus.shared_numbers(tuples.protocol)
            picks = np.flatnonzero(shared != tuples.protocol)
            renamed = self._index.keys_of(tuples._replace(protocol=shared).take(picks))
            others = self._index.first_rows(renamed, firsts[picks], lasts[picks])
            rows[picks] = np.minimum(rows[picks].view(np.uint64), others.view(np.uint64)).view(np.int64)
        return rows

    def _rivals(self, tuples: Tuples, flows: Array, rows: Array, times: tuple[Array, Array]) -> Array:
        """Search what each flow's row leaves of its time, before and after, until no row is left."""
        firsts, lasts = times
        rivals = [np.zeros((0, 2), np.int64)]
        while len(flows):
            firsts, lasts = np.append(firsts, self.ends[rows] + 1), np.append(self.starts[rows] - 1, lasts)
            is_left = firsts <= lasts
            flows, firsts, lasts = np.tile(flows, 2)[is_left], firsts[is_left], lasts[is_left]
            sought = tuples.take(flows)
            rows = self._first_rows(sought, self._index.keys_of(sought), firsts, lasts)
            flows, firsts, lasts, rows = (each[rows != NOT_LISTED] for each in (flows, firsts, lasts, rows))
            rivals.append(np.column_stack([flows, self.kind_of_row[rows]]))
        return np.concatenate(rivals)

    def _known(self, flows: Flows) -> Array | None:
        """A null port, protocol or time can hide a match only between two hosts that some row names."""
        src, dst = flows.addresses("src_ip"), flows.addresses("dst_ip")
        known = _all_known([flows.numbers(name).known for name in ("src_port", "dst_port")])
        if known is not None:
            known |= ~np.isin(self._protocols(flows).values, WITH_PORTS)
        known = _all_known([known, self._protocols(flows).known, flows.numbers("start_time").known])
        if known is not None:
            known |= ~np.isin(_host_pairs(src.packed, dst.packed), self._listed_pairs)
        return _all_known([known, src.known, dst.known])

    @cached_property
    def _listed_pairs(self) -> Array:
        return np.unique(_host_pairs(self.tuples.src, self.tuples.dst))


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

    def _can_test(self, flows: Flows) -> bool:
        return True  # without its other columns, the time may settle it

    def _test(self, flows: Flows) -> Array:
        if not super()._can_test(flows):
            return self._doubts(flows)
        found = self.table.find(flows)
        holds = (found.kind == self.kind) & (found.backwards == self.backwards)
        answers = verdicts(holds, found.in_bounds | ~holds)
        answers[found.rivals[found.rivals[:, 1] == self.kind, 0]] = MAYBE
        if found.known is not None:
            answers[~found.known] = self._doubts(flows)[~found.known]
        return answers

    def _doubts(self, flows: Flows) -> Array:
        """Whatever else is unknown, a flow outside the time of all the rows is in none of them."""
        return np.asarray(np.minimum(self.span.test(flows), MAYBE))

    def __str__(self) -> str:
        return f"listed in {self.table.path.name}"
