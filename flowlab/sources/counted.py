"""Any source with addresses and times, with the counts across flows as further columns."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from flowlab.context import contacts
from flowlab.context.counting import Counted
from flowlab.context.window import NAMES, has_counts
from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.tables.formats import FLOWLAB
from flowlab.tables.roles import role_of


def with_counts(source: FlowSource) -> FlowSource:
    """Unchanged if it has none to give, or has stored them: its rows may have been sampled since."""
    is_stored = all(has_counts(member.column_names) for member in source.members)
    return source if is_stored or not contacts.can_count(contact_columns(source)) else _WithCounts(source)


def contact_columns(source: FlowSource) -> list[str]:
    """Those that the counts and the stage read, as far as the source can give them."""
    unreadable = {name for member in source.members for name in member.faults}
    return [name for name in contacts.COLUMNS if name in source.column_names and name not in unreadable]


class _WithCounts(FlowSource):
    """They are worked out when first asked for, and once."""

    def __init__(self, plain: FlowSource) -> None:
        super().__init__(plain.members, plain.paths)
        self._plain, own = plain, [name for name in plain.column_names if name not in NAMES]
        place = own.index("label") if "label" in own else len(own)
        self.column_names = (*own[:place], *NAMES, *own[place:])
        self.roles |= {name: role_of(name, FLOWLAB) for name in NAMES}

    def schema(self, columns: Collection[str] | None = None) -> pa.Schema:
        own, counts = self._divided(columns)
        fields = [*self._plain.schema(own), *(pa.field(name, pa.int64(), False) for name in counts)]
        return pa.schema(sorted(fields, key=lambda field: self.column_names.index(field.name)))

    def batches(
        self, columns: Collection[str] | None = None, doing: str = "Reading flows"
    ) -> Iterator[Batch]:
        own, counts = self._divided(columns)
        counted, names = self._counted if counts else None, self.schema(columns).names
        for batch in self._plain.batches(own, doing):
            table = counted.added_to(batch.table, batch.offset, counts) if counted else batch.table
            yield replace(batch, table=table.select(names + table.column_names[len(names) :]))

    def _divided(self, columns: Collection[str] | None) -> tuple[list[str], list[str]]:
        asked = self.column_names if columns is None else columns
        return [name for name in asked if name not in NAMES], [name for name in NAMES if name in asked]

    @cached_property
    def _counted(self) -> Counted:
        batches = self._plain.batches(contact_columns(self._plain), "Counting across flows")
        return Counted(batch.table for batch in batches)
