"""Counts over a flow's window: the flows that ended in the minute up to its own end, itself included.

Their outcomes are final by then, so nothing looks ahead, and `watch` has the same flows at hand as `build`.
"""

from collections.abc import Collection
from functools import partial

import numpy as np
import pyarrow.compute as pc

from flowlab.base import arrow, arrow_views
from flowlab.base.hashing import hashed
from flowlab.base.parallel import in_order, job_count
from flowlab.base.times import SECOND
from flowlab.context.contacts import CONTACT
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import joined

SECONDS = 60
MOST_FLOWS = 500_000  # in a window; beyond that its oldest instants drop out, which bounds memory
_MOST_PACKETS = 2**31 - 1
_MOST_THREADS = 2  # each may hold two full windows
_STRETCH = 1 << 15  # flows for one thread, unless windows are longer; so few stay in the processor's cache

NAMES = (
    "client_flows", "client_servers", "client_failed_targets", "client_service_flows",
    "client_service_failed_servers", "server_flows", "server_clients", "server_failed_flows",
    "server_failed_clients", "server_failed_packets", "pair_flows", "pair_failed_ports", "pair_repeats",
)  # fmt: skip
COUNTS = np.dtype([(name, np.int32) for name in NAMES])
AS_BYTES = np.dtype((np.void, COUNTS.itemsize))  # numpy would copy a record field by field

# Of the flows in the window that share a key. Its members are a server's clients, and otherwise targets.
_TALLY = np.dtype(
    [("failed_packets", "i8"), *((name, "i4") for name in ("flows", "peers", "failed", "failed_members"))]
)
# By client, server, pair, target (a pair and a service), sweep (a client and a service), and alike flows.
_ByKey = tuple[Array, ...]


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
        rows, step = rows[order[places] - len(self.recent)], max(_STRETCH, int((lasts - firsts).max()))
        stretches = [slice(start, start + step) for start in range(0, len(rows), step)]
        tasks = (partial(_counts, known, places[each], firsts[each], lasts[each]) for each in stretches)
        threads = min(len(stretches), job_count(None), _MOST_THREADS)
        for stretch, found in zip(stretches, in_order(tasks, threads), strict=True):
            counts.view(AS_BYTES)[rows[stretch]] = found.view(AS_BYTES)
        self.recent = known[max(firsts[-1], len(known) - MOST_FLOWS) :].copy()
        return counts


def _bounds(ends: Array, places: Array) -> tuple[Array, Array]:
    """Flows of one instant come and go together, so that their order cannot matter."""
    own = ends[places]
    lasts = np.searchsorted(ends, own, side="right")
    too_many = np.where(lasts > MOST_FLOWS, ends[(lasts - MOST_FLOWS - 1).clip(0)], -1)
    too_old = np.maximum(own - SECONDS * SECOND, np.minimum(too_many, own - 1))
    return np.searchsorted(ends, too_old, side="right"), lasts


def _counts(known: Array, places: Array, firsts: Array, lasts: Array) -> Array:
    start, known = firsts[0], known[firsts[0] : lasts[-1]]
    client, server, service = (known[name] for name in ("client", "server", "service"))
    pair, kind = hashed(client, server), hashed(service, known["size"], known["failed"])
    keys = client, server, pair, hashed(pair, service), hashed(client, service), hashed(pair, kind)
    numbers = tuple(map(_numbered, keys))
    tallies = tuple(np.zeros(each.max() + 1, _TALLY) for each in numbers)
    counts = np.empty(len(places), COUNTS)
    _slide(known, numbers, tallies, places - start, firsts - start, lasts - start, counts)
    return counts


def _numbered(keys: Array) -> Array:
    """Small numbers, equal where the keys are."""
    return arrow_views.values(pc.dictionary_encode(arrow.from_numpy(keys)).indices).copy()


@kernel
def _slide(
    known: Array, numbers: _ByKey, tallies: _ByKey, places: Array, firsts: Array, lasts: Array, counts: Array
) -> None:
    first = last = 0
    for row in range(len(places)):
        while last < lasts[row]:
            _tally(known[last], _tallies_of(last, numbers, tallies), 1)
            last += 1
        while first < firsts[row]:
            _tally(known[first], _tallies_of(first, numbers, tallies), -1)
            first += 1
        client, server, pair, _, sweep, alike = _tallies_of(places[row], numbers, tallies)
        out = counts[row]
        out.client_flows, out.client_servers = client.flows, client.peers
        out.client_failed_targets = client.failed_members
        out.client_service_flows, out.client_service_failed_servers = sweep.flows, sweep.failed_members
        out.server_flows, out.server_clients = server.flows, server.peers
        out.server_failed_flows, out.server_failed_clients = server.failed, server.failed_members
        out.server_failed_packets = min(server.failed_packets, _MOST_PACKETS)
        out.pair_flows, out.pair_failed_ports = pair.flows, pair.failed_members
        out.pair_repeats = alike.flows


@inlined
def _tallies_of(place: int, numbers: _ByKey, tallies: _ByKey) -> tuple[Record, ...]:
    return (
        tallies[0][numbers[0][place]],
        tallies[1][numbers[1][place]],
        tallies[2][numbers[2][place]],
        tallies[3][numbers[3][place]],
        tallies[4][numbers[4][place]],
        tallies[5][numbers[5][place]],
    )


@inlined
def _tally(flow: Record, tallies: tuple[Record, ...], step: int) -> None:
    """A flow comes into the window with a step of 1, and leaves with -1."""
    client, server, pair, target, sweep, alike = tallies
    edge = max(step, 0)  # what a count has become, if this was its first flow or its last
    client.flows += step
    server.flows += step
    pair.flows += step
    sweep.flows += step
    alike.flows += step
    if pair.flows == edge:
        client.peers += step
        server.peers += step
    if flow.failed:
        server.failed += step
        server.failed_packets += step * flow.packets
        pair.failed += step
        target.failed += step
        if pair.failed == edge:
            server.failed_members += step
        if target.failed == edge:
            client.failed_members += step
            pair.failed_members += step
            sweep.failed_members += step
