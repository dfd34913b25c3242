"""Time a build with each feature set against a default one, on real packets replayed from a folder."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.captures.replay import replay
from benchmarks.timing import FLOWLAB, Scoreboard, median, run

SETS = ("ip", "zeek", "netflow", "app")
MOST_COST = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.feature_sets", description=__doc__)
    parser.add_argument("folder", type=Path, help="of real captures")
    parser.add_argument("--gigabytes", type=float, default=2, help="to replay (default: 2)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        [capture] = replay(options.folder, Path(scratch, "real.pcap"), options.gigabytes * 1e9)
        build = [*FLOWLAB, "build", capture, "--out", Path(scratch, "out"), "--force"]
        commands = {"default": build} | {name: [*build, "--features", name] for name in SETS}
        # They take turns, so that a slow minute is shared. The first turn may compile, and does not count.
        turns = [{name: run(each) for name, each in commands.items()} for _ in range(options.repeats + 1)]
    default, *others = (median([turn[name] for turn in turns[1:]]) for name in commands)
    board.note(
        "default build", default.seconds, f"s, {default.cpu_seconds:.2f} s of CPU, {default.peak_mb:.0f} MB"
    )
    for name, result in zip(SETS, others, strict=True):
        board.at_most(f"{name}: time against the default", result.seconds / default.seconds, MOST_COST, "x")
        board.at_most("  processor time", result.cpu_seconds / default.cpu_seconds, MOST_COST, "x")
        board.note("  peak memory", result.peak_mb, "MB")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
