"""A quick look at both ends of each file: when it starts, when it ends, and whether it repeats another."""

from collections import defaultdict
from contextlib import closing
from typing import NamedTuple

import numpy as np

from flowlab.base.progress import log
from flowlab.capture.contents import read_at
from flowlab.capture.files import CaptureFile, PassedOver
from flowlab.capture.reader import FileAccount, Reader
from flowlab.capture.span import EDGE_PACKETS, Edge, end_of, start_of
from flowlab.capture.walker import Walker

_HEAD_BYTES, _TAIL_BYTES = 16 * 2**10, 32 * 2**10


class Span(NamedTuple):
    file: CaptureFile
    start: Edge = Edge(0, 0)
    end: Edge = Edge(0, 0)
    # A compressed file's end is out of reach; `end` is then only the latest time seen near its start.
    reaches_end: bool = True
    has_packets: bool = True

    def ending_at(self, end: Edge) -> "Span":
        return self._replace(end=end, reaches_end=True)


def survey(files: list[CaptureFile]) -> tuple[list[Span], list[PassedOver]]:
    """The span of each distinct file, and the repeats that were left out."""
    if len(files) == 1:
        return [Span(files[0])], []
    alike: dict[tuple[object, ...], list[Span]] = defaultdict(list)
    for file in files:
        span, opening = _look_at(file)
        alike[opening].append(span)
    spans, repeats = [], []
    for suspects in alike.values():
        originals: dict[str, Span] = {}
        for span in sorted(suspects, key=lambda span: len(span.file.name)):  # copies get the longer names
            digest = read_through(span.file).xxh3_128 if len(suspects) > 1 else ""
            if digest in originals:
                repeats.append(PassedOver(span.file.name, f"a repeat of {originals[digest].file.name}"))
            else:
                originals[digest] = span
        original, *others = originals.values()
        spans += [original, *others]
        for other in others if original.has_packets else ():
            log.warning(
                f"{other.file.name} begins like {original.file.name}, but is no exact copy. Both are read."
            )
    return spans, repeats


def read_to_end(span: Span) -> Span:
    return span.ending_at(read_through(span.file).end)


def read_through(file: CaptureFile) -> FileAccount:
    reader = Reader([file], salvage=True)
    for _ in reader.chunks():
        pass
    return reader.accounts[0]


def _look_at(file: CaptureFile) -> tuple[Span, tuple[object, ...]]:
    """The file's span, and its first packets' times and sizes."""
    reader = Reader([file], salvage=True, chunk_bytes=_HEAD_BYTES)
    times: list[int] = []
    sizes: list[int] = []
    with closing(reader.chunks()) as chunks:
        for chunk in chunks:
            times += chunk.frames["time"][:EDGE_PACKETS].tolist()
            sizes += chunk.frames["wire"][:EDGE_PACKETS].tolist()
            if len(times) >= EDGE_PACKETS or chunk.account.damage:
                break
    if not times:
        return Span(file, has_packets=False), ()
    account = reader.accounts[0]
    span = Span(file, start_of(times[:EDGE_PACKETS]), account.end, reaches_end=bool(account.xxh3_128))
    if file.is_plain and not span.reaches_end:
        span = _with_tail(span, reader.walker)
    return span, (*times[:EDGE_PACKETS], *sizes[:EDGE_PACKETS])


def _with_tail(span: Span, walker: Walker) -> Span:
    tail = np.empty(_TAIL_BYTES, np.uint8)
    size = read_at(span.file, max((span.file.size or 0) - _TAIL_BYTES, 0), tail)
    frames, _ = walker.walk(tail[:size], resync=True)
    if walker.untimed or not len(frames):  # as when a later section counts time in other units
        return span
    return span.ending_at(end_of(frames["time"][-EDGE_PACKETS:].tolist()))
