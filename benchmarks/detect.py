"""How the default detector does on new traffic and on attacks that it never saw.

python -m benchmarks.detect SOURCE                      each family left out in turn, and the fine macro-F1
python -m benchmarks.detect SOURCE --everyday CAPTURES  also half as benign traffic, tried on the rest

python -m benchmarks.detect SOURCE --everyday CAPTURES --attacks CAPTURES --busy CAPTURE...
    also other labs' attacks, named scan-*, flood-* and guessing-*; and benign captures that look like
    attacks, of which the earlier half is given as benign and the later half is tried

The targets are for a sample of the improved CIC-IDS2017. For other data, add --compare: it leaves each
family out with and without the search for unseen attacks.
"""

import argparse
import json
import logging
import sys
import tempfile
from pathlib import Path

import dpkt
import numpy as np
import pandas as pd

import flowlab
from benchmarks.timing import Scoreboard

CHECKS = ("names", "everyday", "busy", "unseen")
ATTACK_TARGETS = {"scan": 90, "flood": 90, "guessing": 70}  # slow attacks have "slow" in their name, and none


def names(board: Scoreboard, source: pd.DataFrame, seeds: list[int], work: Path) -> None:
    metrics = flowlab.train(source, work / "model", seeds=seeds, force=True)
    score = metrics["summary"]["xgboost"]["test"]["tiers"]["fine"]["macro_f1"]
    board.at_least("Fine macro-F1, with an unnamed alert as wrong", 100 * score["mean"], 97, "%")
    board.note("  standard deviation", 100 * score["std"], "%")


def everyday(
    board: Scoreboard, source: pd.DataFrame, seeds: list[int], work: Path, folder: Path, attacks: Path | None
) -> None:
    """Each seed deals the captures anew."""
    captures, alerting, detected = sorted(folder.iterdir()), [], []
    abroad = []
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
        abroad += [tried(work, capture) for capture in sorted(attacks.iterdir())] if attacks else []
    if abroad:
        other_labs(board, pd.DataFrame(abroad))
    board.at_most("Flows of the other captures that alert", np.mean(alerting), 1, "%")
    board.at_least("Test attacks that alert", np.mean(detected), 99.5, "%")


def tried(work: Path, capture: Path) -> dict[str, object]:
    counts = flowlab.predict(work / "model", capture, work / "events.json", force=True)
    events = map(json.loads, (work / "events.json").read_bytes().splitlines())
    closed = [each["incident"] for each in events if each.get("incident", {}).get("state") == "close"]
    return {
        "capture": capture.stem,
        "alerts": 100 * counts["alerts"] / counts["flows"],
        "incidents": len(closed),
        "family": max(closed, key=lambda each: each["alerts"])["family"] if closed else None,
    }


def other_labs(board: Scoreboard, tries: pd.DataFrame) -> None:
    table = tries.groupby("capture").agg(
        alerts=("alerts", "mean"),
        fewest_incidents=("incidents", "min"),
        most_incidents=("incidents", "max"),
        families=("family", set),
    )
    print(table.round(1).to_string())
    fast = table[~table.index.str.contains("slow")]
    for kind, target in ATTACK_TARGETS.items():
        alerts = fast["alerts"][fast.index.str.startswith(kind)]
        board.at_least(f"Other labs' {kind} flows that alert, by capture", alerts.mean(), target, "%")
    board.at_least("  captures that open an incident", 100 * (fast["fewest_incidents"] > 0).mean(), 100, "%")


def busy(
    board: Scoreboard, source: pd.DataFrame, seeds: list[int], work: Path, usual: Path, captures: list[Path]
) -> None:
    """One model a seed, which is given the everyday traffic and all the earlier halves."""
    halves = [in_halves(capture, work) for capture in captures]
    alerting = np.zeros((len(seeds), len(captures)))
    for row, seed in enumerate(seeds):
        given = [usual, *(earlier for earlier, _ in halves)]
        flowlab.train(
            source, work / "model", seeds=[seed], benign_traffic=given, max_false_alarms=0.005, force=True
        )
        alerting[row] = [tried(work, later)["alerts"] for _, later in halves]
        print(f"Seed {seed}: {alerting[row].round(2)}")
    for capture, shares in zip(captures, alerting.T, strict=True):
        board.at_most(f"Flows of the later half of {capture.name} that alert", shares.mean(), 1, "%")


def in_halves(capture: Path, work: Path) -> tuple[Path, Path]:
    """Cut where half of its flows have begun."""
    middle = flowlab.read(capture, columns="start_time", rules="none", to="pandas")["start_time"].median()
    paths = work / f"earlier-{capture.stem}.pcap", work / f"later-{capture.stem}.pcap"
    with capture.open("rb") as file, paths[0].open("wb") as earlier, paths[1].open("wb") as later:
        reader = dpkt.pcap.UniversalReader(file)
        writers = [dpkt.pcap.Writer(half, 2**16, reader.datalink()) for half in (earlier, later)]
        for time, frame in reader:
            writers[int(time >= middle.timestamp())].writepkt(frame, time)
    return paths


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
        board.at_least("Mean detection of a left-out family", 100 * detected, 80, "%")
        return
    (work / "known.yaml").write_text("novelty: false")
    board.note("Mean detection of a left-out family", 100 * detected, "%")
    without = left_out(source, seeds, work, work / "known.yaml").loc["mean", "detected"]
    board.note("  with novelty: false", 100 * without, "%")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--everyday", type=Path, metavar="CAPTURES", help="a folder of benign captures")
    parser.add_argument("--attacks", type=Path, metavar="CAPTURES", help="a folder of other labs' attacks")
    parser.add_argument("--busy", type=Path, nargs="+", metavar="CAPTURE", help="benign, but like attacks")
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
            everyday(*common, arguments.everyday, arguments.attacks)
        if "busy" in arguments.only and arguments.everyday and arguments.busy:
            busy(*common, arguments.everyday, arguments.busy)
        if "unseen" in arguments.only:
            unseen(*common, arguments.compare)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
