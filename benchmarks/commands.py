"""Time every command and public Python function, on a synthetic capture and on a tenth of it.

python -m benchmarks.commands [--scale 0.3] [--work DIR] [--only train predict]

The capture has a shape of its own, which no tuning has looked at. At scale 1 it holds 600,000 flows.
Times are of the whole process. A job reads what earlier ones wrote, so --only needs a --work from a full run.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from benchmarks.captures.workloads import capture
from benchmarks.timing import FLOWLAB, Run, Scoreboard, run, warm
from fixtures import frames
from fixtures.files import Frame, pcap
from flowlab import FEATURE_SETS

GROWTH = 12  # of processor time, for ten times the input
OWN_FEATURE = """
import flowlab

@flowlab.feature
def backward_bytes(flow):
    return flow.length[~flow.is_forward].sum()
"""


class Job(NamedTuple):
    """It runs in a folder that has the capture as `in.pcapng`, which is also its stdin."""

    title: str
    call: str  # Python, with flowlab as `fl`, which leaves its result in `r`
    check: str  # of `r`, against the capture's own numbers of `flows` and `attacks`
    command: str | None = None  # the same work in the shell
    builds: float | None = None  # the most that it may take, in default builds


def _build(features: str) -> Job:
    out = features if features in ("cic", "bytes") else "other"
    call = f"r = fl.build('in.pcapng', rules='cicids2017', features={features!r}, out={out!r}, force=True)"
    return Job(f"build, {features}", call, "r['flows'] == flows", builds=1.5)


def _export(title: str, options: str) -> Job:
    return Job(f"export, {title}", f"r = fl.export('cic', {options}, force=True)", "r['flows'] == flows")


JOBS = (
    Job(
        "build",
        "r = fl.build('in.pcapng', rules='cicids2017', out='dataset', force=True)",
        "r['flows'] == flows",
        "build in.pcapng --rules cicids2017 --out dataset --force",
    ),
    *map(_build, FEATURE_SETS),
    Job(
        "build, own feature",
        "r = fl.build('in.pcapng', features=fl.load_features('own.py'), out='other', force=True)",
        "r['flows'] == flows",
    ),
    Job("flows", "r = sum(map(len, fl.flows('in.pcapng')))", "r == flows"),
    Job("rules", "r = fl.rules('show', 'cicids2017')", "r.name == 'cicids2017'", "rules show cicids2017"),
    Job(
        "verify",
        "r = fl.verify('dataset', pcap_dir='in.pcapng')",
        "r['ok']",
        "verify dataset --pcap-dir in.pcapng",
        builds=1.5,
    ),
    Job(
        "extract",
        "r = fl.extract('dataset', pcap_dir='in.pcapng', label='DoS Hulk', out='hulk.pcapng', force=True)",
        "r['flows'] == attacks",
        "extract dataset --pcap-dir in.pcapng --label 'DoS Hulk' --out hulk.pcapng --force",
        builds=2,
    ),
    Job(
        "extract, per flow",
        "r = fl.extract('dataset', pcap_dir='in.pcapng', label='DoS Hulk', per_flow=True, out='hulk', "
        "force=True)",
        "r['flows'] == attacks",
    ),
    Job(
        "export",
        "r = fl.export('dataset', out='flows.csv', force=True)",
        "r['flows'] == flows",
        "export dataset --out flows.csv --force",
    ),
    _export("cicflowmeter", "format='cicflowmeter', out='other.csv'"),
    _export("anonymized", "anonymize=bytes(range(32)), out='other.csv'"),
    _export("dataset", "format='dataset', out='published'"),
    Job("read", "r = fl.read('dataset', to='pandas')", "len(r) == flows"),
    Job("read, CSV", "r = fl.read('flows.csv')", "len(r) == flows"),
    Job("arrays", "r = fl.arrays('bytes')", "r['bytes'].shape == (flows, 5, 320)"),
    Job(
        "label",
        "r = fl.label('dataset', rules='cicids2017-lycos', out='lycos', force=True)",
        "r['flows'] == flows",
        "label dataset --rules cicids2017-lycos --out lycos --force",
    ),
    Job("explain", "r = fl.explain('dataset', 0)", "r.label == 'BENIGN'", "explain dataset 0"),
    Job(
        "audit",
        "r = fl.audit('dataset', out='audit', force=True)",
        "r.flows == flows",
        "audit dataset --out audit --force",
    ),
    Job(
        "diff",
        "r = fl.diff('dataset', 'lycos', out='diff', force=True)",
        "r.new.rows == flows",
        "diff dataset lycos --out diff --force",
    ),
    Job(
        "split",
        "p = fl.split('dataset'); r = [len(part.X) for part in p]",
        "sum(r) + sum(p.census['left_out'].values()) == flows",
    ),
    Job(
        "split and score",
        "p = fl.split('dataset'); "
        "validation, test = (part.is_attack.astype(float) for part in (p.validation, p.test)); "
        "r = fl.score(p, validation=validation, test=test, compare=False)",
        "r.cost == 0",
    ),
    Job(
        "train",
        "r = fl.train('dataset', 'model', force=True)",
        "r['test']['detection']['recall'] > 0.9",
        "train dataset --out model --force",
    ),
    Job(
        "thresholds",
        "r = fl.thresholds('model', fn_cost=20, dry_run=True)",
        "r['test']['detection']['recall'] > 0.9",
        "thresholds model --fn-cost 20 --dry-run",
    ),
    Job(
        "evaluate",
        "r = fl.evaluate('model', 'dataset', 'scores', force=True)",
        "r['test']['detection']['recall'] > 0.9",
        "evaluate model dataset --out scores --force",
    ),
    Job(
        "predict",
        "r = fl.predict('model', 'dataset', 'alerts.parquet', force=True)",
        "r['flows'] == flows",
        "predict model dataset --out alerts.parquet --force",
    ),
    Job(
        "predict, capture",
        "r = fl.predict('model', 'in.pcapng', 'alerts.parquet', force=True)",
        "r['flows'] == flows",
    ),
    Job(
        "challenge",
        "r = fl.challenge('dataset', 'challenge', force=True)",
        "len(r['findings']) == 1",
        "challenge dataset --out challenge --force",
    ),
    Job(
        "watch",
        "r = sum(event['event_type'] == 'flow' for event in fl.watch('-'))",
        "r == flows",
        "watch - > /dev/null",
    ),
    Job("watch, model", "*_, r = fl.watch('-', model='model')", "r['status']['flows'] == flows"),
)


class Size:
    """A capture, and the folder in which the jobs on it run."""

    def __init__(self, work: Path, scale: float) -> None:
        self.source = capture("campus.pcapng", work, scale)
        self.folder = self.source.path.parent / "commands"
        self.folder.mkdir(exist_ok=True)
        (self.folder / "own.py").write_text(OWN_FEATURE)
        (self.folder / "in.pcapng").unlink(missing_ok=True)
        (self.folder / "in.pcapng").hardlink_to(self.source.path)

    def in_python(self, job: Job) -> Run:
        counts = self.source.counts
        known = f"flows, attacks = {counts.flows}, {counts.attack_flows}"
        code = f"import flowlab as fl; {known}; {job.call}; assert {job.check}, r"
        return self._run(shlex.join([sys.executable, "-c", code]))

    def in_the_shell(self, job: Job) -> Run:
        return self._run(f"{shlex.join(FLOWLAB)} {job.command}")

    def _run(self, line: str) -> Run:
        warm(self.source.files)
        command = ["sh", "-c", f"cd {shlex.quote(str(self.folder))} && exec {line} < in.pcapng"]
        done = run(command, env={"NUMBA_DEBUG_CACHE": "1"})
        has_compiled = "[cache] data saved" in done.stdout
        return run(command) if has_compiled else done


def time_jobs(jobs: list[Job], small: Size, large: Size, board: Scoreboard) -> None:
    sizes = "".join(f"{size.source.counts.flows:>20,} flows" for size in (small, large))
    print(f"{'':<28}{sizes}\n{'':<28}{'   wall s    CPU s      MB' * 2}   growth of CPU")
    default_build = None
    for job in jobs:
        ways = {"Python": Size.in_python} | ({"shell": Size.in_the_shell} if job.command else {})
        runs = {name: (way(small, job), way(large, job)) for name, way in ways.items()}
        for name, pair in runs.items():
            growth = pair[1].cpu_seconds / pair[0].cpu_seconds
            figures = "".join(f"{r.seconds:9.2f}{r.cpu_seconds:9.2f}{r.peak_mb:8,.0f}" for r in pair)
            print(f"{job.title:<22}{name:<6}{figures}{growth:8.1f}x", flush=True)
            if growth > GROWTH:
                board.at_most("  for ten times the input", growth, GROWTH, "x")
        seconds = runs["Python"][1].seconds
        if job.title == "build":
            default_build = seconds
        elif job.builds and default_build:
            board.at_most("  against a default build", seconds / default_build, job.builds, "x")


def names_in_every_packet(scratch: Path, board: Scoreboard) -> None:
    """The capture's payloads are filler. Here `app` has a name to keep for every packet."""
    peaks = []
    for queries in (500_000, 2_500_000):
        path, out = scratch / "dns.pcap", scratch / "dns"
        _write_queries(path, queries)
        peaks.append(run([*FLOWLAB, "build", path, "--features", "app", "--out", out, "--force"]).peak_mb)
        names = pq.read_table(out / "flows", columns=["dns_query"])[0]
        board.exactly("build, app: DNS names found", len(names) - names.null_count, queries)
    board.at_most("  peak memory, five times the queries", peaks[1] / peaks[0], 1.25, "x")


