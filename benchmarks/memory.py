"""A spoofed flood and one huge flow, piped into `flowlab build`, against the same at a tenth of the size.

At --scale 1 the work folder needs about 20 GB: the larger capture, and what does not fit in --memory.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import extremes
from benchmarks.timing import FLOWLAB, Run, Scoreboard, run
from flowlab.meter.assemble.storage import parse_size

SHAPES = {"spoofed": (30e6, 60), "elephant": (130e6, 130)}  # packets and seconds


def build(shape: str, packets: int, seconds: int, memory: str, work: Path, features: str = "") -> Run:
    """The capture is saved first, so that making it is not timed. A wrong count ends the benchmark."""
    capture, out = work / "capture.pcap", work / "out"
    with capture.open("wb") as file:
        extremes.write(file, shape, packets, seconds)
    command = shlex.join(
        [*FLOWLAB, "build", "-", "--memory", memory, "--features", features, "--out", str(out)]
    )
    result = run(["sh", "-c", f"cat {shlex.quote(str(capture))} | {command}"])
    manifest = json.loads((out / "manifest.json").read_bytes())
    found = manifest["packets"]["in_flows"], manifest["flows"]
    if found != (wanted := (packets, packets if shape == "spoofed" else 2)):
        sys.exit(f"{shape}: packets in flows, and flows, are {found}, not {wanted}.")
    shutil.rmtree(out)
    capture.unlink()
    return result


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES], help=f"of: {', '.join(SHAPES)}")
    parser.add_argument("--work", type=Path, help="where to put the temporary folder")
    parser.add_argument("--scale", type=float, default=1, help="share of the packets (default: 1)")
    parser.add_argument("--memory", default="2GB", help="the build's budget (default: 2GB)")
    parser.add_argument("--features", default="", help="further feature sets, such as context")
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory(dir=options.work) as work:
        build("spoofed", 1000, 1, options.memory, Path(work))  # compiles, if need be
        for shape in options.shapes:
            packets, seconds = int(SHAPES[shape][0] * options.scale), SHAPES[shape][1]
            print(f"\n{shape}: {packets:,} packets in {seconds} s")
            tenth, whole = (
                build(shape, count, seconds, options.memory, Path(work), options.features)
                for count in (packets // 10, packets)
            )
            for name, result in (("a tenth", tenth), ("the whole", whole)):
                details = f"s       {result.cpu_seconds:.2f} s of CPU, {result.peak_mb:,.0f} MB"
                board.note(f"  {name}", result.seconds, details)
            board.at_most("  peak memory", whole.peak_mb, parse_size(options.memory) / 1e6, "MB")
            board.at_most("  time per packet against a tenth", whole.seconds / tenth.seconds / 10, 2, "x")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
