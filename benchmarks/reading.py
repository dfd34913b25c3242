"""Time `--features bytes` and bzip2 on synthetic captures."""

import argparse
import bz2
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import flowlab
from benchmarks.captures.workloads import Capture, capture
from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm
from flowlab.base.parallel import in_order, job_count

SCAPY_PACKETS = 50_000
_TO_ARRAYS = "import flowlab, sys; [len(each) for each in flowlab.arrays(sys.argv[1], batch_size=2**15)]"


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch, self.board = options, scratch, Scoreboard()
        self.out = scratch / "out"

    def capture(self, name: str, share: float = 1) -> Capture:
        found = capture(name, self.options.work, self.options.scale * share)
        size = sum(file.stat().st_size for file in found.files)
        print(f"\n{name}: {size / 1e9:.2f} GB, {found.counts.packets:,} packets")
        return found

    def build(self, name: str, source: Capture, path: Path, *options: object) -> Run:
        def before() -> None:
            shutil.rmtree(self.out, ignore_errors=True)
            warm(source.files if path == source.path else [path])

        inputs = ["--pcap-dir", path] if path.is_dir() else [path]
        result = measure(
            [*FLOWLAB, "build", *inputs, *options, "--out", self.out],
            repeats=self.options.repeats,
            before=before,
        )
        if json.loads((self.out / "manifest.json").read_bytes())["flows"] != source.counts.flows:
            sys.exit(f"{path} did not give {source.counts.flows:,} flows.")
        self.board.note(
            f"  {name}",
            result.seconds,
            f"s       {result.cpu_seconds:.2f} s of CPU, {result.peak_mb:,.0f} MB",
        )
        return result


def packet_bytes(bench: Bench) -> None:
    office = bench.capture("office.pcap")
    plain = bench.build("default", office, office.path)
    ours = bench.build("with bytes", office, office.path, "--features", "bytes")
    bench.board.at_most("  against the default", ours.seconds / plain.seconds, 2, "x")
    bench.board.at_most("  peak memory", ours.peak_mb, 2000, "MB")
    padding = run([sys.executable, "-c", _TO_ARRAYS, bench.out])
    bench.board.note("  flowlab.arrays", padding.seconds, "s")
    if bench.options.scapy:
        _against_scapy(bench, office, ours.seconds + padding.seconds)


def _against_scapy(bench: Bench, office: Capture, seconds: float) -> None:
    """Scapy would take hours, so its time is scaled up from the first packets, less its start-up."""
    saved = bench.scratch / "scapy.npy"
    script = [bench.options.scapy, Path(__file__).with_name("scapy_bytes.py"), office.path, saved]
    packets = min(SCAPY_PACKETS, office.counts.packets)
    start_up, sample = (run([*script, count]).seconds for count in (0, packets))
    theirs = {flow.tobytes() for flow in np.load(saved)}
    batches = flowlab.arrays(bench.out, batch_size=2**15)
    shared = theirs.intersection(flow.tobytes() for batch in batches for flow in batch["bytes"])
    bench.board.note("  Scapy's flows that equal one of ours", 100 * len(shared) / len(theirs), "%")
    estimate = (sample - start_up) * office.counts.packets / packets
    bench.board.note(f"  Scapy, estimated from {packets:,} packets", estimate, "s")
    bench.board.at_least("  build and arrays against Scapy", estimate / seconds, 200, "x")


def bzip2(bench: Bench) -> None:
    """Compressing is slow, so this takes a small capture."""
    source, path = bench.capture("plain.pcap", 0.3), bench.scratch / "plain.pcap.bz2"
    with source.path.open("rb") as plain, path.open("wb") as packed:
        tasks = (partial(bz2.compress, piece) for piece in iter(partial(plain.read, 2**25), b""))
        packed.writelines(in_order(tasks, job_count(None)))
    one = bench.build("bzip2, --jobs 1", source, path, "--jobs", 1)
    every = bench.build(f"bzip2, {job_count(None)} cores", source, path)
    bench.board.at_least("  speed against one core", one.seconds / every.seconds, 0.75 * job_count(None), "x")


PARTS = {"bytes": packet_bytes, "bzip2": bzip2}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", default=[*PARTS], help=f"of: {', '.join(PARTS)} (default: all)")
    add("--work", type=Path, help="keep the captures here for the next run (default: a temporary folder)")
    add("--scale", type=float, default=1, help="share of each workload's packets and flows (default: 1)")
    add("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    add("--scapy", metavar="PYTHON", help="also run a Scapy script, with this interpreter")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    if options.work:
        options.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        options.work = options.work or Path(scratch)
        bench, tiny = Bench(options, Path(scratch)), capture("tiny.pcap", options.work, scale=1)
        run([*FLOWLAB, "build", tiny.path, "--features", "bytes", "--out", bench.out])  # compiles, if need be
        for name in options.parts:
            PARTS[name](bench)
    return bench.board.exit_code


if __name__ == "__main__":
    sys.exit(main())
