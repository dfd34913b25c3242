"""Time the whole default `flowlab build` beside other flow meters, on seeded synthetic captures.

The targets are for --scale 1, at which the captures of `all` take about 55 GB. `week` is not among
them: it needs the office day, and another 42 GB while it runs.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from benchmarks import extremes, peers
from benchmarks.captures import workloads
from benchmarks.captures.traffic import Counts
from benchmarks.captures.workloads import Capture, capture
from benchmarks.peers import ARGUS, NFPCAPD, Peer
from benchmarks.timing import FLOWLAB, Run, Scoreboard, evict, in_sequence, measure, median, run, warm

Prepare = Callable[[list[Path]], None]  # puts files into the page cache, or takes them out


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.out, self.board = options, scratch / "out", Scoreboard()
        self.scratch = scratch
        self.peers = [NFPCAPD, *([ARGUS] if options.argus else [])]
        self.peers += [peers.nfstream(options.nfstream)] if options.nfstream else []

    def capture(self, name: str) -> Capture:
        return self.introduce(name, capture(name, self.options.work, self.options.scale))

    def introduce(self, name: str, found: Capture) -> Capture:
        counts, gigabytes = found.counts, sum(file.stat().st_size for file in found.files) / 1e9
        print(
            f"\n{name}: {gigabytes:.2f} GB, {counts.packets:,} packets, {counts.flows:,} flows, "
            f"up to {counts.most_open_flows:,} open at once"
        )
        return found

    def time(
        self,
        command: list[object],
        files: list[Path],
        prepare: Prepare = warm,
        env: dict[str, str] | None = None,
    ) -> Run:
        """One run with an empty output folder."""
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        prepare(files)
        return run(command, env=env)

    def build(self, source: Capture, prepare: Prepare = warm, env: dict[str, str] | None = None) -> Run:
        """One build. A wrong count ends the benchmark, however fast it came."""
        inputs = ["--pcap-dir", source.path] if source.path.is_dir() else [source.path]
        result = self.time([*FLOWLAB, "build", *inputs, "--out", self.out], source.files, prepare, env)
        manifest = json.loads((self.out / "manifest.json").read_bytes())
        attacks = sum(count for label, count in manifest["labels"].items() if label != "BENIGN")
        found = (manifest["packets"]["read"], manifest["packets"]["in_flows"], manifest["flows"], attacks)
        counts = source.counts
        if found != (wanted := (counts.packets, counts.packets, counts.flows, counts.attack_flows)):
            sys.exit(f"{source.path}: packets read, in flows, flows and attacks are {found}, not {wanted}.")
        return result

    def builds(self, source: Capture) -> Run:
        return self.show("flowlab", median([self.build(source) for _ in range(self.options.repeats)]))

    def floor(self, source: Capture, prepare: Prepare = warm) -> Run:
        runs = [
            self.time(peers.plain_read(source.files), source.files, prepare)
            for _ in range(self.options.repeats)
        ]
        self.board.note("  reading alone", median(runs).seconds, "s")
        return median(runs)

    def show(self, name: str, result: Run, remark: str = "") -> Run:
        details = f"s       {result.cpu_seconds:.2f} s of CPU, {result.peak_mb:,.0f} MB{remark}"
        self.board.note(f"  {name}", result.seconds, details)
        return result

    def race(
        self, source: Capture, speedups: dict[str, float], megabytes: int, prepare: Prepare = warm
    ) -> Run:
        """flowlab and nfpcapd take turns. The slower peers run once, and only with a warm page cache."""
        self.floor(source, prepare)
        entrants = self.peers if prepare is warm else [NFPCAPD]
        ours, theirs, packets = [], {peer: [] for peer in entrants if self._is_installed(peer)}, {}
        for turn in range(self.options.repeats):
            ours.append(self.build(source, prepare))
            for peer in [peer for peer in theirs if peer is NFPCAPD or turn == 0]:
                result, packets[peer] = self._run_peer(peer, source, prepare)
                theirs[peer].append(result)
        result = self.show("flowlab", median(ours))
        for peer, runs in theirs.items():
            seconds = self.show(peer.name, median(runs), f", {packets[peer]:,} packets in flows").seconds
            line = (f"  speed against {peer.name}", seconds / result.seconds)
            if peer.name in speedups:
                self.board.at_least(*line, speedups[peer.name], "x")
            else:
                self.board.note(*line, "x")
        self.board.at_most("  peak memory", result.peak_mb, megabytes, "MB")
        return result

    @cached_property
    def tiny(self) -> Capture:
        return capture("tiny.pcap", self.options.work, scale=1)

    @cached_property
    def start_up_seconds(self) -> float:
        return median([self.build(self.tiny) for _ in range(5)]).seconds

    def _run_peer(self, peer: Peer, source: Capture, prepare: Prepare) -> tuple[Run, int]:
        """On one file after another. Also returns the packets in its flows."""
        runs, packets = [], 0
        for file in source.files:
            runs.append(self.time([peer.program, *peer.arguments(file, self.out)], [file], prepare))
            packets += peer.packets(runs[-1], self.out)
        return in_sequence(runs), packets

    def _is_installed(self, peer: Peer) -> bool:
        if not shutil.which(peer.program):
            print(f"  {peer.program} is not installed, so there is no comparison with {peer.name}")
        return bool(shutil.which(peer.program))


def office(bench: Bench) -> None:
    for name in ("office.pcap", "office.pcapng"):
        result = bench.race(bench.capture(name), {"nfpcapd": 3, "NFStream": 40}, 500)
        bench.board.at_least("  cores kept busy", result.cpu_seconds / result.seconds, 1.5, "")


def cold(bench: Bench) -> None:
    day = capture("office.pcap", bench.options.work, bench.options.scale)
    bench.race(bench.introduce("office.pcap, not in the page cache", day), {"nfpcapd": 3}, 500, evict)


def week(bench: Bench) -> None:
    days = workloads.week(bench.options.work, bench.scratch, bench.options.scale)
    bench.race(bench.introduce("five office days, not in the page cache", days), {"nfpcapd": 3}, 500, evict)


def flood(bench: Bench) -> None:
    bench.race(bench.capture("flood.pcap"), {"nfpcapd": 4.5}, 500)


def backbone(bench: Bench) -> None:
    bench.race(bench.capture("backbone.pcap"), {"nfpcapd": 6.5}, 1000)


def elephants(bench: Bench) -> None:
    for name in ("elephants.pcap", "elephants-whole.pcap"):  # headers only, and whole frames
        bench.race(bench.capture(name), {"nfpcapd": 2}, 600)


def conversation(bench: Bench) -> None:
    """The active timeout cuts it into flows of 12 M packets."""
    packets, seconds = int(100e6 * bench.options.scale), 1000
    if not (path := bench.options.work / f"conversation-{packets}.pcap").exists():
        with path.open("wb") as file:
            extremes.write(file, "elephant", packets, seconds)
    source = Capture(path, Counts(packets, flows=9, attack_flows=0, most_open_flows=1))
    bench.race(bench.introduce("one conversation", source), {"nfpcapd": 2}, 600)


def mixed(bench: Bench) -> None:
    """All five hold the same number of packets. Start-up is taken off, since it would flatter the ratio."""
    plain = max(bench.builds(bench.capture("plain.pcap")).seconds - bench.start_up_seconds, 0.001)
    for name in ("mixed.pcap", "mixed.pcap.gz", "mixed.pcap.zst", "mixed-slices"):
        source = bench.capture(name)
        decompression = bench.floor(source).seconds if name.endswith((".gz", ".zst")) else 0
        result = bench.builds(source)
        own = result.seconds - bench.start_up_seconds - decompression
        bench.board.at_most("  against plain, less start-up and decompression", own / plain, 1.5, "x")
        bench.board.at_most("  peak memory", result.peak_mb, 500, "MB")


def longer(bench: Bench) -> None:
    short, long = (bench.builds(bench.capture(name)) for name in ("half-hour.pcap", "five-hours.pcap"))
    bench.board.at_most("  time against the half hour", long.seconds / short.seconds, 10, "x")
    bench.board.at_most("  peak memory against the half hour", long.peak_mb / short.peak_mb, 1.1, "x")


def start_up(bench: Bench) -> None:
    print("\nstart-up")
    bench.board.at_most("  --help", measure([*FLOWLAB, "--help"], repeats=5).seconds, 0.2, "s")
    bench.board.at_most("  tiny build", bench.start_up_seconds, 0.8, "s")
    with tempfile.TemporaryDirectory() as empty:
        first = bench.build(bench.tiny, env={"NUMBA_CACHE_DIR": empty})
    bench.board.at_most("  tiny build with nothing compiled yet", first.seconds, 12, "s")


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (office, cold, week, flood, backbone, elephants, conversation, mixed, longer, start_up)
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.build", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", default=["office", "start-up"], help=f"all, or of: {', '.join(PARTS)}")
    add("--work", type=Path, help="keep the captures here for the next run (default: a temporary folder)")
    add("--scale", type=float, default=1, help="share of each workload's packets and flows (default: 1)")
    add("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    add("--argus", action=argparse.BooleanOptionalAction, default=True, help="also run Argus, once")
    add("--nfstream", metavar="PYTHON", help="also run NFStream, once, with this interpreter (slow)")
    options = parser.parse_args()
    if unknown := set(options.parts) - {"all", *PARTS}:
        parser.error(f"no part is called {min(unknown)}")
    return options


def main() -> int:
    options = parse_options()
    if options.work:
        options.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        options.work = options.work or Path(scratch)
        bench = Bench(options, Path(scratch))
        bench.build(bench.tiny)  # compiles, if need be
        for name, part in PARTS.items():
            if name in options.parts or ("all" in options.parts and part is not week):
                part(bench)
    return bench.board.exit_code


if __name__ == "__main__":
    sys.exit(main())
