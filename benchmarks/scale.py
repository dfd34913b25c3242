"""Time and peak memory of the commands on a very large dataset and CSV, and on a tenth of each.

python -m benchmarks.scale --work DIR [--flows 6e7] [--csv-rows 1e7] [--only label diff] [--on csv]

The flows are synthetic. A million take 260 MB as a dataset and 450 MB as CSV. The inputs stay in DIR for the
next run, and each output is removed once it is checked.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.timing import FLOWLAB, Run, Scoreboard, run

EXTREMES = Path(__file__).parent / "extremes.py"
FLOWS_A_SECOND = 700
PACK = "covers: always\nrules:\n- {id: scan, label: Scan, dst: 203.0.113.7}\n"
STREAM = "import sys, flowlab; print(sum(map(len, flowlab.read(sys.argv[1], to='batches'))))"
MEMORY_MB = {"train": 4000}  # and 2000 for the others
SECONDS_AT_60_M = {"audit": 120, "train": 600}  # on 2 cores
GROWTH = 13  # for ten times the flows; a sort grows a little faster than its input


class Inputs:
    """Each is made when it is first needed."""

    def __init__(self, work: Path) -> None:
        work.mkdir(parents=True, exist_ok=True)
        self.work, self.pack, self.other_pack = work, work / "many.yaml", work / "renamed.yaml"
        self.pack.write_text(PACK)
        self.other_pack.write_text(PACK.replace("Scan", "Brute Force"))

    def dataset(self, flows: int) -> Path:
        if not (path := self.work / f"many-{flows}").exists():
            generate = [sys.executable, EXTREMES, "many", str(flows), str(flows / FLOWS_A_SECOND)]
            with subprocess.Popen(generate, stdout=subprocess.PIPE) as packets:
                build = [*FLOWLAB, "build", "-", "--rules", self.pack, "--out", path]
                subprocess.run(build, stdin=packets.stdout, stdout=subprocess.DEVNULL, check=True)
        return path

    def csv(self, flows: int) -> Path:
        return self._made(f"many-{flows}.csv", "export", self.dataset(flows))

    def relabelled(self, flows: int) -> Path:
        return self._made(f"renamed-{flows}", "label", self.dataset(flows), "--rules", self.other_pack)

    def model(self) -> Path:
        return self._made("model", "train", self.dataset(100_000))

    def _made(self, name: str, *command: object) -> Path:
        if not (path := self.work / name).exists():
            run([*FLOWLAB, *command, "--out", path])
        return path


class Case:
    """One source at one size. Each method runs a command, and checks that it dealt with every flow."""

    def __init__(self, inputs: Inputs, kind: str, flows: int) -> None:
        self.inputs, self.out = inputs, inputs.work / "out"
        self.source, self.size = getattr(inputs, kind)(flows), flows
        self.manifest = json.loads((inputs.dataset(flows) / "manifest.json").read_bytes())
        self.flows = self.manifest["flows"]

    def read(self) -> Run:
        done = run([sys.executable, "-c", STREAM, self.source])
        return _checked(done, int(done.stdout) == self.flows)

    def label(self) -> Run:
        done = self._run("label", self.source, "--rules", self.inputs.pack, "--out", self.out)
        return _checked(done, self._result("manifest.json")["labels"] == self.manifest["labels"])

    def combine(self) -> Run:
        other = (self.inputs.dataset if self.source.is_dir() else self.inputs.csv)(12_345)
        done = self._run("combine", self.source, other, "--out", self.out)
        first, _ = self._result("manifest.json")["origins"]
        run([*FLOWLAB, "verify", self.out])
        return _checked(done, first["flows"] == self.flows)

    def audit(self) -> Run:
        done = self._run("audit", self.source, "--rules", self.inputs.pack, "--out", self.out)
        return _checked(done, self._result("audit.json")["outcomes"]["agree"] == self.flows)

    def diff(self) -> Run:
        done = self._run("diff", self.source, self.inputs.relabelled(self.size), "--out", self.out)
        found = self._result("diff.json")
        counts = found["boundaries"]["same"]["new"], found["changes"]["label_changed"]["new"]
        return _checked(done, counts == (self.flows, self.manifest["labels"]["Scan"]))

    def explain(self) -> Run:
        last_part = self.inputs.dataset(self.size) / "flows" / self.manifest["parts"][-1]["name"]
        flow = pq.read_table(last_part, columns=["flow_id", "label"]).to_pylist()[-1]
        done = self._run("explain", self.source, flow["flow_id"], "--rules", self.inputs.pack)
        return _checked(done, f"Label: {flow['label']}" in done.stdout)

    def evaluate(self) -> Run:
        done = self._run("evaluate", self.inputs.model(), self.source, "--out", self.out)
        counts = re.findall(r"^([\d,]+) flows(?::| are left out)", done.stdout, re.MULTILINE)
        return _checked(done, sum(int(count.replace(",", "")) for count in counts) == self.flows)

    def predict(self) -> Run:
        scores = self.out / "scores.parquet"
        done = self._run("predict", self.inputs.model(), self.source, "--out", scores)
        return _checked(done, f"{self.flows:,}" in done.stdout)

    def export(self) -> Run:
        done = self._run("export", self.source, "--out", self.out / "flows.csv.zst")
        return _checked(done, f"Wrote {self.flows:,} flows" in done.stdout)

    def train(self) -> Run:
        done = self._run("train", self.source, "--out", self.out)
        return _checked(done, self._result("metrics.json")["test"]["detection"]["recall"] > 0.9)

    def _run(self, *arguments: object) -> Run:
        shutil.rmtree(self.out, ignore_errors=True)
        return run([*FLOWLAB, *arguments])

    def _result(self, name: str) -> dict:
        return json.loads((self.out / name).read_bytes())


COMMANDS: dict[str, Callable[[Case], Run]] = {
    each.__name__: each
    for each in (
        Case.read,
        Case.label,
        Case.combine,
        Case.audit,
        Case.diff,
        Case.explain,
        Case.evaluate,
        Case.predict,
        Case.export,
        Case.train,
    )
}


def _checked(done: Run, is_right: bool) -> Run:
    if not is_right:
        sys.exit(f"The result is not what the synthetic flows should give:\n{done.stdout}{done.stderr}")
    return done


def score(board: Scoreboard, name: str, kind: str, tenth: Case, whole: Case) -> None:
    small, large = COMMANDS[name](tenth), COMMANDS[name](whole)
    shutil.rmtree(whole.out, ignore_errors=True)
    title = f"{name}, {kind} of {whole.flows:,} flows"
    if name in SECONDS_AT_60_M and kind == "dataset" and whole.size == 60_000_000:
        board.at_most(title, large.seconds, SECONDS_AT_60_M[name], "s")
    else:
        board.note(title, large.seconds, "s")
    board.note("  processor time", large.cpu_seconds, "s")
    board.at_most("  peak memory", large.peak_mb, MEMORY_MB.get(name, 2000), "MB")
    board.at_most("  processor time against a tenth", large.cpu_seconds / small.cpu_seconds, GROWTH, "x")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, required=True, help="where the inputs are kept")
    parser.add_argument("--flows", type=float, default=6e7, help="in the dataset (default: 6e7)")
    parser.add_argument("--csv-rows", type=float, default=1e7, help="in the CSV (default: 1e7)")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--on", nargs="+", choices=["dataset", "csv"], default=["dataset", "csv"])
    options = parser.parse_args()
    inputs, board = Inputs(options.work), Scoreboard()
    for kind in options.on:
        flows = int(options.flows if kind == "dataset" else options.csv_rows)
        tenth, whole = Case(inputs, kind, flows // 10), Case(inputs, kind, flows)
        for name in options.only:
            score(board, name, kind, tenth, whole)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
