"""Interleaves the packets of several taps of one link by time."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import joined
from flowlab.meter.decode.records import NO_PACKETS, Packets

_LOOK_AHEAD = 8  # fewer strays than this in a row cannot hold a tap back
_END = np.iinfo(np.int64).max


def merged(taps: Sequence[Iterator[Packets]]) -> Generator[Packets]:
    """Each tap keeps its own order, and earlier taps win ties."""
    queues = [_Queue(tap) for tap in taps]
    while True:
        slowest = min(queues, key=lambda queue: queue.reached)
        ready = [queue.take_before(slowest.reached) for queue in queues]
        order = np.argsort(np.concatenate([turns for turns, _ in ready]), kind="stable")
        yield Packets(
            *(joined(*arrays).take(order) for arrays in zip(*(packets for _, packets in ready), strict=True))
        )
        if slowest.reached == _END:
            return
        slowest.refill()


class _Queue:
    """A tap's waiting packets. A packet's turn is its time, smoothed so that turns never go back."""

    def __init__(self, tap: Iterator[Packets]) -> None:
        self.reached = 0  # no turn to come is earlier
        self._tap = tap
        self._packets = NO_PACKETS
        self._turns: Array = np.empty(0, np.int64)

    def refill(self) -> None:
        batch = next(self._tap, None)
        self._packets = self._packets.then(batch or NO_PACKETS)
        times = self._packets.records["time"][len(self._turns) :]
        if batch is None:
            times = np.append(times, [_END] * (_LOOK_AHEAD - 1))
        if len(times) >= _LOOK_AHEAD:
            soonest = sliding_window_view(times, _LOOK_AHEAD).min(axis=1)
            self._turns = np.append(self._turns, np.maximum.accumulate(np.maximum(soonest, self.reached)))
            self.reached = int(self._turns[-1])
        if batch is None:
            self.reached = _END

    def take_before(self, turn: int) -> tuple[Array, Packets]:
        count = int(np.searchsorted(self._turns, turn))
        taken = self._turns[:count], self._packets.part(0, count)
        self._turns, self._packets = self._turns[count:], self._packets.part(count)
        return taken
