"""The flows under audit, and the questions that checks ask of them.

Queries hold only the audit's own names and numbers: a user's text never becomes part of one.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from flowlab.auditing.classes import BENIGN_CLASS, NO_CLASS, StoredLabels
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.auditing.flow_store import IDENTITY, FlowBlock, FlowStore
from flowlab.base.database import Database
from flowlab.base.times import MINUTE, format_time
from flowlab.base.wording import counted, endpoint_text
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.language.pack import Pack
from flowlab.labels.rows.clock import QUARTER_HOUR
from flowlab.schema import protocols
from flowlab.sources.flow_source import FlowSource

EXAMPLES = 5

Describe = Callable[[int], Row]


def floored(step: int) -> str:
    """SQL for the number of whole steps from 1970 to a flow's start. DuckDB's own division rounds to zero."""
    return f"(start_time // {step} - (start_time % {step} < 0)::INTEGER)"


def one_of(column: str, numbers: Iterable[int]) -> str:
    listed = ", ".join(str(int(number)) for number in numbers)
    return f"{column} IN ({listed})" if listed else "false"


class Starts(NamedTuple):
    """Of the flows that start in some stretch of time."""

    first: int
    last: int
    flows: int


class AuditedFlows:
    """A flow is known by its place in the source, from 0.

    The table `flows` has its `stored` class, and as `label` the class that checks of classes go by: the
    stored one, or the pack's if the source has no labels.
    """

    def __init__(
        self,
        source: FlowSource,
        labels: StoredLabels,
        pack: Pack | None,
        store: FlowStore,
        database: Database,
    ) -> None:
        self.source, self.store, self.database = source, store, database
        self.classes, self.is_labelled = labels.classes, bool(labels.sizes.any())
        self.zone, self._rules = (pack.timezone, pack.rules) if pack else (UTC, ())
        self.time_resolution_ns = max(file.resolution_ns for file in store.files)
        self._table_of = lru_cache(2)(lambda file: FlowBlock(file).table())
        store.show_to(database)

    def __len__(self) -> int:
        return sum(file.size for file in self.store.files)

    def has(self, *columns: str) -> bool:
        return set(columns) <= set(self.source.column_names)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.execute(sql).fetchall()

    def where(self, condition: str) -> "Selection":
        return Selection(self, f"(FROM flows WHERE {condition})")

    def kept(self, name: str, sql: str) -> "Selection":
        """Work a query out once, as a table. Its rows have a `flow`."""
        self.database.execute(f"CREATE TABLE {name} AS {sql}")
        return Selection(self, name)

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The flows of each `label`, NO_CLASS among them, in the order of the classes."""
        return dict(self.query("SELECT label, count(*) FROM flows GROUP BY ALL ORDER BY ALL"))

    @cached_property
    def class_sizes(self) -> dict[int, int]:
        return {label: size for label, size in self.sizes.items() if label != NO_CLASS}

    @cached_property
    def attacks(self) -> list[int]:
        """If no flow is benign, any name that the pack does not know may be the benign class."""
        has_benign = BENIGN_CLASS in self.sizes
        return [
            label
            for label in self.sizes
            if label > BENIGN_CLASS and (has_benign or self.classes.is_known(label))
        ]

    @cached_property
    def busy_minutes(self) -> list[Starts]:
        """In order."""
        by_minute = f"""
            SELECT min(start_time), max(start_time), count(*) FROM flows
            WHERE start_time NOT NULL GROUP BY {floored(MINUTE)} ORDER BY 1"""
        return list(map(Starts._make, self.query(by_minute)))

    @cached_property
    def busy_quarters(self) -> set[int]:
        return {minute.first // QUARTER_HOUR for minute in self.busy_minutes}

    def quarters(self, condition: str, parameters: Sequence[str]) -> set[int]:
        """The quarter hours, counted from 1970, in which such a flow starts."""
        sql = f"SELECT DISTINCT {floored(QUARTER_HOUR)} FROM flows WHERE start_time NOT NULL AND {condition}"
        return {quarter for (quarter,) in self.database.execute(sql, parameters).fetchall()}

    def time_text(self, nanoseconds: int) -> str:
        return format_time(nanoseconds, self.zone)

    def cells(self, flow: int) -> dict[str, Any]:
        """All that is kept of one flow."""
        file = next(file for file in self.store.files if flow < file.offset + file.size)
        cells: dict[str, Any] = self._table_of(file).slice(flow - file.offset, 1).to_pylist()[0]
        return cells

    def in_words(self, column: str, value: Any) -> Any:
        """A value of the table `flows`, in which classes, rules and protocols are numbers."""
        if column in ("stored", "given", "label", "rival"):
            return self.classes.name(value)
        if column in ("rule", "missed_by"):
            return None if value == NO_RULE else self._rules[value].id
        return protocol_name(value) if column == "protocol" else value

    def describe_with_rule(self, flow: int) -> Row:
        cells = self.cells(flow)
        by_pack = {
            "pack_label": self.classes.name(cells["given"]),
            "rule": self.in_words("rule", cells["rule"]),
        }
        return self.describe(flow) | by_pack

    def describe(self, flow: int) -> Row:
        """`flow` in the result is the name that `flowlab explain` takes."""
        cells = self.cells(flow)
        place = f"{Path(self.source.files[cells['file']]).name}:{cells['row_number']}"
        described: Row = {
            "flow": str(cells["flow_id"]) if self.source.manifest and "flow_id" in cells else place
        }
        if self.has("start_time"):
            described["start"] = None if cells["start_time"] is None else self.time_text(cells["start_time"])
        if self.has("src_ip", "dst_ip"):
            described["from"] = endpoint_text(cells["src_ip"], cells["src_port"])
            described["to"] = endpoint_text(cells["dst_ip"], cells["dst_port"])
        if self.has("protocol"):
            described["protocol"] = protocol_name(cells["protocol"])
        return {**described, "stored_label": self.classes.name(cells["stored"])}

    @cached_property
    def naming_columns(self) -> list[str]:
        """Those of `flows` with which a list of flows starts."""
        return ["file", "row_number", *filter(self.has, ("flow_id", *IDENTITY))]

    def named(self, flows: pa.Table) -> pa.Table:
        """The naming columns of this table as users see them."""
        table = self.source.places(flows["file"].to_numpy(), flows["row_number"].to_numpy())
        for name in self.naming_columns[2:]:
            is_time = name == "start_time"
            table = table.append_column(
                name, flows[name].cast(pa.timestamp("ns", "UTC")) if is_time else flows[name]
            )
        return table


@dataclass(frozen=True)
class Selection:
    """Some of the flows. `table` can follow FROM."""

    audited: AuditedFlows
    table: str

    @cached_property
    def count(self) -> int:
        return int(self.audited.query(f"SELECT count(*) FROM {self.table}")[0][0])

    def __bool__(self) -> bool:
        return self.count > 0

    def groups(self, keys: str, figures: str = "count(*)") -> list[tuple[Any, ...]]:
        """The keys and the figures of each group, from the largest down. The keys must have few values."""
        if not self:
            return []
        return self.audited.query(
            f"SELECT {keys}, {figures} FROM {self.table} GROUP BY {keys} ORDER BY count(*) DESC, {keys}"
        )

    def details(self, **columns: str) -> list[Row]:
        """The groups by these columns, under the given names. With `label`, also their share of it."""
        rows = []
        for *values, flows in self.groups(", ".join(columns.values())):
            cells = dict(zip(columns.values(), values, strict=True))
            row: Row = {
                name: self.audited.in_words(column, cells[column]) for name, column in columns.items()
            }
            row["flows"] = flows
            if "label" in cells:
                row["share_of_class"] = flows / self.audited.sizes[cells["label"]]
            rows.append(row)
        return rows

    def finding(
        self,
        check: Check,
        title: str,
        details: Sequence[Row],
        by: str = "stored",
        describe: Describe | None = None,
        **more: Any,
    ) -> Iterator[Finding]:
        """If there are any flows. Their number goes where the title has [one flow|several flows].

        The examples show each value of the column `by`.
        """
        if self:
            title = re.sub(r"\[(.*)\|(.*)\]", lambda words: counted(self.count, *words.groups()), title)
            examples = self.examples(by, describe)
            yield finding(check, title, flows=self.count, details=details, examples=examples, **more)

    def examples(self, kind: str = "stored", describe: Describe | None = None) -> list[Row]:
        commonest = f"SELECT {kind} AS kind, count(*) AS size FROM {self.table} GROUP BY ALL"
        firsts = self.audited.query(f"""
            SELECT min(flow, {EXAMPLES}) FROM {self.table}
            JOIN ({commonest} ORDER BY size DESC, kind LIMIT {EXAMPLES}) ON {kind} = kind
            GROUP BY kind, size ORDER BY size DESC, kind""")
        return list(map(describe or self.audited.describe, in_turns([flows for (flows,) in firsts])))


def in_turns(kinds: Sequence[Sequence[int]]) -> list[int]:
    """A few examples: one of each kind, before a second of any."""
    return [int(flows[turn]) for turn in range(EXAMPLES) for flows in kinds if turn < len(flows)][:EXAMPLES]


def protocol_name(number: int | None) -> str | None:
    return None if number is None else protocols.NAMES.get(number, str(number))
