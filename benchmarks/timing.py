"""Time whole processes, and print each figure beside its target."""

import json
import mmap
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

FLOWLAB = (sys.executable, "-m", "flowlab")

# A child's peak memory starts at that of the process that spawned it, so a bare interpreter does the
# spawning and the timing. Otherwise the benchmark's own arrays would count against the command.
_STOPWATCH = """
import json, os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as file:
    json.dump([os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, peak], file)
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float  # resident memory of the largest process, in 10^6 bytes
    stdout: str
    stderr: str


def run(command: Iterable[object], *, env: Mapping[str, str] | None = None, exit_code: int = 0) -> Run:
    """Run a command once, with `env` added to the environment. Another exit code ends the benchmark."""
    words = [str(word) for word in command]
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch, "figures.json")
        stopwatch = [sys.executable, "-I", "-S", "-c", _STOPWATCH, figures, *words]
        done = subprocess.run(
            stopwatch, env={**os.environ, **(env or {})}, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            sys.exit(f"{words[0]} did not start:\n{done.stderr}")
        status, seconds, cpu_seconds, peak = json.loads(figures.read_bytes())
    if status != exit_code:
        sys.exit(f"{' '.join(words)} exited with {status}:\n{done.stderr}")
    return Run(seconds, cpu_seconds, peak / 1e6, done.stdout, done.stderr)


def median(runs: Sequence[Run]) -> Run:
    """The median times, the highest peak and the last output."""
    return runs[-1]._replace(
        seconds=statistics.median(each.seconds for each in runs),
        cpu_seconds=statistics.median(each.cpu_seconds for each in runs),
        peak_mb=max(each.peak_mb for each in runs),
    )


def in_sequence(runs: Sequence[Run]) -> Run:
    """The total times, the highest peak and the last output."""
    return runs[-1]._replace(
        seconds=sum(each.seconds for each in runs),
        cpu_seconds=sum(each.cpu_seconds for each in runs),
        peak_mb=max(each.peak_mb for each in runs),
    )


def measure(
    command: Sequence[object],
    *,
    repeats: int = 3,
    before: Callable[[], object] = lambda: None,
    env: Mapping[str, str] | None = None,
    exit_code: int = 0,
) -> Run:
    """The median of several runs. `before` runs ahead of each, untimed."""
    runs = []
    for _ in range(repeats):
        before()
        runs.append(run(command, env=env, exit_code=exit_code))
    return median(runs)


def warm(paths: Iterable[Path]) -> None:
    """Read files into the page cache."""
    buffer = mmap.mmap(-1, 1 << 20)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def evict(paths: Iterable[Path]) -> None:
    """Drop files from the page cache. A virtual machine's host may still have them in its own."""
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())  # pages that are not yet on the disk would stay
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Scoreboard:
    """Prints figures beside targets. End a benchmark with `sys.exit(board.exit_code)`."""

    def __init__(self) -> None:
        self.exit_code = 0

    def note(self, name: str, figure: float, unit: str) -> None:
        """A figure that has no target."""
        print(f"{name:<52}{_number(figure):>12} {unit}", flush=True)

    def at_most(self, name: str, figure: float, target: float, unit: str) -> None:
        self._judge(name, figure, unit, f"at most {target:,g}", met=figure <= target)

    def at_least(self, name: str, figure: float, target: float, unit: str) -> None:
        self._judge(name, figure, unit, f"at least {target:,g}", met=figure >= target)

    def exactly(self, name: str, figure: int, target: int, unit: str = "") -> None:
        self._judge(name, figure, unit, f"exactly {target:,}", met=figure == target)

    def _judge(self, name: str, figure: float, unit: str, target: str, *, met: bool) -> None:
        verdict = "ok" if met else "MISSED"
        print(f"{name:<52}{_number(figure):>12} {unit:<8}{target:<22}{verdict}", flush=True)
        if not met:
            self.exit_code = 1


def _number(figure: float) -> str:
    return f"{figure:,.0f}" if isinstance(figure, int) or abs(figure) >= 100 else f"{figure:.2f}"
