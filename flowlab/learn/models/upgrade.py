"""What earlier releases stored of a model, in today's format. Nothing else knows how they differed."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.learn.thresholds.tuning import VALIDATION_ROWS
from flowlab.tables.formats import CICDDOS2019, CICIDS2017, FLOWLAB, FORMATS

Stored = dict[str, Any]

# XGBoost 3.1 began to save its starting score as a list. Earlier versions take that for 0.5, without a word.
_LISTS_ITS_START = (3, 1)

# What the sections of format 1's metrics.json lack. Each is known by two of its keys.
_LACKED: dict[tuple[str, str], Stored] = {
    ("screened_columns", "left_out"): {"columns": {}, "labels": {}, "sampled": {}, "unfair": []},
    ("missed", "false_alarm_rate"): {"recall_interval": None, "false_alarm_interval": None},
    ("macro_f1", "confusion"): {"unnamed": []},
    ("named_share", "named_accuracy"): {"macro_f1_of_likeliest_class": None},
    ("few_flows", "unscored"): {"precision": [], "rankings": {}, "unseen_classes": {}},
    ("elkan", "curve"): {"tuned_on": VALIDATION_ROWS, "search": "exact", "suspicion": None},
}


def upgraded(stored: Stored, folder: Path) -> Stored:
    """The entries of model.json."""
    if stored["format_version"] == 1:
        stored = from_format_1(stored, folder)
    if stored["format_version"] == 2:
        stored = from_format_2(stored, folder)
    return stored


def from_format_1(stored: Stored, folder: Path) -> Stored:
    """Release 0.1.0. It kept no answers to check a library by, so only the one known fault is ruled out."""
    saved_by = [_minor(version) for name, version in stored["versions"].items() if name.startswith("xgboost")]
    if any(name.endswith(".ubj") for name in stored["xxh3_128"]) and find_spec("xgboost"):
        import xgboost

        if _minor(xgboost.__version__) < _LISTS_ITS_START <= max(saved_by, default=()):
            raise other_libraries(folder, stored["versions"])
    meaning = stored["meaning"] | {"knew_few_meters": True}
    return stored | {"format_version": 2, "meaning": meaning, "novelty": False, "remembers_rows": False}


def from_format_2(stored: Stored, folder: Path) -> Stored:
    """Release 0.2.0. Its sketches are today's, and its weights' files too."""
    meaning, sketcher = stored["meaning"], None
    if meaning["knew_few_meters"]:  # it was trained by 0.1.0, which told fewer meters apart
        since = {
            "unknown": [each.meter for each in FORMATS if each.meter != FLOWLAB.meter],
            CICIDS2017.meter: [CICDDOS2019.meter],
        }
        meaning = meaning | {"other_meters": since.get(meaning["meter"], [])}
    if stored["remembers_rows"]:
        with np.load(folder / "held-out/sketches.npz", allow_pickle=False) as sketches:
            is_whole = (sketches["decimals"] == 0).tolist()
        sketcher = {"is_whole": dict(zip(stored["encoder"]["features"], is_whole, strict=True))}
    return stored | {
        "stage": None,
        "format_version": 3,
        "meaning": meaning,
        "sketcher": sketcher,
        "label_map": {},
    }


def upgraded_metrics(section: Stored) -> Stored:
    """Any object of metrics.json."""
    for keys, lacked in _LACKED.items():
        if section.keys() >= set(keys):
            return section | {name: value for name, value in lacked.items() if name not in section}
    return section


def other_libraries(folder: Path, versions: dict[str, str]) -> FlowlabError:
    used = ", ".join(f"{name} {version}" for name, version in versions.items() if name != "flowlab")
    return FlowlabError(
        f"With the libraries installed here, {folder} would give other probabilities than when it was "
        f"saved. Install the versions that trained it ({used}), or train it again."
    )


def _minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
