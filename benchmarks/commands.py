"""Time the commands and their Python functions, on a small synthetic capture and on one ten times its size.

The capture has a shape of its own, which no tuning has looked at.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.captures.workloads import Capture, capture
from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm
from flowlab import FEATURE_SETS


class Job(NamedTuple):
    command: str
    inputs: tuple[str, ...]
    options: dict[str, object]
    result: str  # of the function, in Python; must equal `wanted`
    wanted: object

    @property
    def title(self) -> str:
        return f"{self.command} {self.options.get('features', '')}".strip()

    def in_the_shell(self) -> list[object]:
        options = ((f"--{name.replace('_', '-')}", value) for name, value in self.options.items())
        words = (word for pair in options for word in pair if word is not True)
        return [*FLOWLAB, self.command, *self.inputs, *words]

    def in_python(self) -> list[object]:
        call = f"flowlab.{self.command}(*{self.inputs!r}, **{self.options!r})"
        return [sys.executable, "-c", f"import flowlab; r = {call}; print({self.result})"]


def jobs(source: Capture, folder: Path) -> list[Job]:
    """In an order in which each finds its input."""
    flows, attacks, path = source.counts.flows, source.counts.attack_flows, str(source.path)
    built, other, model = (str(folder / name) for name in ("build", "label", "train"))

    def job(command: str, inputs: tuple[str, ...], result: str, wanted: object, **options: object) -> Job:
        out = str(folder / command) + {"export": ".csv", "predict": ".parquet", "extract": ".pcapng"}.get(
            command, ""
        )
        return Job(command, inputs, {**options, "out": out, "force": True}, result, wanted)

    return [
        *(job("build", (path,), "r['flows']", flows, features=name) for name in FEATURE_SETS),
        job("build", (path,), "r['flows']", flows),
        job("label", (built,), "r['flows']", flows, rules="cicids2017-lycos"),
        job("audit", (built,), "r.flows", flows),
        job("diff", (built, other), "r.new.rows", flows),
        Job("explain", (built, "0"), {}, "r.label", "BENIGN"),
        job("extract", (built,), "r['flows']", attacks, pcap_dir=path, label="DoS Hulk"),
        job("export", (built,), "r['flows']", flows),
        Job("verify", (built,), {"pcap_dir": path}, "r['ok']", True),
        job("train", (built,), "r['test']['detection']['recall'] > 0.9", True),
        job("predict", (model, built), "r['flows']", flows),
    ]


def time_both_ways(job: Job, source: Capture, repeats: int) -> tuple[Run, Run]:
    shell, python = (
        measure(command, repeats=repeats, before=lambda: warm(source.files))
        for command in (job.in_the_shell(), job.in_python())
    )
    if python.stdout.strip() != str(job.wanted):
        sys.exit(f"flowlab.{job.command} gave {job.result} = {python.stdout.strip()}, not {job.wanted}.")
    return shell, python


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--work", type=Path, help="keep the captures here for the next run")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        sources = [capture("campus.pcapng", options.work or Path(scratch), scale) for scale in (0.1, 1)]
        lists = [jobs(source, Path(scratch, str(source.counts.flows))) for source in sources]
        for pair in zip(*lists, strict=True):
            run(pair[0].in_python())  # compiles, if need be
            small, large = (
                time_both_ways(*each, options.repeats) for each in zip(pair, sources, strict=True)
            )
            for source, (shell, python) in zip(sources, (small, large), strict=True):
                details = f"s       {python.seconds:.2f} s from Python, {shell.peak_mb:,.0f} MB"
                board.note(f"{pair[0].title}, {source.counts.flows:,} flows", shell.seconds, details)
            board.at_most("  ten times the input", large[0].seconds / small[0].seconds, 12, "x")
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
