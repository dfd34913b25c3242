"""What differs in each pair of a diff, and the pairs' rows in changes.csv."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.diffing.classes import DiffClasses
from flowlab.diffing.match import Boundary, Sides
from flowlab.diffing.sides import FIVE_TUPLE
from flowlab.tables.database import Database

BOUNDARY_NAMES = [boundary.name.lower() for boundary in Boundary]
CHANGES = ("label_changed", "attempted_changed", "reversed")
IN_ROW_ORDER = "coalesce(old, new), new"  # so that a split stays together

_BATCH = 50_000
_OF_EACH_SIDE = ("label", "attempted", "start_time", "end_time", "flow_id", "file", "row")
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


def all_changes(db: Database, sides: Sides) -> Iterator[pa.Table]:
    """Changed labels first. Even with no change there is one table, for the header."""
    reader = db.sql(_details("changed", f"NOT label_changed, {IN_ROW_ORDER}")).arrow(_BATCH)
    yield _as_written(reader.schema.empty_table(), sides)
    for batch in reader:
        yield _as_written(pa.table(batch), sides)


def some_changes(db: Database, sides: Sides, chosen: pa.Table) -> pa.Table:
    """The lines of these rows of `changed`, in the order of their `place`."""
    db.register("chosen", chosen)
    return _as_written(pa.table(db.sql(_details("chosen", "place"))), sides)


def _details(pairs: str, order: str) -> str:
    """The 5-tuple is the old flow's, where there is one."""
    tuples = (f"if(old IS NULL, new_rows.{name}, old_rows.{name}) AS {name}" for name in FIVE_TUPLE)
    stored = [name.replace("label", "spelling") for name in _OF_EACH_SIDE]
    halves = (f"{side}_rows.{name} AS {side}_{name}" for name in stored for side in Sides._fields)
    grouped = f"{Boundary.SPLIT}, {Boundary.MERGED}, {Boundary.REGROUPED}"
    return f"""
        SELECT boundary, {", ".join([*CHANGES, *tuples, *halves])},
            if(boundary IN ({grouped}), chain, NULL) AS "group"
        FROM {pairs}
        LEFT JOIN old_rows ON old_rows.number = number_of(old)
        LEFT JOIN new_rows ON new_rows.number = number_of(new)
        ORDER BY {order}"""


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
