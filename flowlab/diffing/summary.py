"""What a diff found, as the plain data of diff.json."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from flowlab.diffing.changes import BOUNDARY_NAMES, Pairs
from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.kernels import NONE, groups
from flowlab.diffing.match import Boundary, Matching
from flowlab.kernels.compiled import Array
from flowlab.sources.source import Source

RECUT = ("resized", "split", "merged", "regrouped")
UNMATCHED = ("only_old", "only_new", "unidentified")
_EXAMPLES = 8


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
class ClassCount:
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
    classes: list[ClassCount]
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


def summarise(paths: tuple[str, str], pairs: Pairs, matching: Matching, classes: DiffClasses) -> Diff:
    sides = pairs.sides

    def count(flags: Array) -> Count:
        return Count(int(flags[: sides.first_new].sum()), int(flags[sides.first_new :].sum()))

    changed = {name: _rows_in(pairs, flags) for name, flags in pairs.changed.items()}
    kinds = {
        name: pairs.boundary == code for code, name in enumerate(BOUNDARY_NAMES) if code != Boundary.SAME
    }
    shift = matching.clock_shift_ns
    matrix = _matrix(pairs, classes) if classes.comparable else []
    refined = {frozenset(classes.names[code] for code in pair) for pair in classes.refinements}
    return Diff(
        old=_side(paths[0], sides.old),
        new=_side(paths[1], sides.new),
        unchanged=count(~_rows_in(pairs, pairs.has_change())),
        boundaries={name: count(matching.boundary == code) for code, name in enumerate(BOUNDARY_NAMES)},
        changes={name: count(flags) for name, flags in changed.items()},
        matrix=matrix,
        classes=_by_class(classes, sides.first_new, changed["label_changed"], matching.partner == NONE),
        spellings=classes.spellings,
        agreeing=[(move.old, move.new) for move in matrix if {move.old, move.new} in refined],
        clock_shift_hours=shift / 3.6e12 if shift else None,
        examples={
            name: _examples(pairs, flags, classes)
            for name, flags in (pairs.changed | kinds).items()
            if flags.any()
        },
    )


def _side(path: str, source: Source) -> Side:
    idle, active = source.timeouts or (None, None)
    return Side(
        path=path,
        meter=source.meter,
        rows=len(source.table),
        has_labels=source.table["label"].null_count < len(source.table),
        skipped_rows=source.skipped_rows,
        idle_timeout=idle,
        active_timeout=active,
        time_resolution_ns=source.time_resolution_ns,
    )


def _rows_in(pairs: Pairs, chosen: Array) -> Array:
    flags = np.zeros(len(pairs.sides) + 1, np.bool_)  # NONE marks the spare last place
    flags[pairs.old[chosen]] = flags[pairs.new[chosen]] = True
    return flags[:-1]


def _matrix(pairs: Pairs, classes: DiffClasses) -> list[Move]:
    matched = (pairs.old != NONE) & (pairs.new != NONE)
    old, new = pairs.old[matched], pairs.new[matched]
    starts = pairs.sides.new.table["start_time"].take(new - pairs.sides.first_new)
    table = pa.table({"old": classes.codes[old], "new": classes.codes[new], "start": starts})
    cells = table.group_by(["old", "new"]).aggregate([("start", each) for each in ("count", "min", "max")])
    return [
        Move(
            old=classes.names[cell["old"]],
            new=classes.names[cell["new"]],
            pairs=cell["start_count"],
            first_start=f"{cell['start_min']:%Y-%m-%d %H:%M:%S}",
            last_start=f"{cell['start_max']:%Y-%m-%d %H:%M:%S}",
        )
        for cell in cells.sort_by([("old", "ascending"), ("new", "ascending")]).to_pylist()
    ]


def _by_class(classes: DiffClasses, first_new: int, relabelled: Array, unmatched: Array) -> list[ClassCount]:
    def counts(flags: Array) -> list[Count]:
        old, new = (
            np.bincount(classes.codes[side][flags[side]], minlength=len(classes.names)).tolist()
            for side in (slice(first_new), slice(first_new, None))
        )
        return list(map(Count, old, new))

    every = np.ones(len(classes.codes), np.bool_)
    rows = map(ClassCount, classes.names, counts(every), counts(relabelled), counts(unmatched))
    return [row for row in rows if row.rows]


def _examples(pairs: Pairs, flags: Array, classes: DiffClasses) -> list[dict[str, Any]]:
    """The first pair of each combination of classes, the commonest first, and then the first of the rest."""
    chosen = np.flatnonzero(flags)
    old, new = (
        np.where(rows == NONE, NONE, classes.codes[rows]) for rows in (pairs.old[chosen], pairs.new[chosen])
    )
    sizes = np.bincount(groups(old, new))
    firsts = np.flatnonzero(sizes)
    commonest = firsts[np.argsort(-sizes[firsts], kind="stable")][:_EXAMPLES]
    picks = list(dict.fromkeys([*commonest.tolist(), *range(min(len(chosen), _EXAMPLES))]))[:_EXAMPLES]
    table = pairs.table(chosen[picks])
    kinds = [pa.string() if pa.types.is_timestamp(field.type) else field.type for field in table.schema]
    rows: list[dict[str, Any]] = table.cast(
        pa.schema(zip(table.column_names, kinds, strict=True))
    ).to_pylist()
    return rows
