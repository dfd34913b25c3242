"""Counts over a flow's window: the flows that ended in the minute up to its own end, itself included.

Their outcomes are final by then, so nothing looks ahead, and `watch` has the same flows at hand as `build`.
"""

from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from flowlab.base import arrow, arrow_views
from flowlab.base.hashing import hashed
from flowlab.base.times import SECOND
from flowlab.context.contacts import CONTACT
from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.memory import joined

SECONDS = 60
MOST_FLOWS = 500_000  # in a window; beyond that its oldest instants drop out, which bounds memory

NAMES = (
    "client_flows", "client_servers", "client_failed_targets", "client_service_flows",
    "client_service_failed_servers", "server_flows", "server_clients", "server_failed_flows",
    "server_failed_clients", "server_failed_packets", "pair_flows", "pair_failed_ports", "pair_repeats",
)  # fmt: skip
COUNTS = np.dtype([(name, np.int64) for name in NAMES])


def has_counts(columns: Collection[str]) -> bool:
    return all(name in columns for name in NAMES)


class SlidingCounts:
    """Takes contacts in batches. No batch may hold a flow that ended before, or with, one of an earlier."""

    def __init__(self, recent: Array | None = None) -> None:
        self.recent = np.zeros(0, CONTACT) if recent is None else recent  # in order of their ends

    def count(self, contacts: Array) -> Array:
        """In the order given. A flow that takes no part has counts of 0."""
        counts, rows = np.zeros(len(contacts), COUNTS), np.flatnonzero(contacts["counts"])
        if not len(rows):
            return counts
        known = joined(self.recent, contacts.take(rows))
        order = np.argsort(known["end"], kind="stable")
        known, places = known.take(order), np.flatnonzero(order >= len(self.recent))
        firsts, lasts = _bounds(np.ascontiguousarray(known["end"]), places)
        in_order = np.stack(_counts(known, places, firsts, lasts), axis=1).view(COUNTS).ravel()
        counts.put(rows[order[places] - len(self.recent)], in_order)
        self.recent = known[max(firsts[-1], len(known) - MOST_FLOWS) :].copy()
        return counts


def _bounds(ends: Array, places: Array) -> tuple[Array, Array]:
    """Flows of one instant come and go together, so that their order cannot matter."""
    own = ends[places]
    lasts = np.searchsorted(ends, own, side="right")
    too_many = np.where(lasts > MOST_FLOWS, ends[(lasts - MOST_FLOWS - 1).clip(0)], -1)
    too_old = np.maximum(own - SECONDS * SECOND, np.minimum(too_many, own - 1))
    return np.searchsorted(ends, too_old, side="right"), lasts


def _counts(known: Array, places: Array, firsts: Array, lasts: Array) -> list[Array]:
    """In the order of NAMES."""

    def tally(groups: Array, members: Array, weights: Array) -> tuple[Array, Array]:
        totals, distinct = np.empty((2, len(places)), np.int64)
        running = np.zeros(groups.max() + 1, np.int64), np.zeros(groups.max() + 1, np.int32)
        seen = np.zeros(members.max() + 1, np.int32)
        _slide(groups, members, weights, places, firsts, lasts, *running, seen, totals, distinct)
        return totals, distinct

    client, server, service = (known[name] for name in ("client", "server", "service"))
    clients, servers = _numbered(client), _numbered(server)
    pairs, targets = _numbered(client, server), _numbered(client, server, service)
    sweeps = _numbered(client, service)
    alike = _numbered(client, server, service, known["size"], known["failed"])
    every, failed = np.ones(len(known), np.int64), known["failed"].astype(np.int64)
    return [
        *tally(clients, pairs, every),
        tally(clients, targets, failed)[1],
        tally(sweeps, sweeps, every)[0],
        tally(sweeps, targets, failed)[1],
        *tally(servers, pairs, every),
        *tally(servers, pairs, failed),
        tally(servers, servers, np.where(failed, known["packets"], 0).astype(np.int64))[0],
        tally(pairs, pairs, every)[0],
        tally(pairs, targets, failed)[1],
        tally(alike, alike, every)[0],
    ]


def _numbered(*columns: Array) -> Array:
    """Small numbers, equal where all the columns are."""
    return arrow_views.values(pc.dictionary_encode(arrow.from_numpy(hashed(*columns))).indices)


@kernel
def _slide(
    groups: Array,
    members: Array,
    weights: Array,
    places: Array,
    firsts: Array,
    lasts: Array,
    group_totals: Array,
    group_members: Array,
    member_flows: Array,
    totals: Array,
    distinct: Array,
) -> None:
    """For each place, its group's weight and distinct members in its window. A member has one group."""
    first = last = firsts[0]
    for row in range(len(places)):
        while last < lasts[row]:
            if weights[last]:
                group_totals[groups[last]] += weights[last]
                member_flows[members[last]] += 1
                if member_flows[members[last]] == 1:
                    group_members[groups[last]] += 1
            last += 1
        while first < firsts[row]:
            if weights[first]:
                group_totals[groups[first]] -= weights[first]
                member_flows[members[first]] -= 1
                if member_flows[members[first]] == 0:
                    group_members[groups[first]] -= 1
            first += 1
        totals[row] = group_totals[groups[places[row]]]
        distinct[row] = group_members[groups[places[row]]]
