"""Time the whole default `flowlab build` on real packets, in the shapes in which people have them.

python -m benchmarks.real FOLDER [plain gz zip tar.gz small] [--gigabytes 2] [--files 3000] [--work DIR]

The captures in FOLDER are replayed until there is enough. Every shape must give the flows of the plain one.
"""

import argparse
import gzip
import json
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from random import Random

from benchmarks import peers
from benchmarks.captures.replay import file_per_conversation, replay
from benchmarks.timing import FLOWLAB, Run, Scoreboard, median, run, warm

SLICES = 20
LEVEL = 6  # the default of gzip and zip


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.board = options, Scoreboard()
        self.work = options.work / f"real-{options.gigabytes:g}"
        self.out = options.work / "out"

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """An input, written on first use."""
        if not (path := self.work / name).exists():
            print(f"Writing {path}", file=sys.stderr)
            self.work.mkdir(parents=True, exist_ok=True)
            make(unfinished := path.with_name(f"unfinished-{name}"))
            unfinished.rename(path)
        return path

    def replayed(self, name: str, slices: int) -> Path:
        size = self.options.gigabytes * 1e9
        return self.made(name, lambda path: replay(self.options.folder, path, size, slices))

    def race(self, source: Path, rival: list[object], *more_input: Path) -> tuple[Run, Run]:
        """A build and another command take turns."""
        ours, theirs = [], []
        for _ in range(self.options.repeats):
            for runs, command in ((theirs, rival), (ours, self.build_command(source))):
                shutil.rmtree(self.out, ignore_errors=True)
                self.out.mkdir()
                warm(path for path in (source, *more_input) if path.is_file())
                runs.append(run(command))
        result = median(ours)
        details = f"s       {result.cpu_seconds:.2f} s of CPU, {result.peak_mb:,.0f} MB"
        self.board.note(source.name, result.seconds, details)
        return result, median(theirs)

    def build_command(self, source: Path) -> list[object]:
        return [*FLOWLAB, "build", source, "--out", self.out]

    def check_against(self, plain: Path, *, is_one_stream: bool = True) -> None:
        """The latest build must have the packets and flows of this capture.

        Separate streams share no proof, so they may keep as repeats what one stream drops as copies.
        """
        found = self._counts(is_one_stream)
        shutil.rmtree(self.out)
        run(self.build_command(plain))
        if found != (wanted := self._counts(is_one_stream)):
            sys.exit(f"Packets read, packets in flows and flows are {found}, but {plain} has {wanted}.")

    def against_unpacking(self, packed: Path, gzipped: Path, plain: Path, target: float) -> None:
        ours, unpacking = self.race(packed, peers.plain_read([gzipped]), gzipped)
        self.check_against(plain)
        self.board.note("  isal's unpacking alone, on one thread", unpacking.seconds, "s")
        self.board.at_most("  against that", ours.seconds / unpacking.seconds, target, "x")

    def _counts(self, with_repeats: bool) -> tuple[int, int, int]:
        manifest = json.loads((self.out / "manifest.json").read_bytes())
        packets, left_out = manifest["packets"], 0 if with_repeats else manifest["notes"]["repeats"]
        return packets["read"], packets["in_flows"] - left_out, manifest["flows"]


def plain(bench: Bench) -> None:
    capture = bench.replayed("whole.pcap", 1)
    ours, theirs = bench.race(capture, [peers.NFPCAPD.program, *peers.NFPCAPD.arguments(capture, bench.out)])
    bench.board.note("  nfpcapd", theirs.seconds, "s")
    bench.board.at_least("  speed against nfpcapd", theirs.seconds / ours.seconds, 2, "x")


def gz(bench: Bench) -> None:
    capture = bench.replayed("whole.pcap", 1)

    def make(path: Path) -> None:
        with capture.open("rb") as content, gzip.open(path, "wb", LEVEL) as packed:
            shutil.copyfileobj(content, packed)

    packed = bench.made("whole.pcap.gz", make)
    bench.against_unpacking(packed, packed, capture, 1)


def zipped(bench: Bench) -> None:
    slices = bench.replayed("slices", SLICES)

    def make(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=LEVEL) as archive:
            for file in sorted(slices.iterdir()):
                archive.write(file, file.name)

    bench.against_unpacking(bench.made("slices.zip", make), _tar_gz(bench), slices, 1)


def tarred(bench: Bench) -> None:
    bench.against_unpacking(_tar_gz(bench), _tar_gz(bench), bench.replayed("slices", SLICES), 2)


def _tar_gz(bench: Bench) -> Path:
    """In no order, as tar finds files in a folder."""
    files = sorted(bench.replayed("slices", SLICES).iterdir())
    Random(0).shuffle(files)

    def make(path: Path) -> None:
        with tarfile.open(path, "w:gz", compresslevel=LEVEL) as archive:
            for file in files:
                archive.add(file, file.name)

    return bench.made("slices.tar.gz", make)


def small(bench: Bench) -> None:
    for files in bench.options.files:
        whole = bench.work / f"{files}-conversations.pcap"

        def make(path: Path, whole: Path = whole, files: int = files) -> None:
            file_per_conversation(bench.options.folder, path, whole, files)

        ours, as_one = bench.race(bench.made(f"{files}-files", make), bench.build_command(whole), whole)
        bench.check_against(whole, is_one_stream=False)
        bench.board.note("  the same packets in one file", as_one.seconds, "s")
        bench.board.at_most("  against that", ours.seconds / as_one.seconds, 6 * max(files / 3000, 1), "x")


PARTS = {"plain": plain, "gz": gz, "zip": zipped, "tar.gz": tarred, "small": small}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path, help="real captures of Ethernet")
    add("parts", nargs="*", default=[*PARTS], help=f"of: {', '.join(PARTS)} (default: all)")
    add("--gigabytes", type=float, default=2, help="of the large capture (default: 2)")
    add("--files", type=int, nargs="+", default=[3000], help="how many small files (default: 3000)")
    add("--work", type=Path, help="keep the inputs here for the next run (default: a temporary folder)")
    add("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        bench = Bench(options)
        for name in options.parts:
            PARTS[name](bench)
    return bench.board.exit_code


if __name__ == "__main__":
    sys.exit(main())
