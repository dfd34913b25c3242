"""Attacks that begin before their rule's window, or go on after it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.auditing.classes import BENIGN_CLASS
from flowlab.auditing.comparison import PackComparison, hits
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.auditing.flow_store import FlowBlock
from flowlab.auditing.mending.evidence import Evidence
from flowlab.auditing.mending.mended_pack import Correction
from flowlab.base.times import LATEST, SECOND
from flowlab.base.wording import counted, duration_text, first_few
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.decide import NO_RULE
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.pack import Rule

REACH = 2 * 3600 * SECOND  # how far from a window its attack is sought
# An attack has stopped after a pause of this many mean gaps, unless it paused so long near an edge before.
_PAUSE_IN_GAPS = 10
_NEAR_EDGE = 600 * SECOND
_PAUSE_LIMITS = (SECOND, 120 * SECOND)
# A slow attack, whose pace enough flows show, may pause for a few mean gaps beyond that limit.
_SLOW_GAPS, _SLOW_FLOWS, _SLOW_LIMIT = 3, 10, 600 * SECOND


class _Standing(IntEnum):
    """Of a flow that passes all of a rule's tests but, perhaps, the window."""

    DEEP_INSIDE = 0
    INSIDE = 1  # and near an edge
    STORED = 2  # unclaimed, and stored as the attack
    FREE = 3  # unclaimed, and stored as no attack
    FOREIGN = 4  # another attack's, by the pack or by its stored label
    SETTLED = 5


@dataclass(frozen=True)
class _Seconds:
    """Flows summed up by kind and second, which hides no pause. Those deep inside share one entry."""

    kinds: Array
    firsts: Array
    lasts: Array
    sizes: Array

    def __add__(self, other: "_Seconds") -> "_Seconds":
        joined = {name: np.concatenate([ours, getattr(other, name)]) for name, ours in vars(self).items()}
        return _Seconds(**joined).merged()

    def merged(self) -> "_Seconds":
        keys = np.where(
            self.kinds == _Standing.DEEP_INSIDE, 0, self.firsts // SECOND * len(_Standing) + self.kinds
        )
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=keys.min() - 1))
        return _Seconds(
            self.kinds[order[starts]],
            np.minimum.reduceat(self.firsts[order], starts),
            np.maximum.reduceat(self.lasts[order], starts),
            np.add.reduceat(self.sizes[order], starts),
        )

    def beyond(self, edge: int, side: int) -> "_Seconds":
        """Those after an edge, nearest first. With `side` -1, those before it, with all times negated."""
        firsts, lasts = (self.firsts, self.lasts) if side > 0 else (-self.lasts, -self.firsts)
        chosen = np.flatnonzero((self.kinds > _Standing.INSIDE) & (firsts > side * edge))
        chosen = chosen[np.argsort(firsts[chosen], kind="stable")]
        return _Seconds(self.kinds[chosen], firsts[chosen], lasts[chosen], self.sizes[chosen])


class _Stretch(NamedTuple):
    """The time in which a rule's attack goes on without a pause."""

    rule: Rule
    window: Window
    seconds: _Seconds
    first: int
    last: int


class _Overrun(NamedTuple):
    """The flows that belong to an attack, and lie beyond one edge of its window."""

    run: _Stretch
    side: int  # 1 for the end, -1 for the start
    reached: int
    flows: int
    stored: int

    @property
    def time(self) -> int:
        return self.run.window.end if self.side > 0 else self.run.window.start


