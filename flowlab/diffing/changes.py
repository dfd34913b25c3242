"""What differs in each pair of a diff: the counts, and the pairs' lines in changes.csv."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.database import Database, exact_path
from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.match import Boundary, clock_shifts
from flowlab.diffing.sides import FIVE_TUPLE, Sides

BOUNDARY_NAMES = [boundary.name.lower() for boundary in Boundary]
CHANGES = ("label_changed", "attempted_changed", "reversed")

_BATCH = 50_000
_EXAMPLES = 8
_OF_EACH_SIDE = ("spelling", "attempted", "start_time", "end_time", "flow_id", "file", "row")
_SIDE_COLUMNS = [f"{side}_{name}" for name in _OF_EACH_SIDE for side in Sides._fields]
_WRITTEN = ", ".join(["boundary", *CHANGES, *FIVE_TUPLE, *_SIDE_COLUMNS, '"group"'])
_POSITION = "leader::HUGEINT * 18446744073709551616 + follower"  # row order, in which a split stays together
_TIME = pa.timestamp("ns", "UTC")


def compare_pairs(db: Database, classes: DiffClasses) -> None:
    """Make `pairs`, which are the `matches` with their CHANGES, and of those the `changed`."""
    agreeing = [one << 32 | other for pair in classes.refinements for one, other in (pair, pair[::-1])]
    db.execute(f"""
        CREATE VIEW pairs AS
        SELECT *, class_of(old) AS old_class, class_of(new) AS new_class,
            old IS NOT NULL AND new IS NOT NULL AS is_matched,
            is_matched AND {classes.comparable} AND old_class <> new_class
                AND NOT list_contains({agreeing}::BIGINT[], (old_class::BIGINT << 32) + new_class)
                AS label_changed,
            is_matched AND {classes.comparable} AND attempt_of(old) <> attempt_of(new) AS attempted_changed,
            is_matched AND direction_of(old) <> direction_of(new) AS reversed,
            label_changed OR attempted_changed OR reversed OR boundary <> {Boundary.SAME} AS has_change
        FROM matches;
        CREATE TABLE changed AS SELECT * EXCLUDE (new_start) FROM pairs WHERE has_change""")


def save_lines(db: Database, path: Path) -> None:
    """The `changed` pairs with their flows' details. The 5-tuple is the old flow's, where there is one."""

    def details(side: str) -> str:
        return ", ".join(f"{side}_rows.{name} AS {side}_{name}" for name in _OF_EACH_SIDE)

    # One join at a time: DuckDB runs out of memory when two that spill are in one query.
    db.execute(f"""
        CREATE TABLE with_old AS SELECT changed.*, {", ".join(FIVE_TUPLE)}, {details("old")}
        FROM changed LEFT JOIN old_rows ON number = number_of(old)""")
    tuples = (f"if(old IS NULL, new_rows.{name}, with_old.{name}) AS {name}" for name in FIVE_TUPLE)
    grouped = f"{Boundary.SPLIT}, {Boundary.MERGED}, {Boundary.REGROUPED}"
    lines = f"""
        SELECT with_old.* REPLACE ({", ".join(tuples)}), {details("new")},
            if(boundary IN ({grouped}), chain, NULL) AS "group",
            coalesce(old, new) AS leader, coalesce(new, 0) AS follower
        FROM with_old LEFT JOIN new_rows ON number = number_of(new)"""
    db.sql(f"SELECT {_WRITTEN}, old_class, new_class, leader, follower FROM ({lines})").to_parquet(str(path))


def open_lines(db: Database, paths: list[Path]) -> None:
    """Make the view `lines` of what `save_lines` wrote."""
    db.read_parquet([exact_path(path) for path in paths], hive_partitioning=False).create_view("lines")


def all_changes(db: Database, sides: Sides) -> Iterator[pa.Table]:
    """Changed labels first. Even with no change there is one table, for the header."""
    reader = db.sql(f"SELECT {_WRITTEN} FROM lines ORDER BY NOT label_changed, leader, follower").arrow(
        _BATCH
    )
    yield _as_written(reader.schema.empty_table(), sides)
    for batch in reader:
        yield _as_written(pa.table(batch), sides)


def example_changes(db: Database, sides: Sides, kind: str) -> pa.Table:
    """The first line of each combination of classes, the commonest first, and then the first of the rest."""
    is_of_kind = kind if kind in CHANGES else f"boundary = {Boundary[kind.upper()]}"
    commonest = f"""
        SELECT min({_POSITION}) AS position FROM lines WHERE {is_of_kind} GROUP BY old_class, new_class
        ORDER BY count(*) DESC, position LIMIT {_EXAMPLES}"""
    first = f"SELECT {_POSITION} AS position FROM lines WHERE {is_of_kind} ORDER BY 1 LIMIT {_EXAMPLES}"
    found = (position for query in (commonest, first) for (position,) in db.sql(query).fetchall())
    chosen = list(dict.fromkeys(found))[:_EXAMPLES]
    # The test of `leader` alone spares reading the other columns of most lines.
    lines = db.sql(f"""
        SELECT {_WRITTEN} FROM (
            SELECT *, list_position({chosen}::HUGEINT[], {_POSITION}) AS place
            FROM lines WHERE leader IN ({", ".join(str(position >> 64) for position in chosen)})
        ) WHERE place IS NOT NULL ORDER BY place""")
    return _as_written(lines.to_arrow_table(), sides)


def _as_written(table: pa.Table, sides: Sides) -> pa.Table:
    """Codes become words again, and numbers times."""
    columns = {name.replace("spelling", "label"): table[name] for name in table.column_names}
    columns["boundary"] = pa.array(BOUNDARY_NAMES).take(columns["boundary"])
    for prefix, side in sides._asdict().items():
        label, file = f"{prefix}_label", f"{prefix}_file"
        columns[label] = pa.array([None, *side.labels], pa.string()).take(pc.add(columns[label], 1))
        columns[file] = pa.array(side.source.files).take(columns[file])
        for name in (f"{prefix}_start_time", f"{prefix}_end_time"):
            columns[name] = columns[name].cast(_TIME)
        if not side.has("flow_id"):
            del columns[f"{prefix}_flow_id"]
    return pa.table(columns)


class DiffTally:
    def __init__(self) -> None:
        # By whether they are new, by boundary, change or "unchanged", and by class.
        self.rows = Counter[tuple[bool, str, int]]()
        # By old and new class: the matched pairs, and the first and last start of their new flows.
        self.cells: dict[tuple[int, int], tuple[int, int, int]] = {}
        self.clock_shifts = Counter[int]()

    def add(self, db: Database) -> None:
        """Count the shard whose `pairs` the database holds."""
        self._add_matched(db)
        self._add_changed(db)
        self.clock_shifts += clock_shifts(db)

    def _add_matched(self, db: Database) -> None:
        cells = db.sql("""
            SELECT old_class, new_class, count_if(NOT has_change), count(*), min(new_start), max(new_start)
            FROM pairs WHERE is_matched GROUP BY ALL""")
        for old, new, unchanged, pairs, first, last in cells.fetchall():
            so_far, earliest, latest = self.cells.get((old, new), (0, first, last))
            self.cells[old, new] = so_far + pairs, min(earliest, first), max(latest, last)
            for kind in ("same", "unchanged"):
                self.rows.update({(False, kind, old): unchanged, (True, kind, new): unchanged})

    def _add_changed(self, db: Database) -> None:
        """A flow that is in several pairs counts once."""
        changed = db.sql(f"""
            SELECT is_new(flow), class_of(flow), boundary, count(*),
                {", ".join(f"count_if({each})" for each in CHANGES)}
            FROM (
                SELECT flow, boundary, {", ".join(f"bool_or({each}) AS {each}" for each in CHANGES)}
                FROM changed UNPIVOT (flow FOR side IN (old, new)) GROUP BY flow, boundary
            ) GROUP BY ALL""")
        for is_new, code, boundary, *counts in changed.fetchall():
            for kind, count in zip((BOUNDARY_NAMES[boundary], *CHANGES), counts, strict=True):
                self.rows[is_new, kind, code] += count
