"""Time and memory of `train` on large sources.

python -m benchmarks.train SMALL LARGE     labelled datasets or CSV files of one kind, smallest first
"""

import argparse
import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.timing import FLOWLAB, Scoreboard, run


def measure(board: Scoreboard, source: Path, out: Path) -> tuple[int, float]:
    """Returns the flows and the seconds."""
    timing = run([*FLOWLAB, "train", source, "--out", out, "--force"])
    metrics = json.loads((out / "metrics.json").read_bytes())
    data = metrics["data"]
    flows = sum(data["parts"].values()) + sum(data["left_out"].values())
    board.at_most(f"Train on {source.name}, {flows:,} flows", timing.seconds, 600, "s")
    board.note("  CPU time", timing.cpu_seconds, "s")
    board.at_most("  peak memory", timing.peak_mb, 4000, "MB")
    board.exactly("  validation flows scored", metrics["tuning"]["flows"], data["parts"]["validation"])
    board.exactly("  test flows scored", metrics["test"]["flows"], data["parts"]["test"])
    board.note("  attacks detected", 100 * metrics["test"]["detection"]["recall"], "%")
    board.note("  false alarms", 100 * metrics["test"]["detection"]["false_alarm_rate"], "%")
    return flows, timing.seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE")
    arguments, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        runs = [measure(board, source, Path(scratch) / "model") for source in arguments.sources]
    for (fewer, quicker), (more, slower) in pairwise(runs):
        board.at_most(
            f"Time a flow at {more:,} against {fewer:,}", slower / more / (quicker / fewer), 1.2, "x"
        )
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
