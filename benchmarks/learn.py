"""Cost, accuracy and speed of `train` and `predict`.

python -m benchmarks.learn                  2.5 M synthetic flows: training time, memory, prediction rate
python -m benchmarks.learn --unsw PATH      the 82,332-row file of UNSW-NB15: the cost paper, and our default
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.synthetic_flows import write_flows
from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm

SEEDS = "42,0,7,13,99"
# Five-seed mean test costs from an independent run of the cost paper's method on the same file.
FOREST_AT_HALF, BOOSTER_AT_HALF, GLOBAL, PER_CLASS = 2595, 2529, 1212, 1220


def train(source: Path, out: Path, *options: str) -> tuple[Run, dict]:
    timing = run([*FLOWLAB, "train", source, "--out", out, "--force", *options])
    return timing, json.loads((out / "metrics.json").read_bytes())


def unsw(board: Scoreboard, source: Path, work: Path) -> None:
    _, forest = train(source, work / "forest", "--recipe", "cost", "--models", "random-forest")
    slow, booster = train(source, work / "booster", "--recipe", "cost", "--models", "xgboost")
    paper_seconds = booster["summary"]["xgboost"]["seconds"]["mean"]
    forest, booster = forest["summary"]["random-forest"]["paper"], booster["summary"]["xgboost"]["paper"]
    for name, outcome, expected in (
        ("Random Forest at 0.5", forest["fixed"], FOREST_AT_HALF),
        ("XGBoost at 0.5", booster["fixed"], BOOSTER_AT_HALF),
        ("XGBoost, global threshold", booster["global"], GLOBAL),
        ("XGBoost, per-class thresholds", booster["per_class"], PER_CLASS),
    ):
        board.note(name, outcome["cost"]["mean"], "cost")
        board.at_most(
            f"  distance from {expected:,}", 100 * abs(outcome["cost"]["mean"] / expected - 1), 5, "%"
        )

    quick, ours = train(source, work / "default", "--split", "random", "--seeds", SEEDS)
    cost = ours["summary"]["xgboost"]["test"]["detection"]["cost"]["mean"]
    best = min(
        GLOBAL,
        *(each["cost"]["mean"] for each in (forest["global"], booster["global"], booster["per_class"])),
    )
    board.at_most("Default recipe on the same splits", cost, best, "cost")
    board.note("  below the paper's best (the aim is 10%)", 100 * (1 - cost / best), "%")
    seconds = ours["summary"]["xgboost"]["seconds"]["mean"]
    board.note("Fitting the paper's XGBoost", paper_seconds, "s")
    board.note("Fitting the default recipe's sieve, gate and namer", seconds, "s")
    board.at_least("  faster", paper_seconds / seconds, 5, "x")
    board.note("  faster as whole five-seed commands", slow.seconds / quick.seconds, "x")
    board.note("  and by their CPU time", slow.cpu_seconds / quick.cpu_seconds, "x")


def scale(board: Scoreboard, flows: int, work: Path) -> None:
    past, today, model, out = (work / name for name in ("past", "today", "model", "alerts.parquet"))
    write_flows(past, flows, attack_share=0.2, seed=1)
    is_attack = write_flows(today, flows, attack_share=0.02, seed=2)
    warm(past.rglob("*.parquet"))
    timing, metrics = train(past, model)
    board.at_most(f"Train on {flows:,} flows", timing.seconds, 300, "s")
    board.note("  CPU time", timing.cpu_seconds, "s")
    board.at_most("  peak memory", timing.peak_mb, 4000, "MB")
    board.at_least("  binary macro-F1", 100 * metrics["test"]["tiers"]["binary"]["macro_f1"], 99, "%")
    board.note("Tune its thresholds again", run([*FLOWLAB, "thresholds", model, "--dry-run"]).seconds, "s")

    timing = measure(
        [*FLOWLAB, "predict", model, today, "--out", out, "--force"],
        repeats=1,
        before=lambda: warm(today.rglob("*.parquet")),
    )
    board.at_least("Predict, 98% benign", flows / timing.seconds, 300_000, "flows/s")
    board.note("  CPU time", timing.cpu_seconds, "s")
    right = np.mean(pq.read_table(out)["alert"].to_numpy() == is_attack)
    board.at_least("  rightly alerted or quiet", 100 * right, 99, "%")
    run([*FLOWLAB, "thresholds", model, "--max-false-alarms", 0.005])
    timing = run([*FLOWLAB, "predict", model, today, "--out", out, "--force"])
    board.at_least("Predict, with a false-alarm budget", flows / timing.seconds, 300_000, "flows/s")
    board.note("  CPU time", timing.cpu_seconds, "s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--unsw", type=Path, metavar="PATH")
    parser.add_argument("--flows", type=int, default=2_500_000, help="how many synthetic flows")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the data and the models here")
    arguments, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.keep or Path(scratch)
        if arguments.unsw:
            unsw(board, arguments.unsw, work)
        else:
            scale(board, arguments.flows, work)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
