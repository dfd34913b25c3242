"""Train on each source, and test on each."""

from collections.abc import Iterable, Mapping

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.results import Across, Transfer
from flowlab.learn.challenge.testbed import Fit, Steps, TrialFlows, rates
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.seen import Sketcher
from flowlab.schema.classes import LabelMap, folded
from flowlab.tables.roles import OUR_FEATURES


def teachers(beds: Mapping[str, TrialFlows]) -> list[str]:
    """The sources that a model can be trained on. The others are only tested."""

    def has_both_kinds(bed: TrialFlows, rows: Array) -> bool:
        return len(np.unique(bed.examples.is_attack[rows])) == 2

    return [name for name, bed in beds.items() if all(has_both_kinds(bed, rows) for rows in bed.usual[:2])]


def across(
    beds: Mapping[str, TrialFlows], fit: Fit, common: dict[str, dict[str, str]], steps: Steps
) -> Across:
    """Every cell counts the test part of its source, so that a column's cells can be compared."""
    features, trained, notes = _shared_features(list(beds.values())), teachers(beds), []
    if not features:
        trained = []
        notes.append("The sources share no feature that means the same in all of them.")
    elif not trained:
        notes.append("No source has enough benign flows and attacks to train on it alone.")
    elif others := [name for name in beds if name not in trained]:
        notes.append(f"Only tested, for lack of benign flows or of attacks to train on: {', '.join(others)}.")
    shaping = [beds[name] for name in trained]
    tested = {name: _new_to_others(bed, shaping) for name, bed in beds.items()}
    if repeats := sum(len(bed.usual.test) - len(tested[name]) for name, bed in beds.items()):
        notes.append(f"Test flows that repeat a row that another source trains on are left out: {repeats:,}.")
    cells = []
    for name in trained:
        steps.begin(f"training on {name}, with the features that the sources share")
        alerts, known = beds[name].fitted(fit, beds[name].usual, features), set(common[name].values())
        for other, bed in beds.items():
            cells.append(_transfer(name, other, bed.tested(alerts, tested[other]), common[other], known))
    return {
        "sources": list(beds),
        "features": features,
        "label_map": common,
        "cells": cells,
        "note": " ".join(notes),
    }


def _new_to_others(bed: TrialFlows, others: Iterable[TrialFlows]) -> Array:
    """Its test rows, without those that shape another source's model. Sources may overlap."""
    rows = bed.usual.test
    for other in others:
        if other is not bed and set(other.examples.data.names) == set(bed.examples.data.names):
            shaping = other.examples.data[np.concatenate([other.usual.train, other.usual.validation])]
            sketcher = Sketcher.fit(shaping)
            rows = rows[~sketcher.among(bed.examples.data[rows], [np.unique(sketcher.sketches(shaping))])]
    return rows


def _transfer(
    train: str, test: str, alerts: Examples[Array], names: dict[str, str], known: set[str]
) -> Transfer:
    is_shared = np.array([True, *(names.get(name) in known for name in alerts.classes.attacks)])[alerts.truth]
    return {
        "train": train,
        "test": test,
        "shared_classes": sorted(known.intersection(names.values())),
        "shared": rates(alerts.only(is_shared)),
        "others": rates(alerts.only(~is_shared)),
    }


def _shared_features(beds: list[TrialFlows]) -> list[str]:
    """Between meters, only a column that has been given one of our names is known to mean the same."""
    first, is_one_meter = beds[0].examples.data, len({bed.flows.source.meter for bed in beds}) == 1
    matrices = [bed.examples.data for bed in beds]
    return [
        name
        for name in first.names
        if (is_one_meter or name in OUR_FEATURES)
        and all(name in each.names and (name in each.words) == (name in first.words) for each in matrices)
    ]


def common_names(beds: Mapping[str, TrialFlows], label_map: LabelMap) -> dict[str, dict[str, str]]:
    """Each source's attacks go by their families, unless the map names the class or its family."""
    targets, spelling = set(map(folded, label_map.renames.values())), dict[str, str]()
    result: dict[str, dict[str, str]] = {source: {} for source in beds}
    for source, bed in beds.items():
        classes = bed.examples.classes
        for code in np.unique(bed.examples.truth[bed.examples.is_attack]):
            name = classes.names[code]
            common = name if folded(name) in targets else label_map.apply(classes.families[code])
            result[source][name] = spelling.setdefault(folded(common), common)
    return result
