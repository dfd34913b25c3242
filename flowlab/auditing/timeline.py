"""When each class's flows start, day by day, beside the windows of its rules."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import pairwise

import numpy as np

from flowlab.auditing.audited_flows import NO_TIME, AuditedFlows
from flowlab.auditing.comparison import Outcome, PackComparison
from flowlab.kernels.compiled import Array
from flowlab.labels.language.clauses import merged
from flowlab.labels.language.pack import Rule
from flowlab.schema.settings import SECOND

MOST_DAYS, MOST_LANES = 14, 20

_DAY = 86_400 * SECOND
_MOST_BINS = 360
_STEPS = [seconds * SECOND for seconds in (1, 2, 5, 10, 30, 60, 120, 300)]


@dataclass(frozen=True)
class Lane:
    label: str | None
    flows: list[int]  # in each bin
    disagreeing: list[int]
    windows: list[tuple[int, int]]  # in nanoseconds since 1970


@dataclass(frozen=True)
class Day:
    start: int  # of the first bin
    step: int
    flows: int
    lanes: list[Lane]


@dataclass(frozen=True)
class Timeline:
    zone: tzinfo
    days: list[Day]  # the busiest, in order
    days_left_out: int


def timeline_of(audited: AuditedFlows, comparison: PackComparison | None, labels: Array) -> Timeline:
    midnights = _midnights(audited.times[audited.times != NO_TIME], audited.zone)
    day_of = np.searchsorted(midnights, audited.times, "right")
    sizes = np.bincount(day_of)[1:]
    busiest = np.sort(np.argsort(-sizes, kind="stable")[: min(MOST_DAYS, np.count_nonzero(sizes))])
    bounds = [(midnight, following - 1) for midnight, following in pairwise(midnights)]
    days = [
        _day(audited, comparison, labels, np.flatnonzero(day_of == day + 1), bounds[day]) for day in busiest
    ]
    return Timeline(audited.zone, days, int(np.count_nonzero(sizes)) - len(days))


def _midnights(times: Array, zone: tzinfo) -> list[int]:
    """Local midnights, enough to enclose every time."""
    epoch = datetime.fromtimestamp(0, UTC).date()
    days = {int(day) + near for day in np.unique(times // _DAY) for near in range(-1, 3)}
    return [
        int(datetime.combine(epoch + timedelta(day), time(), zone).timestamp()) * SECOND
        for day in sorted(days)
    ]


def _day(
    audited: AuditedFlows,
    comparison: PackComparison | None,
    labels: Array,
    rows: Array,
    bounds: tuple[int, int],
) -> Day:
    times, labels = audited.times[rows], labels[rows]
    rules = (
        [rule for rule in comparison.pack.rules if rule.is_attack and rule.span.overlaps(*bounds)]
        if comparison
        else []
    )
    edges = [
        edge for rule in rules for edge in (rule.span.start, rule.span.end) if bounds[0] < edge < bounds[1]
    ]
    first, last = min([int(times.min()), *edges]), max([int(times.max()), *edges])
    finest = max((last - first) // _MOST_BINS, audited.source.time_resolution_ns)
    step = next((step for step in _STEPS if step >= finest), _STEPS[-1])
    start = first // step * step
    bins, count = (times - start) // step, (last - start) // step + 1
    disagrees = comparison.outcome[rows] == Outcome.DISAGREE if comparison else np.zeros(len(rows), np.bool_)

    present, sizes = np.unique(labels, return_counts=True)
    shown = {*present[np.argsort(-sizes, kind="stable")[:MOST_LANES]].tolist()}
    shown |= {audited.classes.numbers[rule.label] for rule in rules if rule.window}
    lanes = [
        Lane(
            label=audited.classes.name(label),
            flows=np.bincount(bins[labels == label], minlength=count).tolist(),
            disagreeing=np.bincount(bins[(labels == label) & disagrees], minlength=count).tolist(),
            windows=_windows(rules, audited.classes.name(label), (start, start + count * step)),
        )
        for label in sorted(shown)[: 2 * MOST_LANES]
    ]
    return Day(start, step, len(rows), lanes)


def _windows(rules: list[Rule], label: str | None, shown: tuple[int, int]) -> list[tuple[int, int]]:
    spans = (rule.span for rule in rules if rule.label == label and rule.span.overlaps(*shown))
    return merged((max(span.start, shown[0]), min(span.end, shown[1])) for span in spans)