def _write_queries(path: Path, count: int) -> None:
    """A thousand a second, each from an address of its own."""
    question = bytes.fromhex("123401000001000000000000") + b"\3www\7example\3org\0\0\1\0\1"
    packet = frames.udp(frames.Endpoint("10.0.0.0", 40000), frames.Endpoint("192.0.2.1", 53), question)
    file = pcap([Frame(0, packet)], link=101)
    records, numbers = np.tile(np.frombuffer(file[24:], np.uint8), (count, 1)), np.arange(count)
    records[:, 0:4] = (1_600_000_000 + numbers // 1000).astype("<u4")[:, None].view(np.uint8)
    records[:, 28:32] = ((10 << 24) + numbers).astype(">u4")[:, None].view(np.uint8)
    path.write_bytes(file[:24] + records.tobytes())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=0.3, help="of the larger capture (default: 0.3)")
    parser.add_argument("--work", type=Path, help="keep the captures and the outputs here")
    parser.add_argument("--only", nargs="+", default=[""], help="the jobs whose titles start so")
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        jobs = [job for job in JOBS if job.title.startswith(tuple(options.only))]
        time_jobs(jobs, Size(work, options.scale / 10), Size(work, options.scale), board)
        if options.only == [""]:
            names_in_every_packet(Path(scratch), board)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
