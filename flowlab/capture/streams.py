"""Sorts files into streams: each stream is assembled as one capture, apart from the others."""

import re
from dataclasses import dataclass
from itertools import pairwise

from flowlab.base.errors import FlowlabError
from flowlab.base.settings import CONNECTION_MEMORY, REORDER_WINDOW, FlowSettings
from flowlab.capture.files import CaptureFile
from flowlab.capture.survey import Span

MAX_TAPS = 64

# What differs between the slices of tcpdump -C (x.pcap1), dumpcap (x_00001_20170703.pcapng) and the like.
_SLICE_NUMBER = re.compile(r"(_\d{5}_)?\d*(\.(pcapng|pcap|cap)\d*)?(\.(gz|zst|bz2|xz|lz4))?$")


@dataclass(frozen=True)
class Stream:
    number: int
    taps: tuple[tuple[CaptureFile, ...], ...]  # consecutive files; more than one tap only with --merge
    is_followed: bool  # later captures exist, so a flow that is open at its end went idle

    @property
    def files(self) -> list[CaptureFile]:
        return [file for tap in self.taps for file in tap]


@dataclass
class _Run:
    """Files that follow one another."""

    spans: list[Span]
    last: int


def plan_streams(spans: list[Span], settings: FlowSettings) -> list[Stream]:
    # No flow or connection outlasts this silence, so what comes after it can be built on its own.
    silence = max(CONNECTION_MEMORY, settings.idle_ns)
    ordered = _with_guessed_ends(sorted((span for span in spans if span.has_packets), key=_order))
    groups: list[list[_Run]] = []
    for run in _runs(ordered, silence):
        overlaps = groups and run.spans[0].first - max(tap.last for tap in groups[-1]) <= silence
        if settings.merge and overlaps:
            groups[-1].append(run)
        else:
            groups.append([run])
    groups = groups or [[_Run([], 0)]]
    groups[0][0].spans += [span for span in spans if not span.has_packets]  # they need no stream of their own
    latest_start = ordered[-1].first if ordered else 0
    if (taps := max(map(len, groups))) > MAX_TAPS:
        raise FlowlabError(
            f"--merge joins at most {MAX_TAPS} taps of one link, and {taps} overlap here. Leave it out."
        )
    return [
        Stream(
            number,
            tuple(tuple(span.file for span in run.spans) for run in group),
            is_followed=latest_start - max(run.last for run in group) > silence,
        )
        for number, group in enumerate(groups)
    ]


def _order(span: Span) -> tuple[int, int, list[str]]:
    return span.first, span.last, [part.zfill(20) for part in re.split(r"(\d+)", span.file.name)]


def _with_guessed_ends(spans: list[Span]) -> list[Span]:
    """Until it has been read, a file whose end is unknown is taken to run up to the next one."""
    guessed = [
        span if span.reaches_end else span._replace(last=max(span.last, following.first))
        for span, following in pairwise(spans)
    ]
    return guessed + spans[-1:]


def _runs(spans: list[Span], silence: int) -> list[_Run]:
    """Each file continues the run that it follows best. Names only decide between runs that all fit."""
    series = {span.file: _SLICE_NUMBER.sub("", str(span.file.path)) for span in spans}
    next_slice: dict[CaptureFile, Span | None] = {}
    upcoming: dict[str, Span] = {}
    for span in reversed(spans):
        next_slice[span.file] = upcoming.get(series[span.file])
        upcoming[series[span.file]] = span

    def can_continue(run: _Run, span: Span) -> bool:
        if span.first < run.last - REORDER_WINDOW:
            return False
        heir = next_slice[run.spans[-1].file]
        displaces_heir = (
            heir
            and series[heir.file] != series[span.file]
            and span.first <= heir.first < span.last - REORDER_WINDOW
        )
        return not displaces_heir

    def misfit(run: _Run, span: Span) -> tuple[bool, int]:
        return series[run.spans[-1].file] != series[span.file], abs(span.first - run.last)

    runs: list[_Run] = []
    recent: list[_Run] = []
    for span in spans:
        recent = [run for run in recent if span.first - run.last <= silence]
        if fitting := [run for run in recent if can_continue(run, span)]:
            best = min(fitting, key=lambda run: misfit(run, span))
            best.spans.append(span)
            best.last = max(best.last, span.last)
        else:
            runs.append(_Run([span], span.last))
            recent.append(runs[-1])
    return runs
