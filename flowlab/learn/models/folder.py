"""The model folder. Nothing in it is a pickle, and what is loaded is checked.

All that `thresholds` changes of a model's predictions is in model.json, which is replaced in one step.
"""

import json
import math
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import file_hash
from flowlab.base.version import __version__
from flowlab.context.stage import Stage
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.data.seen import NO_SKETCHES, Seen, Sketcher
from flowlab.learn.data.splits import PARTS
from flowlab.learn.models.classifier import Classifier, ClassifierEntry
from flowlab.learn.models.detector import Detector, Sieve
from flowlab.learn.models.learners.task import load_arrays
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.models.novelty import Novelty
from flowlab.learn.models.scores import Scored, Scores
from flowlab.learn.models.upgrade import other_libraries, upgraded, upgraded_metrics
from flowlab.learn.scoring.drift import Drift, Profile
from flowlab.learn.scoring.results import Metrics
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import ANY_CLASS, GLOBAL, PER_CLASS, Policy

FORMAT_VERSION = 3
MODEL, METRICS, RECIPE = "model.json", "metrics.json", "recipe.yaml"
WEIGHTS, HELD_OUT = "weights", "held-out"

_SEEN, _OWN = "sketches.npz", "own-flows.npz"
_SCORED_PARTS = ("validation", "test", "attempted")
_LIBRARIES = ("numpy", "scikit-learn", "skops", "xgboost", "xgboost-cpu", "lightgbm", "catboost", "torch")
_AS_THEY_ARE = [each.name for each in fields(Model) if each.name != "detector"]
_PROBE_ROWS = 24


class _OwnEntry(msgspec.Struct):
    name: str
    classes: dict[str, str]


class _Description(msgspec.Struct):
    """model.json. `upgrade.py` gives earlier formats these fields."""

    format_version: int
    versions: dict[str, str]
    policy: Policy
    costs: Costs
    min_confidence: float
    meaning: Meaning
    benign: tuple[str, ...]
    label_map: dict[str, str]
    attempted_apart: bool
    classes: dict[str, str]  # each one's family
    sieve: ClassifierEntry | None
    gate: ClassifierEntry | None
    namer: ClassifierEntry
    xxh3_128: dict[str, str]
    encoder: Encoder
    profiles: dict[str, Profile]
    novelty: bool
    stage: Stage | None
    sketcher: Sketcher | None  # None if it remembers no rows
    own_flows: _OwnEntry | None = None
    probe: list[float] | None = None  # its answers for some made-up flows


def write_json(path: Path, contents: Mapping[str, Any]) -> None:
    path.write_bytes(json.dumps(contents, indent=1, allow_nan=False).encode() + b"\n")


def save_model(folder: Path, model: Model, held_out: HeldOut) -> None:
    detector, sieve, weights = model.detector, model.detector.sieve, folder / WEIGHTS
    weights.mkdir()
    (folder / HELD_OUT).mkdir()
    for part in _SCORED_PARTS:
        np.savez(folder / HELD_OUT / f"{part}.npz", **_arrays(getattr(held_out, part)))
    np.savez(folder / HELD_OUT / _SEEN, **{part: getattr(held_out.seen, part) for part in PARTS})
    if detector.novelty:
        detector.novelty.save(weights)
    installed = {each.name: each.version for name in _LIBRARIES for each in distributions(name=name)}
    description = _Description(
        format_version=FORMAT_VERSION,
        versions={"flowlab": __version__, "python": platform.python_version(), **installed},
        classes=_families(model.classes),
        sieve=sieve and {**sieve.classifier.save(weights, "sieve"), "cutoff": sieve.cutoff},
        gate=detector.gate.save(weights, "gate") if detector.gate else None,
        namer=detector.namer.save(weights, "namer"),
        xxh3_128={path.name: file_hash(path) for path in sorted(weights.iterdir())},
        encoder=detector.encoder,
        novelty=detector.novelty is not None,
        sketcher=held_out.seen.sketcher,
        **{name: getattr(model, name) for name in _AS_THEY_ARE},
    )
    _save_tuning(folder, description, model, held_out)


