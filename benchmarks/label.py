"""`flowlab label` and the rule engine: python -m benchmarks.label [--flows N]

The flows are synthetic: all 71 features, CIC-IDS2017's week, and a flood inside its DoS Hulk window.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import write_part
from flowlab.kernels import arrow
from flowlab.labels.engine.apply import label_table
from flowlab.labels.language.load import require_pack
from flowlab.labels.language.pack import Pack
from flowlab.schema import addresses
from flowlab.schema.columns import FEATURES

SECOND = 10**9
BATCH = 65_536
MONDAY = 1_499_083_200 * SECOND
WEEK = 104 * 3600 * SECOND
HULK = 1_499_262_300 * SECOND, 1_499_263_600 * SECOND
ATTACKER, SERVER = 0xAC100001, 0xC0A80A32
TUPLE = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
TIMESTAMP = pa.timestamp("ns", "UTC")

LOAD = """
import time, numpy, pyarrow.parquet
start = time.thread_time()
from flowlab.labels.language.load import load_pack
imported = time.thread_time()
load_pack("cicids2017")
print(imported - start, time.thread_time() - imported)
"""


def text(hosts: np.ndarray) -> pa.Array:
    low = hosts.astype(np.uint64) | np.uint64(addresses.IPV4_PREFIX << 32)
    return addresses.to_text(np.column_stack([np.zeros_like(low), low]))


def flows(seed: int, count: int, span: tuple[int, int], *, features: bool = True) -> pa.Table:
    """In the Hulk window, every other flow is the attacker's. No other flow is."""
    rng = np.random.default_rng(seed)
    start = np.sort(rng.integers(*span, count)) // 1000 * 1000
    is_attack = (np.arange(count) % 2 == 0) & (span == HULK)
    ids = seed * BATCH + np.arange(count)
    columns = {
        "flow_id": ids,
        "connection_id": ids,
        "piece": np.zeros(count, np.int64),
        "src_ip": text(np.where(is_attack, ATTACKER, SERVER - rng.integers(1, 45, count))),
        "dst_ip": text(np.where(is_attack, SERVER, 0xC6120000 + rng.integers(0, 1 << 15, count))),
        "start_time": pa.array(start, TIMESTAMP),
        "end_time": pa.array(start + rng.integers(0, 10**7, count) * 1000, TIMESTAMP),
        "end_reason": arrow.from_codes(rng.integers(0, 2, count), ["closed", "idle"]),
        "capture": arrow.from_codes(np.zeros(count, np.int32), ["synthetic.pcap"]),
    }
    for feature in FEATURES if features else ():
        is_rare = feature.group in ("bulk", "activity")
        values = rng.lognormal(1 if feature.unit == "packets" else 5, 1.5, count)
        values *= rng.random(count) < (0.1 if is_rare else 0.7)
        columns[feature.name] = values.astype(np.int64) if feature.type == "int64" else values
    columns["protocol"] = np.where(is_attack, 6, rng.choice([6, 17], count))
    columns["src_port"] = rng.integers(1024, 65_536, count)
    columns["dst_port"] = np.where(is_attack, 80, rng.choice([53, 80, 443], count))
    return pa.table(columns)


