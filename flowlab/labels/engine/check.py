"""Mistakes that leave a pack valid: rules that can never decide, and rules that compete for flows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from flowlab.base.times import EARLIEST, LATEST
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import match
from flowlab.labels.engine.regions import (
    EVERYTHING,
    Outlines,
    Region,
    Spans,
    common,
    complement,
    contains,
    region,
)
from flowlab.labels.engine.verdicts import YES
from flowlab.labels.language.clauses import Window, merged
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.rows.index import BLOCK
from flowlab.labels.rows.table import TupleTable
from flowlab.schema.classes import BENIGN

_TIME = "start_time"
_OVERLAPS_PER_RULE = 3


class Problem(NamedTuple):
    """An error is a rule that can never decide a flow. A warning may be what the author meant."""

    severity: Literal["error", "warning"]
    kind: Literal["impossible", "uncovered", "shadowed", "overlap"]
    rule: Rule
    message: str

    def place_in(self, pack: Pack) -> str:
        return f"{pack.path}, line {self.rule.line}" if pack.form == "pack" else str(pack.path)


def check_pack(pack: Pack, *, only_errors: bool = False) -> list[Problem]:
    """Windows count as they are written, since slack takes no flow from another attack's own window."""
    rules = [replace(rule, window=rule.written_window) for rule in pack.rules[pack.listing.count :]]
    regions = {rule.id: [region(side) for side in rule.sides] for rule in rules}
    outlines = Outlines(list(regions.values()))
    covered = merged((each.start, each.end + 1) for each in pack.covers) or EVERYTHING
    problems: list[Problem] = []
    for index, rule in enumerate(rules):
        shadowing = _in_time_of(rule, rules, outlines.shadowing(index))
        found = [*_alone(rule, regions[rule.id][0], covered), *_shadowed(pack, rule, shadowing, regions)]
        if not (only_errors or any(each.severity == "error" or each.kind == "shadowed" for each in found)):
            meeting = _in_time_of(rule, rules, outlines.meeting(index))
            found += islice(_overlaps(pack, rule, meeting, regions), _OVERLAPS_PER_RULE)
        problems += found
    if only_errors:
        return [problem for problem in problems if problem.severity == "error"]
    tables = {rule.exact.table.path: (rule.exact.table, rule) for rule in reversed(rules) if rule.exact}
    return problems + [problem for table, rule in tables.values() for problem in _contradictions(table, rule)]


def _in_time_of(rule: Rule, rules: list[Rule], indices: Array) -> Iterator[Rule]:
    """The rules of one table never compete: it gives each flow to one of them."""
    for other in (rules[index] for index in indices):
        is_sibling = rule.exact and other.exact and rule.exact.table is other.exact.table
        if not is_sibling and other.span.overlaps(rule.span.start, rule.span.end):
            yield other


def _alone(rule: Rule, accepted: Region, covered: Spans) -> Iterator[Problem]:
    bounds = [(time, time + 1) for time in (rule.span.start, rule.span.end) if EARLIEST < time < LATEST]
    if accepted.is_empty:
        column = next(column for column, spans in accepted.spans.items() if not spans)
        has_ports = column == "protocol" and (rule.src_port or rule.dst_port)
        hint = " Only TCP, UDP and SCTP have ports." if has_ports else ""
        yield Problem(
            "error", "impossible", rule, f"can never match: no {column} passes all its tests.{hint}"
        )
    elif not common(covered, [(rule.span.start, rule.span.end + 1)]):
        yield Problem(
            "error", "uncovered", rule, "lies outside 'covers', so it never applies. Check its date."
        )
    elif not contains(covered, merged(bounds)):
        yield Problem("warning", "uncovered", rule, "reaches outside 'covers', where flows stay unlabelled.")


