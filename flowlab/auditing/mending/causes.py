"""Why a rule matches nothing: each likely mistake is undone in turn, and the rule is tried again."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from ipaddress import ip_network
from typing import Any, NamedTuple

import numpy as np

from flowlab.auditing.comparison import PackComparison
from flowlab.auditing.finding import Check
from flowlab.auditing.flow_store import FlowBlock
from flowlab.auditing.mending.clocks import Clocks, table_clocks
from flowlab.auditing.mending.evidence import (
    Cause,
    Evidence,
    count_support,
    evidence_of,
    evidence_rows,
    supporting,
)
from flowlab.base.hashing import hashed
from flowlab.kernels.compiled import Array
from flowlab.labels.language.clauses import Hosts
from flowlab.labels.language.pack import Rule
from flowlab.labels.rows.clock import QUARTER_HOUR

_STEADY = 0.45  # hosts that talk in this share of all other quarter hours are not just attacking
_PAIRS_PER_BLOCK = 20  # the busiest; an attack's hosts are among them

_Pair = tuple[str, str]


class _Guess(NamedTuple):
    check: Check
    correction: str
    variant: Rule


class _Talkers(NamedTuple):
    """Who does what a rule describes, once some of its ends are left open."""

    ends: list[str]
    pair: _Pair
    is_stored: bool
    flows: int  # of all pairs


def find_causes(comparison: PackComparison, suspects: list[Rule]) -> dict[str, Cause]:
    """Each suspect's best-supported cause, by rule id. A wrong zone names other rules too."""
    found = {cause.corrected.id: cause for cause in table_clocks(comparison)}
    if not (suspects := [rule for rule in suspects if rule.id not in found]):
        return found
    clocks = Clocks(comparison, suspects)
    found |= (of_whole_pack := clocks.of_whole_pack())
    suspects = [rule for rule in suspects if rule.id not in found]
    slips = [] if of_whole_pack else list(clocks.of_suspects().values())
    directions = _tried(comparison, [guess for rule in suspects for guess in _directions(rule)])
    services = _tried(comparison, [guess for rule in suspects for guess in _services(rule)])
    for cause in [*slips, *directions, *_other_addresses(comparison, suspects), *services]:
        best = found.get(cause.corrected.id, cause)
        found[cause.corrected.id] = max(
            best, cause, key=lambda each: (each.evidence.is_stored, each.evidence.flows)
        )
    staying = [rule for rule in comparison.pack.rules if rule.is_attack and rule.id not in found]
    return {
        name: cause for name, cause in found.items() if not (cause in slips and _collides(cause, staying))
    }


def _collides(slip: Cause, staying: list[Rule]) -> bool:
    """The rule would move onto a like one for another attack, so the stored labels are likelier wrong."""
    moved = slip.corrected
    return any(
        rule.label != moved.label
        and rule.span.overlaps(moved.span.start, moved.span.end)
        and rule.clauses | {"window": moved.span} == moved.clauses
        for rule in staying
    )


def _directions(rule: Rule) -> Iterator[_Guess]:
    if rule.forward_only:
        yield _Guess(Check.RULE_DIRECTION, "read the other way", replace(rule, forward_only=False))
    if rule.src or rule.dst:
        swapped = replace(rule, src=rule.dst and rule.dst.mirrored(), dst=rule.src and rule.src.mirrored())
        yield _Guess(Check.RULE_DIRECTION, "src and dst swapped", swapped)


def _services(rule: Rule) -> Iterator[_Guess]:
    for name in ("dst_port", "src_port", "protocol") if rule.src and rule.dst else ():
        if name in rule.clauses:
            yield _Guess(Check.RULE_SERVICE, f"without its {name}", _with(rule, {name: None}))


def _tried(comparison: PackComparison, guesses: list[_Guess]) -> Iterator[Cause]:
    trials = [(guess.variant, partial(count_support, comparison, guess.variant)) for guess in guesses]
    for guess, counts in zip(guesses, comparison.try_out(trials, "Trying corrected rules"), strict=True):
        if (evidence := evidence_of(counts)).convinces:
            rows = partial(evidence_rows, comparison, guess.variant, evidence.is_stored)
            yield Cause(guess.check, guess.correction, evidence, guess.variant, rows)


