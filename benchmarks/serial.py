"""How much of a build's processor time only one thread can spend, and the speed-up that this allows.

The build runs on one thread. Time outside the thread pool's tasks is serial, and so is hashing and finding
frames, which tasks do in turn. Python code inside tasks holds the interpreter's lock too, but is not counted,
so the speed-up is an upper estimate.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import flowlab
from benchmarks.captures.workloads import capture
from benchmarks.timing import Scoreboard, warm
from flowlab.base.parallel import ThreadPool
from flowlab.building.stream_job import StreamJob
from flowlab.meter.capture.framer import Framer

CORES = 16


class Stopwatch:
    """Books processor time to the innermost of the calls that it has wrapped."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._stages, self._since = ["driving"], time.process_time()

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            self.book()
            self._stages.append(stage)
            try:
                return function(*arguments, **options)
            finally:
                self.book()
                self._stages.pop()

        return call

    def book(self) -> None:
        before, self._since = self._since, time.process_time()
        self.seconds[self._stages[-1]] += self._since - before


def stages(path: Path, out: Path) -> Counter[str]:
    watch = Stopwatch()

    def in_order(_pool: ThreadPool, tasks: Iterable[Callable[[], Any]], _ahead: object) -> Iterator[Any]:
        return (watch.timed("tasks", task)() for task in tasks)

    with (
        patch.object(ThreadPool, "in_order", in_order),
        patch.object(Framer, "take", watch.timed("framing", Framer.take)),
        patch.object(StreamJob, "run", watch.timed("driving", StreamJob.run)),
    ):
        flowlab.build(path, out=out, jobs=1, force=True)
    watch.book()
    return watch.seconds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serial", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["office.pcap", "flood.pcap", "backbone.pcap"])
    parser.add_argument("--work", type=Path, required=True, help="as for benchmarks.build")
    parser.add_argument("--scale", type=float, default=1, help="share of the packets (default: 1)")
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        flowlab.build(capture("tiny.pcap", options.work, 1).path, out=out)  # start-up is left out
        for name in options.workloads:
            source = capture(name, options.work, options.scale)
            warm(source.files)
            seconds = stages(source.path, out)
            share = 1 - seconds["tasks"] / seconds.total()
            print(f"\n{name}: " + ", ".join(f"{stage} {spent:.2f} s" for stage, spent in seconds.items()))
            board.at_most("  serial share", 100 * share, 10, "%")
            board.note(
                f"  speed-up on {CORES} cores, by Amdahl's law", 1 / (share + (1 - share) / CORES), "x"
            )
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
