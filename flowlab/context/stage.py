"""The stage beside a model: signs of scans, floods and guessing, each a count that passes a limit.

A sign holds only for flows that are part of what it counts, so a scanner's ordinary flows stay quiet.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.context.contacts import COLUMNS, CONTACT, TCP, UDP, contacts_of, service
from flowlab.context.window import NAMES, SECONDS
from flowlab.kernels.compiled import Array

HEADROOM = 3  # a raised limit is so many times the highest benign count
_CAUGHT_UP = 100  # attack flows for each benign one, beyond which that is taken to be caught up in the attack
SCAN, FLOOD, FLOOD_BY_MANY, GUESSING = "PortScan", "DoS", "DDoS", "BruteForce"

Facts = dict[str, Array]  # the fields of each flow's contact, and its counts
Limits = dict[str, dict[int, int]]  # by sign and owner

# FTP, SSH, Telnet, POP3, rexec, rlogin, rsh, RDP and VNC: a person logs in once, and stays.
_LOGINS = [service(TCP, port) for port in (21, 22, 23, 110, 512, 513, 514, 995, 2222, 2323, 3389, 5900, 5901)]
_WEB = [service(TCP, port) for port in (80, 443, 3128, 8000, 8008, 8080, 8443, 8888)]
_NAME_LOOKUPS = [service(UDP, 53), service(TCP, 53), service(TCP, 853)]
_TRACEROUTE = range(service(UDP, 33434), service(UDP, 33534))
_LARGE = (256).bit_length()  # as a contact's size. Few probes have so many bytes, and most floods do.


class Sign(NamedTuple):
    name: str  # stored models know it by this
    family: str | None
    column: str  # of the counts
    words: str  # what follows the count in the evidence
    owner: str  # whose limit benign traffic raises: the client's, the server's or the service's
    limit: int
    among: Callable[[Facts], Array]  # the flows that are part of it
    only_if: Callable[[Facts], Array] | None = None
    part_of: str = ""  # a wider sign, to whose flows it only gives another name

    @property
    def key(self) -> str:
        """Of its raised limits."""
        return self.part_of or self.name


def _failed(flow: Facts) -> Array:
    return flow["failed"]


def _probes(flow: Facts) -> Array:
    is_traceroute = (flow["service"] >= _TRACEROUTE.start) & (flow["service"] < _TRACEROUTE.stop)
    return np.asarray(flow["failed"] & ~_is_error(flow) & ~is_traceroute)


def _is_error(flow: Facts) -> Array:
    return flow["is_icmp_error"]


def _mostly_failed(flow: Facts) -> Array:
    return np.asarray(2 * flow["server_failed_flows"] >= flow["server_flows"])


def _answered(flow: Facts) -> Array:
    return ~flow["failed"]


def _is_lookup(flow: Facts) -> Array:
    return np.isin(flow["service"], _NAME_LOOKUPS)


def _is_tcp(flow: Facts) -> Array:
    return np.asarray(flow["service"] >> 16 == TCP)


# Errors may be a flood, or the answers to that host's own attack.
GOT_ERRORS = "ICMP errors or failed flows to one host"
_SENT_ERRORS = "hosts were sent ICMP errors"
_LIKE_SIZE = "connections of like size to one service"

# The first that holds names the flow. Floods come first, as a reflector also hits many ports.
SIGNS = (
    Sign(
        "errors", None, "server_failed_clients", f"hosts sent {GOT_ERRORS}", "server", 20,
        _is_error, _mostly_failed, part_of="fan-in",
    ),
    Sign(
        "fan-in", FLOOD_BY_MANY, "server_failed_clients", "hosts sent failed flows to one host", "server", 20,
        _failed, _mostly_failed,
    ),
    Sign(  # real clients come again; made-up ones do not
        "strangers", FLOOD_BY_MANY, "server_clients", "hosts came once each to one host", "server", 500,
        _answered, lambda flow: flow["server_clients"] >= 0.9 * flow["server_flows"],
    ),
    Sign(
        "backscatter", FLOOD_BY_MANY, "client_service_failed_servers", _SENT_ERRORS, "client", 30, _is_error,
    ),
    Sign(
        "error torrent", None, "server_failed_packets", f"packets of {GOT_ERRORS}", "server", 1000,
        lambda flow: flow["rapid"] & _is_error(flow), part_of="torrent",
    ),
    Sign(
        "torrent", FLOOD, "server_failed_packets", "packets of failed flows to one host", "server", 1000,
        lambda flow: flow["rapid"],
    ),
    Sign(  # a flood on random ports, or a scan's few large probes, which then join its incident
        "spray", None, "pair_failed_ports", "ports tried, here with large datagrams,", "client", 8,
        lambda flow: _probes(flow) & ~_is_tcp(flow) & (flow["size"] >= _LARGE), part_of="ports",
    ),
    Sign("ports", SCAN, "pair_failed_ports", "ports tried", "client", 8, _probes),
    Sign(
        "sweep", SCAN, "client_service_failed_servers", "hosts tried for one service", "client", 16,
        _probes, lambda flow: 2 * flow["client_service_failed_servers"] >= flow["client_service_flows"],
    ),
    Sign(
        "block", SCAN, "client_failed_targets", "ports tried on several hosts", "client", 24,
        _probes, lambda flow: flow["pair_failed_ports"] >= 3,
    ),
    Sign(
        "hammering", FLOOD, "pair_repeats", "failed flows to one service", "service", 50,
        lambda flow: flow["failed"] & ~_is_lookup(flow),
    ),
    Sign(
        "logins", GUESSING, "pair_repeats", "logins of like size", "service", 4,
        lambda flow: _answered(flow) & np.isin(flow["service"], _LOGINS),
    ),
    Sign(  # guessing or a flood, which only payloads could tell
        "connections", None, "pair_repeats", _LIKE_SIZE, "service", 15,
        lambda flow: _answered(flow) & _is_tcp(flow) & ~np.isin(flow["service"], _WEB + _NAME_LOOKUPS),
    ),
    Sign(
        "web", None, "pair_repeats", _LIKE_SIZE, "service", 40,
        lambda flow: _answered(flow) & np.isin(flow["service"], _WEB),
    ),
    Sign(
        "requests", None, "pair_repeats", _LIKE_SIZE, "service", 100,
        lambda flow: _answered(flow) & ~_is_tcp(flow) & ~_is_lookup(flow),
    ),
    Sign("lookups", FLOOD, "pair_repeats", "name look-ups of like size", "service", 1000, _is_lookup),
)  # fmt: skip


@dataclass(frozen=True)
class Stage:
    raised: Limits = field(default_factory=dict)  # in training
    classes: dict[str, list[int]] = field(default_factory=dict)  # the attacks in training that showed a sign
    tuned: Limits = field(default_factory=dict)  # raised further, by the flows that last tuned the model

    @classmethod
    def learnt(cls, batches: Iterable[tuple[pa.Table, Array]]) -> "Stage":
        """From flows with their counts and class codes: 0 is benign, and a negative one is passed over.

        The few benign flows that are caught up in an attack share its counts, and must not raise a limit.
        """
        wanted: dict[tuple[str, int], int] = {}  # by sign and owner, as are the next two
        attacks, false_alarms = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
        classes = {sign.name: set[int]() for sign in SIGNS}
        for flows, codes in batches:
            rows, facts = _notable(flows, HEADROOM)
            truth = codes[rows]
            for sign in SIGNS:
                holds = _holds(sign, facts, {})
                classes[sign.name].update(np.unique(truth[holds & (truth > 0)]).tolist())
                if sign.part_of:
                    continue
                owners, limits = facts[sign.owner], HEADROOM * facts[sign.column]
                is_near = (truth == 0) & sign.among(facts) & (limits > sign.limit)
                for owner, limit in zip(owners[is_near].tolist(), limits[is_near].tolist(), strict=True):
                    wanted[sign.name, owner] = max(limit, wanted.get((sign.name, owner), 0))
                for tally, chosen in ((attacks, truth > 0), (false_alarms, truth == 0)):
                    if sign.owner != "service":  # whose counts are of one pair
                        tally.update(zip(repeat(sign.name), owners[holds & chosen].tolist()))
        raised: Limits = {}
        for (name, owner), limit in sorted(wanted.items()):
            if attacks[name, owner] <= _CAUGHT_UP * false_alarms[name, owner]:
                raised.setdefault(name, {})[owner] = limit
        return cls(raised, {name: sorted(codes) for name, codes in classes.items() if codes})

    def raised_like(self, other: "Stage") -> "Stage":
        """With the higher of each limit."""
        higher = {name: self.raised.get(name, {}) | limits for name, limits in self._below(other).items()}
        return replace(self, raised=self.raised | higher)

    def tuned_like(self, other: "Stage") -> "Stage":
        """The same, but the next tuning takes them back: an attack that was given as benign can be undone."""
        return replace(self, tuned=self._below(other))

    def _below(self, other: "Stage") -> Limits:
        """The other's limits that are higher than ours."""
        higher: Limits = {}
        for name, limits in other.raised.items():
            for owner, limit in limits.items():
                if limit > self.raised.get(name, {}).get(owner, 0):
                    higher.setdefault(name, {})[owner] = limit
        return higher

    def signs(self, flows: pa.Table) -> Array:
        """For flows with their counts: the place in SIGNS, from 1, of each one's first sign, or 0."""
        signs, (rows, facts) = np.zeros(len(flows), np.uint8), _notable(flows, 1)
        holding = [
            _holds(sign, facts, self.raised.get(sign.key, {}) | self.tuned.get(sign.key, {}))
            for sign in SIGNS
        ]
        signs[rows] = np.select(holding, range(1, len(SIGNS) + 1))
        return signs

    def overrules(self, signs: Array, classes: Array) -> Array:
        """Whether the model's class cannot be meant, as no attack of that class showed the flow's sign."""
        overruled = signs > 0
        for code, sign in enumerate(SIGNS, 1):
            if sign.name in self.classes:
                overruled &= (signs != code) | ~np.isin(classes, self.classes[sign.name])
        return np.asarray(overruled)


