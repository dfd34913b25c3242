"""Follows the times of one tap's frames: how far they have come, and what was odd about them."""

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.capture.span import EDGE_PACKETS, STRAY_DISTANCE
from flowlab.schema.settings import REORDER_WINDOW

COUNTERS = ("late", "backward_jumps", "forward_jumps")
CLOCK = np.dtype(
    [
        ("now", "i8"),  # the latest time since the clock was last set, strays aside
        ("latest", "i8"),  # the same, ever
        ("previous", "i8"),  # the last frame's time
        ("agreed", "i8"),  # frames near `now` since the clock was set
        ("disagreed", "i8"),  # frames in a row that were not
        *((name, "i8") for name in COUNTERS),
        ("closing", "i8", EDGE_PACKETS),  # a ring of the last times
        ("frames", "i8"),
    ]
)
_PATIENCE = 64  # after so many frames in a row far from the clock, it is the clock that is wrong
RECENT = 512  # packets by which progress is judged


class Clock:
    def __init__(self) -> None:
        self.state = np.zeros(1, CLOCK)

    def follow(self, times: Array) -> None:
        _follow(self.state, times)

    def move_on(self, time: int) -> None:
        """Time has passed without a frame."""
        self.state["now"] = self.state["latest"] = max(time, self.now)

    @property
    def now(self) -> int:
        return int(self.state["now"][0])

    @property
    def reached(self) -> int:
        """`now`, unless the last frame disputes it: `now` may then be a stray's."""
        return min(self.now, int(self.state["previous"][0])) if self.state["disagreed"][0] else self.now

    @property
    def end(self) -> int:
        """The latest time of all, strays aside."""
        closing = np.sort(self.state["closing"][0, : self.state["frames"][0]]).tolist() or [0]
        middle = closing[(len(closing) - 1) // 2]
        return int(
            max(self.state["latest"][0], *(time for time in closing if time - middle < STRAY_DISTANCE))
        )

    @property
    def notes(self) -> dict[str, int]:
        return {name: int(self.state[name][0]) for name in COUNTERS}


def progress_of(times: Array) -> int:
    """A cautious reading of how far these packets have come, which neither strays nor a lagging tap fool."""
    recent = np.sort(times[-RECENT:])
    return int(recent[len(recent) // 8])


@kernel
def _follow(clocks: Array, times: Array) -> None:
    clock = clocks[0]
    now, latest, previous = clock.now, clock.latest, clock.previous
    agreed, disagreed = clock.agreed, clock.disagreed
    if not clock.frames and len(times):
        now = previous = times[0]
    for time in times:
        if previous - time > REORDER_WINDOW:
            clock.backward_jumps += 1
        elif time - previous >= STRAY_DISTANCE:
            clock.forward_jumps += 1
        previous = time
        if now - time <= REORDER_WINDOW and time - now < STRAY_DISTANCE:
            now, agreed, disagreed = max(now, time), agreed + 1, 0
            latest = max(latest, now) if agreed >= EDGE_PACKETS else latest
            continue
        clock.late += time < now
        disagreed += 1
        if disagreed > min(agreed, _PATIENCE):
            now, agreed, disagreed = time, 0, 0
    for index in range(max(len(times) - EDGE_PACKETS, 0), len(times)):
        clock.closing[(clock.frames + index) % EDGE_PACKETS] = times[index]
    clock.now, clock.latest, clock.previous, clock.frames = now, latest, previous, clock.frames + len(times)
    clock.agreed, clock.disagreed = agreed, disagreed
