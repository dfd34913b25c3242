"""Counts for any number of flows in any order: those that are all known, and those that are arriving."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow, arrow_views
from flowlab.base.database import MEMORY, database, writing_temporary_files
from flowlab.context.contacts import CONTACT, contacts_of
from flowlab.context.window import COUNTS, MOST_FLOWS, NAMES, SlidingCounts
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import joined

_AT_ONCE = MOST_FLOWS  # flows that are counted in one go; more are sorted on disk
_LEAST_MEMORY = 400 * 10**6  # for the two sorts
_BYTES_HELD = 32 << 20  # of what waits; the rest goes into a temporary file


class Counted:
    """The counts of all the flows of some tables, by their place. The tables need `contacts.COLUMNS`."""

    def __init__(
        self, tables: Iterable[pa.Table], memory: int = 2 * MEMORY, window: SlidingCounts | None = None
    ) -> None:
        self._counts, memory = _Spool(), min(max(memory // 2, _LEAST_MEMORY), MEMORY)
        for counts in _counts(map(contacts_of, tables), window or SlidingCounts(), memory):
            self._counts.add(counts.view(np.uint8).data)

    def added_to(self, flows: pa.Table, offset: int, names: Iterable[str] = NAMES) -> pa.Table:
        """`offset` flows came before these. As features, the counts go before the label."""
        stored = self._counts.read(offset * COUNTS.itemsize, len(flows) * COUNTS.itemsize)
        counts = np.frombuffer(stored, COUNTS)
        for name in names:
            place = flows.column_names.index("label") if "label" in flows.column_names else flows.num_columns
            flows = flows.add_column(place, pa.field(name, pa.int64(), False), arrow.from_numpy(counts[name]))
        return flows


@dataclass
class CountingState:
    recent: Array
    early: list[Array]  # tables, as bytes


class Counting:
    """For flows that are still arriving. One that comes early waits for all that may have ended before it."""

    def __init__(self, memory: int = 2 * MEMORY, state: CountingState | None = None) -> None:
        self._memory, self._window = memory, SlidingCounts(state.recent if state else None)
        self._waiting = _Tables()
        for stored in state.early if state else ():
            self._waiting.add(pa.ipc.open_stream(pa.py_buffer(stored)).read_all())

    def add(self, flows: pa.Table) -> None:
        self._waiting.add(flows)

    def ended_before(self, time: int) -> Iterator[pa.Table]:
        """With their counts, in the order in which they came. All such flows must have been added."""
        due, waiting, self._waiting = _Tables(), self._waiting, _Tables()

        def first_pass() -> Iterator[pa.Table]:
            for flows in waiting:
                is_due = pc.less(flows["end_time"].cast(pa.int64()), time)
                if not pc.all(is_due).as_py():
                    self._waiting.add(flows.filter(pc.invert(is_due)))
                    flows = flows.filter(is_due)
                due.add(flows)
                yield flows

        counted, offset = Counted(first_pass(), self._memory, self._window), 0
        for flows in due:
            yield counted.added_to(flows, offset)
            offset += len(flows)

    def state(self) -> CountingState:
        early = [np.frombuffer(_as_bytes(flows), np.uint8) for flows in self._waiting]
        return CountingState(self._window.recent, early)


class _Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_HELD, prefix="flowlab-")  # noqa: SIM115
        self._lock, self.size = threading.Lock(), 0
        weakref.finalize(self, self._file.close)

    def add(self, data: memoryview | pa.Buffer) -> None:
        with self._lock, writing_temporary_files():
            self._file.seek(self.size)
            self.size += self._file.write(data)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class _Tables:
    def __init__(self) -> None:
        self._spool, self._bounds = _Spool(), [0]

    def add(self, flows: pa.Table) -> None:
        if len(flows):
            self._spool.add(_as_bytes(flows))
            self._bounds.append(self._spool.size)

    def __iter__(self) -> Iterator[pa.Table]:
        for start, end in pairwise(self._bounds):
            yield pa.ipc.open_stream(self._spool.read(start, end - start)).read_all()


def _as_bytes(flows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, flows.schema) as writer:
        writer.write_table(flows)
    return sink.getvalue()


def _counts(batches: Iterator[Array], window: SlidingCounts, memory: int) -> Iterator[Array]:
    opening, size = [np.zeros(0, CONTACT)], 0
    while size <= _AT_ONCE:
        if (contacts := next(batches, None)) is None:
            yield window.count(joined(*opening))
            return
        opening.append(contacts)
        size += len(contacts)
    by_time = _sorted(_numbered(chain(opening, batches)), '"end"', memory // 2)
    for batch in _sorted(_counted(by_time, window), '"row"', memory // 2):
        yield _records(batch, COUNTS)


def _numbered(batches: Iterable[Array]) -> Iterator[pa.Table]:
    before = 0
    for contacts in batches:
        yield _table(contacts, np.arange(before, before + len(contacts)))
        before += len(contacts)


def _counted(by_time: Iterable[pa.RecordBatch], window: SlidingCounts) -> Iterator[pa.Table]:
    """An instant's flows wait until all are there, unless they alone overfill a window."""
    contacts, rows = np.zeros(0, CONTACT), np.zeros(0, np.int64)
    for batch in by_time:
        contacts = joined(contacts, _records(batch, CONTACT))
        rows = np.append(rows, arrow_views.values(batch["row"]))
        whole = int(np.searchsorted(contacts["end"], contacts["end"][-1]))
        if len(contacts) - whole > MOST_FLOWS:
            whole = len(contacts)
        yield _table(window.count(contacts[:whole]), rows[:whole])
        contacts, rows = contacts[whole:], rows[whole:]
    yield _table(window.count(contacts), rows)


def _sorted(tables: Iterable[pa.Table], key: str, memory: int) -> Iterator[pa.RecordBatch]:
    with database(memory, keep_order=False, jobs=1) as connection:
        for number, table in enumerate(tables):
            rows = connection.from_arrow(table)
            if number == 0:
                rows.create("waiting")
            else:
                rows.insert_into("waiting")
        yield from connection.sql(f"FROM waiting ORDER BY {key}").to_arrow_reader(_AT_ONCE)


def _table(records: Array, rows: Array) -> pa.Table:
    columns = {name: records[name] for name in records.dtype.names or ()} | {"row": rows}
    return pa.table({name: arrow.from_numpy(values) for name, values in columns.items()})


def _records(batch: pa.RecordBatch, kind: np.dtype) -> Array:
    records = np.zeros(len(batch), kind)
    for name in kind.names or ():
        records[name] = arrow_views.values(batch[name])
    return records
