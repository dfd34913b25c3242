"""From chosen flows back to their frames: a stream is assembled again, then read once more to copy them."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow, arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.dataset.entries import Input
from flowlab.dataset.inputs import CaptureFinder
from flowlab.exports.pcapng import Writer
from flowlab.exports.selection import comments
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Reader
from flowlab.meter.capture.streams import Stream
from flowlab.meter.meter import Meter
from flowlab.schema.settings import FIRST_DEFINITIONS, FlowSettings


class _Wanted(NamedTuple):
    """Frames in rising order, and the row of each one's flow."""

    frames: Array
    rows: Array


class Frames(NamedTuple):
    """Some of a chunk's frames, and the row of each one's flow. As short-lived as the chunk."""

    data: Array
    frames: Array
    rows: Array


class _Blocks(NamedTuple):
    turns: Array  # times that never go back
    blocks: pa.Array


class StreamExtract:
    """`inputs` are one stream's, and `flows` its chosen flows in order of `flow_id`."""

    def __init__(
        self, inputs: list[Input], flows: pa.Table, finder: CaptureFinder, settings: FlowSettings
    ) -> None:
        self._inputs, self.flows, self._finder, self._settings = inputs, flows, finder, settings
        taps: dict[int, list[CaptureFile]] = {}
        for entry in inputs:
            taps.setdefault(entry["tap"], []).append(finder.likeliest(entry))
        self._stream = Stream(inputs[0]["stream"], tuple(map(tuple, taps.values())), is_followed=False)

    @property
    def size(self) -> int:
        """The bytes that are read, at most."""
        return 2 * sum(file.size or 0 for file in self._stream.files)

    def write(self, writer: Writer, jobs: int, advance: Advance) -> None:
        texts = comments(self.flows)
        for blocks in _interleaved([_as_blocks(tap, texts, writer) for tap in self.taps(jobs, advance)]):
            writer.write(blocks)

    def taps(self, jobs: int, advance: Advance) -> list[Iterator[Frames]]:
        """The flows' frames in each tap, in the order of its files."""
        positions, rows = self._find_packets(jobs, advance)
        frames, taps = np.divmod(positions, len(self._stream.taps))
        stops = self._settings.definitions == FIRST_DEFINITIONS
        return [
            _read(
                Reader(files, salvage=self._settings.salvage, stops_at_damage=stops),
                _Wanted(frames[taps == number], rows[taps == number]),
                advance,
            )
            for number, files in enumerate(self._stream.taps)
        ]

    def _find_packets(self, jobs: int, advance: Advance) -> _Wanted:
        flow_ids, counts, starts = (
            arrow_views.values(self.flows[name].combine_chunks())
            for name in ("flow_id", "pkt_count", "start_time")
        )
        meter, found = (
            Meter(self._stream, self._settings),
            [_Wanted(np.empty(0, np.int64), np.empty(0, np.int32))],
        )
        with ThreadPool(jobs) as pool, closing(meter.batches(pool, advance)) as batches:
            found += (_packets_of(batch, flow_ids, starts) for batch in batches)
        for entry, account in zip(self._inputs, meter.packets.accounts, strict=True):
            self._finder.check(entry, account.file, account.xxh3_128)
        positions, rows = map(np.concatenate, zip(*found, strict=True))
        if len(differing := flow_ids[np.bincount(rows, minlength=len(counts)) != counts]):
            raise FlowlabError(
                f"The captures no longer give flow {differing[0]} as the dataset has it. Use the version of "
                "flowlab that built the dataset, or build it again."
            )
        order = np.argsort(positions)
        return _Wanted(positions[order], rows[order])


def _packets_of(batch: FlowBatch, flow_ids: Array, starts: Array) -> _Wanted:
    rows = np.searchsorted(flow_ids, batch.flows["flow_id"]).clip(max=len(flow_ids) - 1)
    is_chosen = (flow_ids[rows] == batch.flows["flow_id"]) & (starts[rows] == batch.flows["start_time"])
    firsts, counts = batch.flows["first_packet"][is_chosen], batch.flows["packets"][is_chosen]
    places = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return _Wanted(batch.packets["position"][places], np.repeat(rows[is_chosen].astype(np.int32), counts))


def _read(reader: Reader, wanted: _Wanted, advance: Advance) -> Iterator[Frames]:
    start = 0
    with closing(reader.chunks()) as chunks:
        while start < len(wanted.frames):
            if (chunk := next(chunks, None)) is None:
                raise FlowlabError(f"{reader.accounts[-1].file.path} changed while it was being read.")
            stop = int(np.searchsorted(wanted.frames, chunk.first_frame + len(chunk.frames)))
            advance(chunk.disk_bytes)
            if start < stop:
                frames = chunk.frames.take(wanted.frames[start:stop] - chunk.first_frame)
                yield Frames(chunk.data, frames, wanted.rows[start:stop])
                start = stop


def _as_blocks(tap: Iterator[Frames], texts: pa.Array, writer: Writer) -> Iterator[_Blocks]:
    latest = 0
    for data, frames, rows in tap:
        turns = np.maximum.accumulate(frames["time"].clip(min=latest))
        yield _Blocks(turns, writer.blocks(data, frames, texts.take(arrow.from_numpy(rows))))
        latest = turns[-1]


def _interleaved(taps: list[Iterator[_Blocks]]) -> Iterator[pa.Array]:
    """By time, with each tap in its own order."""
    if len(taps) == 1:
        yield from (blocks for _, blocks in taps[0])
        return
    waiting = {tap: first for tap in taps if (first := next(tap, None))}
    while waiting:
        horizon = min(each.turns[-1] for each in waiting.values())
        ready = []
        for tap, (turns, blocks) in list(waiting.items()):
            count = int(np.searchsorted(turns, horizon, side="right"))
            ready.append(_Blocks(turns[:count], blocks[:count]))
            if rest := _Blocks(turns[count:], blocks[count:]) if count < len(turns) else next(tap, None):
                waiting[tap] = rest
            else:
                del waiting[tap]
        order = np.argsort(np.concatenate([each.turns for each in ready]), kind="stable")
        yield pa.concat_arrays([each.blocks for each in ready]).take(arrow.from_numpy(order))
