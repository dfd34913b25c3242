"""Rows of truth: a flow is listed in a table of 5-tuples with time bounds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.times import EARLIEST, LATEST, SECOND
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows, Numbers
from flowlab.labels.engine.verdicts import MAYBE, Clause, verdicts
from flowlab.labels.language.clauses import Window
from flowlab.labels.rows.index import NOT_LISTED, Hits, Index, IndexedRows, Tuples, vlan_key
from flowlab.schema.protocols import WITH_PORTS

KEY_COLUMNS = frozenset({"src_ip", "dst_ip", "src_port", "dst_port", "protocol", "start_time"})
END_COLUMNS = frozenset({"end_time", "duration"})
VLAN_COLUMNS = ("outer_vlan", "inner_vlan")
LEAST_TOLERANCE = SECOND  # between two meters, which round times and count the last packets differently

# Argus, and so UNSW-NB15, has names for several protocols at once, and for what is not IP. They get numbers
# that no packet has. A source keeps such a name in PROTOCOL_NAME, and leaves `protocol` null.
PROTOCOL_NAME = "proto"
_ANY, _UNASSIGNED, _NOT_IP = 256, 257, 258
ARGUS_PROTOCOLS = {"any": _ANY, "unas": _UNASSIGNED, "arp": _NOT_IP, "ip": 0, "ib": 253}
ARGUS_PROTOCOLS |= dict.fromkeys(("rtp", "rtcp", "udt"), 17)
_AS_ARGUS_PRINTS = np.arange(_NOT_IP + 1, dtype=np.uint16)
_AS_ARGUS_PRINTS[[61, 63, 68]], _AS_ARGUS_PRINTS[135:256] = _ANY, _UNASSIGNED


class RowLabel(NamedTuple):
    """What some rows say of their flows. A field is None where the table is silent."""

    label: str | None
    family: str | None = None
    attempted: str | None = None
    rank: int = 0  # where rows disagree, the lowest wins, and then the first row
    first_row: int = 0


class Found(NamedTuple):
    """For each flow, the row that it may belong to."""

    row: Array  # or NOT_LISTED
    kind: Array  # or NOT_LISTED
    rival_kind: Array  # of a row that holds the flow too, and loses; or NOT_LISTED
    backwards: Array
    in_bounds: Array  # false where a coarse time lies partly outside the row's bounds
    known: Array | None  # false where a null value may hide a match


@dataclass(frozen=True, eq=False)
class TupleTable:
    """A row holds the flows that start within its bounds or, `by_overlap`, that share any time with it."""

    path: Path
    tuples: Tuples
    starts: Array
    ends: Array
    kinds: tuple[RowLabel, ...]
    kind_of_row: Array
    row_numbers: Array  # in the file
    by_overlap: bool = False
    opinion: str = ""  # the detector, if the rows are its alerts
    resolution_ns: int = 1
    forward_only: bool = False
    has_argus_names: bool = False
    has_vlans: bool = False
    slack_ns: int = 0

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def tolerance_ns(self) -> int:
        """A flow that no row holds takes one that misses it by no more than this."""
        return max(self.slack_ns, LEAST_TOLERANCE) if self.by_overlap else self.slack_ns

    @cached_property
    def index(self) -> Index:
        ranks = np.array([kind.rank for kind in self.kinds])
        rows = IndexedRows(self.tuples, self.starts, self.ends, self.kind_of_row, ranks)
        return Index(rows, forward_only=self.forward_only)

    @cached_property
    def bounds_by_kind(self) -> list[Window]:
        starts, ends = np.full(len(self.kinds), LATEST), np.full(len(self.kinds), EARLIEST)
        np.minimum.at(starts, self.kind_of_row, self.starts)
        np.maximum.at(ends, self.kind_of_row, self.ends)
        return list(map(Window, starts.tolist(), ends.tolist()))

    def fitted_to(self, flows: Flows) -> "TupleTable":
        """Flows that do not record their VLANs are matched in any."""
        return self._without_vlans if self.has_vlans and VLAN_COLUMNS[0] not in flows else self

    @cached_property
    def _without_vlans(self) -> "TupleTable":
        tuples = self.tuples._replace(vlans=np.zeros_like(self.tuples.vlans))
        return replace(self, tuples=tuples, has_vlans=False)

    def find(self, flows: Flows) -> Found:
        if self not in flows.answers:
            flows.answers[self] = self.fitted_to(flows)._find(flows)
        found: Found = flows.answers[self]
        return found

    def rows_with_tuple_of(self, flow: Flows) -> Array:
        """At any time."""
        table = self.fitted_to(flow)
        return np.sort(table.index.rows_with(table.index.hashes_of(table.tuples_of(flow)))[1])

    def rows_met(self, flows: Flows) -> Array:
        """The rows that hold any of the flows, whether they win them or not."""
        table, won = self.fitted_to(flows), self.find(flows).row
        if not len(held := np.flatnonzero(won != NOT_LISTED)):
            return held
        tuples = table.tuples_of(flows).take(held)
        alike = table.index.rows_with(np.unique(table.index.hashes_of(tuples)))[1]
        if not len(others := alike[~np.isin(alike, won[held])]):
            return np.asarray(won[held])
        firsts, lasts = self._times_of(flows)
        bounds = firsts[held] - self.tolerance_ns, lasts[held] + self.tolerance_ns
        one_kind = np.zeros(len(held), np.int16), np.zeros(1, np.int64)
        of_flows = Index(IndexedRows(tuples, *bounds, *one_kind), forward_only=self.forward_only)
        hits = of_flows.search(table.tuples.take(others), self.starts[others], self.ends[others])
        return np.concatenate([won[held], others[hits.row != NOT_LISTED]])

    def as_flows(self, rows: Array, times: Array) -> Flows:
        src, dst, *numbers, _ = self.tuples.take(rows)
        columns = [arrow.from_numpy(column) for column in (*numbers, times)]
        table = pa.Table.from_arrays(columns, ["src_port", "dst_port", "protocol", "start_time"])
        return Flows(table, packed=(src, dst))

    def tuples_of(self, flows: Flows) -> Tuples:
        tuples = five_tuples(flows, self._protocols(flows))
        if not self.has_vlans:
            return tuples
        return tuples._replace(vlans=vlan_key(*(flows.numbers(name).values for name in VLAN_COLUMNS)))

    def _times_of(self, flows: Flows) -> tuple[Array, Array]:
        firsts = flows.numbers("start_time").values
        return firsts, (flows.end_times if self.by_overlap else firsts) + flows.blur_ns

    def _protocols(self, flows: Flows) -> Numbers:
        return named_protocols(flows) if self.has_argus_names else flows.numbers("protocol")

    def _find(self, flows: Flows) -> Found:
        tuples, (firsts, lasts) = self.tuples_of(flows), self._times_of(flows)
        rows, rivals = self._search(tuples, firsts, lasts)
        if tolerance := self.tolerance_ns:
            missed = np.flatnonzero(rows == NOT_LISTED)
            near = self._search(tuples.take(missed), firsts[missed] - tolerance, lasts[missed] + tolerance)
            rows[missed], rivals[missed] = near

        hits = np.flatnonzero(rows != NOT_LISTED)
        row = rows[hits]
        backwards, in_bounds = np.zeros((2, len(rows)), np.bool_)
        sought, listed = tuples.take(hits), self.tuples.take(row)
        backwards[hits] = ~sought._replace(protocol=listed.protocol).equals(listed)
        in_bounds[hits] = self.by_overlap or (
            (firsts[hits] + tolerance >= self.starts[row]) & (lasts[hits] - tolerance <= self.ends[row])
        )
        return Found(rows, self._kinds(rows), self._kinds(rivals), backwards, in_bounds, self._known(flows))

    def _kinds(self, rows: Array) -> Array:
        return np.where(rows == NOT_LISTED, np.int16(NOT_LISTED), self.kind_of_row[rows])

    def _search(self, tuples: Tuples, firsts: Array, lasts: Array) -> Hits:
        hits = self.index.search(tuples, firsts, lasts)
        if self.has_argus_names:
            shared = _AS_ARGUS_PRINTS.take(tuples.protocol, mode="clip")
            picks = np.flatnonzero(shared != tuples.protocol)
            others = self.index.search(
                tuples._replace(protocol=shared).take(picks), firsts[picks], lasts[picks]
            )
            is_earlier = others.row.view(np.uint64) < hits.row[picks].view(np.uint64)  # NOT_LISTED is last
            for own, other in zip(hits, others, strict=True):
                own[picks[is_earlier]] = other[is_earlier]
        return hits

    def _known(self, flows: Flows) -> Array | None:
        """A null port, protocol or time can hide a match only between two hosts that some row names."""
        src, dst = flows.addresses("src_ip"), flows.addresses("dst_ip")
        known = _all_known([flows.numbers(name).known for name in ("src_port", "dst_port")])
        if known is not None:
            known |= ~np.isin(self._protocols(flows).values, WITH_PORTS)
        known = _all_known([known, self._protocols(flows).known, flows.numbers("start_time").known])
        if known is not None and not known.all():
            pairs = _host_pairs(src.packed, dst.packed)
            known |= self._listed_pairs.take(np.searchsorted(self._listed_pairs, pairs), mode="clip") != pairs
        return _all_known([known, src.known, dst.known])

    @cached_property
    def _listed_pairs(self) -> Array:
        return np.unique(_host_pairs(self.tuples.src, self.tuples.dst))


def five_tuples(flows: Flows, protocols: Numbers) -> Tuples:
    src, dst = (flows.addresses(name).packed for name in ("src_ip", "dst_ip"))
    src_port, dst_port = (flows.numbers(name).values for name in ("src_port", "dst_port"))
    return Tuples.of(src, dst, src_port, dst_port, protocols.values)


def named_protocols(flows: Flows) -> Numbers:
    """The `protocol` column, with its gaps filled from Argus's names."""
    numbers = flows.numbers("protocol")
    if numbers.known is None or PROTOCOL_NAME not in flows:
        return numbers
    named, has_name = flows.look_up(PROTOCOL_NAME, lambda name: ARGUS_PROTOCOLS.get(name.lower(), -1))
    is_named = named >= 0 if has_name is None else (named >= 0) & has_name
    return Numbers(np.where(numbers.known, numbers.values, named), numbers.known | is_named)


