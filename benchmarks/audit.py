"""`flowlab audit` on synthetic flows with all 71 features: python -m benchmarks.audit [--flows N]

The flows are those of `benchmarks.label`, labelled by the default pack. They are audited against that pack,
and against the official schedule, which disagrees on every attack and needs the search for causes.
Last comes a CSV with the header of the improved CIC-IDS2017, as `benchmarks.sources` writes it.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.label import write_dataset
from benchmarks.sources import published_rows, write_published
from benchmarks.timing import FLOWLAB, Run, Scoreboard, measure, run, warm
from flowlab.schema.columns import FEATURE_NAMES

OFFICIAL = "cicids2017-official"


def labelled_dataset(folder: Path, count: int) -> int:
    """Returns how many flows are attacks."""
    attacks = write_dataset(folder.with_suffix(".unlabelled"), count)
    run([*FLOWLAB, "label", folder.with_suffix(".unlabelled"), "--rules", "cicids2017", "--out", folder])
    warm((folder / "flows").iterdir())
    return attacks


def audit(dataset: Path, rules: str, repeats: int) -> tuple[Run, dict]:
    out = dataset.with_suffix(".audit")
    timed = measure([*FLOWLAB, "audit", dataset, "--rules", rules, "--out", out, "--force"], repeats=repeats)
    return timed, json.loads((out / "audit.json").read_bytes())


def score_csv(board: Scoreboard, path: Path, count: int) -> None:
    rows = published_rows(count // 10)
    write_published(path, rows, copies=1)
    audit(path, "cicids2017", 1)  # compiles the kernels
    write_published(path, rows, copies=10)
    timed, found = audit(path, "cicids2017", 1)
    board.at_most(f"audit {count:,} rows of CSV", timed.seconds, 15, "s")
    board.note("  processor time", timed.cpu_seconds, "s")
    board.at_most("  peak memory", timed.peak_mb, 2000, "MB")
    copies = next(each["flows"] for each in found["findings"] if each["check"] == "duplicate-rows")
    board.exactly("  copies found", copies, count // 10 * 9)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=int, default=3_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options, board = parser.parse_args(), Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        labelled_dataset(small, options.flows // 10)
        attacks = labelled_dataset(large, options.flows)
        audit(small, OFFICIAL, 1)  # compiles the kernels
        tenth, _ = audit(small, OFFICIAL, options.repeats)
        for rules, disagreements in (("cicids2017", 0), (OFFICIAL, attacks)):
            timed, found = audit(large, rules, options.repeats)
            board.at_most(f"audit {options.flows:,} flows, {rules}", timed.seconds, 15, "s")
            board.note("  processor time", timed.cpu_seconds, "s")
            board.at_most("  peak memory", timed.peak_mb, 2000, "MB")
            board.exactly("  features examined", found["features"], len(FEATURE_NAMES))
            board.exactly("  disagreements", found["outcomes"]["disagree"], disagreements)
            blames_nat = any(each["check"] == "rule-nat" for each in found["findings"])
            board.exactly("  findings that blame NAT", int(blames_nat), int(rules == OFFICIAL))
        board.note(f"audit {options.flows // 10:,} flows, {OFFICIAL}", tenth.seconds, "s")
        board.at_most("ten times the flows takes", timed.seconds / tenth.seconds, 12, "times")
        score_csv(board, Path(scratch, "flows.csv"), options.flows)
    return board.exit_code


if __name__ == "__main__":
    sys.exit(main())
