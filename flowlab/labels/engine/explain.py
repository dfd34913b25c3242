"""Why one flow has its label, and which rules nearly gave it another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from flowlab.base.times import format_time
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.decide import NO_RULE, decide
from flowlab.labels.engine.verdicts import MAYBE, NO, YES, Clause
from flowlab.labels.language.clauses import AllOf, Window
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.rows.index import NOT_LISTED
from flowlab.labels.rows.table import Listed
from flowlab.schema.classes import BENIGN

_MISSES_ON_TIME, _MISSES_BY_TIME = 5, 2

Fate = Literal["labelled", "dropped", "uncovered", "undecidable", "unknown"]


class Answer(NamedTuple):
    condition: str
    holds: bool | None  # None when the flow cannot tell
    found: str  # what the flow has


class Trial(NamedTuple):
    """One rule, tried on the flow in the direction that fits best."""

    rule: Rule
    reversed: bool
    checks: tuple[Answer, ...]

    @property
    def failed(self) -> list[Answer]:
        return [check for check in self.checks if check.holds is False]

    @property
    def matches(self) -> bool:
        return all(check.holds for check in self.checks)


@dataclass(frozen=True)
class Explanation:
    flow: dict[str, object]  # its identifiers, its stored label and the columns that rules read
    pack: Pack
    outcome: Fate
    label: str | None
    deciding: Trial | None
    doubts: list[Trial]  # earlier rules that may match
    overruled: list[Trial]  # later rules that match too, and earlier ones that only their slack makes match
    near_misses: list[Trial]  # rules that fail on one condition


def explain_flow(pack: Pack, flows: Flows) -> Explanation:
    """`flows` holds the one flow."""
    decision = decide(pack, flows)
    index, is_covered = int(decision.rule[0]), decision.covered[0] != NO
    trials = [_best_trial(rule, flows) for rule in pack.rules]
    deciding = None if index == NO_RULE else trials[index]
    label = deciding.rule.label if deciding else BENIGN
    outcome: Fate = "labelled" if label else "dropped"
    if not decision.certain[0]:
        label, outcome = None, "undecidable" if is_covered else "uncovered"
    if deciding and deciding.rule.is_unknown:
        is_covered = True
        outcome = "unknown" if decision.label_doubt[0] == NO_RULE else "undecidable"
    earlier, others = (trials[:index], trials[:index] + trials[index + 1 :]) if deciding else (trials, [])
    return Explanation(
        flow={name: _value(flows, name) for name in flows.table.schema.names},
        pack=pack,
        outcome=outcome,
        label=label,
        deciding=deciding,
        doubts=[trial for trial in earlier if is_covered and not (trial.failed or trial.matches)],
        overruled=[trial for trial in others if trial.matches and not trial.rule.is_unknown],
        near_misses=_near_misses(trials, flows),
    )


def _best_trial(rule: Rule, flows: Flows) -> Trial:
    forward = Trial(rule, False, tuple(_checks(rule.sides[0], flows)))
    checks = tuple(_checks(rule.sides[0].mirrored(), flows))
    if rule.forward_only:
        checks = (*checks, Answer("direction: forward", False, "the flow is recorded the other way round"))
    return min(
        forward,
        Trial(rule, True, checks),
        key=lambda trial: (len(trial.failed), sum(check.holds is None for check in trial.checks)),
    )


def _near_misses(trials: list[Trial], flows: Flows) -> list[Trial]:
    """Nearest in time first. Of rules whose window misses, one per class is enough."""
    near = [trial for trial in trials if len(trial.failed) == 1 and _is_telling(trial, flows)]
    near.sort(key=lambda trial: (_distance(trial.rule.span, flows), bool(trial.rule.attempted)))
    on_time = [trial for trial in near if not _distance(trial.rule.span, flows)]
    others: dict[str | None, Trial] = {}
    for trial in near[len(on_time) :]:
        others.setdefault(trial.rule.label, trial)
    return on_time[:_MISSES_ON_TIME] + list(others.values())[:_MISSES_BY_TIME]


def _is_telling(trial: Trial, flows: Flows) -> bool:
    """A flow is not near a rule that it meets in nothing, or near a list that lacks its 5-tuple."""
    if trial.rule.exact and trial.rule.exact.test(flows)[0] == NO:
        return _nearest_row(trial.rule.exact, flows) is not None
    return any(check.holds for check in trial.checks)


def _checks(clause: Clause, flows: Flows) -> Iterator[Answer]:
    if isinstance(clause, AllOf):
        for part in clause.parts:
            yield from _checks(part, flows)
        return
    holds = {NO: False, MAYBE: None, YES: True}[int(clause.test(flows)[0])]
    if missing := sorted(column for column in clause.columns if column not in flows):
        found = f"the source has no {', '.join(missing)}"
    elif isinstance(clause, Listed):
        found = _listing(clause, flows)
    elif isinstance(clause, Window) and clause.column == "start_time":
        found = _timing(clause, flows)
    else:
        found = ", ".join(f"{column} is {_shown(flows, column)}" for column in sorted(clause.columns))
    yield Answer(str(clause), holds, found)


def _listing(clause: Listed, flows: Flows) -> str:
    if (row := _nearest_row(clause, flows)) is None:
        return "no row has this 5-tuple"
    table = clause.table
    bounds = Window(int(table.starts[row]), int(table.ends[row]))
    place = f"row {table.row_numbers[row]} has this 5-tuple"
    found = table.find(flows)
    if found.row[0] == row and found.in_bounds[0]:
        is_turned = found.backwards[0] != clause.backwards
        return f"{place} and time, but the other way round" if is_turned else f"{place} and time"
    if found.row[0] not in (row, NOT_LISTED) and (
        found.rival_kind[0] == clause.kind or not _distance(bounds, flows)
    ):
        return f"{place} and time, but row {table.row_numbers[found.row[0]]} wins"
    return f"{place}; {_timing(bounds, flows)}"


def _nearest_row(clause: Listed, flows: Flows) -> int | None:
    if not all(column in flows for column in clause.columns):
        return None
    table = clause.table
    if (found := table.find(flows)).kind[0] == clause.kind:
        return int(found.row[0])
    rows = table.rows_with_tuple_of(flows)
    rows = rows[table.kind_of_row[rows] == clause.kind]
    start = float(flows.span[0])
    gaps = np.maximum(table.starts[rows] - start, start - table.ends[rows]).clip(0)
    return int(rows[gaps.argmin()]) if len(rows) else None


def _distance(window: Window, flows: Flows) -> int:
    first, last = flows.span
    return max(window.start - last, first - window.end, 0)


def _timing(window: Window, flows: Flows) -> str:
    if distance := _distance(window, flows):
        return (
            f"the flow starts {_duration(distance)} too {'early' if flows.span[0] < window.start else 'late'}"
        )
    is_blurred = window.test(flows)[0] == MAYBE and flows.blur_ns
    known = f", known only to {_duration(flows.time_resolution_ns)}" if is_blurred else ""
    return f"start_time is {_shown(flows, 'start_time')}{known}"


def _duration(nanoseconds: int) -> str:
    units = {"days": 86_400e9, "h": 3600e9, "min": 60e9, "s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1}
    unit = next(unit for unit, size in units.items() if nanoseconds >= size)
    return f"{nanoseconds / units[unit]:.4g} {unit}"


def _value(flows: Flows, column: str) -> object:
    """Times are text, since `datetime` has no nanoseconds."""
    if column not in flows.table.schema.names:
        return int(flows.numbers(column).values[0])
    if column in ("start_time", "end_time") and flows.table[column][0].is_valid:
        return format_time(flows.numbers(column).values[0])
    return flows.table[column][0].as_py()


def _shown(flows: Flows, column: str) -> str:
    return "null" if (value := _value(flows, column)) is None else str(value)
