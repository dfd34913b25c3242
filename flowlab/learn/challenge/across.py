"""Train on each source, and test on each."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.progress import log
from flowlab.base.yaml_reader import read_yaml
from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.results import Across, Transfer
from flowlab.learn.challenge.testbed import Fit, Outcome, Testbed
from flowlab.learn.models.seen import Sketcher
from flowlab.schema.classes import folded, is_benign
from flowlab.tables.roles import OUR_FEATURES


def read_label_map(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise FlowlabError(f"{path} does not exist. --label-map takes a YAML file of 'label: common name'.")
    return {label: node.text() for label, node in read_yaml(path).mapping().items()}


def across(beds: Mapping[str, Testbed], fit: Fit, common: dict[str, dict[str, str]]) -> Across:
    """Every cell counts the test part of its source, so that a column's cells can be compared."""
    features = _shared_features(list(beds.values()))
    result: Across = {
        "sources": list(beds),
        "features": features,
        "label_map": common,
        "cells": [],
        "note": "",
    }
    if not features:
        return {**result, "note": "The sources share no feature that means the same in all of them."}
    examples = {name: bed.with_only(features) for name, bed in beds.items()}
    tested = {name: _new_to_others(bed, beds.values()) for name, bed in beds.items()}
    if repeats := sum(len(bed.usual.test) - len(tested[name]) for name, bed in beds.items()):
        result["note"] = (
            f"{repeats:,} test flows repeat a row that another source trains on, and are left out."
        )
    for name, bed in beds.items():
        log.info(f"Training on {name}, with the {len(features)} features that the sources share.")
        alerts = fit(examples[name], bed.usual)
        known = set(common[name].values())
        for other, target in beds.items():
            outcome = Outcome(tested[other], alerts(examples[other], tested[other]))
            result["cells"].append(_transfer(name, other, target, outcome, common[other], known))
    return result


def _new_to_others(bed: Testbed, beds: Iterable[Testbed]) -> Array:
    """Its test rows, without those that shape another source's model. Sources may overlap."""
    rows = bed.usual.test
    for other in beds:
        if other is not bed and set(other.examples.matrix.names) == set(bed.examples.matrix.names):
            shaping = other.examples.matrix.only(np.concatenate([other.usual.train, other.usual.validation]))
            sketcher, tested = Sketcher.fit(shaping), bed.examples.matrix.only(rows).select(shaping.names)
            rows = rows[~sketcher.among(tested, [np.unique(sketcher.sketches(shaping))])]
    return rows


def _transfer(
    train: str, test: str, bed: Testbed, outcome: Outcome, names: dict[str, str], known: set[str]
) -> Transfer:
    attacks = bed.examples.classes.attacks
    is_shared = np.array([True, *(names[name] in known for name in attacks)])[
        bed.examples.truth[outcome.rows]
    ]
    return {
        "train": train,
        "test": test,
        "shared_classes": sorted(known.intersection(names.values())),
        "shared": bed.rates(outcome.only(is_shared)),
        "others": bed.rates(outcome.only(~is_shared)),
    }


def _shared_features(beds: list[Testbed]) -> list[str]:
    """Between meters, only a column that has been given one of our names is known to mean the same."""
    first, is_one_meter = beds[0].examples.matrix, len({bed.flows.source.meter for bed in beds}) == 1
    matrices = [bed.examples.matrix for bed in beds]
    return [
        name
        for name in first.names
        if (is_one_meter or name in OUR_FEATURES)
        and all(name in each.names and (name in each.words) == (name in first.words) for each in matrices)
    ]


def common_names(beds: Mapping[str, Testbed], label_map: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """A class goes by what the map says of one of its labels, of it or of its family; else by its family."""
    mapped, spelling = {folded(label): name for label, name in label_map.items()}, dict[str, str]()
    result: dict[str, dict[str, str]] = {source: {} for source in beds}
    words: list[str] = []
    for source, bed in beds.items():
        truth = bed.parts.corpus.truth
        for name, family, labels in list(
            zip(truth.classes.names, truth.classes.families, truth.labels, strict=True)
        )[1:]:
            own = [*labels, name, family]
            common = next((mapped[folded(word)] for word in own if folded(word) in mapped), family)
            result[source][name] = spelling.setdefault(folded(common), common)
            words += own
    for label, name in label_map.items():
        if is_benign(name):
            raise FlowlabError(f"--label-map cannot make {label!r} benign. Use --benign {label}.")
        if folded(label) not in map(folded, words):
            raise FlowlabError(
                f"--label-map: no source has the attack {label!r}. {did_you_mean(label, words)}"
            )
    return result
