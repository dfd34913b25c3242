"""Time a capture to a CSV in one command, against `build` followed by `export`, and a build's start-up.

python -m benchmarks.table [--scale 0.3] [--work DIR]
"""

import argparse
import filecmp
import sys
import tempfile
from pathlib import Path

from benchmarks.captures.workloads import capture
from benchmarks.timing import FLOWLAB, Run, Scoreboard, in_sequence, measure, run, warm

AS_THAT_METER = ("--features", "cic", "--idle-timeout", "120", "--keep-duplicates")


def flowlab(*words: object) -> Run:
    command = [*FLOWLAB, *words, "--force"]
    run(command)  # compiles what it needs
    return measure(command)


def compare(path: Path, flows: int, scratch: Path, board: Scoreboard) -> None:
    dataset, direct, indirect = scratch / "dataset", scratch / "direct.csv", scratch / "indirect.csv"
    for layout, options in (("csv", ()), ("cicflowmeter", AS_THAT_METER)):
        built = flowlab("build", path, *options, "--out", dataset)
        exported = flowlab("export", dataset, "--as", layout, "--out", indirect)
        one, two = flowlab("export", path, "--as", layout, "--out", direct), in_sequence([built, exported])
        board.note(f"{path.name} to {layout}", one.seconds, "s")
        board.note("  export of the dataset alone", flows / exported.seconds, "flows/s")
        board.at_most("  against build and export", one.seconds / two.seconds, 1.2, "x")
        board.note("  the same, in processor time", one.cpu_seconds / two.cpu_seconds, "x")
        board.exactly("  files that differ", int(not filecmp.cmp(direct, indirect, shallow=False)), 0)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=0.3, help="of the captures (default: 0.3)")
    parser.add_argument("--work", type=Path, help="keep the captures here")
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name in ("half-hour.pcap", "flood.pcap"):
            made = capture(name, options.work or scratch, options.scale)
            warm(made.files)
            compare(made.path, made.counts.flows, scratch, board)
        tiny = capture("tiny.pcap", options.work or scratch, 1).path
        board.note("A build of 1,000 packets", flowlab("build", tiny, "--out", scratch / "tiny").seconds, "s")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