def evidence(flows: pa.Table, signs: Array) -> pa.Array:
    """Such as "412 ports tried in 60 s"; null without a sign."""
    counts = np.zeros(len(flows), np.int64)
    for code in np.unique(signs[signs > 0]):
        counts[signs == code] = flows[SIGNS[code - 1].column].to_numpy()[signs == code]
    words = pa.array([None, *(f"{sign.words} in {SECONDS} s" for sign in SIGNS)]).take(signs)
    return pc.binary_join_element_wise(pa.array(counts, mask=signs == 0).cast(pa.string()), words, " ")


def is_backscatter(evidences: pa.Array | pa.ChunkedArray) -> Array:
    """These flows leave a flood's victim, where all others reach it."""
    return np.asarray(pc.match_substring(evidences.cast(pa.string()), _SENT_ERRORS).fill_null(False))


def _notable(flows: pa.Table, factor: int) -> tuple[Array, Facts]:
    """The rows with a count that reaches a limit, once it is multiplied by the factor. Most have none."""
    counts = {name: flows[name].fill_null(0).cast(pa.int64()).to_numpy() for name in NAMES}
    rows = np.flatnonzero(np.any([factor * counts[sign.column] >= sign.limit for sign in SIGNS], axis=0))
    contacts = contacts_of(flows.select([name for name in COLUMNS if name in flows.column_names]).take(rows))
    fields = {name: np.ascontiguousarray(contacts[name]) for name in CONTACT.names or ()}
    return rows, fields | {name: values[rows] for name, values in counts.items()}


def _holds(sign: Sign, facts: Facts, raised: dict[int, int]) -> Array:
    counts = facts[sign.column]
    holds: Array = counts >= sign.limit
    if holds.any():
        holds &= sign.among(facts)
        if sign.only_if:
            holds &= sign.only_if(facts)
    if raised and holds.any():
        owners, places = np.unique(facts[sign.owner][holds], return_inverse=True)
        limits = np.array([raised.get(owner, 0) for owner in owners.tolist()])
        holds[holds] = counts[holds] >= limits[places]
    return holds