def _other_addresses(comparison: PackComparison, suspects: list[Rule]) -> Iterator[Cause]:
    """One pair of other hosts does what the rule describes. One end is tried before both."""
    found = list(_busiest_talkers(comparison, suspects)) if comparison.audited.has("src_ip", "dst_ip") else []
    pairs = [_with(rule, {"forward_only": True, **_hosts(["src", "dst"], each.pair)}) for rule, each in found]
    trials = [(variant, partial(count_support, comparison, variant)) for variant in pairs]
    totals = comparison.try_out(trials, "Trying other addresses")
    for (rule, talkers), variant, counts in zip(found, pairs, totals, strict=True):
        stored, free = (0, 0) if counts is None else map(int, counts)
        evidence = Evidence(stored if talkers.is_stored else free, talkers.is_stored)
        stands_out = 2 * evidence.flows > talkers.flows
        if evidence.convinces and (
            evidence.is_stored or (stands_out and not _is_steady(comparison, rule, talkers.pair))
        ):
            seen = _hosts(talkers.ends, talkers.pair)
            correction = " and ".join(f"{end} {hosts.written}" for end, hosts in seen.items())
            rows = partial(evidence_rows, comparison, variant, evidence.is_stored)
            yield Cause(Check.RULE_NAT, correction, evidence, _with(rule, seen), rows)


def _busiest_talkers(comparison: PackComparison, suspects: list[Rule]) -> Iterator[tuple[Rule, _Talkers]]:
    opened: list[tuple[Rule, list[str]]] = []
    for rule in suspects:
        named: list[str] = [end for end in ("src", "dst") if end in rule.clauses]
        opened += [(rule, [end]) for end in named]
        if len(named) == 2:
            opened.append((rule, named))
    trials = [
        (_with(rule, {"forward_only": True, **dict.fromkeys(ends)}), partial(_count_pairs, comparison, rule))
        for rule, ends in opened
    ]
    for (rule, ends), counts in zip(
        opened, comparison.try_out(trials, "Looking for other hosts"), strict=True
    ):
        if counts:
            is_stored = counts[True, None] > 0
            pairs = (pair for (kind, pair), _ in counts.most_common() if kind == is_stored and pair)
            if pair := next(pairs, None):
                yield rule, _Talkers(ends, pair, is_stored, counts[is_stored, None])


def _count_pairs(
    comparison: PackComparison, rule: Rule, block: FlowBlock, rows: Array
) -> Counter[tuple[bool, _Pair | None]]:
    """By whether the flows are stored as the rule's class, and by their hosts. None stands for all hosts."""
    counts = Counter[tuple[bool, _Pair | None]]()
    ends = [block.flows.addresses(name) for name in ("src_ip", "dst_ip")]
    for is_stored, is_chosen in zip((True, False), supporting(comparison, rule, block, rows), strict=True):
        chosen = rows[is_chosen]
        counts[is_stored, None] = len(chosen)
        for end in ends:
            chosen = chosen if end.known is None else chosen[end.known[chosen]]
        halves = np.hstack([end.packed[chosen] for end in ends]).T
        _, firsts, sizes = np.unique(hashed(*halves), return_index=True, return_counts=True)
        for place in np.lexsort([firsts, -sizes])[:_PAIRS_PER_BLOCK]:
            src, dst = (
                block.flows.table[name][chosen[firsts[place]]].as_py() for name in ("src_ip", "dst_ip")
            )
            counts[is_stored, (src, dst)] = int(sizes[place])
    return counts


def _hosts(ends: list[str], pair: _Pair) -> dict[str, Hosts]:
    addresses = {"src": pair[0].strip(), "dst": pair[1].strip()}
    return {end: Hosts(f"{end}_ip", (ip_network(addresses[end]),), addresses[end]) for end in ends}


def _with(rule: Rule, fields: Mapping[str, Any]) -> Rule:
    return replace(rule, **fields)


def _is_steady(comparison: PackComparison, rule: Rule, pair: _Pair) -> bool:
    """Whether these hosts also talk nearly all the time outside the rule's window."""
    audited, first, last = comparison.audited, rule.span.start // QUARTER_HOUR, rule.span.end // QUARTER_HOUR
    outside = {quarter for quarter in audited.busy_quarters if not first <= quarter <= last}
    return len(outside & audited.quarters("src_ip = ? AND dst_ip = ?", pair)) > _STEADY * len(outside)
