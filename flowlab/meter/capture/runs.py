"""Chains files into runs of consecutive slices. Times say what fits; names only choose among what does."""

import os
import re
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from flowlab.meter.capture.survey import Span
from flowlab.schema.settings import REORDER_WINDOW

# What may differ between the names of one series: a closing number, as from `tcpdump -C` and dumpcap,
# or any digits in the file's name, as from `tcpdump -G`.
_NUMBERINGS = (
    re.compile(r"(_\d{5}_)?\d*(\.(pcapng|pcap|cap)\d*)?(\.(gz|zst|bz2|xz|lz4))?$"),
    re.compile(r"\d+"),
)
_NEAREST = 8  # runs on either side in time are tried, since thousands may be under way


@dataclass
class _Slice:
    span: Span
    series: list[tuple[str, str]]  # under each numbering
    heirs: list[Self | None] = field(default_factory=list)  # the next file of each series
    series_ends: list[int] = field(default_factory=list)


@dataclass
class _Run:
    number: int
    slices: list[_Slice]
    last: int  # the latest inner edge, for overlaps
    latest: int  # the latest outer edge, for silences


class _RunsByEnd:
    """Finds the runs that end near some time, among those whose last file is named alike, and among all."""

    def __init__(self) -> None:
        self._ends: dict[object, list[tuple[int, int]]] = defaultdict(list)

    def add(self, run: _Run) -> None:
        for ends in self._lists_for(run.slices[-1]):
            insort(ends, (run.last, run.number))

    def remove(self, run: _Run) -> None:
        for ends in self._lists_for(run.slices[-1]):
            del ends[bisect_left(ends, (run.last, run.number))]

    def near(self, piece: _Slice) -> Iterator[list[int]]:
        """The numbers of runs that it may follow, first of those with the likeliest names."""
        start = piece.span.start.inner
        for ends in self._lists_for(piece):
            middle = bisect_right(ends, (start, 0))
            nearest = ends[max(middle - _NEAREST, 0) : middle + _NEAREST]
            yield sorted(number for last, number in nearest if last - start <= REORDER_WINDOW)

    def _lists_for(self, piece: _Slice) -> list[list[tuple[int, int]]]:
        folder, _ = piece.series[0]
        return [self._ends[likeness] for likeness in (*enumerate(piece.series), folder, None)]


def consecutive_runs(spans: list[Span], silence: int) -> list[list[Span]]:
    """`spans` are in order of their start. No run bridges a longer gap than `silence`."""
    runs: list[_Run] = []
    by_end = _RunsByEnd()
    for piece in _slices(spans):
        start, end = piece.span.start, piece.span.end
        candidates = ([runs[number] for number in numbers] for numbers in by_end.near(piece))
        if run := _best_followed(piece, candidates, silence):
            by_end.remove(run)
            run.slices.append(piece)
        elif runs and start.outer - runs[-1].latest <= silence and _fits_before_last(piece, runs[-1]):
            by_end.remove(run := runs[-1])
            run.slices.insert(-1, piece)
        else:
            runs.append(run := _Run(len(runs), [piece], end.inner, end.outer))
        run.last, run.latest = max(run.last, end.inner), max(run.latest, end.outer)
        by_end.add(run)
    return [[piece.span for piece in run.slices] for run in runs]


def _best_followed(piece: _Slice, candidates: Iterator[list[_Run]], silence: int) -> _Run | None:
    for runs in candidates:
        recent = [run for run in runs if piece.span.start.outer - run.latest <= silence]
        if fitting := [run for run in recent if not _is_rival(piece, run.slices[-1])]:
            return min(fitting, key=lambda run: _misfit(piece, run))
    return None


def _slices(spans: list[Span]) -> list[_Slice]:
    slices = []
    upcoming: list[dict[tuple[str, str], _Slice]] = [{} for _ in _NUMBERINGS]
    for span in reversed(spans):
        folder, name = os.path.split(span.file.path)
        piece = _Slice(span, [(folder, numbering.sub("", name)) for numbering in _NUMBERINGS])
        for level, series in enumerate(piece.series):
            heir, upcoming[level][series] = upcoming[level].get(series), piece
            piece.heirs.append(heir)
            piece.series_ends.append(heir.series_ends[level] if heir else span.end.inner)
        slices.append(piece)
    return slices[::-1]


def _is_rival(piece: _Slice, last: _Slice) -> bool:
    """Whether it is from another vantage point, although it starts about when the run's last file ends."""
    start, end = piece.span.start.inner, piece.span.end.inner
    for level, heir in enumerate(last.heirs):
        if heir is None or piece.series[level] == last.series[level]:
            continue
        if start <= heir.span.start.inner < end - REORDER_WINDOW:
            return True
        # Slices shorter than the window always seem to fit, but two series of them run side by side.
        lengths = end - start, last.span.end.inner - last.span.start.inner
        overlap = min(end, last.span.end.inner) - start + max(end - heir.span.start.inner, 0)
        both_go_on = min(piece.series_ends[level], last.series_ends[level]) - start > REORDER_WINDOW
        if piece.heirs[level] and both_go_on and 2 * overlap > min(lengths) > 0:
            return True
    return False


def _misfit(piece: _Slice, run: _Run) -> tuple[object, ...]:
    last = run.slices[-1]
    differs = [mine != theirs for mine, theirs in zip(piece.series, last.series, strict=True)]
    paths = [str(each.span.file.path) for each in (piece, last)]
    shared_letters = len(os.path.commonprefix(paths)) if differs[0] else 0  # noqa: RUF071
    return differs, -shared_letters, abs(piece.span.start.inner - run.last)


def _fits_before_last(piece: _Slice, run: _Run) -> bool:
    """A short slice sorts after the next one if that one's first packet came early."""
    *before, last = run.slices[-2:]
    follows = all(each.span.end.inner - piece.span.start.inner <= REORDER_WINDOW for each in before)
    precedes = piece.span.end.inner - last.span.start.inner <= REORDER_WINDOW
    return follows and precedes and piece.series[-1] == last.series[-1]