def write_dataset(folder: Path, count: int) -> int:
    """Returns how many flows are DoS Hulk."""
    folder.mkdir()
    starts = range(0, count, BATCH)
    parts, attacks = [], 0
    for number, start in enumerate(starts):
        begin = MONDAY + WEEK * number // len(starts)
        span = HULK if number % 5 == 0 else (begin, begin + WEEK // len(starts))
        table = flows(number, min(BATCH, count - start), span)
        attacks += (len(table) + 1) // 2 if span == HULK else 0
        parts.append(write_part(folder, label_table(table, None).table, 0, number))
    write_manifest(folder, {"settings": {}, "parts": parts, "flows": count})
    return attacks


def time_label(scratch: Path, count: int, board: Scoreboard) -> Run:
    source, out = scratch / f"source-{count}", scratch / "out"
    attacks = write_dataset(source, count)
    command = [*FLOWLAB, "label", source, "--rules", "cicids2017", "--out", out, "--jobs", 2]
    run([*command, "--force"])  # compiles
    warm(source.rglob("*.parquet"))
    done = measure(command, before=lambda: shutil.rmtree(out))
    labels = json.loads((out / "manifest.json").read_bytes())["labels"]
    if labels != {"BENIGN": count - attacks, "DoS Hulk": attacks}:
        sys.exit(f"Expected {attacks:,} DoS Hulk flows and the rest benign, and got {labels}.")
    board.note(f"dataset of {count:,} flows", sum(p.stat().st_size for p in source.rglob("*")) / 1e6, "MB")
    shutil.rmtree(source)
    return done


def nanoseconds_a_flow(pack: Pack, make_batch: Callable[[int], pa.Table]) -> float:
    """As inside a build, which has the addresses packed."""
    times = []
    for seed in range(9):
        table = make_batch(seed)
        packed = addresses.from_text(table["src_ip"])[0], addresses.from_text(table["dst_ip"])[0]
        start = time.thread_time_ns()
        label_table(table, pack, addresses=packed)
        times.append((time.thread_time_ns() - start) / len(table))
    return statistics.median(times)


def ground_truth(path: Path, rows: int, board: Scoreboard) -> float:
    """Returns the time a flow of a join with this many rows, of which ten are in each batch."""
    week = (MONDAY, MONDAY + WEEK)
    listed = flows(100, rows, week, features=False).select([*TUPLE, "start_time", "end_time"])
    csv.write_csv(listed.append_column("label", pa.repeat("Attack", rows)), path)
    start = time.process_time()
    pack = require_pack(path)
    found = label_table(listed, pack).tally.labels
    if found != {"Attack": rows}:
        sys.exit(f"The ground truth's own {rows:,} flows came out as {found}.")
    seconds = time.process_time() - start
    if rows > BATCH:
        board.note(f"read, index and find {rows:,} rows", seconds, "s")

        listed_only = nanoseconds_a_flow(pack, lambda seed: listed.slice(seed * BATCH, BATCH))
        board.note("join when every flow is one of them", listed_only, "ns/flow")

    def batch(seed: int) -> pa.Table:
        others = flows(seed, BATCH, week, features=False).select(listed.schema.names)
        return pa.concat_tables([listed[:10], others]).combine_chunks()

    return nanoseconds_a_flow(pack, batch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=int, default=3_000_000)
    count, board = parser.parse_args().flows, Scoreboard()

    loads = [
        [float(word) * 1e3 for word in run([sys.executable, "-c", LOAD]).stdout.split()] for _ in range(5)
    ]
    board.at_most("load the default pack", statistics.median(load for _, load in loads), 25, "ms")
    board.note("  after imports of", statistics.median(imports for imports, _ in loads), "ms")
    pack = require_pack("cicids2017")
    spans = {"on a quiet day": (MONDAY, MONDAY + 600 * SECOND), "in mid-attack": HULK}
    for title, span in spans.items():
        cost = nanoseconds_a_flow(pack, lambda seed, span=span: flows(seed, BATCH, span))
        board.at_most(f"label a batch {title}", cost, 100, "ns/flow")
    cost = nanoseconds_a_flow(pack, lambda seed: flows(seed, BATCH, (MONDAY, MONDAY + WEEK)))
    board.note("label a batch that spans the week", cost, "ns/flow")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        few, many = (ground_truth(scratch / "truth.csv", rows, board) for rows in (10, 1_000_000))
        board.note("join with 10 rows of ground truth", few, "ns/flow")
        board.note("join with 1,000,000 rows", many, "ns/flow")
        board.at_most("  against 10 rows", many / few, 2, "x")

        tenth, whole = time_label(scratch, count // 10, board), time_label(scratch, count, board)
        board.at_most(f"flowlab label, {count:,} flows", whole.seconds, 3 * max(count / 3e6, 1), "s")
        board.note("  processor time", whole.cpu_seconds, "s")
        board.note("  peak memory", whole.peak_mb, "MB")
        board.at_most("  against a tenth of the flows", whole.seconds / tenth.seconds, 12, "x")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