def save_retuned(draft: Path, folder: Path, model: Model, held_out: HeldOut) -> None:
    """Write into `draft` the files of `folder` that this model's thresholds and costs change."""
    _save_tuning(draft, _description(folder), model, held_out)


def load_model(folder: Path) -> Model:
    stored = _description(folder)
    with _reading(folder / MODEL):
        classes = _classes(stored.classes)
        detector = _load_detector(folder / WEIGHTS, stored, classes)
        model = Model(detector=detector, **{name: getattr(stored, name) for name in _AS_THEY_ARE})
        _check_policy(model)
        _check_predicts_as_saved(model, stored, folder)
    return model


def load_held_out(folder: Path, classes: Classes) -> HeldOut:
    stored, held_out = _description(folder), folder / HELD_OUT
    validation, test, attempted = (
        _load_scored(held_out / f"{part}.npz", classes, classes) for part in _SCORED_PARTS
    )
    seen, own = Seen(Sketcher({}), NO_SKETCHES, NO_SKETCHES, NO_SKETCHES), None
    if stored.sketcher:
        seen = Seen(stored.sketcher, *_load_integers(held_out / _SEEN, *PARTS))
    if entry := stored.own_flows:
        own = replace(_load_scored(held_out / _OWN, classes, _classes(entry.classes)), name=entry.name)
        seen = seen._replace(own=_load_integers(held_out / _OWN, "seen")[0])
    return HeldOut(validation, test, attempted, seen, own)


def load_metrics(folder: Path) -> Metrics:
    with _reading(folder / METRICS):
        stored = json.loads((folder / METRICS).read_bytes(), object_hook=upgraded_metrics)
        msgspec.convert(stored, Metrics)
    return cast(Metrics, stored)


def probe(model: Model) -> Array:
    """Its answers for made-up flows, with the sieve and without. Parts that do not fit also fail here."""
    matrix, answers = _made_up_flows(model), []
    Drift(model.profiles["benign"]).add(matrix, np.arange(len(matrix)))
    for detector in (model.detector, replace(model.detector, sieve=None)):
        scores = detector.score(matrix)
        answers += [scores.attack, scores.given_attack.max(axis=1)]
    return np.concatenate(answers)


def _save_tuning(folder: Path, description: _Description, model: Model, held_out: HeldOut) -> None:
    own_entry = None
    if (own := held_out.own) is not None:
        (folder / HELD_OUT).mkdir(exist_ok=True)
        np.savez(folder / HELD_OUT / _OWN, seen=held_out.seen.own, **_arrays(own))
        own_entry = _OwnEntry(own.name, _families(own.classes))
    tuned = msgspec.structs.replace(
        description,
        policy=model.policy,
        costs=model.costs,
        stage=model.stage,
        own_flows=own_entry,
        probe=probe(model).tolist(),
    )
    entries = msgspec.to_builtins(tuned, str_keys=True, enc_hook=lambda number: number.item())
    write_json(folder / MODEL, {**entries, "checksum": _checksum(entries)})


