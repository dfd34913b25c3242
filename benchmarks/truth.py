"""A join with millions of rows of truth: python -m benchmarks.truth [--flows N] [--work DIR]

The flows are synthetic, with all 71 features. Each has one row, in a labelled Zeek log whose clock is eight
hours ahead and in a ground-truth CSV.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import dpkt
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.timing import FLOWLAB, Scoreboard, run
from flowlab.base.times import SECOND
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import write_part
from flowlab.labels.engine.apply import label_table
from flowlab.schema import addresses
from flowlab.schema.columns import FEATURES
from flowlab.truth.headers import TUPLE

BATCH = 65_536
MONDAY = 1_499_083_200 * SECOND
AHEAD = 28_800
ZEEK_FIELDS = "id.orig_h id.orig_p id.resp_h id.resp_p proto ts duration label"
MOST_MB = 2000


def hosts(numbers: np.ndarray) -> pa.Array:
    low = numbers.astype(np.uint64) | np.uint64(addresses.IPV4_PREFIX << 32)
    return addresses.to_text(np.column_stack([np.zeros_like(low), low]))


def flows(number: int, count: int) -> pa.Table:
    """A batch that spans ten minutes, from 44 clients to 32,768 servers."""
    rng, timestamp = np.random.default_rng(number), pa.timestamp("ns", "UTC")
    starts = MONDAY + number * 600 * SECOND + np.sort(rng.integers(0, 600 * 10**6, count)) * 1000
    columns = {
        "flow_id": number * BATCH + np.arange(count),
        "src_ip": hosts(0xC0A80A05 + rng.integers(1, 45, count)),
        "dst_ip": hosts(0xC6120000 + rng.integers(0, 1 << 15, count)),
        "start_time": pa.array(starts, timestamp),
        "end_time": pa.array(starts + rng.integers(0, 10**7, count) * 1000, timestamp),
    }
    for feature in FEATURES:
        values = rng.lognormal(5, 1.5, count) * (rng.random(count) < 0.5)
        columns[feature.name] = values.astype(np.int64) if feature.type == "int64" else values
    columns["protocol"] = rng.choice([6, 17], count)
    columns["src_port"] = rng.integers(1024, 65_536, count)
    columns["dst_port"] = rng.choice([53, 80, 443], count)
    return pa.table(columns)


def decimals(microseconds: np.ndarray) -> pa.Array:
    whole, fraction = (pa.array(part).cast(pa.string()) for part in np.divmod(microseconds, 10**6))
    return pc.binary_join_element_wise(whole, pc.utf8_lpad(fraction, 6, "0"), ".")


def append(file, columns: list, delimiter: str) -> None:
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    csv.write_csv(pa.table(columns, [str(number) for number in range(len(columns))]), file, options)


def write_inputs(folder: Path, count: int) -> None:
    """Every tenth flow is a scan."""
    (folder / "flows").mkdir(parents=True)
    parts = []
    with (folder / "conn.log.labeled").open("wb") as zeek, (folder / "listed.csv").open("wb") as listed:
        zeek.write(("#fields\t" + "\t".join(ZEEK_FIELDS.split()) + "\n").encode())
        listed.write(",".join([*TUPLE, "start_time", "end_time", "label\n"]).encode())
        for number, first in enumerate(range(0, count, BATCH)):
            table = flows(number, min(BATCH, count - first))
            parts.append(write_part(folder / "flows", label_table(table, None).table, 0, number))
            starts, ends = (
                table[name].cast(pa.int64()).to_numpy() // 1000 for name in ("start_time", "end_time")
            )
            labels = pa.array(["Scan", "Benign"]).take(np.sign((first + np.arange(len(table))) % 10))
            keys = table.select(TUPLE).columns
            append(zeek, [*keys, decimals(starts + AHEAD * 10**6), decimals(ends - starts), labels], "\t")
            append(listed, [*keys, decimals(starts), decimals(ends), labels], ",")
    write_manifest(folder / "flows", {"settings": {}, "parts": parts, "flows": count})


def write_overlapping(path: Path, count: int) -> None:
    """The worst case for a check: one 5-tuple, in rows that all overlap and that disagree."""
    rng = np.random.default_rng(0)
    starts = MONDAY // 1000 + rng.integers(0, 10**9, count)
    keys = [pa.repeat(cell, count) for cell in ("10.0.0.1", "0", "10.0.0.2", "0", "icmp")]
    labels = pa.array(["Scan", "Flood"]).take(rng.integers(0, 2, count))
    with path.open("wb") as file:
        file.write(",".join([*TUPLE, "start_time", "end_time", "label\n"]).encode())
        append(file, [*keys, decimals(starts), decimals(starts + 10**9), labels], ",")


def write_named(folder: Path, count: int) -> None:
    """A capture of one packet for each of `count` classes."""
    folder.mkdir()
    for number in range(count):
        name = "".join(chr(ord("a") + int(digit)) for digit in f"{number:06}")
        packet = dpkt.ip.IP(src=number.to_bytes(4), dst=bytes([10, 0, 0, 1]), p=17, data=dpkt.udp.UDP())
        with (folder / f"kind-{name}.pcap").open("wb") as file:
            dpkt.pcap.Writer(file).writepkt(bytes(dpkt.ethernet.Ethernet(data=packet)), 1.7e9 + number / 1000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=int, default=10_000_000)
    parser.add_argument("--work", type=Path, help="Keep the inputs here, for later runs.")
    options, board = parser.parse_args(), Scoreboard()

    def timed(name: str, *arguments: object) -> float:
        done = run([*FLOWLAB, *arguments])
        board.note(name, done.seconds, f"s       {done.cpu_seconds:.1f} s of CPU")
        board.at_most("  peak memory", done.peak_mb, MOST_MB, "MB")
        return done.cpu_seconds

    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        count, out = options.flows, Path(scratch, "out")
        inputs = (options.work or Path(scratch)) / f"truth-{count}"
        if not (inputs / "flows" / "manifest.json").exists():
            write_inputs(inputs, count)
        for name, more in {"listed.csv": [], "conn.log.labeled": ["--clock-offset", "auto"]}.items():
            label = ["label", inputs / "flows", "--rules", inputs / name, *more, "--out", out, "--force"]
            timed(f"label {count:,} flows from {name}", *label)
            manifest = json.loads((out / "manifest.json").read_bytes())
            board.exactly("  scans", manifest["labels"].get("Scan", 0), (count + 9) // 10)
            board.exactly("  unlabelled", manifest["unlabelled"], 0)
        timed("explain the last flow, from the stored rows", "explain", out, count - 1)
        timed("rules check of the Zeek log", "rules", "check", inputs / "conn.log.labeled")
        costs = []
        for rows in (count // 100, count // 10):
            write_overlapping(overlapping := Path(scratch, "overlapping.csv"), rows)
            costs.append(timed(f"rules check of {rows:,} overlapping rows", "rules", "check", overlapping))
        board.at_most("  against a tenth of the rows", costs[1] / costs[0], 15, "x")
        costs = []
        for files in (3_000, 30_000):
            write_named(named := Path(scratch, f"named-{files}"), files)
            build = ["build", named, "--rules", "by-file", "--out", out, "--force"]
            costs.append(timed(f"by-file on {files:,} files, each of its own class", *build))
        board.at_most("  against a tenth of the files", costs[1] / costs[0], 12, "x")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
