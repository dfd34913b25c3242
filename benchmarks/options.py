"""Time each feature set against a default build, and export, verify and extract, on synthetic traffic."""

import argparse
import json
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.captures.workloads import capture
from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm
from fixtures import frames
from fixtures.files import Frame, pcap
from flowlab.dataset.card import data_card

USER_FEATURE = """
import flowlab

@flowlab.feature
def backward_bytes(flow):
    return flow.length[~flow.is_forward].sum()
"""
SETS = {"cic": "pkt_len_mean", "sequence": "pkt_lens", "community-id": "community_id", "app": "dns_query_len"}
SLOWEST_SET = 1.5  # times a default build


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.scratch, self.repeats, self.board = scratch, options.repeats, Scoreboard()
        self.tiny = capture("tiny.pcap", options.work or scratch, scale=1)
        self.source = capture("office.pcap", options.work or scratch, options.scale)
        self.counts = self.source.counts

    def time(self, name: str, *arguments: object) -> Run:
        result = measure([*FLOWLAB, *arguments], repeats=self.repeats, before=lambda: warm(self.source.files))
        return self.show(name, result)

    def show(self, name: str, result: Run) -> Run:
        self.board.note(
            name, result.seconds, f"s       {result.cpu_seconds:.2f} s of CPU, {result.peak_mb:,.0f} MB"
        )
        return result

    def build(self, name: str, features: object) -> tuple[Run, Path]:
        out = self.scratch / name
        options = ("--features", features, "--out", out, "--force")
        run([*FLOWLAB, "build", self.tiny.path, *options])  # compiles, if need be
        return self.time(f"build, {name}", "build", self.source.path, *options), out

    def check(self, what: str, found: object, wanted: object) -> None:
        if found != wanted:
            sys.exit(f"{what}: {found}, not {wanted}.")


def feature_sets(bench: Bench) -> Run:
    default, dataset = bench.build("default", "")
    manifest = json.loads((dataset / "manifest.json").read_bytes())
    bench.board.at_most(
        "  its data card", min(timeit.repeat(lambda: data_card(manifest), number=1)) * 1e3, 2, "ms"
    )
    for name, column in SETS.items():
        result, dataset = bench.build(name, name)
        values = pq.read_table(dataset / "flows", columns=[column])[column]
        bench.check(f"Flows with {column}", len(values) - values.null_count, bench.counts.flows)
        bench.board.at_most("  against the default", result.seconds / default.seconds, SLOWEST_SET, "x")

    file = bench.scratch / "my_features.py"
    file.write_text(USER_FEATURE)
    result, dataset = bench.build("a user's feature", file)
    table = pq.read_table(dataset / "flows", columns=["backward_bytes", "bwd_byte_count"])
    bench.check("The user's feature equals the built-in one", table[0].equals(table[1]), True)
    bench.board.note("  beyond the default, with compiling", result.seconds - default.seconds, "s")
    return default


def names_in_every_packet(bench: Bench) -> None:
    """The office's payloads are filler. Here `app` has a name to keep for every packet."""
    peaks = []
    for queries in (500_000, 2_500_000):
        path, out = bench.scratch / "dns.pcap", bench.scratch / "dns"
        _write_queries(path, queries)
        result = run([*FLOWLAB, "build", path, "--features", "app", "--out", out, "--force"])
        names = pq.read_table(out / "flows", columns=["dns_query"])[0]
        bench.check("Names found", len(names) - names.null_count, queries)
        bench.show(f"build, app, {queries:,} DNS queries", result)
        peaks.append(result.peak_mb)
    bench.board.at_most("  peak memory, five times the queries", peaks[1] / peaks[0], 1.25, "x")


def _write_queries(path: Path, count: int) -> None:
    """A thousand a second, each from an address of its own."""
    question = bytes.fromhex("123401000001000000000000") + b"\3www\7example\3org\0\0\1\0\1"
    packet = frames.udp(frames.Endpoint("10.0.0.0", 40000), frames.Endpoint("192.0.2.1", 53), question)
    file = pcap([Frame(0, packet)], link=101)
    records, numbers = np.tile(np.frombuffer(file[24:], np.uint8), (count, 1)), np.arange(count)
    records[:, 0:4] = (1_600_000_000 + numbers // 1000).astype("<u4")[:, None].view(np.uint8)
    records[:, 28:32] = ((10 << 24) + numbers).astype(">u4")[:, None].view(np.uint8)
    path.write_bytes(file[:24] + records.tobytes())


def exports(bench: Bench) -> None:
    dataset, out, key = bench.scratch / "cic", bench.scratch / "out.csv", bench.scratch / "key"
    key.write_bytes(bytes(range(32)))
    choices = {"csv": (), "cicflowmeter": ("--as", "cicflowmeter"), "csv, anonymized": ("--anonymize", key)}
    for name, options in choices.items():
        result = bench.time(f"export, {name}", "export", dataset, *options, "--out", out, "--force")
        bench.check(
            "Rows exported",
            sum(map(len, csv.open_csv(out, convert_options=_first_column(out)))),
            bench.counts.flows,
        )
        bench.board.note("  flows a second", bench.counts.flows / result.seconds, "")


def _first_column(path: Path) -> csv.ConvertOptions:
    with csv.open_csv(path) as reader:
        return csv.ConvertOptions(include_columns=reader.schema.names[:1])


def verify_and_extract(bench: Bench, default: Run) -> None:
    dataset, captures = bench.scratch / "default", ("--pcap-dir", bench.source.path)
    bench.time("verify", "verify", dataset)
    result = bench.time("verify, with the capture", "verify", dataset, *captures)
    bench.board.at_most("  against a default build", result.seconds / default.seconds, 1.5, "x")
    arguments = (
        "extract",
        dataset,
        *captures,
        "--label",
        "DoS Hulk",
        "--out",
        bench.scratch / "out.pcapng",
        "--force",
    )
    run([*FLOWLAB, *arguments])
    result = bench.time("extract, every attack", *arguments)
    attacks = pq.read_table(dataset / "flows", columns=["pkt_count"], filters=[("is_attack", "=", True)])
    wanted = f"{attacks[0].to_numpy().sum():,} packets of {bench.counts.attack_flows:,} flows"
    bench.check(f"Extracted {wanted}", wanted in result.stdout, True)
    bench.board.at_most("  against a default build", result.seconds / default.seconds, 2, "x")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.options", description=__doc__)
    parser.add_argument("--work", type=Path, help="keep the captures here for the next run")
    parser.add_argument("--scale", type=float, default=0.3, help="share of the 10 GB workload (default: 0.3)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        print(f"{bench.counts.packets:,} packets, {bench.counts.flows:,} flows")
        default = feature_sets(bench)
        names_in_every_packet(bench)
        exports(bench)
        verify_and_extract(bench, default)
    return bench.board.exit_code


if __name__ == "__main__":
    sys.exit(main())
