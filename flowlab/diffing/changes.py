"""The pairs of a diff, and their rows in changes.csv."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.kernels import NONE
from flowlab.diffing.match import Boundary, Matching
from flowlab.diffing.sides import FIVE_TUPLE, Sides
from flowlab.kernels.compiled import Array

BOUNDARY_NAMES = [boundary.name.lower() for boundary in Boundary]
_BATCH = 50_000
_OF_EACH_SIDE = ("label", "attempted", "start_time", "end_time", "flow_id")


@dataclass(frozen=True)
class Pairs:
    """Each row with its partner, once. A row without one is paired with NONE, so that none is left out."""

    sides: Sides
    old: Array
    new: Array
    boundary: Array
    group: Array
    changed: dict[str, Array]  # whether the label, the attempted mark and the direction differ

    def has_change(self) -> Array:
        return np.asarray(np.logical_or.reduce([self.boundary != Boundary.SAME, *self.changed.values()]))

    def table(self, chosen: Array) -> pa.Table:
        """The 5-tuple is the old flow's, where there is one."""
        old, new, first_new = self.old[chosen], self.new[chosen], self.sides.first_new
        halves = {}
        for prefix, source, rows in (("old", self.sides.old, old), ("new", self.sides.new, new - first_new)):
            flows = source.table.take(pa.array(rows, mask=rows < 0))
            places = source.places(rows[rows >= 0]).take(pa.array(np.cumsum(rows >= 0) - 1, mask=rows < 0))
            halves[prefix] = {
                name: _plain(each[name]) for each in (flows, places) for name in each.column_names
            }
        columns = {
            "boundary": pa.array(BOUNDARY_NAMES).take(self.boundary[chosen]),
            **{name: flags[chosen] for name, flags in self.changed.items()},
            **{
                name: pc.if_else(old != NONE, halves["old"][name], halves["new"][name]) for name in FIVE_TUPLE
            },
        }
        for name in (*_OF_EACH_SIDE, "file", "row"):
            columns |= {f"{prefix}_{name}": half[name] for prefix, half in halves.items() if name in half}
        is_grouped = np.isin(self.boundary[chosen], (Boundary.SPLIT, Boundary.MERGED, Boundary.REGROUPED))
        return pa.table({**columns, "group": pa.array(self.group[chosen], mask=~is_grouped)})

    def changes(self) -> Iterator[pa.Table]:
        """Changed labels first. Even with no change there is one table, for the header."""
        relabelled = self.changed["label_changed"]
        chosen = np.concatenate([np.flatnonzero(relabelled), np.flatnonzero(self.has_change() & ~relabelled)])
        for start in range(0, max(len(chosen), 1), _BATCH):
            yield self.table(chosen[start : start + _BATCH])


def pairs_of(sides: Sides, matching: Matching, classes: DiffClasses) -> Pairs:
    partner, every = matching.partner, np.arange(len(sides), dtype=np.int32)
    is_old = every < sides.first_new
    leads = is_old | (partner == NONE)
    rows = every[leads | (partner[partner] != every)]
    rows = rows[np.argsort(np.where(leads, every, partner)[rows], kind="stable")]  # a split stays together
    old, new = np.where(is_old[rows], rows, partner[rows]), np.where(is_old[rows], partner[rows], rows)
    matched = partner[rows] != NONE
    labelled = matched & classes.comparable
    attempted = sides.flags("attempted")
    changed = {
        "label_changed": labelled & classes.differ(old, new),
        "attempted_changed": labelled & (attempted[old] != attempted[new]),
        "reversed": matched & (matching.ascending[old] != matching.ascending[new]),
    }
    return Pairs(sides, old, new, matching.boundary[rows], matching.group[rows], changed)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
