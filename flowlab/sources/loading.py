"""Batches into DuckDB."""

from collections.abc import Iterable

import pyarrow as pa

from flowlab.base.database import Database


def load(db: Database, name: str, tables: Iterable[pa.Table]) -> None:
    """Make a table of one or more. They are read on this thread, so that an error keeps its type."""
    for table in tables:
        db.register("batch", table)
        db.execute(f"CREATE TABLE IF NOT EXISTS {name} AS FROM batch LIMIT 0; INSERT INTO {name} FROM batch")
    db.unregister("batch")
