"""Sorts files into streams: each stream is assembled as one capture, apart from the others."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

from flowlab.base.errors import FlowlabError
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.gaps import place_in_series
from flowlab.meter.capture.runs import consecutive_runs
from flowlab.meter.capture.survey import Span
from flowlab.schema.settings import CONNECTION_MEMORY, REORDER_WINDOW, SECOND, FlowSettings

MAX_TAPS = 64
_USUAL_DISORDER = SECOND // 10


@dataclass(frozen=True)
class Stream:
    number: int
    taps: tuple[tuple[CaptureFile, ...], ...]  # consecutive files; several taps are views of one link
    is_followed: bool  # later captures exist, so a flow that is open at its end went idle

    @property
    def files(self) -> list[CaptureFile]:
        return [file for tap in self.taps for file in tap]

    @property
    def size(self) -> int:
        return sum(file.size or 0 for file in self.files)

    @property
    def is_pipe(self) -> bool:
        return any(file.size is None for tap in self.taps for file in tap[:1])


# Given runs of consecutive files, the pairs of them that belong in one stream.
Relations = Callable[[list[list[Span]]], Iterable[tuple[int, int]]]


def plan_streams(spans: list[Span], settings: FlowSettings, related: Relations | None) -> list[Stream]:
    """Without `related`, only the numbered slices of one name share a stream."""
    # No flow or connection outlasts this silence, so what comes after it can be built on its own.
    silence = max(CONNECTION_MEMORY, settings.idle_ns)
    ordered = _with_guessed_ends(sorted((_forwards(span) for span in spans if span.has_packets), key=_order))
    runs = _runs_by_time(ordered, silence, related) if related else _runs_by_name(ordered, silence)
    if settings.merge:
        groups = _all_that_overlap(runs, silence)
    else:
        groups = _joined(runs, related(runs) if related else ())
    groups = groups or [[[]]]
    groups[0][0] += [span for span in spans if not span.has_packets]  # they need no stream of their own
    latest_start = ordered[-1].start.inner if ordered else 0
    return [
        Stream(
            number,
            tuple(tuple(span.file for span in run) for run in runs),
            latest_start - _end(runs) > silence,
        )
        for number, runs in enumerate(groups)
    ]


def _runs_by_time(spans: list[Span], silence: int, related: Relations) -> list[list[Span]]:
    """Slices may overlap a little. So may a brief capture and its filtered copy, which is no next slice."""
    runs = consecutive_runs(spans, silence)
    doubtful = {span: None for run in runs for pair in pairwise(run) if _overlap(*pair) for span in pair}
    if not doubtful:
        return runs
    alone = sorted(doubtful, key=_order)
    taps = {alone[max(pair)] for pair in related([[span] for span in alone])}
    if not taps:
        return runs
    runs = consecutive_runs([span for span in spans if span not in taps], silence)
    return sorted([*runs, *([span] for span in taps)], key=lambda run: _order(run[0]))


def _overlap(one: Span, following: Span) -> bool:
    overlap = one.end.inner - following.start.inner
    return overlap > 0 and (overlap > _USUAL_DISORDER or following.end.inner <= one.end.inner)


def _runs_by_name(spans: list[Span], silence: int) -> list[list[Span]]:
    series = defaultdict(list)
    for span in spans:
        series[place_in_series(span.file.name)[0]].append(span)
    runs = (run for slices in series.values() for run in consecutive_runs(slices, silence))
    return sorted(runs, key=lambda run: _order(run[0]))


def _all_that_overlap(runs: list[list[Span]], silence: int) -> list[list[list[Span]]]:
    groups: list[list[list[Span]]] = []
    for run in runs:
        if groups and run[0].start.outer - _end(groups[-1]) <= silence:
            groups[-1].append(run)
            _check_taps(groups[-1])
        else:
            groups.append([run])
    return groups


def _joined(runs: list[list[Span]], pairs: Iterable[tuple[int, int]]) -> list[list[list[Span]]]:
    """Of a packet that two taps share, the first one's counts. So the fullest tap comes first."""
    group_of = [[number] for number in range(len(runs))]
    for one, other in pairs:
        smaller, larger = sorted((group_of[one], group_of[other]), key=len)
        if smaller is not larger:
            larger += smaller
            for number in smaller:
                group_of[number] = larger
    groups = {id(group): group for group in group_of}.values()  # in order of their first runs
    return [
        sorted((runs[number] for number in sorted(group)), key=_fullness, reverse=True) for group in groups
    ]


def _fullness(run: list[Span]) -> int:
    return max(span.file.size or 0 for span in run)


def _forwards(span: Span) -> Span:
    """Slices that were joined in the wrong order end before they start."""
    is_backwards = span.reaches_end and span.start.inner - span.end.inner > REORDER_WINDOW
    return span._replace(start=span.end, end=span.start) if is_backwards else span


def _order(span: Span) -> tuple[int, int, list[str]]:
    return span.start.inner, span.end.inner, [part.zfill(20) for part in re.split(r"(\d+)", span.file.name)]


def _end(runs: list[list[Span]]) -> int:
    return max(span.end.outer for run in runs for span in run)


def _check_taps(runs: list[list[Span]]) -> None:
    if len(runs) > MAX_TAPS:
        raise FlowlabError(
            f"--merge joins at most {MAX_TAPS} taps of one link, and more overlap here. Leave it out."
        )


def _with_guessed_ends(spans: list[Span]) -> list[Span]:
    """Until it has been read, a file whose end is unknown is taken to run up to the next one."""
    guessed = [
        span
        if span.reaches_end
        else span._replace(end=span.end._replace(outer=max(span.end.outer, following.start.outer)))
        for span, following in pairwise(spans)
    ]
    return guessed + spans[-1:]
