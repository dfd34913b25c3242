"""Alerts are grouped into incidents, so that a flood is a few lines and not a million.

An incident has one family, and the attacker and the victim of its first alert. A later alert of that family
joins it if it shares either host: a flood has many sources and one victim, and a scan is the reverse.
An alert without a name joins an incident of any family, and an incident without one takes the first offered.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.times import SECOND
from flowlab.context import window
from flowlab.context.stage import FLOOD, FLOOD_BY_MANY, GOT_ERRORS
from flowlab.kernels.compiled import Array
from flowlab.live.eve import Event, event, timestamp
from flowlab.schema.classes import UNKNOWN_FAMILY

SHOWN = 10  # single alerts of an incident, by default
CLOSES_AFTER = 300 * SECOND
UPDATES_EVERY = 60 * SECOND
MOST_OPEN = 1000  # of one family; beyond that, further hosts share one mixed incident
HOSTS_LISTED = 10

_MIXED = "*"
_FLOODS = (FLOOD, FLOOD_BY_MANY)


@dataclass
class Incident:
    id: int  # the flow_id of its first alert
    family: str
    attacker: str
    victim: str
    start: int
    end: int
    alerts: int = 0
    labels: dict[str, int] = field(default_factory=dict)
    attackers: list[str] = field(default_factory=list)
    victims: list[str] = field(default_factory=list)
    alerts_reported: int = 0
    reported_at: int = 0
    evidence: str | None = None  # the latest

    def add(
        self, label: str | None, evidence: str | None, attacker: str, victim: str, start: int, end: int
    ) -> None:
        self.alerts += 1
        self.evidence = evidence or self.evidence
        self.start = start if start < self.start else self.start  # `min` would take longer than the rest
        self.end = end if end > self.end else self.end
        if label:
            self.labels[label] = self.labels.get(label, 0) + 1
        # One more than is listed shows that there are more.
        if len(self.attackers) <= HOSTS_LISTED and attacker not in self.attackers:
            self.attackers.append(attacker)
        if len(self.victims) <= HOSTS_LISTED and victim not in self.victims:
            self.victims.append(victim)

    def family_with(self, family: str, evidence: str | None, start: int) -> str | None:
        """What it is called once an alert of another family has joined it; None if that may not join.

        An attack's first flows come before its counts, so the model alone may have misnamed them.
        """
        is_guess = not self.evidence and start - self.start <= window.SECONDS * SECOND
        if evidence and is_guess:
            return family
        if self.family == UNKNOWN_FAMILY:
            return family if evidence or not self.evidence else self.family
        if self.family in _FLOODS and family in _FLOODS:
            return family if evidence and family == FLOOD_BY_MANY else self.family
        return self.family if family == UNKNOWN_FAMILY else None


class Grouped(NamedTuple):
    incident_ids: Array  # of each alert
    is_shown: Array  # whether it is among the first of its incident


class Incidents:
    """`shown` caps the single alerts of each incident; 0 shows all. `id_of` may renumber a new one."""

    def __init__(
        self,
        shown: int,
        already_open: Sequence[Incident] = (),
        id_of: Callable[[Incident], int] | None = None,
    ) -> None:
        self._shown, self._id_of = shown, id_of
        self._by_victim: dict[str, list[Incident]] = defaultdict(list)
        self._by_attacker: dict[str, list[Incident]] = defaultdict(list)
        self._open_by_family: Counter[str] = Counter()
        self._ended: list[Incident] = []
        for incident in already_open:
            self._remember(incident)

    @property
    def open(self) -> list[Incident]:
        return [incident for incidents in self._by_victim.values() for incident in incidents]

    def group(self, alerts: pa.Table) -> Grouped:
        """`alerts` are in order of time, with the columns that the loop names."""
        ids, counts = [], []
        columns = (column.to_numpy().tolist() for column in alerts.columns)
        for flow_id, family, label, evidence, attacker, victim, start, end in zip(*columns, strict=True):
            if victim in self._by_attacker and evidence and GOT_ERRORS in evidence:
                attacker, victim, evidence = victim, attacker, None  # an attacker's victims answer it
            incident = self._incident_of(family, evidence, attacker, victim, start) or self._begin(
                Incident(flow_id, family, attacker, victim, start, end)
            )
            incident.add(label, evidence, attacker, victim, start, end)
            ids.append(incident.id)
            counts.append(incident.alerts)
        return Grouped(np.array(ids, np.int64), np.array(counts) <= (self._shown or np.inf))

    def openings(self, now: int) -> Iterator[Event]:
        for incident in [*self._ended, *self.open]:
            if not incident.alerts_reported:
                yield self._report(incident, "open", now)

    def changes(self, now: int, scored_until: int) -> Iterator[Event]:
        """Flows that ended after `scored_until` may still be waiting, however far `now` has run ahead."""
        for incident in self.open:
            if scored_until - incident.end > CLOSES_AFTER:
                self._end(incident)
            elif incident.alerts > incident.alerts_reported and now - incident.reported_at >= UPDATES_EVERY:
                yield self._report(incident, "update", now)
        ended, self._ended = self._ended, []
        yield from (self._report(incident, "close", now) for incident in ended)

    def _incident_of(
        self, family: str, evidence: str | None, attacker: str, victim: str, start: int
    ) -> Incident | None:
        near = [*self._by_victim.get(victim, []), *self._by_attacker.get(attacker, [])]
        if self._open_by_family[family] >= MOST_OPEN:
            near += [each for each in self._by_victim.get(_MIXED, []) if each.family == family]
        near = [each for each in near if start - each.end <= CLOSES_AFTER]
        for incident in near:
            if incident.family == family:
                return incident
        for incident in near:
            if name := incident.family_with(family, evidence, start):
                if name != incident.family:
                    self._open_by_family.update({incident.family: -1, name: 1})
                    incident.family, incident.reported_at = name, 0  # so that an update says so at once
                return incident
        return None

    def _begin(self, incident: Incident) -> Incident:
        for by_host, host in ((self._by_victim, incident.victim), (self._by_attacker, incident.attacker)):
            for earlier in [*by_host.get(host, [])]:
                if incident.start - earlier.end > CLOSES_AFTER:
                    self._end(earlier)
        if self._open_by_family[incident.family] >= MOST_OPEN:
            incident.attacker = incident.victim = _MIXED
        if self._id_of:
            incident.id = self._id_of(incident)
        return self._remember(incident)

    def _remember(self, incident: Incident) -> Incident:
        self._by_victim[incident.victim].append(incident)
        self._by_attacker[incident.attacker].append(incident)
        self._open_by_family[incident.family] += 1
        return incident

    def _end(self, incident: Incident) -> None:
        for by_host, host in ((self._by_victim, incident.victim), (self._by_attacker, incident.attacker)):
            by_host[host].remove(incident)
            if not by_host[host]:
                del by_host[host]
        self._open_by_family[incident.family] -= 1
        self._ended.append(incident)

    def _report(self, incident: Incident, state: str, now: int) -> Event:
        incident.alerts_reported, incident.reported_at = incident.alerts, now
        details = {
            "incident_id": incident.id,
            "state": state,
            "family": incident.family,
            "labels": dict(incident.labels),
            "evidence": incident.evidence,
            "start": timestamp(incident.start),
            "end": timestamp(incident.end),
            "attackers": incident.attackers[:HOSTS_LISTED],
            "more_attackers": len(incident.attackers) > HOSTS_LISTED,
            "victims": incident.victims[:HOSTS_LISTED],
            "more_victims": len(incident.victims) > HOSTS_LISTED,
            "mixed": incident.victim == _MIXED,
            "alerts": incident.alerts,
            "alerts_not_shown": max(incident.alerts - self._shown, 0) if self._shown else 0,
        }
        return event("incident", now, details)