class WindowEdges:
    """Fills in `overrun`: for each unclaimed flow that continues an attack, that attack's nearest rule."""

    def __init__(self, comparison: PackComparison) -> None:
        self._comparison, self._audited = comparison, comparison.audited
        # A rule for attempts often shares its window with the attack's own, which is the one to name.
        rules = sorted(enumerate(comparison.pack.rules), key=lambda each: bool(each[1].attempted))
        timed = [(index, rule, rule.window) for index, rule in rules if rule.is_attack and rule.window]
        trials = [(_nearby(rule), partial(self._seconds, rule, window)) for _, rule, window in timed]
        totals = comparison.try_out(trials, "Looking at the edges of windows")
        self._runs = {
            index: run
            for (index, rule, window), seconds in zip(timed, totals, strict=True)
            if seconds and (run := self._run(rule, window, seconds))
        }
        reaches = [_nearby(run.rule).span for run in self._runs.values()]
        for _ in self._audited.store.map(self._mark, "Following attacks past their windows", reaches):
            pass
        self._flows = self._audited.where(f"overrun > {NO_RULE}")
        self._edges = sorted(self._find_edges(), key=lambda edge: -edge.flows)

    def findings(self) -> Iterator[Finding]:
        if not self._edges:
            return
        labels = list(dict.fromkeys(str(edge.run.rule.label) for edge in self._edges))
        yield finding(
            Check.WINDOW_EDGE,
            f"{counted(len(labels), 'attack runs', 'attacks run')} past a window's edge, "
            f"by {counted(self._flows.count, 'flow')}: {first_few(labels, 3)}",
            is_error=any(edge.stored for edge in self._edges),
            flows=self._flows.count,
            details=[self._details(edge) for edge in self._edges],
            examples=self._flows.examples("overrun", self._audited.describe_with_rule),
        )

    def corrections(self) -> Iterator[Correction]:
        """Each edge moves to where it gains the most flows of the attack over flows that are not."""
        for edge in self._edges:
            run, side = edge.run, edge.side
            seconds = run.seconds.beyond(edge.time, side)
            is_in_run = seconds.firsts <= (run.last if side > 0 else -run.first)
            is_gain = (seconds.kinds == _Standing.STORED) | ((seconds.kinds == _Standing.FREE) & is_in_run)
            is_gain &= seconds.firsts <= side * edge.reached
            gains = np.select([is_gain, seconds.kinds != _Standing.SETTLED], [seconds.sizes, -seconds.sizes])
            best = int(np.argmax(np.cumsum(gains)))
            if gains[: best + 1].sum() <= 0:
                continue
            reached = side * int(seconds.lasts[: best + 1][is_gain[: best + 1]].max())
            gained = np.where(is_gain, seconds.sizes, 0)[: best + 1]
            stored = int(gained[seconds.kinds[: best + 1] == _Standing.STORED].sum())
            if not Evidence(int(gained.sum()), bool(stored)).convinces:
                continue
            evidence = (
                f"The attack {'goes on' if side > 0 else 'begins'} {duration_text(reached - edge.time)} "
                f"{'after' if side > 0 else 'before'} {self._audited.time_text(edge.time)}: "
                f"{counted(int(gained.sum()), 'flow passes', 'flows pass')} every other test, "
                + (
                    f"and {counted(stored, 'is', 'are')} stored as {run.rule.label}."
                    if stored
                    else "with no pause between."
                )
            )
            # A coarse time stands for any instant of its second or minute.
            end = reached + self._audited.time_resolution_ns - 1
            window = replace(run.window, end=end) if side > 0 else replace(run.window, start=reached)
            yield Correction(Check.WINDOW_EDGE, run.rule, replace(run.rule, window=window), evidence)

    def _kinds(self, rule: Rule, window: Window, block: FlowBlock, rows: Array) -> Array:
        times, stored, is_unclaimed = block.times[rows], block["stored"][rows], block["is_unclaimed"][rows]
        is_stored, given = self._comparison.is_stored_as(rule, stored), block["given"][rows]
        is_anothers = block["is_attack"][rows] & (given != self._audited.classes.numbers[rule.label])
        first_that_holds = {
            _Standing.DEEP_INSIDE: (times > window.start + _NEAR_EDGE) & (times < window.end - _NEAR_EDGE),
            _Standing.INSIDE: (times >= window.start) & (times <= window.end),
            _Standing.STORED: is_unclaimed & is_stored,
            _Standing.FREE: is_unclaimed & (stored <= BENIGN_CLASS),
            _Standing.FOREIGN: is_unclaimed | is_anothers,
        }
        return np.select(list(first_that_holds.values()), list(first_that_holds), _Standing.SETTLED)

    def _seconds(self, rule: Rule, window: Window, block: FlowBlock, rows: Array) -> _Seconds:
        times = block.times[rows]
        return _Seconds(
            self._kinds(rule, window, block, rows), times, times, np.ones(len(rows), np.int64)
        ).merged()

    def _run(self, rule: Rule, window: Window, seconds: _Seconds) -> _Stretch | None:
        """None if the rule has no flow inside its window, or none to take in."""
        if not len(inside := np.flatnonzero(seconds.kinds <= _Standing.INSIDE)):
            return None
        firsts, lasts = np.sort(seconds.firsts[inside]), np.sort(seconds.lasts[inside])
        first, last = int(firsts[0]), int(lasts[-1])
        flows = int(seconds.sizes[inside].sum())
        mean_gap = (last - first) // flows
        longest = int((firsts[1:] - lasts[:-1]).max(initial=0))
        pause = min(max(_PAUSE_IN_GAPS * mean_gap, longest, _PAUSE_LIMITS[0]), _PAUSE_LIMITS[1])
        slow_pause = min(_SLOW_GAPS * mean_gap, _SLOW_LIMIT) if flows >= _SLOW_FLOWS else 0
        pause = max(pause, slow_pause, self._audited.time_resolution_ns)
        first = -_run_end(-first, seconds.beyond(window.start, -1), pause)
        last = _run_end(last, seconds.beyond(window.end, 1), pause)
        if first < window.start and last > window.end and self._fills_source(first - pause, last + pause):
            first, last = int(firsts[0]), int(lasts[-1])
        overruns = first < window.start or last > window.end or (seconds.kinds == _Standing.STORED).any()
        return _Stretch(rule, window, seconds, first, last) if overruns else None

    def _fills_source(self, first: int, last: int) -> bool:
        """Then the traffic never stops, as far as a short capture can show."""
        return all(first <= file.span[0] and file.span[1] <= last for file in self._audited.store.files)

    def _mark(self, block: FlowBlock) -> None:
        nearest, distances = np.full(block.file.size, NO_RULE, np.int16), np.full(block.file.size, LATEST)
        for index, run in self._runs.items():
            rows = hits(_nearby(run.rule), block)
            kinds, times = self._kinds(run.rule, run.window, block, rows), block.times[rows]
            is_in_run = (kinds == _Standing.FREE) & (times >= run.first) & (times <= run.last)
            distance = np.abs(times - np.clip(times, run.window.start, run.window.end))
            is_closer = ((kinds == _Standing.STORED) | is_in_run) & (distance < distances[rows])
            nearest[rows[is_closer]], distances[rows[is_closer]] = index, distance[is_closer]
        if (nearest != NO_RULE).any():
            self._audited.store.replace_column(block, "overrun", nearest)

    def _find_edges(self) -> Iterator[_Overrun]:
        if not self._runs:
            return
        ends = [
            self._runs[index].window.end if index in self._runs else 0 for index in range(max(self._runs) + 1)
        ]
        side = f"if(start_time > {ends}[overrun + 1], 1, -1)"
        flows, stored = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
        reached: dict[tuple[int, int], int] = {}
        figures = "count(*), min(start_time), max(start_time)"
        for index, sign, label, size, *times in self._flows.groups(f"overrun, {side}, stored", figures):
            key = index, sign
            flows[key] += size
            if label > BENIGN_CLASS:
                stored[key] += size
            reached[key] = sign * max(sign * time for time in [*times, reached.get(key, times[0])])
        for key in sorted(flows):
            yield _Overrun(self._runs[key[0]], key[1], reached[key], flows[key], stored[key])

    def _details(self, edge: _Overrun) -> Row:
        return {
            "rule": edge.run.rule.id,
            "label": edge.run.rule.label,
            "window": "ends early" if edge.side > 0 else "starts late",
            "by": duration_text(edge.reached - edge.time),
            "attack_reaches": self._audited.time_text(edge.reached),
            "flows": edge.flows,
            "stored_as_attack": edge.stored,
        }


def _nearby(rule: Rule) -> Rule:
    return replace(rule, window=(rule.window or Window()).widened(REACH, REACH))


def _run_end(start: int, later: _Seconds, pause: int) -> int:
    """The last time reached from `start` with no longer pause. Traffic that never stops is no overrun."""
    is_free = np.isin(later.kinds, (_Standing.STORED, _Standing.FREE))
    times = np.sort(np.concatenate([[start], later.firsts[is_free], later.lasts[is_free]]))
    end = int(times[np.argmax(np.append(np.diff(times) > pause, True))])
    return start if end - start >= REACH - pause else end
