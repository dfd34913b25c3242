"""How far time has come in traffic that is still arriving, where one frame's date may be wrong."""

import time

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.schema.settings import REORDER_WINDOW, SECOND

_RECENT = 17  # frames, of which 8 may be strays
_DELIVERY = 2 * SECOND  # a frame that is no older on arrival was captured live, by this machine's clock


class LiveClock:
    """A leap forward counts once the wall clock or most of the latest frames bear it out."""

    def __init__(self) -> None:
        self.now = 0
        self.recent = np.zeros(0, np.int64)  # the times of the latest frames
        self._time_at_arrival, self._arrival = 0, time.monotonic_ns()  # of the latest frame

    def follow(self, times: Array) -> None:
        if not len(times):
            return
        self.recent = recent = np.append(self.recent, times[-_RECENT:])[-_RECENT:]
        usual, wall = int(np.sort(recent)[(len(recent) - 1) // 2]), time.time_ns()
        limit = max(usual, self._time_at_arrival + self.silence) + REORDER_WINDOW
        now = int(recent[(recent <= limit) | (np.abs(wall - recent) < _DELIVERY)].max())
        if recent[-1] < now - REORDER_WINDOW:  # either of the two may be the stray
            now = max(int(recent[-1]), usual)
        self.now, self._arrival = now, time.monotonic_ns()
        self._time_at_arrival = wall if 0 < wall - now < _DELIVERY else now

    @property
    def silence(self) -> int:
        """Nanoseconds since the latest frame arrived."""
        return time.monotonic_ns() - self._arrival

    def wait(self, silence: int, patience: int) -> None:
        """Time goes on without frames. After `patience`, the last frame's leap is believed by itself."""
        if len(self.recent):
            start = max(self._time_at_arrival, int(self.recent[-1]) if silence > patience else 0)
            self.now = start + silence
