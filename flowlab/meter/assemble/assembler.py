"""One stream's packets become batches of finished flows.

Sweeps and batches are counted out in packets and flows, so neither depends on how the input was read.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator

import numpy as np

from flowlab.kernels.memory import Recycler, Scratch
from flowlab.meter.assemble import clock
from flowlab.meter.assemble.conversations import Conversations
from flowlab.meter.assemble.cutting import Timeouts
from flowlab.meter.assemble.flows import FLOW, NO_FLOWS, POSITION_BITS, FlowBatch
from flowlab.meter.assemble.giants import Giants
from flowlab.meter.assemble.order import DuplicateSearch
from flowlab.meter.assemble.sweep import END_OF_TIME, SWEEP, SweepSettings, sweep_on
from flowlab.meter.capture.span import EDGE_PACKETS, last_time
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.records import NO_PACKETS, PACKET, Packets, hash_secret
from flowlab.schema.settings import REORDER_WINDOW, FlowSettings

SWEEP_PACKETS = 2**16
BATCH_FLOWS = 2**15
BATCH_PACKETS = 2**19

_newest, _older = Scratch(np.int32), Scratch(np.int32)


class Assembler:
    def __init__(self, stream: Stream, settings: FlowSettings) -> None:
        timeouts = Timeouts(settings.idle_ns, settings.active_ns)
        self._policy = SweepSettings(
            timeouts,
            bool(settings.drop_duplicates),
            stream.number << POSITION_BITS,
            BATCH_FLOWS,
            BATCH_PACKETS,
        )
        self._is_followed = stream.is_followed
        self._conversations, self._giants = Conversations(), Giants()
        self._clock = np.zeros((), clock.CLOCK)
        self._clock["previous"] = -1
        self._block = np.empty(clock.BLOCK, np.int64)
        self._closing_times: list[int] = []
        self._until_sweep = SWEEP_PACKETS
        self._sweep = np.zeros((), SWEEP)
        self._secret = int(hash_secret()[0]) | 1
        self._flow_memory, self._packet_memory = Recycler(FLOW), Recycler(PACKET)
        self._start_batch(is_for_giant=False)

    def flows(self, batches: Iterable[Packets], last_frame_time: Callable[[], int]) -> Iterator[FlowBatch]:
        """Frames without IP also show that the capture went on, hence `last_frame_time`."""
        undecided = NO_PACKETS
        for packets in batches:
            undecided = yield from self._take(undecided.then(packets), is_final=False)
        yield from self._take(undecided, is_final=True)
        yield from self._end_all(END_OF_TIME if self._is_followed else last_frame_time())
        if self._sweep["flows"]:
            yield self._finished_batch()

    @property
    def notes(self) -> Counter[str]:
        """What was odd about the packets so far."""
        counts = {name: int(self._clock[name]) for name in clock.COUNTERS}
        return Counter(duplicates=int(self._sweep["duplicates"]), **counts)

    def _take(self, packets: Packets, *, is_final: bool) -> Generator[FlowBatch, None, Packets]:
        """Returns the packets that must wait until more is known about a jump back in time."""
        while len(packets.keys):
            limit = min(len(packets.keys), self._until_sweep)
            count, outcome = clock.follow(self._clock[None], self._block, packets.records, limit, is_final)
            taken, packets = packets.part(0, count), packets.part(count)
            self._conversations.add(taken)
            self._closing_times += taken.records["time"][-EDGE_PACKETS:].tolist()
            del self._closing_times[:-EDGE_PACKETS]
            self._until_sweep -= count
            if outcome == clock.UNDECIDED:
                break
            if outcome == clock.WENT_BACK:
                yield from self._end_all(0)
                self._clock["now"] = self._clock["filled"] = 0
                self._clock["clock_restarts"] += 1
            elif self._until_sweep == 0:
                yield from self._sweep_up_to(int(self._clock["now"]) - REORDER_WINDOW, END_OF_TIME)
        return packets

    def _end_all(self, lasted_until: int) -> Iterator[FlowBatch]:
        if not self._closing_times:
            return
        # The latest time of all, strays aside: the last packets need not be in order.
        closing = last_time(self._closing_times)
        latest = self._conversations.records["latest"]
        stream_end = int(latest.max(initial=closing, where=latest - closing <= REORDER_WINDOW))
        yield from self._sweep_up_to(END_OF_TIME, max(stream_end, lasted_until))
        self._conversations = Conversations()
        self._closing_times = []

    def _sweep_up_to(self, horizon: int, stream_end: int) -> Iterator[FlowBatch]:
        sweep, records = self._sweep, self._conversations.records
        sweep["horizon"], sweep["stream_end"] = horizon, stream_end
        sweep["next"] = sweep["put_back"] = sweep["forgotten"] = sweep["giants"] = 0
        while True:
            room = 2 * len(self._batch.packets) + 16
            search = DuplicateSearch(_newest.take(room), _older.take(room), self._secret)
            met_giant = sweep_on(
                sweep[None], records, self._conversations.pool, self._policy, self._batch, search
            )
            if sweep["next"] == len(records):
                break
            if sweep["flows"]:
                yield self._finished_batch()
            self._start_batch(is_for_giant=met_giant)
        if sweep["giants"]:
            for number in np.flatnonzero(records["held"] >= BATCH_PACKETS).tolist():
                self._giants.move_in(self._conversations, number)
        if horizon != END_OF_TIME and 2 * sweep["forgotten"] > len(records):
            self._conversations.drop_forgotten()
        # Sweeps grow rarer as they grow dearer, which keeps their cost per packet constant.
        self._until_sweep = max(SWEEP_PACKETS, len(records) // 2, int(sweep["put_back"]))

    def _start_batch(self, *, is_for_giant: bool) -> None:
        self._batch = NO_FLOWS  # lets go of the last one first
        if is_for_giant:
            packets, self._sweep["in_place"] = self._giants.hand_over(
                self._conversations, self._sweep["next"].item()
            )
        else:
            packets = self._packet_memory.take(BATCH_PACKETS)
        # Room for the worst case of one packet a flow; pages that stay unused cost nothing.
        self._batch = FlowBatch(self._flow_memory.take(len(packets)), packets)
        self._sweep["flows"], self._sweep["packets"], self._sweep["is_giants_turn"] = 0, 0, is_for_giant

    def _finished_batch(self) -> FlowBatch:
        return FlowBatch(
            self._batch.flows[: self._sweep["flows"]], self._batch.packets[: self._sweep["packets"]]
        )
