"""Flows that rules claim twice or backwards, and attackers' flows that they leave."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, Selection, floored
from flowlab.auditing.comparison import PackComparison
from flowlab.auditing.finding import Check, Finding, Row
from flowlab.auditing.mending.mended_pack import Correction
from flowlab.base.times import SECOND
from flowlab.base.wording import counted
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.rows.clock import QUARTER_HOUR

_MOST_PAIRS = 100
_MOST_PORTS = 4  # that are named
_PAIR = "((hash(src_ip) >> 1) + (hash(dst_ip) >> 1))"  # the same whichever host began
_WORKING_QUARTERS = 8  # a workstation is busy in at least these quarter hours, and in a third of all


def two_classes(comparison: PackComparison) -> Iterator[Finding]:
    audited, rules, rivals = comparison.audited, comparison.pack.rules, comparison.rule_counts.rivals
    details: list[Row] = [
        {"rule": rules[winner].id, "label": rules[winner].label}
        | {"later_rule": rules[loser].id, "its_label": rules[loser].label, "flows": rivals[loser, winner]}
        for loser, winner in sorted(rivals, key=lambda pair: (pair[0], -rivals[pair], pair[1]))
    ]
    flows, title = audited.where("is_contested"), "[flow is|flows are] claimed by two classes"
    yield from flows.finding(Check.TWO_CLASSES, title, details, "rule", audited.describe_with_rule)


def backward_flows(comparison: PackComparison) -> Iterator[Finding]:
    audited, rules = comparison.audited, comparison.pack.rules
    matching = "[flow matches|flows match] an attack's $rule backwards"
    escaping = "[flow escapes|flows escape] a $rule only by running backwards"
    for check, title, column, flows in (
        (Check.REVERSED_MATCH, matching, "rule", audited.where("is_reversed AND is_attack")),
        (Check.MISSED_BACKWARDS, escaping, "missed_by", audited.where(f"missed_by > {NO_RULE}")),
    ):
        details: list[Row] = [
            {"rule": rules[index].id, "label": rules[index].label, "flows": size}
            for index, size in flows.groups(column)
        ]
        yield from flows.finding(check, title, details, column, audited.describe_with_rule)


def direction_corrections(comparison: PackComparison) -> Iterator[Correction]:
    """For the rules that miss backward flows, most of which are stored as their attack."""
    missed, confirmed = Counter[int](), Counter[int]()
    rules, backwards = comparison.pack.rules, comparison.audited.where(f"missed_by > {NO_RULE}")
    for index, stored, flows in backwards.groups("missed_by, stored"):
        missed[index] += flows
        if comparison.is_stored_as(rules[index], np.array(stored)):
            confirmed[index] += flows
    for index, flows in missed.items():
        if 2 * confirmed[index] > flows:
            rule = rules[index]
            evidence = (
                f"It missed {counted(flows, 'backward flow')}, {confirmed[index]:,} stored as {rule.label}."
            )
            yield Correction(Check.MISSED_BACKWARDS, rule, replace(rule, forward_only=False), evidence)


def unclaimed_attackers(comparison: PackComparison) -> Iterator[Finding]:
    """Flows between two hosts that share an attack, or begun by a host that mostly begins attacks and is not
    a workstation that is busy all day. Those that another finding accounts for are left to it."""
    audited = comparison.audited
    if not audited.has("src_ip", "dst_ip") or not audited.where("is_attack"):
        return
    working_day = max(_WORKING_QUARTERS, len(audited.busy_quarters) / 3)
    unclaimed = f"is_unclaimed AND is_decided AND overrun = {NO_RULE} AND missed_by = {NO_RULE}"
    attackers = audited.kept(
        "attackers",
        f"""
        WITH begun AS (
            SELECT hash(src_ip) AS host, count(*) AS attacks FROM flows
            WHERE is_attack AND NOT is_reversed AND src_ip NOT NULL GROUP BY ALL
        ), mostly_attacking AS (
            SELECT host FROM flows JOIN begun ON hash(src_ip) = host
            GROUP BY host, attacks HAVING 2 * attacks > count(*)
        )
        SELECT host FROM flows JOIN mostly_attacking ON hash(src_ip) = host WHERE {unclaimed} GROUP BY ALL
        HAVING count(DISTINCT {floored(QUARTER_HOUR)}) < {working_day}""",
    )
    begun_by_attacker = f"hash(src_ip) IN (FROM {attackers.table})" if attackers else "false"
    flows = audited.kept(
        "unclaimed_attackers",
        f"""
        SELECT flow, src_ip, dst_ip, dst_port, start_time FROM flows WHERE {unclaimed}
        AND ({begun_by_attacker} OR {_PAIR} IN (SELECT DISTINCT {_PAIR} FROM flows WHERE is_attack))""",
    )
    title, details = "No $rule claims [flow|flows] of hosts that attack", list(_conversations(audited, flows))
    yield from flows.finding(Check.UNCLAIMED_ATTACKER, title, details, _PAIR, audited.describe_with_rule)


def _conversations(audited: AuditedFlows, flows: Selection) -> Iterator[Row]:
    busiest = f"""
        SELECT src_ip, dst_ip, count(*) AS size, min(flow) AS first_flow FROM {flows.table}
        GROUP BY ALL ORDER BY size DESC, first_flow LIMIT {_MOST_PAIRS}"""
    for src, dst, size, first, last, port_count, ports in audited.query(f"""
        SELECT src_ip, dst_ip, size, min(start_time), max(start_time),
               count(DISTINCT dst_port), min(DISTINCT dst_port, {_MOST_PORTS})
        FROM {flows.table} JOIN ({busiest}) USING (src_ip, dst_ip)
        GROUP BY src_ip, dst_ip, size, first_flow ORDER BY size DESC, first_flow"""):
        row: Row = {"from": src, "to": dst}
        if audited.has("dst_port"):
            is_few = port_count <= _MOST_PORTS
            row["ports"] = ", ".join(map(str, ports or ())) if is_few else f"{port_count:,} ports"
        for name, time in (("first", first), ("last", last)):
            row[name] = None if time is None else audited.time_text(time // SECOND * SECOND)
        yield row | {"flows": size}