def _shadowed(
    pack: Pack, rule: Rule, earlier: Iterable[Rule], regions: dict[str, list[Region]]
) -> Iterator[Problem]:
    """Several earlier rules may share the work, by time or by direction."""
    sides = regions[rule.id]
    if any(side.is_empty for side in sides):
        return
    shadows: dict[str, Rule] = {}
    left = [side.of(_TIME) for side in sides]
    for other in earlier:
        for number, side in enumerate(sides):
            for wider in regions[other.id]:
                if wider.holds(side, apart_from=_TIME):
                    left[number] = common(left[number], complement(wider.of(_TIME)))
                    shadows[_named(pack, other)] = other
        if not any(left):
            names = " and ".join(islice(shadows, 4))
            message = f"is shadowed: every flow that it matches goes to {names}."
            effects = {(each.label, each.attempted) for each in (rule, *shadows.values())}
            if len(effects) == 1 and pack.form == "attack log":
                yield Problem("warning", "shadowed", rule, f"{message} The label is the same.")
            elif pack.form == "attack log":
                yield Problem(
                    "error", "shadowed", rule, f"{message} Remove one, or tell them apart by port or time."
                )
            else:
                yield Problem("error", "shadowed", rule, f"{message} Move it up, or remove it.")
            return


def _overlaps(
    pack: Pack, rule: Rule, earlier: Iterable[Rule], regions: dict[str, list[Region]]
) -> Iterator[Problem]:
    takes_the_rest = rule.is_unknown or (rule.label == BENIGN and rule.clauses.keys() <= {"capture"})
    for other in () if takes_the_rest else earlier:
        refines = other.label == rule.label and other.attempted != rule.attempted
        is_exception = not other.is_attack and any(
            side.holds(regions[other.id][0]) for side in regions[rule.id]
        )
        if refines or is_exception or other.is_unknown:
            continue
        if rule.exact or other.exact:
            shared = _shared_rows(rule, other)
        elif any(side.meets(regions[rule.id][0]) for side in regions[other.id]) or (
            regions[rule.id][-1].meets(regions[other.id][0])
        ):
            shared = _shared_time(rule.span, other.span)
        else:
            shared = None
        if shared is not None:
            outcome = f"become {other.label}" if other.label else "are dropped"
            line = f" (line {other.line})" if pack.form == "pack" else ""
            message = f"overlaps {_named(pack, other)}{line}{shared}. Flows that match both {outcome}."
            yield Problem("warning", "overlap", rule, message)


def _named(pack: Pack, rule: Rule) -> str:
    return pack.name_of(rule).removeprefix("rule ")


def _shared_time(one: Window, other: Window) -> str:
    shared = Window(max(one.start, other.start), min(one.end, other.end))
    return str(shared).removeprefix(shared.column)


def _shared_rows(rule: Rule, other: Rule) -> str | None:
    """Try one rule on the other's rows, as flows that last from each row's start to its end."""
    owner, rival = (rule, other) if rule.exact else (other, rule)
    assert owner.exact
    table = owner.exact.table
    if rival.label == owner.label or (rival.exact and rival.exact.table.path == table.path):
        return None
    shared = []
    for rows in _blocks(owner.exact.rows):
        flows = table.as_flows(rows, np.clip(rival.span.start, table.starts[rows], table.ends[rows]))
        shared.append(rows[match(rival, flows).verdict == YES])
    return f" on {_rows(table, np.concatenate(shared))}" if any(map(len, shared)) else None


def _contradictions(table: TupleTable, rule: Rule) -> Iterator[Problem]:
    losers, winners = [], []
    for rows in _blocks(np.arange(len(table))) if len(table.kinds) > 1 else ():
        best = table.index.search(table.tuples.take(rows), table.starts[rows], table.ends[rows]).row
        loses = table.kind_of_row[best] != table.kind_of_row[rows]
        losers.append(rows[loses])
        winners += best[loses][:1].tolist()
    if winners:
        other, verdict = (
            ("another", "An attack wins over benign")
            if table.by_overlap
            else ("an earlier", "The earlier row wins")
        )
        message = (
            f"has {_rows(table, np.concatenate(losers))} whose 5-tuple and time {other} row labels otherwise"
        )
        yield Problem(
            "warning", "overlap", rule, f"{message} (first: row {table.row_numbers[winners[0]]}). {verdict}."
        )


def _blocks(rows: Array) -> list[Array]:
    return np.split(rows, range(BLOCK, len(rows), BLOCK))


def _rows(table: TupleTable, rows: np.ndarray) -> str:
    more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f"row {table.row_numbers[rows[0]]}{more} of {table.path.name}"
