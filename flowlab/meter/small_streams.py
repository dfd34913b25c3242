"""Many small streams through one meter, since a run of its own costs each more than its packets do.

Nothing outlasts a long silence. So the streams are laid end to end in time, with such silences between
them, and assembled as one. Then each flow gets back the times and the id that it would have had alone.
"""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import joined
from flowlab.meter.assemble.assembler import Assembler
from flowlab.meter.assemble.flows import CAPTURE_END, IDLE, POSITION_BITS, FlowBatch
from flowlab.meter.capture.reader import Reader
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.records import NO_PACKETS, Packets
from flowlab.meter.decode.stream import PacketStream, only_used
from flowlab.meter.meter import Meter
from flowlab.schema.settings import CONNECTION_MEMORY, END_OF_TIME, SECOND

FEW_STREAMS = 16  # so few keep parts of their own, as the days of a week do
SMALL_STREAM_BYTES, GROUP_BYTES, GROUP_STREAMS = 2**22, 2**26, 2**11
ROUND_PACKETS = 2**18  # are assembled at a time
_TAP_BITS = 8
_HOUR = 3600 * SECOND  # streams move by whole hours, as the search for copies goes by the clock's seconds
_THIS_THREAD = ThreadPool(1)

Numbers = TypeVar("Numbers", int, Array)


def in_groups(streams: Sequence[Stream]) -> list[tuple[Stream, ...]]:
    """Small streams with equally many taps share groups. Each other stream has its own."""
    groups: list[list[Stream]] = []
    filling: dict[int, tuple[list[Stream], int]] = {}  # by the number of taps: a group, and its bytes
    for stream in streams:
        taps, size = len(stream.taps), stream.size
        if len(streams) <= FEW_STREAMS or size > SMALL_STREAM_BYTES or taps >= 2**_TAP_BITS:
            groups.append([stream])
            continue
        group, filled = filling.get(taps, ([], GROUP_BYTES))
        if filled >= GROUP_BYTES or len(group) == GROUP_STREAMS:
            group, filled = [], 0
            groups.append(group)
        group.append(stream)
        filling[taps] = group, filled + size
    return [*map(tuple, groups)]


class _Laid(NamedTuple):
    """Where one stream was laid."""

    first_position: int
    first_id: int
    shift: int
    end: int  # by its own clock


class SharedMeter(Meter):
    def batches(self, pool: ThreadPool, advance: Advance) -> Generator[FlowBatch]:
        self._taps, self._next_frame = len(self.streams[0].taps), 0
        self._file_starts: list[int] = []
        silence = max(CONNECTION_MEMORY, self._settings.idle_ns) + 2 * _HOUR
        laid: list[_Laid] = []
        parts: list[Packets] = []
        free_from = held = 0
        for stream in self.streams:
            packets, place = self._read(stream, advance)
            if not len(packets.keys):
                continue
            times = packets.records["time"]
            earliest, latest = int(times.min()) // _HOUR * _HOUR, int(times.max())
            if laid and (held >= ROUND_PACKETS or free_from + latest - earliest >= END_OF_TIME // 2):
                yield from self._assembled(parts, laid, pool)
                laid, parts, free_from, held = [], [], 0, 0
            shift = free_from - earliest
            times += shift
            laid.append(place._replace(shift=shift))
            parts.append(packets)
            free_from, held = (latest + shift + silence) // _HOUR * _HOUR, held + len(times)
        yield from self._assembled(parts, laid, pool)

    def _read(self, stream: Stream, advance: Advance) -> tuple[Packets, _Laid]:
        """Its positions go on from those of the stream before, for the features that keep notes by them."""
        first_frame, first_id = self._next_frame, stream.number << POSITION_BITS
        readers = [
            Reader(files, salvage=self._settings.salvage, first_frame=first_frame) for files in stream.taps
        ]
        reading = PacketStream(stream, self._settings, self._extras.inspect, readers)
        packets = _together([arrived.packets for arrived in reading.batches(_THIS_THREAD, advance)])
        self._next_frame = max(account.next_frame for account in reading.accounts)
        self._file_starts += [
            _by_tap(first_id, tap, account.first_frame - first_frame)
            for tap, reader in enumerate(readers)
            for account in reader.accounts
        ]
        self._count_reading(reading)
        end = END_OF_TIME if stream.is_followed else reading.end
        return packets, _Laid(first_frame * self._taps, first_id, 0, end)

    def _assembled(self, parts: list[Packets], laid: list[_Laid], pool: ThreadPool) -> Iterator[FlowBatch]:
        assembler = Assembler(self._settings, self._storage, taps=self._taps)
        if parts:
            assembler.hold(assembler.deal([_together(parts)]))
        first_positions, first_ids, shifts, ends = np.array(laid, np.int64).reshape(-1, len(_Laid._fields)).T

        def streams_at(positions: Array) -> Array:
            return np.searchsorted(first_positions, positions, side="right") - 1

        for batch in assembler.sweep(pool, stream_end=0):
            flows, packets = batch.flows, batch.packets
            packets["time"] -= shifts[streams_at(packets["position"])]
            streams = streams_at(flows["flow_id"])
            for name in ("start_time", "end_time"):
                flows[name] -= shifts[streams]
            for name in ("flow_id", "connection_id"):
                flows[name] += first_ids[streams] - first_positions[streams]
            # A flow that a later stream's packet ended was really the last of its conversation.
            following = packets["position"].take(flows["first_packet"] + flows["packets"], mode="clip")
            is_cut_off = (flows["end_reason"] == IDLE) & (streams_at(following) != streams)
            is_last = is_cut_off | (flows["end_reason"] == CAPTURE_END)
            is_silent = ends[streams] - flows["end_time"] > self._settings.idle_ns
            flows["end_reason"][is_last] = np.where(is_silent, IDLE, CAPTURE_END)[is_last]
            yield batch
        self._count_assembly(assembler)

    def _captures(self, flow_ids: Array) -> tuple[Array, list[str]]:
        names = [account.file.name for account in self.accounts[:]]  # a copy, as the list grows
        positions = flow_ids % 2**POSITION_BITS
        frames, taps = np.divmod(positions, self._taps)
        starts = _by_tap(flow_ids - positions, taps, frames)
        places = np.searchsorted(self._file_starts[: len(names)], starts, side="right") - 1
        return only_used(places.astype(np.int32), names)


def _by_tap(first_id: Numbers, tap: Numbers, frame: Numbers) -> Numbers:
    """Numbers frames in the order of their files: by stream, then by tap."""
    number: Numbers = first_id + (tap << POSITION_BITS - _TAP_BITS) + frame
    return number


def _together(parts: Sequence[Packets]) -> Packets:
    if len(parts) == 1:
        return parts[0]
    return Packets(*(joined(*arrays) for arrays in zip(NO_PACKETS, *parts, strict=True)))
