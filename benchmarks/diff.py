"""`flowlab diff` of flows that were cut anew: python -m benchmarks.diff [--flows N]

The flows are synthetic. `benchmarks.scale` times a larger diff, in which only labels change.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.scale import GROWTH
from benchmarks.timing import FLOWLAB, Run, Scoreboard, run
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import write_part
from flowlab.schema import addresses

PART_ROWS = 100_000
MONDAY = 1_499_083_200 * 10**9
WEEK = 5 * 86_400 * 10**9
LABELS = pa.array(["BENIGN", "DoS Hulk", "PortScan", "DDoS"])
Columns = dict[str, np.ndarray]


def flows(count: int) -> Columns:
    """A fifth of the flows reuse one 5-tuple, and no two of those overlap."""
    rng = np.random.default_rng(0)
    gap = WEEK // count // 1000 * 1000
    start = MONDAY + np.arange(count) * gap
    reused = rng.random(count) < 0.2
    return {
        "src_ip": np.where(reused, 1, rng.integers(2, 5_000, count)),
        "dst_ip": np.where(reused, 1 << 16, rng.integers(1 << 16, 3 << 16, count)),
        "src_port": np.where(reused, 123, rng.integers(1024, 65_536, count)),
        "dst_port": np.where(reused, 123, rng.choice([53, 80, 443], count)),
        "protocol": np.where(reused, 17, 6),
        "start_time": start,
        "end_time": start + rng.integers(10, gap // 1000, count) * 1000,
        "label": rng.choice(len(LABELS), count, p=[0.79, 0.08, 0.08, 0.05]),
    }


def changed(old: Columns) -> Columns:
    """One flow in 100 gets another label, and every other flow is cut in two."""
    new = {name: column.copy() for name, column in old.items()}
    new["label"][1::100] = (new["label"][1::100] + 1) % len(LABELS)
    tails = {name: column[::2].copy() for name, column in new.items()}
    new["end_time"][::2] = tails["start_time"] + 1000
    tails["start_time"] += 2000
    return {name: np.concatenate([new[name], tails[name]]) for name in new}


def table(columns: Columns) -> pa.Table:
    def address(hosts: np.ndarray) -> pa.Array:
        low = hosts.astype(np.uint64) | np.uint64(addresses.IPV4_PREFIX << 32 | 172 << 24 | 16 << 16)
        return addresses.to_text(np.column_stack([np.zeros_like(low), low]))

    times = {name: pa.array(columns[name], pa.timestamp("ns", "UTC")) for name in ("start_time", "end_time")}
    return pa.table(
        {"flow_id": np.arange(len(columns["label"])), **columns, **times}
        | {name: address(columns[name]) for name in ("src_ip", "dst_ip")}
        | {"duration": (columns["end_time"] - columns["start_time"]) / 1e9}
        | {"label": LABELS.take(columns["label"]), "attempted": np.zeros(len(columns["label"]), bool)}
    )


def write_dataset(folder: Path, columns: Columns) -> Path:
    folder.mkdir()
    whole = table(columns)
    starts = enumerate(range(0, len(whole), PART_ROWS))
    parts = [write_part(folder, whole.slice(start, PART_ROWS), 0, number) for number, start in starts]
    write_manifest(folder, {"parts": parts, "flows": len(whole)})
    return folder


def time_diff(scratch: Path, count: int) -> Run:
    old = flows(count)
    sides = {"old": old, "new": changed(old)}
    paths = [write_dataset(scratch / f"{name}-{count}", side) for name, side in sides.items()]
    done = run([*FLOWLAB, "diff", *paths, "--out", scratch / "diff", "--force"])
    found = json.loads((scratch / "diff" / "diff.json").read_bytes())
    expected = len(range(0, count, 2)), len(range(1, count, 100))
    if (found["boundaries"]["split"]["old"], found["changes"]["label_changed"]["old"]) != expected:
        sys.exit(f"diff missed the planted splits and labels, {expected}:\n{done.stdout}")
    return done


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=float, default=3e6, help="on each side (default: 3e6)")
    count, board = int(parser.parse_args().flows), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        tenth, whole = (time_diff(Path(scratch), flows) for flows in (count // 10, count))
    board.note(f"diff of {count:,} flows, half of them split", whole.seconds, "s")
    board.note("  processor time", whole.cpu_seconds, "s")
    board.at_most("  peak memory", whole.peak_mb, 2000, "MB")
    board.at_most("  processor time against a tenth", whole.cpu_seconds / tenth.cpu_seconds, GROWTH, "x")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
