"""The model folder. Nothing in it is a pickle, and what is loaded is checked."""

import json
import math
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.version import __version__
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.models.classifier import Classifier
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.models.scores import Scored, Scores
from flowlab.learn.models.sieve import Sieve
from flowlab.learn.scoring.drift import drift, populations
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import ANY_CLASS, GLOBAL, PER_CLASS, Policy

FORMAT_VERSION = 1
MODEL, METRICS, RECIPE, REPORT = "model.json", "metrics.json", "recipe.yaml", "report.html"
WEIGHTS, HELD_OUT = "weights", "held-out"

_SECTIONS = (
    "recipe",
    "data",
    "model",
    "tuning",
    "test",
    "importance",
    "ablation",
    "summary",
    "failures",
    "runs",
)
_LIBRARIES = ("numpy", "scikit-learn", "skops", "xgboost", "xgboost-cpu", "lightgbm", "catboost", "torch")


def write_json(path: Path, contents: dict[str, Any]) -> None:
    path.write_bytes(json.dumps(contents, indent=1, allow_nan=False).encode() + b"\n")


def save_model(folder: Path, model: Model, held_out: HeldOut) -> None:
    detector, sieve, weights = model.detector, model.detector.sieve, folder / WEIGHTS
    weights.mkdir()
    (folder / HELD_OUT).mkdir()
    for part, flows in held_out._asdict().items():
        np.savez(
            folder / HELD_OUT / f"{part}.npz", truth=flows.truth, groups=flows.groups, **vars(flows.scores)
        )
    installed = {each.name: each.version for name in _LIBRARIES for each in distributions(name=name)}
    description = {
        "format_version": FORMAT_VERSION,
        "versions": {"flowlab": __version__, "python": platform.python_version(), **installed},
        **_thresholds(model),
        "min_confidence": model.min_confidence,
        "meaning": asdict(model.meaning),
        "benign": model.benign,
        "attempted_apart": model.attempted_apart,
        "classes": dict(zip(model.classes.names, model.classes.families, strict=True)),
        "sieve": sieve and {**sieve.classifier.save(weights, "sieve"), "cutoff": sieve.cutoff},
        "gate": detector.gate and detector.gate.save(weights, "gate"),
        "namer": detector.namer.save(weights, "namer"),
        "xxh3_128": {path.name: _digest(path) for path in sorted(weights.iterdir())},
        "encoder": asdict(detector.encoder),
        "profiles": model.profiles,
    }
    write_json(folder / MODEL, description)


def retuned_description(folder: Path, model: Model) -> dict[str, Any]:
    """The folder's model.json, with this model's thresholds and costs."""
    return _description(folder) | _thresholds(model)


def load_model(folder: Path) -> Model:
    stored = _description(folder)
    with _reading(folder / MODEL):
        classes = Classes(tuple(stored["classes"]), tuple(stored["classes"].values()))
        model = Model(
            detector=_load_detector(folder / WEIGHTS, stored, classes),
            policy=_policy(stored["policy"], classes),
            costs=Costs(**stored["costs"]),
            min_confidence=float(stored["min_confidence"]),
            meaning=Meaning(**stored["meaning"]),
            benign=tuple(map(str, stored["benign"])),
            attempted_apart=bool(stored["attempted_apart"]),
            profiles=stored["profiles"],
        )
        _try_out(model)
    return model


def load_held_out(folder: Path, classes: Classes) -> HeldOut:
    return HeldOut(*(_load_scored(folder / HELD_OUT / f"{part}.npz", classes) for part in HeldOut._fields))


def load_metrics(folder: Path) -> dict[str, Any]:
    with _reading(folder / METRICS):
        stored = json.loads((folder / METRICS).read_bytes())
        return {section: stored[section] for section in _SECTIONS}


def _thresholds(model: Model) -> dict[str, Any]:
    return {"policy": asdict(model.policy), "costs": asdict(model.costs)}


def _description(folder: Path) -> dict[str, Any]:
    if not (folder / MODEL).is_file():
        raise FlowlabError(f"{folder} is not a model: it has no {MODEL}. `flowlab train` makes one.")
    with _reading(folder / MODEL):
        stored: dict[str, Any] = json.loads((folder / MODEL).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise FlowlabError(
                f"{folder} has model format version {stored['format_version']}, and this flowlab reads up "
                f"to {FORMAT_VERSION}. Upgrade flowlab."
            )
    return stored


def _load_detector(weights: Path, stored: dict[str, Any], classes: Classes) -> Detector:
    """The libraries' parsers are not built for damaged files, so compare checksums first."""
    for name, digest in stored["xxh3_128"].items():
        with _reading(path := weights / Path(name).name):
            if _digest(path) != digest:
                raise ValueError("its checksum differs")
    if stored["namer"]["width"] != len(classes) or any(
        stored[role] and stored[role]["width"] != 2 for role in ("sieve", "gate")
    ):
        raise ValueError("the classifiers do not fit the classes")
    if not stored["gate"] and 0 not in stored["namer"]["targets"]:
        raise ValueError("no classifier knows benign flows")
    with _reading(weights):
        gate = Classifier.load(weights, "gate", stored["gate"]) if stored["gate"] else None
        namer = Classifier.load(weights, "namer", stored["namer"])
        entry = stored["sieve"]
        sieve = Sieve(Classifier.load(weights, "sieve", entry), float(entry["cutoff"])) if entry else None
    return Detector(classes, Encoder(**stored["encoder"]), gate, namer, sieve)


def _policy(stored: dict[str, Any], classes: Classes) -> Policy:
    policy = Policy(stored["kind"], tuple(map(float, stored["thresholds"])))
    counts = {GLOBAL: 1, PER_CLASS: len(classes.attacks), ANY_CLASS: len(classes.attacks)}
    if len(policy.thresholds) != counts[policy.kind] or not all(map(math.isfinite, policy.thresholds)):
        raise ValueError("the thresholds do not fit the classes")
    return policy


def _try_out(model: Model) -> None:
    """Parts that do not fit each other fail here, and not halfway through a prediction."""
    encoder = model.detector.encoder
    zeros = np.zeros((len(encoder.features), 1), np.float32)
    matrix, rows = Matrix(encoder.features, zeros, {name: [""] for name in encoder.words}), np.arange(1)
    for detector in (model.detector, replace(model.detector, sieve=None)):
        detector.score(matrix, rows)
    for name in populations(rows, rows):
        drift(model.profiles[name], matrix, rows)


def _load_scored(path: Path, classes: Classes) -> Scored:
    with _reading(path), np.load(path, allow_pickle=False) as stored:
        scores = Scores(stored["attack"], stored["given_attack"], stored["route"])
        flows = Scored(scores, stored["truth"], stored["groups"])
        if scores.given_attack.shape != (len(flows.truth), len(classes.attacks)):
            raise ValueError("the scores do not fit the classes")
        if not (
            scores.attack.shape == scores.route.shape == flows.groups.shape == flows.truth.shape
            and np.isin(flows.truth, range(len(classes))).all()
            and np.isin(scores.route, range(1, len(classes))).all()
        ):
            raise ValueError("the scores do not fit their flows")
    return flows


def _digest(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FlowlabError:
        raise
    except Exception as error:  # each library has its own
        reason = f"no entry {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
        raise FlowlabError(
            f"{path} is missing or damaged ({reason}). Copy the model again, or train it again."
        ) from error