def _host_pairs(src: Array, dst: Array) -> Array:
    """A fingerprint that ignores direction. Pairs that share one only add to the doubt."""
    pairs: Array = (src[:, 1] * np.uint64(2) + np.uint64(1)) * (dst[:, 1] * np.uint64(2) + np.uint64(1))
    return pairs


def _all_known(masks: list[Array | None]) -> Array | None:
    partial = [mask for mask in masks if mask is not None]
    return np.logical_and.reduce(partial) if partial else None


@dataclass(frozen=True)
class Listed(Clause):
    """The row of `table` that wins the flow is of the kind with this index."""

    table: TupleTable
    kind: int
    backwards: bool = field(default=False, kw_only=True)

    @property
    def columns(self) -> frozenset[str]:
        return KEY_COLUMNS

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.table.kind_of_row == self.kind)

    @cached_property
    def span(self) -> Window:
        """Of the starts of the flows that the rows can hold."""
        span = self.table.bounds_by_kind[self.kind].widened(self.table.tolerance_ns, self.table.tolerance_ns)
        return replace(span, start=EARLIEST) if self.table.by_overlap else span

    def mirrored(self) -> "Listed":
        return replace(self, backwards=not self.backwards)

    def test(self, flows: Flows) -> Array:
        """Even without its other columns, the time may settle it. No other rule shares the answer."""
        return self._test(flows) if self._can_test(flows) else self._doubts(flows)

    def _test(self, flows: Flows) -> Array:
        found = self.table.find(flows)
        holds = (found.kind == self.kind) & (found.backwards == self.backwards)
        answers = verdicts(holds, found.in_bounds | ~holds)
        answers[(found.rival_kind == self.kind) & ~found.in_bounds] = MAYBE
        if found.known is not None:
            answers[~found.known] = self._doubts(flows)[~found.known]
        return answers

    def _doubts(self, flows: Flows) -> Array:
        """Whatever else is unknown, a flow outside the time of all the rows is in none of them."""
        return np.asarray(np.minimum(self.span.test(flows), MAYBE))

    def __str__(self) -> str:
        return f"listed in {self.table.path.name}"
