"""How well the audit finds wrong labels with no pack: python -m benchmarks.wrong_labels SOURCE [--seeds N]

One label in a hundred is changed at random, in several ways. Labels that were wrong before count against
the precision. Choose the audit's limits with --half tuning, and give figures from --half reported.
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

import flowlab
from flowlab.schema.classes import is_benign
from flowlab.sources.flow_source import Sources

Flip = Callable[[np.ndarray, str, np.random.Generator], str]


def to_any_class(labels: np.ndarray, label: str, rng: np.random.Generator) -> str:
    return rng.choice([each for each in pd.unique(labels) if each != label])


def to_another_flows_class(labels: np.ndarray, label: str, rng: np.random.Generator) -> str:
    return rng.choice(labels[labels != label])


def between_benign_and_attack(labels: np.ndarray, label: str, rng: np.random.Generator) -> str:
    benign = next(filter(is_benign, pd.unique(labels)))
    return to_another_flows_class(labels, label, rng) if label == benign else benign


FLIPS = (to_any_class, to_another_flows_class, between_benign_and_attack)


def flagged_rows(flows: pd.DataFrame) -> set[int]:
    """Counted from 0."""
    return {row - 1 for row in flowlab.audit(flows, rules="none").suspects["row"].to_pylist()}


def recall_and_precision(flows: pd.DataFrame, flip: Flip, seed: int) -> tuple[float, float]:
    rng, labels = np.random.default_rng(seed), flows.label.to_numpy(object)
    rows, flipped = rng.choice(len(flows), len(flows) // 100, replace=False), labels.copy()
    flipped[rows] = [flip(labels, label, rng) for label in labels[rows]]
    flagged = flagged_rows(flows.assign(label=flipped))
    found = len(flagged.intersection(rows))
    return found / len(rows), found / max(len(flagged), 1)


def labelled_flows(source: Sources) -> pd.DataFrame:
    """Without the columns that would give a changed label away."""
    flows = flowlab.read(source).to_pandas().dropna(subset="label")
    return flows.drop(columns=["is_attack", "family", "rule"], errors="ignore").reset_index(drop=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--half", choices=["tuning", "reported"], help="By default, all rows.")
    options = parser.parse_args()
    flows = labelled_flows(options.source)
    if options.half:
        is_tuning = np.random.default_rng(0).random(len(flows)) < 0.5
        flows = flows[is_tuning if options.half == "tuning" else ~is_tuning].reset_index(drop=True)
    flagged = len(flagged_rows(flows))
    print(f"untouched: {flagged:,} of {len(flows):,} flagged ({flagged / len(flows):.3%})")
    for flip in FLIPS:
        recalls, precisions = zip(
            *(recall_and_precision(flows, flip, seed) for seed in range(options.seeds)), strict=True
        )
        print(
            f"{flip.__name__.replace('_', ' ')}: {min(recalls):.1%} to {max(recalls):.1%} found, "
            f"{min(precisions):.1%} to {max(precisions):.1%} of the flagged were changed"
        )


if __name__ == "__main__":
    main()
