"""Follows the times of one tap's frames: how far they have come, and what was odd about them."""

from dataclasses import dataclass, field

import numpy as np

from flowlab.kernels.compiled import Array, Record, kernel, pasted
from flowlab.meter.capture.frames import STRAY_DISTANCE
from flowlab.schema.settings import REORDER_WINDOW

COUNTERS = ("late", "backward_jumps", "forward_jumps")
CLOCK = np.dtype(
    [
        ("now", "i8"),  # the latest time since the clock was last set, strays aside
        ("latest", "i8"),  # the latest time of all, strays aside
        ("run", "i8"),  # frames in a row without a stray's leap between them
        ("run_latest", "i8"),
        ("longest_run", "i8"),
        ("previous", "i8"),  # the last frame's time
        ("agreed", "i8"),  # frames near `now` since the clock was set
        ("disagreed", "i8"),  # frames in a row that were not
        *((name, "i8") for name in COUNTERS),
        ("frames", "i8"),
    ]
)
_PATIENCE = 64  # after so many frames in a row far from the clock, it is the clock that is wrong
_MOST_STRAYS = 8  # in a row; more are an era of their own
RECENT = 512  # packets by which progress is judged


@dataclass
class Clock:
    state: Array = field(default_factory=lambda: np.zeros(1, CLOCK))

    def follow(self, times: Array) -> None:
        _follow(self.state, times)

    def move_on(self, time: int) -> None:
        """Time has passed without a frame."""
        self.state["now"], self.state["latest"] = max(time, self.now), max(time, self.end)
        self.state["previous"] = max(time, self.state["previous"][0])

    @property
    def now(self) -> int:
        return int(self.state["now"][0])

    @property
    def end(self) -> int:
        return int(self.state["latest"][0])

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
    if not clock.frames and len(times):
        clock.now = clock.previous = times[0]
    steady = 0  # frames in a row that were in order
    for index in range(len(times)):
        time = times[index]
        step, clock.previous = time - clock.previous, time
        steady = steady + 1 if 0 <= step < REORDER_WINDOW else 0
        is_followed = index + 1 < len(times) and 0 <= times[index + 1] - time < REORDER_WINDOW
        if steady > 3 * _PATIENCE and is_followed:  # the clock has long agreed, so only the run's end matters
            continue
        clock.backward_jumps += step < -REORDER_WINDOW
        clock.forward_jumps += step >= STRAY_DISTANCE
        _follow_latest(clock, time, abs(step) >= STRAY_DISTANCE)
        _follow_now(clock, time)
    clock.frames += len(times)


@pasted
def _follow_now(clock: Record, time: int) -> None:
    if -REORDER_WINDOW <= time - clock.now < STRAY_DISTANCE:
        clock.now, clock.agreed, clock.disagreed = max(clock.now, time), clock.agreed + 1, 0
        return
    clock.late += time < clock.now
    clock.disagreed += 1
    if clock.disagreed > min(clock.agreed, _PATIENCE):
        clock.now, clock.agreed, clock.disagreed = time, 0, 0


@pasted
def _follow_latest(clock: Record, time: int, has_leapt: bool) -> None:
    """A time a year or more beyond the rest counts only if its run is long, or the longest."""
    if has_leapt:
        clock.run = clock.run_latest = 0
    clock.run, clock.run_latest = clock.run + 1, max(clock.run_latest, time)
    if clock.longest_run < min(clock.run, _MOST_STRAYS):
        is_same_era = abs(clock.run_latest - clock.latest) < STRAY_DISTANCE
        clock.latest, clock.longest_run = max(clock.run_latest, clock.latest * is_same_era), clock.run
    elif clock.run > _MOST_STRAYS or time - clock.latest < STRAY_DISTANCE:
        clock.latest = max(clock.latest, clock.run_latest)
