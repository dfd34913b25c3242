"""When each class's flows start, day by day, beside the windows of its rules."""

from datetime import date, datetime, time, timedelta, tzinfo
from itertools import groupby

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, Starts
from flowlab.auditing.comparison import Agreement, PackComparison
from flowlab.auditing.finding import Day, Lane, Timeline
from flowlab.base.times import EPOCH, SECOND
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.language.clauses import merged
from flowlab.labels.language.pack import Rule

MOST_DAYS, MOST_LANES = 14, 20

_IN_DOUBT = f"outcome = {Agreement.DISAGREE:d} OR overrun != {NO_RULE}"
_MOST_BINS = 360
_STEPS = [seconds * SECOND for seconds in (1, 2, 5, 10, 30, 60, 120, 300)]


def timeline_of(audited: AuditedFlows, comparison: PackComparison | None) -> Timeline:
    by_date = groupby(audited.busy_minutes, lambda minute: _date(minute.first, audited.zone))
    days = []
    for _, of_day in by_date:
        firsts, lasts, sizes = zip(*of_day, strict=True)
        days.append(Starts(firsts[0], lasts[-1], sum(sizes)))
    busiest = sorted(sorted(days, key=lambda day: -day.flows)[:MOST_DAYS])
    return Timeline(
        audited.zone, [_day(audited, comparison, day) for day in busiest], len(days) - len(busiest)
    )


def _date(nanoseconds: int, zone: tzinfo) -> date:
    return (EPOCH + timedelta(seconds=nanoseconds // SECOND)).astimezone(zone).date()


def _midnight(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp()) * SECOND


def _day(audited: AuditedFlows, comparison: PackComparison | None, busy: Starts) -> Day:
    today = _date(busy.first, audited.zone)
    bounds = _midnight(today, audited.zone), _midnight(today + timedelta(1), audited.zone) - 1
    rules = (
        [rule for rule in comparison.pack.rules if rule.is_attack and rule.span.overlaps(*bounds)]
        if comparison
        else []
    )
    edges = [
        edge for rule in rules for edge in (rule.span.start, rule.span.end) if bounds[0] < edge < bounds[1]
    ]
    first, last = min([busy.first, *edges]), max([busy.last, *edges])
    finest = max((last - first) // _MOST_BINS, audited.time_resolution_ns)
    step = next((step for step in _STEPS if step >= finest), _STEPS[-1])
    start = first // step * step
    count = (last - start) // step + 1

    disagreeing = f"count_if({_IN_DOUBT})::BIGINT" if comparison else "0"
    counted = audited.database.execute(f"""
        SELECT label, (start_time - {start}) // {step}, count(*), {disagreeing} FROM flows
        WHERE start_time BETWEEN {busy.first} AND {busy.last} GROUP BY 1, 2""")
    labels, bins, *figures = counted.fetchnumpy().values()
    present, places = np.unique(labels, return_inverse=True)
    shown = {*present[np.argsort(-np.bincount(places, figures[0]), kind="stable")[:MOST_LANES]].tolist()}
    shown |= {audited.classes.numbers[rule.label] for rule in rules if rule.window}

    def lane(label: int) -> Lane:
        name, bars = audited.classes.name(label), np.zeros((2, count), np.int64)
        bars[:, bins[labels == label]] = [each[labels == label] for each in figures]
        return Lane(
            name, bars[0].tolist(), bars[1].tolist(), _windows(rules, name, (start, start + count * step))
        )

    return Day(start, step, busy.flows, [lane(label) for label in sorted(shown)[: 2 * MOST_LANES]])


def _windows(rules: list[Rule], label: str | None, shown: tuple[int, int]) -> list[tuple[int, int]]:
    spans = (rule.span for rule in rules if rule.label == label and rule.span.overlaps(*shown))
    return merged((max(span.start, shown[0]), min(span.end, shown[1])) for span in spans)
