"""What a diff found, as the plain data of diff.json."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any, Literal

import pyarrow as pa

from flowlab.diffing.changes import BOUNDARY_NAMES, CHANGES, IN_ROW_ORDER, some_changes
from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.match import Boundary, Sides, clock_shift_ns
from flowlab.diffing.sides import StoredSide
from flowlab.schema.settings import SECOND
from flowlab.tables.database import Database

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


def summarise(db: Database, sides: Sides, classes: DiffClasses) -> Diff:
    rows = _count_rows(db)
    names = [*BOUNDARY_NAMES, *CHANGES, "unchanged"]

    def count(kinds: Iterable[str], codes: Iterable[int] = range(len(classes.names))) -> Count:
        cells = list(product(kinds, codes))
        return Count(*(sum(rows[is_new, *cell] for cell in cells) for is_new in (False, True)))

    totals = {name: count([name]) for name in names}
    by_class = (
        ClassCount(
            name, count(BOUNDARY_NAMES, [code]), count(["label_changed"], [code]), count(UNMATCHED, [code])
        )
        for code, name in enumerate(classes.names)
    )
    matrix = _matrix(db, classes) if classes.comparable else []
    refined = {frozenset(classes.names[code] for code in pair) for pair in classes.refinements}
    shift = clock_shift_ns(db, sides)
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


def _count_rows(db: Database) -> Counter[tuple[bool, str, int]]:
    """By whether they are new, by boundary, change or "unchanged", and by class."""
    rows = Counter[tuple[bool, str, int]]()
    unchanged = "SELECT old_class, new_class, count(*) FROM pairs WHERE NOT has_change GROUP BY ALL"
    for old, new, count in db.sql(unchanged).fetchall():
        for kind in ("same", "unchanged"):
            rows.update({(False, kind, old): count, (True, kind, new): count})
    changed = f"""
        SELECT is_new(flow), class_of(flow), boundary, count(*),
            {", ".join(f"count_if({each})" for each in CHANGES)}
        FROM (
            SELECT flow, boundary, {", ".join(f"bool_or({each}) AS {each}" for each in CHANGES)}
            FROM changed UNPIVOT (flow FOR side IN (old, new)) GROUP BY flow, boundary
        ) GROUP BY ALL"""
    for is_new, code, boundary, *counts in db.sql(changed).fetchall():
        for kind, count in zip((BOUNDARY_NAMES[boundary], *CHANGES), counts, strict=True):
            rows[is_new, kind, code] += count
    return rows


def _matrix(db: Database, classes: DiffClasses) -> list[Move]:
    cells = db.sql("""
        SELECT old_class, new_class, count(*), min(new_start), max(new_start)
        FROM pairs WHERE is_matched GROUP BY ALL ORDER BY ALL""")
    return [
        Move(classes.names[old], classes.names[new], pairs, _to_the_second(first), _to_the_second(last))
        for old, new, pairs, first, last in cells.fetchall()
    ]


def _to_the_second(time_ns: int) -> str:
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=time_ns // SECOND):%Y-%m-%d %H:%M:%S}"


def _examples(db: Database, sides: Sides, kind: str) -> list[dict[str, Any]]:
    """The first pair of each combination of classes, the commonest first, and then the first of the rest."""
    is_of_kind = kind if kind in CHANGES else f"boundary = {Boundary[kind.upper()]}"
    pairs = f"(SELECT changed AS pair, ({IN_ROW_ORDER}) AS position FROM changed WHERE {is_of_kind})"
    commonest = f"""
        SELECT unnest(arg_min(pair, position)) FROM {pairs} GROUP BY pair.old_class, pair.new_class
        ORDER BY count(*) DESC, min(position) LIMIT {_EXAMPLES}"""
    first = f"FROM changed WHERE {is_of_kind} ORDER BY {IN_ROW_ORDER} LIMIT {_EXAMPLES}"
    found = pa.concat_tables(pa.table(db.sql(query)) for query in (commonest, first))
    distinct = list({(pair["old"], pair["new"]): pair for pair in found.to_pylist()}.values())[:_EXAMPLES]
    chosen = pa.Table.from_pylist(distinct, found.schema).append_column("place", [range(len(distinct))])
    table = some_changes(db, sides, chosen)
    kinds = [pa.string() if pa.types.is_timestamp(field.type) else field.type for field in table.schema]
    rows: list[dict[str, Any]] = table.cast(
        pa.schema(zip(table.column_names, kinds, strict=True))
    ).to_pylist()
    return rows
