"""Flows that rules claim twice or backwards, and attackers' flows that they leave."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from flowlab.auditing.audited_flows import NO_TIME, QUARTER_HOUR, groups
from flowlab.auditing.comparison import PackComparison
from flowlab.auditing.finding import Check, Finding, Row, counted
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE
from flowlab.schema.settings import SECOND

_MOST_PAIRS = 100
_WORKING_QUARTERS = 8  # a workstation is busy in at least these quarter hours, and in a third of all


def two_classes(comparison: PackComparison) -> Iterator[Finding]:
    """A benign or dropping rule ahead of an attack's is an exception, not a rival."""
    rules = comparison.pack.rules
    claimed_as = comparison.by_rule([comparison.class_of(rule) for rule in rules], 0)
    contested = np.zeros(len(claimed_as), np.bool_)
    details: list[Row] = []
    for loser in (rule for rule in rules if rule.is_attack):
        rows = comparison.hits(loser).rows
        rows = rows[comparison.is_attack[rows] & (claimed_as[rows] != comparison.class_of(loser))]
        contested[rows] = True
        for group in groups(rows, comparison.rule[rows]):
            winner = rules[comparison.rule[group[0]]]
            details.append(
                {"rule": winner.id, "label": winner.label}
                | {"later_rule": loser.id, "its_label": loser.label, "flows": len(group)}
            )
    if len(rows := np.flatnonzero(contested)):
        yield finding(
            Check.TWO_CLASSES,
            f"{counted(len(rows), 'flow is', 'flows are')} claimed by two classes",
            flows=len(rows),
            details=details,
            examples=comparison.examples(rows, comparison.rule[rows]),
        )


def reversed_matches(comparison: PackComparison) -> Iterator[Finding]:
    rows = np.flatnonzero(comparison.decision.reversed & comparison.is_attack)
    if len(rows):
        yield finding(
            Check.REVERSED_MATCH,
            f"{counted(len(rows), 'flow matches', 'flows match')} an attack's rule backwards",
            flows=len(rows),
            details=_by_rule(comparison, rows, comparison.rule),
            examples=comparison.examples(rows, comparison.rule[rows]),
        )


def backwards_misses(comparison: PackComparison) -> Array:
    """For each unclaimed flow, the first forward-only rule that it would match backwards, or NO_RULE."""
    missed_by = np.full(len(comparison.audited), NO_RULE, np.int16)
    for index, rule in reversed(list(enumerate(comparison.pack.rules))):
        if rule.is_attack and rule.forward_only:
            hits = comparison.hits(replace(rule, forward_only=False))
            missed_by[hits.rows[hits.backwards & comparison.is_unclaimed[hits.rows]]] = index
    return missed_by


def missed_backwards(comparison: PackComparison, missed_by: Array) -> Iterator[Finding]:
    rows = np.flatnonzero(missed_by != NO_RULE)
    if len(rows):
        yield finding(
            Check.MISSED_BACKWARDS,
            f"{counted(len(rows), 'flow escapes', 'flows escape')} a rule only by running backwards",
            flows=len(rows),
            details=_by_rule(comparison, rows, missed_by),
            examples=comparison.examples(rows, missed_by[rows]),
        )


def unclaimed_attackers(comparison: PackComparison, explained: Array) -> Iterator[Finding]:
    """Flows between two hosts that share an attack, or begun by a host that mostly begins attacks."""
    audited = comparison.audited
    if not audited.has("src_ip", "dst_ip") or not comparison.is_attack.any():
        return
    hosts, attacks = audited.hosts, np.flatnonzero(comparison.is_attack)
    rows = np.flatnonzero(comparison.is_unclaimed & comparison.is_decided & ~explained)
    shares_attack = np.isin(hosts.pairs(rows), np.unique(hosts.pairs(attacks)))
    rows = rows[shares_attack | _attackers(comparison, rows)[hosts.src[rows]]]
    if len(rows):
        conversations = groups(rows, hosts.src[rows], hosts.dst[rows])
        yield finding(
            Check.UNCLAIMED_ATTACKER,
            f"No rule claims {counted(len(rows), 'flow')} of hosts that attack",
            flows=len(rows),
            details=[_conversation(comparison, group) for group in islice(conversations, _MOST_PAIRS)],
            examples=comparison.examples(rows, hosts.pairs(rows)),
        )


def _attackers(comparison: PackComparison, unclaimed: Array) -> Array:
    """By host: most flows that it begins are attacks, and it is not a workstation that is busy all day."""
    audited, hosts = comparison.audited, comparison.audited.hosts
    count = partial(np.bincount, minlength=len(hosts.names))
    attacks = count(hosts.src[comparison.is_attack & ~comparison.decision.reversed])
    is_attacker: Array = 2 * attacks > count(hosts.src)
    theirs = unclaimed[is_attacker[hosts.src[unclaimed]]]
    quarters = np.searchsorted(audited.busy_quarters, audited.times[theirs] // QUARTER_HOUR)
    active = count(np.unique(quarters * len(hosts.names) + hosts.src[theirs]) % len(hosts.names))
    is_attacker &= active < max(_WORKING_QUARTERS, len(audited.busy_quarters) / 3)
    return is_attacker


def _conversation(comparison: PackComparison, rows: Array) -> Row:
    audited, hosts = comparison.audited, comparison.audited.hosts
    row: Row = {"from": hosts.name(hosts.src[rows[0]]), "to": hosts.name(hosts.dst[rows[0]])}
    if audited.has("dst_port"):
        ports = sorted(audited.table["dst_port"].take(rows).drop_null().unique().to_pylist())
        row["ports"] = ", ".join(map(str, ports)) if len(ports) <= 4 else f"{len(ports):,} ports"
    times = audited.times[rows][audited.times[rows] != NO_TIME] // SECOND * SECOND
    first, last = map(audited.time_text, (times.min(), times.max())) if len(times) else (None, None)
    return {**row, "first": first, "last": last, "flows": len(rows)}


def _by_rule(comparison: PackComparison, rows: Array, indices: Array) -> list[Row]:
    rules = comparison.pack.rules
    return [
        {"rule": rules[indices[group[0]]].id, "label": rules[indices[group[0]]].label, "flows": len(group)}
        for group in groups(rows, indices[rows])
    ]
