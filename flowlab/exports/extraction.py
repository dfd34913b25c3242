"""From chosen flows back to their frames: a stream is assembled again, then read once more to copy them."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow
from flowlab.base.errors import FlowlabError
from flowlab.base.hashing import hashed
from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance, log
from flowlab.dataset.entries import Input
from flowlab.dataset.inputs import CaptureFinder
from flowlab.exports.layout import numbers
from flowlab.exports.pcapng import LONGEST_COMMENT, Writer
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Reader
from flowlab.meter.capture.streams import Stream
from flowlab.meter.meter import Meter
from flowlab.meter.rows import packed_addresses
from flowlab.schema import addresses
from flowlab.schema.settings import DEFINITIONS, FlowSettings

_LONGEST_LETTER = 4  # in UTF-8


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
        self.packets = 0  # that were found

    @property
    def size(self) -> int:
        """The bytes that are read, at most."""
        return 2 * sum(file.size or 0 for file in self._stream.files)

    def write(self, writer: Writer, jobs: int, advance: Advance) -> None:
        texts = _comments(self.flows)
        for blocks in _interleaved([_as_blocks(tap, texts, writer) for tap in self.taps(jobs, advance)]):
            writer.write(blocks)

    def taps(self, jobs: int, advance: Advance) -> list[Iterator[Frames]]:
        """The flows' frames in each tap, in the order of its files."""
        positions, rows = self._find_packets(jobs, advance)
        frames, taps = np.divmod(positions, len(self._stream.taps))
        return [
            _read(
                Reader(files, salvage=self._settings.salvage),
                _Wanted(frames[taps == number], rows[taps == number]),
                advance,
            )
            for number, files in enumerate(self._stream.taps)
        ]

    def _find_packets(self, jobs: int, advance: Advance) -> _Wanted:
        """An older dataset's row that is no flow today gets the packets of its endpoints and times."""
        chosen, is_older = _ChosenRows(self.flows), self._settings.definitions < DEFINITIONS
        meter, same, similar = Meter([self._stream], self._settings), [], []
        with ThreadPool(jobs) as pool, closing(meter.batches(pool, advance)) as batches:
            for batch in batches:
                rows, is_same = chosen.same_flows(batch.flows)
                places, rows = _packets_of(batch.flows, is_same, rows)
                same.append(_Wanted(batch.packets["position"][places], rows))
                if is_older:
                    similar.append(chosen.packets_within(batch, ~is_same))
        for entry, account in zip(self._inputs, meter.accounts, strict=True):
            self._finder.check(entry, account.file, account.xxh3_128)
        found, others = _joined(same), _joined(similar)
        is_needed = ~np.isin(others.rows, found.rows)
        positions, rows = _joined([found, _Wanted(others.frames[is_needed], others.rows[is_needed])])
        if len(missing := chosen.ids[np.bincount(rows, minlength=len(chosen.ids)) == 0]):
            lost = f"The captures no longer give flow {missing[0]} as the dataset has it"
            if not (is_older and len(rows)):
                raise FlowlabError(f"{lost}. Use the flowlab that built the dataset, or build it again.")
            log.warning(f"{lost}. Flows without packets: {len(missing):,}.")
        self.packets, order = len(positions), np.argsort(positions)
        return _Wanted(positions[order], rows[order])


class _ChosenRows:
    """The rows to extract, as the meter's flows are compared with them."""

    def __init__(self, flows: pa.Table) -> None:
        self._flows = flows
        self.ids, self._counts = numbers(flows, "flow_id"), numbers(flows, "pkt_count")
        self._starts, self._ends = numbers(flows, "start_time"), numbers(flows, "end_time")

    def same_flows(self, flows: Array) -> tuple[Array, Array]:
        """For each flow a row, and whether the two are the same."""
        rows = np.searchsorted(self.ids, flows["flow_id"]).clip(max=len(self.ids) - 1)
        is_same = (self.ids[rows] == flows["flow_id"]) & (self._counts[rows] == flows["packets"])
        is_same &= (self._starts[rows] == flows["start_time"]) & (self._ends[rows] == flows["end_time"])
        return rows, is_same

    def packets_within(self, batch: FlowBatch, is_free: Array) -> _Wanted:
        """The packets of the free flows that have a row's endpoints, and lie within its times."""
        flows, (index, rows) = batch.flows, self._index
        keys = _conversations(*packed_addresses(flows), flows["a_port"], flows["b_port"], flows["protocol"])
        nearest = np.searchsorted(index["key"], keys).clip(max=len(index) - 1)
        places, entries = _packets_of(flows, is_free & (index["key"][nearest] == keys), nearest)
        sought = index[entries]
        sought["time"] = batch.packets["time"][places]
        latest = np.searchsorted(index, sought, side="right") - 1  # the last row that had started by then
        is_within = (latest >= entries) & (sought["time"] <= self._ends[rows[latest]])
        return _Wanted(batch.packets["position"][places[is_within]], rows[latest[is_within]])

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The rows' conversations and starts, sorted, and the row of each entry."""
        ends = (addresses.from_text(self._flows[name])[0] for name in ("src_ip", "dst_ip"))
        index = np.empty(len(self.ids), [("key", "u8"), ("time", "i8")])
        rest = (numbers(self._flows, name) for name in ("src_port", "dst_port", "protocol"))
        index["key"] = _conversations(*ends, *rest)
        index["time"] = self._starts
        rows = np.lexsort((index["time"], index["key"])).astype(np.int32)
        return index[rows], rows


def _conversations(*columns: Array) -> Array:
    """A hash of two addresses, their ports and a protocol, which is the same in either direction."""
    one, other, one_port, other_port, protocol = (column.astype(np.uint64) for column in columns)
    return hashed(hashed(*one.T, one_port) + hashed(*other.T, other_port), protocol)


def _packets_of(flows: Array, is_chosen: Array, tags: Array) -> tuple[Array, Array]:
    """Where the chosen flows' packets lie in their batch, and the tag of each one's flow."""
    firsts, counts = flows["first_packet"][is_chosen], flows["packets"][is_chosen]
    places = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return places, np.repeat(tags[is_chosen].astype(np.int32), counts)


def _joined(parts: list[_Wanted]) -> _Wanted:
    nothing = _Wanted(np.empty(0, np.int64), np.empty(0, np.int32))
    return _Wanted(*map(np.concatenate, zip(nothing, *parts, strict=True)))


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


def _comments(flows: pa.Table) -> pa.Array:
    """Such as 'DoS Hulk; attempted; rule hulk-empty; flow 1234'."""
    parts = (
        flows["label"].fill_null("unlabelled"),
        pc.if_else(flows["attempted"], "attempted", None),
        pc.binary_join_element_wise("rule", flows["rule"], " "),
        pc.binary_join_element_wise("flow", flows["flow_id"].cast(pa.string()), " "),
    )
    joined = pc.binary_join_element_wise(*parts, "; ", null_handling="skip")
    return pc.utf8_slice_codeunits(joined, 0, LONGEST_COMMENT // _LONGEST_LETTER).combine_chunks()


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
