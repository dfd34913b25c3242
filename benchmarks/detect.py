"""How the default detector does on new traffic and on attacks that it never saw.

python -m benchmarks.detect SOURCE                      each family left out in turn, and the fine macro-F1
python -m benchmarks.detect SOURCE --everyday CAPTURES  also half as benign traffic, tried on the rest

The targets are for a sample of the improved CIC-IDS2017. For other data, add --compare: it leaves each
family out with and without the search for unseen attacks.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import flowlab
from benchmarks.timing import Scoreboard

CHECKS = ("names", "everyday", "unseen")


def names(board: Scoreboard, source: pd.DataFrame, seeds: list[int], work: Path) -> None:
    metrics = flowlab.train(source, work / "model", seeds=seeds, force=True)
    score = metrics["summary"]["xgboost"]["test"]["tiers"]["fine"]["macro_f1"]
    board.at_least("Fine macro-F1, with an unnamed alert as wrong", 100 * score["mean"], 97, "%")
    board.note("  standard deviation", 100 * score["std"], "%")


def everyday(board: Scoreboard, source: pd.DataFrame, seeds: list[int], work: Path, folder: Path) -> None:
    """Each seed deals the captures anew."""
    captures, alerting, detected = sorted(folder.iterdir()), [], []
    for seed in seeds:
        dealt = [captures[place] for place in np.random.default_rng(seed).permutation(len(captures))]
        given, new = dealt[::2], dealt[1::2]
        metrics = flowlab.train(
            source, work / "model", seeds=[seed], benign_traffic=given, max_false_alarms=0.005, force=True
        )
        counts = flowlab.predict(work / "model", new, work / "alerts.parquet", force=True)
        alerting.append(100 * counts["alerts"] / counts["flows"])
        detected.append(100 * metrics["test"]["detection"]["recall"])
        print(
            f"Seed {seed}: {alerting[-1]:.2f}% of {counts['flows']} new flows, {detected[-1]:.2f}% of attacks"
        )
    board.at_most("Flows of the other captures that alert", np.mean(alerting), 1, "%")
    board.at_least("Test attacks that alert", np.mean(detected), 99.5, "%")


def left_out(source: pd.DataFrame, seeds: list[int], work: Path, recipe: str | Path) -> pd.DataFrame:
    """For each family, the mean over the seeds of its detection, its misnaming and the false alarms."""
    family_of = {}
    for part in flowlab.split(source):
        family_of |= zip(part.flows["label"].astype(str), part.family, strict=True)
    families, rows = source["label"].astype(str).map(family_of), []
    for family in sorted(set(families.dropna()) - {"BENIGN"}):
        for seed in seeds:
            metrics = flowlab.train(
                source[families != family],
                work / "model",
                recipe=recipe,
                seeds=[seed],
                max_false_alarms=0.01,
                force=True,
            )
            flowlab.predict(work / "model", source[families == family], work / "alerts.parquet", force=True)
            said = pd.read_parquet(work / "alerts.parquet")
            rows.append(
                {
                    "family": family,
                    "detected": said["alert"].mean(),
                    "given a known class": (said["alert"] & said["predicted_label"].notna()).mean(),
                    "given a known family": (said["alert"] & (said["predicted_family"] != "UNKNOWN")).mean(),
                    "false alarms": metrics["test"]["detection"]["false_alarm_rate"],
                    "known attacks detected": metrics["test"]["detection"]["recall"],
                }
            )
    table = pd.DataFrame(rows).groupby("family").mean()
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())
    return table


def unseen(board: Scoreboard, source: pd.DataFrame, seeds: list[int], work: Path, compare: bool) -> None:
    detected = left_out(source, seeds, work, "default").loc["mean", "detected"]
    if not compare:
        board.at_least("Mean detection of a left-out family", 100 * detected, 75, "%")
        return
    (work / "known.yaml").write_text("novelty: false")
    board.note("Mean detection of a left-out family", 100 * detected, "%")
    without = left_out(source, seeds, work, work / "known.yaml").loc["mean", "detected"]
    board.note("  with novelty: false", 100 * without, "%")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--everyday", type=Path, metavar="CAPTURES", help="a folder of benign captures")
    parser.add_argument("--label", metavar="COLUMN", help="the column of classes, if not the usual one")
    parser.add_argument("--seeds", type=int, nargs="+", default=[42, 0, 7, 13, 99])
    parser.add_argument("--only", choices=CHECKS, nargs="+", default=CHECKS)
    parser.add_argument("--compare", action="store_true")
    arguments, board = parser.parse_args(), Scoreboard()
    logging.getLogger("flowlab").setLevel(logging.ERROR)
    options = flowlab.ReadOptions(columns={"label": arguments.label} if arguments.label else {})
    source = flowlab.read(arguments.source, to="pandas", options=options)
    with tempfile.TemporaryDirectory() as scratch:
        common = board, source, arguments.seeds, Path(scratch)
        if "names" in arguments.only and not arguments.compare:
            names(*common)
        if "everyday" in arguments.only and arguments.everyday:
            everyday(*common, arguments.everyday)
        if "unseen" in arguments.only:
            unseen(*common, arguments.compare)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
