"""The loop of `flowlab watch`: packets go through the meter and the detector, and events come out."""

import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.context.counting import Counting
from flowlab.context.window import NAMES
from flowlab.live.checkpoint import Checkpoint, IncidentIds, OpenFlows, save_checkpoint
from flowlab.live.eve import Event, event, flow_events
from flowlab.live.feed import Feed
from flowlab.live.folder import FolderFeed
from flowlab.live.incidents import Incidents
from flowlab.live.kept import KeptFlows
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.framer import Chunk
from flowlab.meter.fed import FedMeter
from flowlab.meter.rows import Measured
from flowlab.schema.settings import END_OF_TIME, SECOND

if TYPE_CHECKING:  # it needs the train extra
    from flowlab.live.alerts import WatchedModel

CHECKPOINT_SECONDS = 60.0
_PERIOD_SECONDS = 1.0  # between looks at the model's folder and at the open incidents
_EVENTS_AT_ONCE = 1024  # so few stay in the processor's cache
_IDS_RESERVED = 10**9  # more than a pipe's packets between two checkpoints


class Every:
    """True once in so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._next = seconds, time.monotonic() + seconds

    def is_due(self) -> bool:
        if is_due := (now := time.monotonic()) >= self._next:
            self._next = now + self._seconds
        return is_due


class Watcher:
    def __init__(
        self,
        feed: Feed,
        start: Checkpoint,
        *,
        storage: Storage,
        model: "WatchedModel | None",
        shown_alerts: int,
        kept: KeptFlows | None,
        state: Path | None,
    ) -> None:
        self._feed, self._place, self._storage = feed, start.place, storage
        self._model, self._kept, self._state = model, kept, state
        self._meter = FedMeter(
            start.place.settings, storage=storage, state=start.flows.meter if start.flows else None
        )
        self._keeps_counts, self._counting = "context" in start.place.settings.features, None
        if model or self._keeps_counts:
            self._counting = Counting(storage.memory, start.flows.counting if start.flows else None)
        self._counted_until = 0
        self._first_id, self._first_frame = start.place.first_id, self._meter.frames
        self._is_folder = isinstance(feed, FolderFeed)
        self._ids = IncidentIds(state, is_resumed=bool(start.flows)) if state and self._is_folder else None
        id_of = self._ids.id_of if self._ids else None
        self._incidents = Incidents(shown_alerts, start.place.incidents, id_of)
        self._late_before, self._skipped_before = self._meter.notes["late"], self._meter.skipped
        self._flows = 0
        self._feed_error: Exception | None = None
        self._saved_at = (-1, -1)  # frames and flows

    def events(self, stop: threading.Event, status_seconds: float) -> Generator[list[Event]]:
        """A checkpoint is saved only after the events before it have been taken."""
        periodic, status, checkpoint = map(Every, (_PERIOD_SECONDS, status_seconds, CHECKPOINT_SECONDS))
        self._save()
        try:
            with closing(self._chunks(stop)) as chunks:
                for chunk in chunks:
                    yield from self._events_of(self._meter.feed(chunk) if chunk else self._meter.wait())
                    if self._model and periodic.is_due():
                        yield self._periodic_events(self._model)
                    if status.is_due():
                        yield [self._status()]
                    if checkpoint.is_due():
                        self._save()
            yield from self._last_events()
        except GeneratorExit:  # nobody reads on
            if self._kept:
                self._kept.flush()
            raise
        if self._feed_error:
            raise self._feed_error
        self._meter.check_link_types()

    def _chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        """A feed that fails takes no open flow with it. After other errors, the meter must not be saved."""
        try:
            yield from self._feed.chunks(stop)
        except (FlowlabError, OSError) as error:
            self._feed_error = error

    def _periodic_events(self, model: "WatchedModel") -> list[Event]:
        now, settings = self._meter.now, self._place.settings
        return [
            *model.changed_model(settings, now),
            *self._incidents.changes(now, self._scored_until),
            *model.drift(now),
        ]

    @property
    def _scored_until(self) -> int:
        """Every flow that ended before this time has come out."""
        return self._meter.swept_until - self._place.settings.idle_ns

    def _due(self, finished: Iterable[Measured], *, is_last: bool) -> Iterator[pa.Table]:
        """The flows, with their counts if anything needs those."""
        tables = (_renumbered(measured.table, self._first_id) for measured in finished)
        if not self._counting:
            yield from tables
            return
        for flows in tables:
            self._counting.add(flows)
        if (until := END_OF_TIME if is_last else self._scored_until) != self._counted_until:
            self._counted_until = until
            yield from self._counting.ended_before(until)

    def _events_of(self, finished: Iterable[Measured], *, is_last: bool = False) -> Iterator[list[Event]]:
        for flows in self._due(finished, is_last=is_last):
            self._flows += len(flows)
            if self._model:
                events, incident_ids = self._model.raise_alerts(flows, self._incidents, self._meter.now)
                self._keep(flows, incident_ids)
                yield events
            else:
                self._keep(flows, pa.nulls(len(flows), pa.int64()))
                for start in range(0, len(flows), _EVENTS_AT_ONCE):
                    yield flow_events(flows.slice(start, _EVENTS_AT_ONCE), self._place.settings)

    def _keep(self, flows: pa.Table, incident_ids: pa.Array) -> None:
        if self._kept:
            if self._counting and not self._keeps_counts:
                flows = flows.drop_columns(list(NAMES))
            self._kept.add(flows.append_column("incident_id", incident_ids))

    def _last_events(self) -> Iterator[list[Event]]:
        if self._is_folder:  # the next run takes up the open flows again
            self._save()
        yield from self._events_of(self._meter.finish(), is_last=True)
        if self._model:
            now = self._meter.now
            yield [*self._incidents.changes(now, END_OF_TIME), *self._model.drift(now, is_last=True)]
        if self._kept:
            self._kept.flush()
        if not self._is_folder:
            self._save(reserve=0)
        yield [self._status()]

    def _status(self) -> Event:
        meter, now = self._meter, time.time_ns()
        details = {
            "packets": meter.frames - self._first_frame,
            "flows": self._flows,
            "alerts": self._model.alerts if self._model else 0,
            "lag": round(max(now - meter.now, 0) / SECOND, 3) if meter.frames else 0.0,
            **self._feed.losses(),
            "late": meter.notes["late"] - self._late_before,
            "skipped": dict(meter.skipped - self._skipped_before),
            "packets_held": meter.held_packets,
            "bytes_on_disk": self._storage.bytes_on_disk,
        }
        return event("status", now, details)

    def _save(self, reserve: int = _IDS_RESERVED) -> None:
        if self._kept:
            self._kept.flush()
        if not self._state or (reserve and self._saved_at == (self._meter.frames, self._flows)):
            return
        place, open_flows = self._place, None
        if not self._is_folder:
            place.first_id = self._first_id + self._meter.frames + reserve
        elif self._storage.bytes_on_disk:
            return  # too many open flows to save each minute; a restart reads on from the last checkpoint
        else:
            open_flows = OpenFlows(self._meter.state(), self._counting.state() if self._counting else None)
            place.incidents = self._incidents.open
        place.kept = self._kept.parts if self._kept else place.kept
        save_checkpoint(self._state, Checkpoint(place, open_flows))
        if self._ids:
            self._ids.after_checkpoint(self._scored_until)
        self._saved_at = self._meter.frames, self._flows


def _renumbered(flows: pa.Table, first_id: int) -> pa.Table:
    for name in ("flow_id", "connection_id") if first_id else ():
        place = flows.schema.get_field_index(name)
        flows = flows.set_column(place, flows.field(name), pc.add(flows[name], first_id))
    return flows