def _description(folder: Path) -> _Description:
    if not (folder / MODEL).is_file():
        raise FlowlabError(f"{folder} is not a model: it has no {MODEL}. 'flowlab train' makes one.")
    with _reading(folder / MODEL):
        stored = json.loads((folder / MODEL).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise FlowlabError(
                f"{folder} has model format version {stored['format_version']}, and this flowlab reads up "
                f"to {FORMAT_VERSION}. Upgrade flowlab."
            )
        has_checksum = "checksum" in stored or stored["format_version"] > 1
        if has_checksum and stored.pop("checksum") != _checksum(stored):
            raise ValueError("its checksum differs")
        return msgspec.convert(upgraded(stored, folder), _Description, str_keys=True)


def _checksum(entries: dict[str, Any]) -> str:
    """Of the values, so that other line ends do no harm."""
    return xxhash.xxh3_128_hexdigest(json.dumps(entries).encode())


def _load_detector(weights: Path, stored: _Description, classes: Classes) -> Detector:
    """The libraries' parsers are not built for damaged files, so compare checksums first."""
    for name, digest in stored.xxh3_128.items():
        with _reading(path := weights / Path(name).name):
            if file_hash(path) != digest:
                raise ValueError("its checksum differs")
    if stored.namer["width"] != len(classes) or any(
        entry and entry["width"] != 2 for entry in (stored.sieve, stored.gate)
    ):
        raise ValueError("the classifiers do not fit the classes")
    if not stored.gate and 0 not in stored.namer["targets"]:
        raise ValueError("no classifier knows benign flows")
    with _reading(weights):
        gate = Classifier.load(weights, "gate", stored.gate) if stored.gate else None
        namer, entry = Classifier.load(weights, "namer", stored.namer), stored.sieve
        sieve = Sieve(Classifier.load(weights, "sieve", entry), entry["cutoff"]) if entry else None
        novelty = Novelty.load(weights) if stored.novelty else None
    return Detector(classes, stored.encoder, gate, namer, sieve, novelty)


def _check_policy(model: Model) -> None:
    policy, attacks = model.policy, len(model.classes.attacks)
    count = {GLOBAL: 1, PER_CLASS: attacks, ANY_CLASS: attacks}[policy.kind]
    if len(policy.thresholds) != count or not all(map(math.isfinite, policy.thresholds)):
        raise ValueError("the thresholds do not fit the classes")


def _check_predicts_as_saved(model: Model, stored: _Description, folder: Path) -> None:
    now = probe(model)
    then = now if stored.probe is None else np.array(stored.probe)
    if not np.allclose([now, 1 - now], [then, 1 - then], rtol=1e-3, atol=1e-6):
        raise other_libraries(folder, stored.versions)


def _made_up_flows(model: Model) -> Matrix:
    """Each feature walks through its training deciles, or its commonest words, at a pace of its own."""
    encoder, profile = model.detector.encoder, model.profiles["all"]
    values = np.empty((len(encoder.features), _PROBE_ROWS), np.float32)
    for place, name in enumerate(encoder.features):
        bins = profile[name]["bins"]
        steps = (np.arange(_PROBE_ROWS) * (1 + place % 3) // 2) % len(bins)
        values[place] = steps if name in encoder.words else np.take(bins, steps)
    return Matrix(encoder.features, values, {name: profile[name]["bins"] for name in encoder.words})


def _families(classes: Classes) -> dict[str, str]:
    return dict(zip(classes.names, classes.families, strict=True))


def _classes(families: dict[str, str]) -> Classes:
    return Classes(tuple(families), tuple(families.values()))


def _arrays(flows: Scored) -> dict[str, Any]:
    weights = {"weights": flows.weights} if flows.is_sample else {}
    return {"truth": flows.truth, "groups": flows.groups, **weights, **flows.data.arrays}


def _load_scored(path: Path, known: Classes, classes: Classes) -> Scored:
    with _reading(path):
        arrays = {name: array for name, array in load_arrays(path).items() if name != "seen"}
        if len(set(map(len, arrays.values()))) != 1:
            raise ValueError("the scores do not fit their flows")
        truth = arrays.pop("truth")
        given = {name: arrays.pop(name) for name in ("groups", "weights") if name in arrays}
        scores = Scores(**arrays)
        if not (
            scores.given_attack.shape == (len(truth), len(known.attacks))
            and np.isin(truth, range(len(classes))).all()
            and np.isin(scores.route, range(1, len(known))).all()
        ):
            raise ValueError("the scores do not fit the classes")
    return Examples.of(scores, truth, classes, **given)


def _load_integers(path: Path, *names: str) -> list[Any]:
    with _reading(path), np.load(path, allow_pickle=False) as stored:
        return [stored[name].astype(np.int64, casting="equiv", copy=False).ravel() for name in names]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FlowlabError, MemoryError):
        raise
    except Exception as error:  # each library has its own
        reason = f"no entry {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
        raise FlowlabError(
            f"{path} is missing or damaged ({reason}). Copy the model again, or train it again."
        ) from error
