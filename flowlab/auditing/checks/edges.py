"""Attacks that begin before their rule's window, or go on after it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flowlab.auditing.audited_flows import groups
from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import PackComparison, widened
from flowlab.auditing.finding import Check, Finding, Row, counted, duration_text
from flowlab.auditing.guide import finding
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.pack import Rule
from flowlab.labels.language.times import LATEST
from flowlab.schema.settings import SECOND

REACH = 2 * 3600 * SECOND  # how far from a window its attack is sought
_PAUSE_IN_GAPS = 10  # an attack has stopped after a pause of this many of its mean gaps,
_PAUSE_LIMITS = (SECOND, 120 * SECOND)  # kept within these


def overruns(comparison: PackComparison) -> Array:
    """For each unclaimed flow that continues an attack, the nearest rule of that attack, or NO_RULE."""
    times = comparison.audited.times
    nearest, distances = np.full(len(times), NO_RULE, np.int16), np.full(len(times), LATEST)
    # A rule for attempts often shares its window with the attack's own, which is the one to name.
    for index, rule in sorted(enumerate(comparison.pack.rules), key=lambda each: bool(each[1].attempted)):
        if rule.is_attack and rule.window:
            rows = _overrun(comparison, rule, rule.window)
            distance = np.abs(times[rows] - np.clip(times[rows], rule.window.start, rule.window.end))
            closer = distance < distances[rows]
            nearest[rows[closer]], distances[rows[closer]] = index, distance[closer]
    return nearest


def _overrun(comparison: PackComparison, rule: Rule, window: Window) -> Array:
    """Flows that fail only the window, and either are stored as the attack or follow it without a pause."""
    audited = comparison.audited
    rows = comparison.hits(replace(rule, window=widened(window, REACH))).rows
    times = audited.times[rows]
    inside = times[(times >= window.start) & (times <= window.end)]
    if not len(inside):
        return rows[:0]
    is_stored = comparison.is_stored_as(rule, rows)
    is_free = comparison.is_unclaimed[rows] & (is_stored | (audited.stored[rows] <= BENIGN_CLASS))
    pause = np.clip(_PAUSE_IN_GAPS * int(np.ptp(inside)) // len(inside), *_PAUSE_LIMITS)
    pause = max(int(pause), audited.source.time_resolution_ns)
    first = -_run_end(-inside.min(), -times[is_free & (times < window.start)], pause)
    last = _run_end(inside.max(), times[is_free & (times > window.end)], pause)
    overrun: Array = rows[is_free & (is_stored | ((times >= first) & (times <= last)))]
    return overrun


def _run_end(start: int, later: Array, pause: int) -> int:
    """The last time reached from `start` with no longer pause. Traffic that never stops is no overrun."""
    times = np.concatenate([[start], np.sort(later)])
    end = int(times[np.argmax(np.append(np.diff(times) > pause, True))])
    return start if end - start >= REACH - pause else end


def window_edges(comparison: PackComparison, nearest: Array) -> Iterator[Finding]:
    rows = np.flatnonzero(nearest != NO_RULE)
    if not len(rows):
        return
    rules, times = comparison.pack.rules, comparison.audited.times
    is_late = times[rows] > np.array([rule.span.end for rule in rules])[nearest[rows]]
    details = [
        _edge(comparison, rules[nearest[group[0]]], group) for group in groups(rows, nearest[rows], is_late)
    ]
    labels = list(dict.fromkeys(str(each["label"]) for each in details))
    named = ", ".join(labels[:3]) + f" and {len(labels) - 3} more" * (len(labels) > 3)
    yield finding(
        Check.WINDOW_EDGE,
        f"{counted(len(labels), 'attack runs', 'attacks run')} past a window's edge: {named}",
        is_error=any(each["stored_as_attack"] for each in details),
        flows=len(rows),
        details=details,
        examples=comparison.examples(rows, nearest[rows]),
    )


def _edge(comparison: PackComparison, rule: Rule, rows: Array) -> Row:
    audited, times = comparison.audited, comparison.audited.times[rows]
    is_late = times[0] > rule.span.end
    edge, reached = (rule.span.end, int(times.max())) if is_late else (rule.span.start, int(times.min()))
    return {
        "rule": rule.id,
        "label": rule.label,
        "window": "ends early" if is_late else "starts late",
        "by": duration_text(reached - edge),
        "attack_reaches": audited.time_text(reached),
        "flows": len(rows),
        "stored_as_attack": int(comparison.is_stored_as(rule, rows).sum()),
    }
