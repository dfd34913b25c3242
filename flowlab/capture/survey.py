"""A quick look at both ends of each file: when it starts, when it ends, and whether it repeats another."""

from collections import defaultdict
from contextlib import closing
from typing import NamedTuple

import numpy as np

from flowlab.capture.files import CaptureFile, PassedOver
from flowlab.capture.reader import FileAccount, Reader
from flowlab.capture.span import EDGE_PACKETS, first_time, last_time

_PEEK_BYTES = 32 * 2**10


class Span(NamedTuple):
    file: CaptureFile
    first: int
    last: int
    # A compressed file's end is out of reach; `last` is then only the latest time seen near its start.
    reaches_end: bool = True
    has_packets: bool = True

    def ending_at(self, last: int) -> "Span":
        return self._replace(last=last, reaches_end=True)


def survey(files: list[CaptureFile]) -> tuple[list[Span], list[PassedOver]]:
    """The span of each distinct file, and the repeats that were left out."""
    if len(files) == 1:
        return [Span(files[0], 0, 0)], []
    alike: dict[tuple[object, ...], list[Span]] = defaultdict(list)
    for file in files:
        span, opening = _look_at(file)
        alike[opening].append(span)
    spans, repeats = [], []
    for suspects in alike.values():
        originals: dict[str, CaptureFile] = {}
        for span in sorted(suspects, key=lambda span: len(span.file.name)):  # copies get the longer names
            digest = read_through(span.file).xxh3_128 if len(suspects) > 1 else ""
            if digest in originals:
                repeats.append(PassedOver(span.file.name, f"a repeat of {originals[digest].name}"))
            else:
                originals[digest] = span.file
                spans.append(span)
    return spans, repeats


def read_to_end(span: Span) -> Span:
    return span.ending_at(read_through(span.file).last_time)


def read_through(file: CaptureFile) -> FileAccount:
    reader = Reader([file], salvage=True)
    for _ in reader.chunks():
        pass
    return reader.accounts[0]


def _look_at(file: CaptureFile) -> tuple[Span, tuple[object, ...]]:
    """The file's span, and its first packets' times and sizes."""
    reader = Reader([file], salvage=True, chunk_bytes=_PEEK_BYTES)
    times: list[int] = []
    sizes: list[int] = []
    with closing(reader.chunks()) as chunks:
        for chunk in chunks:
            times += chunk.frames["time"][:EDGE_PACKETS].tolist()
            sizes += chunk.frames["wire"][:EDGE_PACKETS].tolist()
            if len(times) >= EDGE_PACKETS or chunk.account.damage:
                break
    if not times:
        return Span(file, 0, 0, has_packets=False), ()
    account = reader.accounts[0]
    is_whole = bool(account.xxh3_128)
    tail = _tail_times(reader, file) if file.is_plain and not is_whole else []
    last = last_time(tail or account.closing_times)
    span = Span(file, first_time(times[:EDGE_PACKETS]), last, is_whole or bool(tail))
    return span, (*times[:EDGE_PACKETS], *sizes[:EDGE_PACKETS])


def _tail_times(reader: Reader, file: CaptureFile) -> list[int]:
    tail = np.fromfile(file.path, np.uint8, _PEEK_BYTES, offset=max((file.size or 0) - _PEEK_BYTES, 0))
    frames, _ = reader.walker.walk(tail, resync=True)
    return frames["time"][-EDGE_PACKETS:].tolist()  # type: ignore[no-any-return]
