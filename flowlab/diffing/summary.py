"""What a diff found, as the plain data of diff.json."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.database import Database
from flowlab.base.times import format_time
from flowlab.diffing.changes import BOUNDARY_NAMES, CHANGES, DiffTally, example_changes
from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.sides import Sides, StoredSide

RECUT = ("resized", "split", "merged", "regrouped")
UNMATCHED = ("only_old", "only_new", "unidentified")
_ENOUGH_FOR_A_SHIFT = 5  # conversations


@dataclass(frozen=True)
class Count:
    """Rows of each side."""

    old: int
    new: int

    def __bool__(self) -> bool:
        return bool(self.old or self.new)


@dataclass(frozen=True)
class Side:
    path: str
    meter: str
    rows: int
    has_labels: bool
    skipped_rows: dict[str, int]
    idle_timeout: float | None
    active_timeout: float | None
    time_resolution_ns: int


@dataclass(frozen=True)
class Move:
    """Pairs of flows that went from one class to another, or stayed."""

    old: str
    new: str
    pairs: int
    first_start: str  # of the new flows, in UTC and to the second
    last_start: str


@dataclass(frozen=True)
class ClassChange:
    name: str
    rows: Count
    relabelled: Count
    unmatched: Count


@dataclass(frozen=True)
class Diff:
    old: Side
    new: Side
    unchanged: Count
    boundaries: dict[str, Count]  # adds up to the rows of each side
    changes: dict[str, Count]  # label_changed, attempted_changed and reversed; a row can be in several
    matrix: list[Move]
    classes: list[ClassChange]
    spellings: dict[str, list[str]]
    agreeing: list[tuple[str, str]]  # cells of the matrix in which one name takes in the other
    clock_shift_hours: float | None
    examples: dict[str, list[dict[str, Any]]]  # by boundary or change, as rows of changes.csv

    def rows(self, *kinds: str) -> Count:
        """The sum over these boundaries or changes."""
        counts = [(self.boundaries | self.changes)[kind] for kind in kinds]
        return Count(sum(count.old for count in counts), sum(count.new for count in counts))

    def has(self, change: Literal["labels", "boundaries", "unmatched", "any"]) -> bool:
        """The test behind --fail-on. Labels that one side has lost altogether count as changed."""
        lost_labels = self.old.has_labels != self.new.has_labels
        found = {
            "labels": lost_labels or bool(self.rows("label_changed", "attempted_changed")),
            "boundaries": bool(self.rows(*RECUT, "reversed")),
            "unmatched": bool(self.rows(*UNMATCHED)),
        }
        return any(found.values()) if change == "any" else found[change]


def summarise(db: Database, sides: Sides, classes: DiffClasses, tally: DiffTally) -> Diff:
    """The database must hold the `lines` of all shards."""
    names = [*BOUNDARY_NAMES, *CHANGES, "unchanged"]

    def count(kinds: Iterable[str], codes: Iterable[int] = range(len(classes.names))) -> Count:
        cells = list(product(kinds, codes))
        return Count(*(sum(tally.rows[is_new, *cell] for cell in cells) for is_new in (False, True)))

    totals = {name: count([name]) for name in names}
    by_class = (
        ClassChange(
            name, count(BOUNDARY_NAMES, [code]), count(["label_changed"], [code]), count(UNMATCHED, [code])
        )
        for code, name in enumerate(classes.names)
    )
    matrix = _matrix(tally, classes) if classes.comparable else []
    refined = {frozenset(classes.names[code] for code in pair) for pair in classes.refinements}
    shift = _clock_shift_ns(tally, sides)
    return Diff(
        old=_side(sides.old),
        new=_side(sides.new),
        unchanged=totals["unchanged"],
        boundaries={name: totals[name] for name in BOUNDARY_NAMES},
        changes={name: totals[name] for name in CHANGES},
        matrix=matrix,
        classes=[each for each in by_class if each.rows],
        spellings=classes.spellings,
        agreeing=[(move.old, move.new) for move in matrix if {move.old, move.new} in refined],
        clock_shift_hours=shift / 3.6e12 if shift else None,
        examples={
            kind: _examples(db, sides, kind) for kind in (*CHANGES, *RECUT, *UNMATCHED) if totals[kind]
        },
    )


def _side(side: StoredSide) -> Side:
    idle, active = side.source.timeouts or (None, None)
    return Side(
        path=side.source.name,
        meter=side.source.meter,
        rows=side.rows,
        has_labels=bool(side.labels),
        skipped_rows=side.source.skipped_rows,
        idle_timeout=idle,
        active_timeout=active,
        time_resolution_ns=side.source.time_resolution_ns(),
    )


def _clock_shift_ns(tally: DiffTally, sides: Sides) -> int | None:
    """A wrong time zone leaves the same conversations on both sides, all apart by the same whole hours."""
    total = tally.clock_shifts.total()
    if total < max(_ENOUGH_FOR_A_SHIFT, min(sides.old.rows, sides.new.rows) // 10):
        return None
    [(shift, votes)] = tally.clock_shifts.most_common(1)
    return shift if 2 * votes > total else None


def _matrix(tally: DiffTally, classes: DiffClasses) -> list[Move]:
    return [
        Move(classes.names[old], classes.names[new], pairs, format_time(first)[:19], format_time(last)[:19])
        for (old, new), (pairs, first, last) in sorted(tally.cells.items())
    ]


def _examples(db: Database, sides: Sides, kind: str) -> list[dict[str, Any]]:
    table = example_changes(db, sides, kind)
    for place, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):  # to write any zone, Arrow needs a database that Windows lacks
            text = table[place].cast(pa.timestamp("ns")).cast(pa.string())
            table = table.set_column(place, field.name, pc.binary_join_element_wise(text, "Z", ""))
    rows: list[dict[str, Any]] = table.to_pylist()
    return rows
