"""The counts of a diff, added up shard by shard."""

from collections import Counter
from typing import NamedTuple

from flowlab.base.database import Database
from flowlab.diffing.changes import BOUNDARY_NAMES, CHANGES
from flowlab.diffing.match import clock_shifts


class Cell(NamedTuple):
    """The matched pairs that went from one class to another, or stayed."""

    pairs: int
    first_start: int  # of the new flows
    last_start: int

    def joined(self, other: "Cell") -> "Cell":
        first, last = min(self.first_start, other.first_start), max(self.last_start, other.last_start)
        return Cell(self.pairs + other.pairs, first, last)


class Tally:
    def __init__(self) -> None:
        # By whether they are new, by boundary, change or "unchanged", and by class.
        self.rows = Counter[tuple[bool, str, int]]()
        self.cells: dict[tuple[int, int], Cell] = {}  # by old and new class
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
        for old, new, unchanged, *counts in cells.fetchall():
            cell, earlier = Cell(*counts), self.cells.get((old, new))
            self.cells[old, new] = earlier.joined(cell) if earlier else cell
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
