"""The other flow meters, as commands that read one file. None listens, sends or looks up a name."""

import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Run

_NFSTREAM = """
import sys, nfstream
flows = nfstream.NFStreamer(
    sys.argv[1], statistical_analysis=True, n_dissections=0, idle_timeout=30, active_timeout=120
)
print(sum(flow.bidirectional_packets for flow in flows))
"""
_READ = """
import importlib, mmap, sys
buffer = mmap.mmap(-1, 1 << 19)  # page-aligned, which the processor copies to fastest
for name in sys.argv[2:]:
    with importlib.import_module(sys.argv[1]).open(name, "rb") as file:
        while file.readinto(buffer):
            pass
"""
_READERS = {
    ".gz": "isal.igzip",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}


class Peer(NamedTuple):
    name: str
    program: str
    arguments: Callable[[Path, Path], list[object]]  # for a capture and an empty output folder
    packets: Callable[[Run, Path], int]  # how many its flows hold, to show that it did the work


def _number(pattern: str, *command: object) -> int:
    output = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=True
    ).stdout
    return int(re.search(pattern, output)[1])


NFPCAPD = Peer(
    "nfpcapd",
    "nfpcapd",
    lambda capture, out: ["-r", capture, "-w", out, "-e", "120,30"],
    lambda _, out: _number(r"Packets: (\d+)", "nfdump", "-R", out, "-I"),
)
# -X sets aside the system's configuration, and -P 0 keeps the remote-access port shut.
ARGUS = Peer(
    "Argus",
    "argus",
    lambda capture, out: ["-X", "-P", "0", "-S", "120", "-r", capture, "-w", out / "flows"],
    lambda _, out: _number(r"sum\s+\d+\s+(\d+)", "racount", "-X", "-n", "-r", out / "flows"),
)


def nfstream(python: str) -> Peer:
    """Statistics on, dissection off. It only iterates over its flows, and writes nothing."""
    return Peer(
        "NFStream", python, lambda capture, _: ["-c", _NFSTREAM, capture], lambda run, _: int(run.stdout)
    )


def plain_read(files: list[Path]) -> list[object]:
    """A command that only reads the files, decompressing them if need be: the floor for any meter."""
    return [sys.executable, "-c", _READ, _READERS.get(files[0].suffix, "io"), *files]
