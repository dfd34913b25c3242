"""A quick look at both ends of each file: when it starts, when it ends, and whether it repeats another."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from flowlab.kernels.memory import Scratch
from flowlab.meter.capture.contents import read_into
from flowlab.meter.capture.files import CaptureFile, PassedOver
from flowlab.meter.capture.frames import EDGE_PACKETS, Edge, end_of, start_of
from flowlab.meter.capture.reader import FileAccount, Reader
from flowlab.meter.capture.walker import Walker

_HEAD_SIZES, _TAIL_BYTES = (2**14, 2**17, 2**22), 2**15
_READ_WHOLE = 2**18  # a packed file this small is read to its end, which saves guessing it
_buffer = Scratch(np.uint8)


class Span(NamedTuple):
    file: CaptureFile
    start: Edge = Edge(0, 0)
    end: Edge = Edge(0, 0)
    # A compressed file's end is out of reach; `end` is then only the latest time seen near its start.
    reaches_end: bool = True
    has_packets: bool = True

    def ending_at(self, end: Edge) -> "Span":
        return self._replace(end=end, reaches_end=True)


class _Ends(NamedTuple):
    times: list[int]  # of the first packets
    sizes: list[int]
    closing: list[int]  # the times of the last packets seen
    reaches_end: bool


def survey(files: list[CaptureFile], *, drops_repeats: bool = True) -> tuple[list[Span], list[PassedOver]]:
    """The span of each distinct file, and the repeats that were left out."""
    if len(files) == 1:
        return [Span(files[0])], []
    alike: dict[tuple[object, ...], list[Span]] = defaultdict(list)
    for file in files:
        span, opening = _look_at(file)
        alike[opening if drops_repeats else (file.path,)].append(span)
    spans: list[Span] = []
    repeats = []
    for suspects in alike.values():
        originals: dict[str, Span] = {}
        for span in sorted(suspects, key=lambda span: len(span.file.name)):  # copies get the longer names
            digest = read_through(span.file).xxh3_128 if len(suspects) > 1 else ""
            if digest in originals:
                repeats.append(PassedOver(span.file.name, f"a repeat of {originals[digest].file.name}"))
            else:
                originals[digest] = span
        spans += originals.values()
    return spans, repeats


def with_known_end(span: Span) -> Span:
    return span if span.reaches_end else span.ending_at(read_through(span.file).end)


def read_through(file: CaptureFile) -> FileAccount:
    reader = Reader([file], salvage=True)
    for _ in reader.chunks():
        pass
    return reader.accounts[0]


def _look_at(file: CaptureFile) -> tuple[Span, tuple[object, ...]]:
    """The file's span, and its first packets' times and sizes."""
    ends = (_both_ends(file) if file.is_plain else None) or _head_of(file)
    if not ends.times:
        return Span(file, has_packets=False), ()
    span = Span(file, start_of(ends.times), end_of(ends.closing), ends.reaches_end)
    return span, (*ends.times, *ends.sizes)


def _both_ends(file: CaptureFile) -> _Ends | None:
    """Two reads, or a few more if the first packets are large. Thousands of files may be waiting."""
    for size in _HEAD_SIZES:
        walker, head = Walker(), _buffer.take(size)
        frames, _ = walker.walk(head[: read_into(file, 0, head)])
        is_whole = size >= (file.size or 0)
        if is_whole or len(frames) >= EDGE_PACKETS:
            break
    else:
        return None
    times, sizes = frames["time"][:EDGE_PACKETS].tolist(), frames["wire"][:EDGE_PACKETS].tolist()
    closing = frames["time"][-EDGE_PACKETS:].tolist()
    if is_whole:
        return _Ends(times, sizes, closing, reaches_end=True)
    tail = _buffer.take(_TAIL_BYTES)
    size = read_into(file, max((file.size or 0) - _TAIL_BYTES, 0), tail)
    frames, _ = walker.walk(tail[:size], resync=True)
    if walker.untimed or not len(frames):  # as when a later section counts time in other units
        return _Ends(times, sizes, closing, reaches_end=False)
    return _Ends(times, sizes, frames["time"][-EDGE_PACKETS:].tolist(), reaches_end=True)


def _head_of(file: CaptureFile) -> _Ends:
    """For any file, however it is packed and however far in its packets begin."""
    is_small = (file.size or 0) < _READ_WHOLE
    reader = Reader([file], salvage=True, chunk_bytes=_READ_WHOLE if is_small else _HEAD_SIZES[0])
    times: list[int] = []
    sizes: list[int] = []
    for chunk in reader.chunks():
        times += chunk.frames["time"][: EDGE_PACKETS - len(times)].tolist()
        sizes += chunk.frames["wire"][: EDGE_PACKETS - len(sizes)].tolist()
        if (len(times) == EDGE_PACKETS and not is_small) or chunk.account.damage:
            break
    account = reader.accounts[0]
    return _Ends(times, sizes, account.closing_times, reaches_end=bool(account.xxh3_128))
