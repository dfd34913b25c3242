"""Flows that rules claim twice or backwards, and attackers' flows that they leave."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.comparison import Comparison
from flowlab.findings.finding import Check, Finding, Row, Severity, counted
from flowlab.findings.subject import NO_TIME, groups
from flowlab.labels.decide import NO_RULE

_MOST_PAIRS = 100


def two_classes(comparison: Comparison) -> Iterator[Finding]:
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
        yield Finding(
            check=Check.TWO_CLASSES,
            severity=Severity.WARNING,
            title=f"{counted(len(rows), 'flow is', 'flows are')} claimed by two classes",
            advice="Only the order of the rules decides these labels. Narrow a window, or add a port or a "
            "condition, so that one rule matches.",
            flows=len(rows),
            details=details,
            examples=comparison.examples(rows, comparison.rule[rows]),
        )


def reversed_matches(comparison: Comparison) -> Iterator[Finding]:
    rows = np.flatnonzero(comparison.decision.reversed & comparison.is_attack)
    if len(rows):
        yield Finding(
            check=Check.REVERSED_MATCH,
            severity=Severity.NOTE,
            title=f"{counted(len(rows), 'attack flow matches its', 'attack flows match their')} rule backwards",
            advice="The rule's target is their source: it called back, or the meter missed the first packet. If "
            "they are not part of the attack, give the rule 'direction: forward'.",
            flows=len(rows),
            details=_by_rule(comparison, rows, comparison.rule),
            examples=comparison.examples(rows, comparison.rule[rows]),
        )


def backwards_misses(comparison: Comparison) -> Array:
    """For each unclaimed flow, the first forward-only rule that it would match backwards, or NO_RULE."""
    missed_by = np.full(len(comparison.subject), NO_RULE, np.int16)
    for index, rule in reversed(list(enumerate(comparison.pack.rules))):
        if rule.is_attack and rule.forward_only:
            hits = comparison.hits(replace(rule, forward_only=False))
            missed_by[hits.rows[hits.backwards & comparison.is_unclaimed[hits.rows]]] = index
    return missed_by


def missed_backwards(comparison: Comparison, missed_by: Array) -> Iterator[Finding]:
    rows = np.flatnonzero(missed_by != NO_RULE)
    if len(rows):
        yield Finding(
            check=Check.MISSED_BACKWARDS,
            severity=Severity.WARNING,
            title=f"{counted(len(rows), 'flow escapes', 'flows escape')} a rule only by running the other way",
            advice="A meter that misses a connection's first packet records it backwards. If these are part of "
            "the attack, remove 'direction: forward' from the rule.",
            flows=len(rows),
            details=_by_rule(comparison, rows, missed_by),
            examples=comparison.examples(rows, missed_by[rows]),
        )


def unclaimed_attackers(comparison: Comparison, explained: Array) -> Iterator[Finding]:
    """Flows between two hosts that share an attack, or begun by a host that mostly begins attacks."""
    subject = comparison.subject
    if not subject.has("src_ip", "dst_ip") or not comparison.is_attack.any():
        return
    hosts, attacks = subject.hosts, np.flatnonzero(comparison.is_attack)
    begun = np.bincount(hosts.src, minlength=len(hosts.names))
    attacks_begun = np.bincount(
        hosts.src[attacks[~comparison.decision.reversed[attacks]]], minlength=len(begun)
    )
    rows = np.flatnonzero(comparison.is_unclaimed & comparison.is_decided & ~explained)
    is_attacker = 2 * attacks_begun > begun
    rows = rows[is_attacker[hosts.src[rows]] | np.isin(hosts.pairs(rows), np.unique(hosts.pairs(attacks)))]
    if len(rows):
        conversations = groups(rows, hosts.src[rows], hosts.dst[rows])
        yield Finding(
            check=Check.UNCLAIMED_ATTACKER,
            severity=Severity.WARNING,
            title=f"No rule claims {counted(len(rows), 'flow')} of hosts that attack",
            advice="The pack makes them benign only by default. If they are an attack, add a rule; if they are "
            "harmless, say so with a BENIGN rule.",
            flows=len(rows),
            details=[_conversation(comparison, group) for group in islice(conversations, _MOST_PAIRS)],
            examples=comparison.examples(rows, hosts.pairs(rows)),
        )


def _conversation(comparison: Comparison, rows: Array) -> Row:
    subject, hosts = comparison.subject, comparison.subject.hosts
    row: Row = {"from": hosts.name(hosts.src[rows[0]]), "to": hosts.name(hosts.dst[rows[0]])}
    if subject.has("dst_port"):
        ports = sorted(subject.table["dst_port"].take(rows).drop_null().unique().to_pylist())
        row["ports"] = ", ".join(map(str, ports)) if len(ports) <= 4 else f"{len(ports):,} ports"
    times = subject.times[rows][subject.times[rows] != NO_TIME] // 10**9 * 10**9
    first, last = map(subject.time_text, (times.min(), times.max())) if len(times) else (None, None)
    return {**row, "first": first, "last": last, "flows": len(rows)}


def _by_rule(comparison: Comparison, rows: Array, indices: Array) -> list[Row]:
    rules = comparison.pack.rules
    return [
        {"rule": rules[indices[group[0]]].id, "label": rules[indices[group[0]]].label, "flows": len(group)}
        for group in groups(rows, indices[rows])
    ]
