"""Streaming a published CSV, and `flowlab diff`: python -m benchmarks.sources [--rows N] [--flows N]

The input is synthetic. The CSV has the header of the improved CIC-IDS2017 and cells of similar length.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import write_part
from flowlab.schema import addresses
from tests.tables.headers import IMPROVED

PART_ROWS = 100_000
MONDAY = 1_499_083_200 * 10**9
WEEK = 5 * 86_400 * 10**9
LABELS = pa.array(["BENIGN", "DoS Hulk", "PortScan", "DDoS"])
Columns = dict[str, np.ndarray]

DISTINCT_ROWS = 100_000  # the CSV repeats these
STREAM = """import sys; from flowlab.sources.flow_source import open_flows
print(sum(map(len, open_flows(sys.argv[1]).batches())))"""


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


def changed(old: Columns, split_every: int) -> Columns:
    """One flow in 100 gets another label, and one in `split_every` is cut in two."""
    new = {name: column.copy() for name, column in old.items()}
    new["label"][1::100] = (new["label"][1::100] + 1) % len(LABELS)
    tails = {name: column[::split_every].copy() for name, column in new.items()}
    new["end_time"][::split_every] = tails["start_time"] + 1000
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


def published_rows(count: int) -> pa.Buffer:
    rng, ours = np.random.default_rng(1), table(flows(count))
    given = {
        "Flow ID": pc.binary_join_element_wise(ours["src_ip"], ours["dst_ip"], "49152-80-6", "-"),
        "Timestamp": ours["start_time"].cast(pa.timestamp("us")),
        "Src IP": ours["src_ip"],
        "Dst IP": ours["dst_ip"],
        "Protocol": ours["protocol"],
        "Label": ours["label"],
    }

    def cells(name: str) -> np.ndarray:
        is_fraction = name.endswith(("Mean", "Std", "Variance", "/s", "Ratio", "Size", "Size Avg"))
        values = rng.random(count) * 1e5 if is_fraction else rng.integers(0, 10 ** rng.integers(1, 5), count)
        return values * (rng.random(count) < 0.6)

    columns = {name: given[name] if name in given else cells(name) for name in IMPROVED.split(",")}
    text = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns), text, csv.WriteOptions(include_header=False, quoting_style="none"))
    return text.getvalue()


def write_published(path: Path, rows: pa.Buffer, copies: int) -> None:
    with path.open("wb") as file:
        file.writelines([IMPROVED.encode() + b"\n", *[rows] * copies])
    warm([path])


def time_streaming(path: Path, rows: pa.Buffer, copies: int, count: int) -> Run:
    write_published(path, rows, copies)
    done = run([sys.executable, "-c", STREAM, path])
    if int(done.stdout) != count:
        sys.exit(f"{done.stdout.strip()} rows of {count} were read.")
    path.unlink()
    return done


def time_diff(scratch: Path, count: int, split_every: int) -> Run:
    old = flows(count)
    sides = {"old": old, "new": changed(old, split_every)}
    paths = [write_dataset(scratch / f"{name}-{count}-{split_every}", side) for name, side in sides.items()]
    done = measure([*FLOWLAB, "diff", *paths, "--out", scratch / "diff", "--force"])
    found = json.loads((scratch / "diff" / "diff.json").read_bytes())
    expected = len(range(0, count, split_every)), len(range(1, count, 100))
    if (found["boundaries"]["split"]["old"], found["changes"]["label_changed"]["old"]) != expected:
        sys.exit(f"diff missed the planted splits and labels, {expected}:\n{done.stdout}")
    return done


def score_reading(board: Scoreboard, scratch: Path, count: int) -> None:
    distinct = min(DISTINCT_ROWS, count // 10)
    rows, tenth = published_rows(distinct), count // 10 // distinct
    small, large = (
        time_streaming(scratch / "flows.csv", rows, copies, copies * distinct)
        for copies in (tenth, 10 * tenth)
    )
    board.note(f"stream all columns of {10 * tenth * distinct:,} rows of CSV", large.seconds, "s")
    board.note("  processor time", large.cpu_seconds, "s")
    board.at_most("  peak memory", large.peak_mb, 1000, "MB")
    board.at_most("streaming ten times the rows", large.seconds / small.seconds, 12, "x")


def score_diff(board: Scoreboard, scratch: Path, count: int) -> None:
    tenth, usual = time_diff(scratch, count // 10, 10), time_diff(scratch, count, 10)
    for title, done in {"a tenth split": usual, "half split": time_diff(scratch, count, 2)}.items():
        board.at_most(f"diff of {count:,} flows, {title}", done.seconds, 15, "s")
        board.note("  processor time", done.cpu_seconds, "s")
        board.at_most("  peak memory", done.peak_mb, 2000, "MB")
    board.at_most("diff of ten times the rows", usual.seconds / tenth.seconds, 12, "x")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of CSV, 565 bytes each")
    parser.add_argument("--flows", type=int, default=3_000_000, help="on each side of the diff")
    parser.add_argument("--only", choices=["read", "diff"])
    arguments, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "diff":
            score_reading(board, Path(scratch), arguments.rows)
        if arguments.only != "read":
            score_diff(board, Path(scratch), arguments.flows)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
