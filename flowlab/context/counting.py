"""Counts for any number of flows in any order: those that are all known, and those that are arriving."""

import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow, arrow_views
from flowlab.base.database import MEMORY, database, writing_temporary_files
from flowlab.base.parallel import in_order, job_count
from flowlab.context.contacts import COLUMNS, CONTACT, contacts_of
from flowlab.context.window import AS_BYTES, COUNTS, MOST_FLOWS, NAMES, SlidingCounts
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import joined

_AT_ONCE = 2 * MOST_FLOWS  # flows that are counted in one go; more are sorted on disk
_LEAST_MEMORY = 250 * 10**6  # for the sort
_PACKED = pa.binary(CONTACT.itemsize)
_BYTES_HELD = 32 << 20  # of what waits; the rest goes into a temporary file


class Counted:
    """The counts of all the flows of some tables, by their place. The tables need `contacts.COLUMNS`."""

    def __init__(
        self, tables: Iterable[pa.Table], memory: int = 2 * MEMORY, window: SlidingCounts | None = None
    ) -> None:
        self._counts, memory = _Spool(), min(max(memory // 2, _LEAST_MEMORY), MEMORY)
        contacts = in_order((partial(contacts_of, table) for table in tables), job_count(None))
        for counts in _counts(contacts, window or SlidingCounts(), memory):
            self._counts.add(counts.view(np.uint8).data)

    def added_to(self, flows: pa.Table, offset: int, names: Iterable[str] = NAMES) -> pa.Table:
        """`offset` flows came before these. As features, the counts go before the label."""
        stored = self._counts.read(offset * COUNTS.itemsize, len(flows) * COUNTS.itemsize)
        counts = np.frombuffer(stored, COUNTS)
        for name in names:
            place = flows.column_names.index("label") if "label" in flows.column_names else flows.num_columns
            flows = flows.add_column(
                place, pa.field(name, pa.int64(), False), arrow.from_numpy(counts[name].astype(np.int64))
            )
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
        waiting, self._waiting, offset = self._waiting, _Tables(), 0
        due = (_divided(flows, time)[0] for flows in waiting.tables(COLUMNS))
        counted = Counted(due, self._memory, self._window)
        for flows in waiting.tables():
            ended, early = _divided(flows, time)
            self._waiting.add(early)
            if len(ended):
                yield counted.added_to(ended, offset)
            offset += len(ended)

    def state(self) -> CountingState:
        early = [np.frombuffer(_as_bytes(flows), np.uint8) for flows in self._waiting.tables()]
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

    def tables(self, columns: Collection[str] = ()) -> Iterator[pa.Table]:
        """With these columns, or all."""
        for start, end in pairwise(self._bounds):
            stored = self._spool.read(start, end - start)
            names = pa.ipc.open_stream(stored).schema.names
            fields = [place for place, name in enumerate(names) if name in columns]
            yield pa.ipc.open_stream(stored, options=pa.ipc.IpcReadOptions(included_fields=fields)).read_all()


def _as_bytes(flows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, flows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(flows)
    return sink.getvalue()


def _divided(flows: pa.Table, time: int) -> tuple[pa.Table, pa.Table]:
    """Those that ended before this time, and the others."""
    has_ended = pc.less(flows["end_time"].cast(pa.int64()), time)
    if pc.all(has_ended).as_py():
        return flows, flows.slice(0, 0)
    return flows.filter(has_ended), flows.filter(pc.invert(has_ended))


def _counts(batches: Iterator[Array], window: SlidingCounts, memory: int) -> Iterator[Array]:
    opening, size = [np.zeros(0, CONTACT)], 0
    while size <= _AT_ONCE:
        if (contacts := next(batches, None)) is None:
            yield window.count(joined(*opening))
            return
        opening.append(contacts)
        size += len(contacts)
    yield from _in_row_order(_counted(_by_time(chain(_emptied(opening), batches), memory), window))


def _emptied(batches: list[Array]) -> Iterator[Array]:
    while batches:
        yield batches.pop(0)


def _by_time(batches: Iterable[Array], memory: int) -> Iterator[tuple[Array, Array]]:
    """Contacts in order of their ends, with their rows."""
    with database(memory, keep_order=False, jobs=1) as connection:
        connection.execute('CREATE TABLE waiting ("end" BIGINT, "row" BIGINT, contact BLOB)')
        before = 0
        for contacts in batches:
            packed = pa.Array.from_buffers(
                _PACKED, len(contacts), [None, pa.py_buffer(contacts.view(np.uint8))]
            )
            keys = map(arrow.from_numpy, (contacts["end"], np.arange(len(contacts)) + before))
            connection.from_arrow(pa.table([*keys, packed], ["end", "row", "contact"])).insert_into("waiting")
            before += len(contacts)
        for batch in connection.sql('FROM waiting ORDER BY "end"').to_arrow_reader(_AT_ONCE // 2):
            packed = batch["contact"].cast(_PACKED)
            yield np.frombuffer(packed.buffers()[1], CONTACT, len(batch)), arrow_views.values(batch["row"])


def _counted(by_time: Iterable[tuple[Array, Array]], window: SlidingCounts) -> Iterator[tuple[Array, Array]]:
    """An instant's flows wait until all are there, unless they alone overfill a window."""
    contacts, rows = np.zeros(0, CONTACT), np.zeros(0, np.int64)
    for more, their_rows in by_time:
        contacts, rows = joined(contacts, more), np.append(rows, their_rows)
        whole = int(np.searchsorted(contacts["end"], contacts["end"][-1]))
        if len(contacts) - whole > MOST_FLOWS:
            whole = len(contacts)
        yield window.count(contacts[:whole]), rows[:whole]
        contacts, rows = contacts[whole:], rows[whole:]
    yield window.count(contacts), rows


def _in_row_order(batches: Iterable[tuple[Array, Array]]) -> Iterator[Array]:
    """Every row comes once, so its place is known, and nothing needs sorting."""
    stretches = defaultdict[int, list[tuple[int, int]]](list)
    spool = _Spool()
    for counts, rows in batches:
        numbers, places = np.divmod(rows, _AT_ONCE)
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            chosen = np.flatnonzero(numbers == number)
            stretches[number].append((spool.size, len(chosen)))
            spool.add(places[chosen].data)
            spool.add(counts.take(chosen).view(np.uint8).data)
    for _, pieces in sorted(stretches.items()):
        counts = np.empty(sum(size for _, size in pieces), AS_BYTES)
        for start, size in pieces:
            stored = spool.read(start, size * (8 + COUNTS.itemsize))
            counts[np.frombuffer(stored, np.int64, size)] = np.frombuffer(stored, AS_BYTES, size, 8 * size)
        yield counts
