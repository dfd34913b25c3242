"""The tests that need one source only. All are planned first, so that the time left can be told."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.hashing import hashed
from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.results import MeterFindings, TrialResult, UnseenFamily
from flowlab.learn.challenge.testbed import Fit, Fitted, Steps, TrialFlows, families, rates
from flowlab.learn.data.encoder import PORT, Encoder
from flowlab.learn.data.examples import Examples, folds
from flowlab.learn.data.matrix import Matrix, cell_hashes, coded, start_times
from flowlab.learn.data.splits import Split

STRONGEST = 5
_DAY = 86_400 * 10**9


class _Plan(NamedTuple):
    name: str
    splits: Sequence[Split]  # one fit for each; none if it cannot be run
    note: str = ""
    features: list[str] | None = None  # if not all


class Trials:
    def __init__(self, bed: TrialFlows, name: str) -> None:
        self._bed, self._name, self._family_of = bed, name, families(bed.examples)
        names = bed.examples.classes.tier("family").names
        self._families = {names[code]: code for code in np.unique(self._family_of[bed.examples.is_attack])}
        self._usual = _Plan("Whole connections", [bed.usual], "As flowlab train splits.")
        self._unseen = [self._without(family) for family in self._families]
        self._splits, self._ablations = list(self._harder_splits()), list(self._fewer_features())

    @property
    def fits(self) -> int:
        return sum(len(plan.splits) for plan in (*self._unseen, *self._splits, *self._ablations))

    def findings(self, fit: Fit, steps: Steps) -> MeterFindings:
        bed = self._bed
        steps.begin(f"the usual split of {self._name}")
        usual = bed.tested(bed.fitted(fit, bed.usual), bed.usual.test)
        unseen: list[UnseenFamily] = []
        for (family, code), plan in zip(self._families.items(), self._unseen, strict=True):
            seen, trial = rates(usual.only(families(usual) == code)), self._run(plan, fit, steps)
            unseen.append(
                {
                    "family": family,
                    "seen": seen["detection_rate"],
                    "rates": trial["rates"],
                    "note": trial["note"],
                }
            )
        caught = [each["rates"]["detection_rate"] or 0 for each in unseen if each["rates"]]
        as_usual: TrialResult = {"name": self._usual.name, "rates": rates(usual), "note": self._usual.note}
        return {
            "name": self._name,
            "data": bed.parts.census,
            "flows": len(bed.examples),
            "usual": rates(usual),
            "unseen": unseen,
            "unseen_mean": float(np.mean(caught)) if caught else None,
            "splits": [
                as_usual if plan is self._usual else self._run(plan, fit, steps) for plan in self._splits
            ],
            "baselines": [_stump(bed), _port_lookup(bed)],
            "ablations": [self._run(plan, fit, steps) for plan in self._ablations],
        }

    def _run(self, plan: _Plan, fit: Fit, steps: Steps) -> TrialResult:
        bed, note, outcomes, strangers = self._bed, plan.note, [], 0
        has_folds, reason = len(plan.splits) > 1, plan.note
        for split in plan.splits:
            steps.begin(plan.name[0].lower() + plan.name[1:])
            try:
                outcomes.append(bed.tested(bed.fitted(fit, split, plan.features), split.test))
            except FlowlabError as error:  # too little is left to train on
                reason = str(error).partition(". ")[0].rstrip(".") + "."
                continue
            strangers += outcomes[-1].count(~np.isin(families(outcomes[-1]), self._family_of[split.train]))
        if not outcomes:
            return {"name": plan.name, "rates": None, "note": reason}
        found = rates(Examples.joined(outcomes))
        if has_folds and not found["attacks"]:
            reason = "Without the folds that have attacks, too little is left to train on."
            return {"name": plan.name, "rates": None, "note": reason}
        if len(outcomes) < len(plan.splits):
            note += f" Only {len(outcomes)} left enough to train on, and were tested."
        if has_folds and strangers:
            note += (
                f" {strangers / found['attacks']:.0%} of the attacks are of a family that training lacked."
            )
        return {"name": plan.name, "rates": found, "note": note}

    def _without(self, family: str) -> _Plan:
        """The family shapes neither the model nor its thresholds, so all its flows can be tested."""
        own, (train, validation, test) = self._family_of == self._families[family], self._bed.usual
        tested = np.union1d(np.flatnonzero(own), test[self._family_of[test] == 0])
        return _Plan(f"Without {family}", [Split(train[~own[train]], validation[~own[validation]], tested)])

    def _harder_splits(self) -> Iterator[_Plan]:
        bed = self._bed
        table = bed.flows.table(["start_time", "capture", "src_ip"])
        times = start_times(table)
        yield _Plan("Random rows", [bed.split("random")], "Repeated flows can flatter it.")
        yield self._usual
        if times is not None:
            yield _Plan("Each class's latest flows", [bed.split("time", replace(bed.index, times=times))])
        captures = cell_hashes(table, "capture") if "capture" in table.column_names else np.uint64(0)
        units = {
            "day": None if times is None else times // _DAY,
            "capture": hashed(bed.flows.files(), captures),
            "host": coded(table["src_ip"])[0] if "src_ip" in table.column_names else None,
        }
        for kind, unit in units.items():
            name = f"Whole {kind}s"
            if unit is None:
                yield _Plan(name, [], f"The source does not give every flow's {kind}.")
            elif (count := len(np.unique(unit))) == 1:
                yield _Plan(name, [], f"The source has one {kind}.")
            else:
                fold_of = folds(unit)
                splits = [bed.holding_out(fold_of == fold) for fold in np.unique(fold_of)]
                yield _Plan(name, splits, f"{count:,} {kind}s in {len(splits)} folds.")

    def _fewer_features(self) -> Iterator[_Plan]:
        bed, features = self._bed, self._bed.examples.data.names
        others, without = [name for name in features if name != PORT], "Without"
        if others and others != features:
            yield _Plan("Without the port", [bed.usual], features=others)
            without = "Without the port and"
        if count := min(STRONGEST, len(others) // 2):
            strongest = _strongest_features(bed.taken(bed.usual.train, others))[:count]
            kept = [name for name in others if name not in strongest]
            what = "the strongest feature" if count == 1 else f"the {count} strongest features"
            yield _Plan(f"{without} {what}", [bed.usual], f"{', '.join(strongest)}.", kept)


# The baselines are too simple to understand an attack. Where they score well, the data is easy.


def _stump(bed: TrialFlows) -> TrialResult:
    """One threshold on one feature."""
    from sklearn.tree import DecisionTreeClassifier

    train = bed.taken(bed.usual.train)
    encoder, stump = Encoder.fit(train.data), DecisionTreeClassifier(max_depth=1, random_state=0)
    tree = stump.fit(encoder.encode(train.data), train.is_attack, _balanced(train)).tree_
    note = "No feature divides the flows."
    if tree.node_count > 1:
        name, threshold = encoder.features[tree.feature[0]], tree.threshold[0]
        limit = repr(encoder.words[name][int(threshold)]) if name in encoder.words else f"{threshold:g}"
        note = f"Alerts if {name} is {'above' if tree.value[2].argmax() else 'at most'} {limit}."
    alerts = bed.tested(Fitted(lambda flows: stump.predict(encoder.encode(flows))), bed.usual.test)
    return {"name": "A stump", "rates": rates(alerts), "note": note}


def _port_lookup(bed: TrialFlows) -> TrialResult:
    if PORT not in bed.examples.data.names:
        return {"name": "A port lookup", "rates": None, "note": "The destination port is no input."}
    train = bed.taken(bed.usual.train)
    ports, place = np.unique(train.data.column(PORT), return_inverse=True)
    evidence = np.bincount(place, np.where(train.is_attack, 1, -1) * _balanced(train))
    alerts = bed.tested(
        Fitted(lambda flows: np.isin(flows.column(PORT), ports[evidence > 0])), bed.usual.test
    )
    note = "Alerts on the destination ports that take a larger share of attacks than of benign flows."
    return {"name": "A port lookup", "rates": rates(alerts), "note": note}


def _strongest_features(train: Examples[Matrix]) -> list[str]:
    """Strongest first, by a small forest, so that the ranking is the same for every model."""
    from sklearn.ensemble import RandomForestClassifier

    encoder, forest = Encoder.fit(train.data), RandomForestClassifier(20, max_depth=8, random_state=0)
    forest.fit(encoder.encode(train.data), train.is_attack, _balanced(train))
    return [encoder.features[place] for place in np.argsort(-forest.feature_importances_, kind="stable")]


def _balanced(flows: Examples[Matrix]) -> Array:
    """Weights by which attacks count as much as benign flows."""
    side = np.sign(flows.truth)
    return np.asarray(flows.weights / np.bincount(side, flows.weights)[side])
