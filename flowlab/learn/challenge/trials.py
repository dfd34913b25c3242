"""The tests that need one source only."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.baselines import Stump, port_lookup, strongest_features
from flowlab.learn.challenge.results import Findings, Trial, UnseenFamily
from flowlab.learn.challenge.testbed import Fit, Outcome, Testbed
from flowlab.learn.data.encoder import PORT
from flowlab.learn.data.examples import start_times
from flowlab.learn.data.matrix import coded
from flowlab.learn.data.splits import Split

FOLDS = 5
STRONGEST = 5
_DAY = 86_400 * 10**9


def findings(bed: Testbed, fit: Fit, name: str) -> Findings:
    log.info(f"Training on the usual split of {name}.")
    usual = bed.outcome(fit, bed.usual)
    unseen = [_unseen(bed, fit, usual, code) for code in np.unique(bed.family_of[bed.family_of > 0])]
    caught = [each["rates"]["detection_rate"] or 0 for each in unseen if each["rates"]]
    return {
        "name": name,
        "data": bed.parts.census,
        "flows": len(bed.examples),
        "usual": bed.rates(usual),
        "unseen": unseen,
        "unseen_mean": float(np.mean(caught)) if caught else None,
        "splits": list(_splits(bed, fit, usual)),
        "baselines": list(_baselines(bed)),
        "ablations": list(_ablations(bed, fit)),
    }


def _trial(bed: Testbed, name: str, run: Callable[[], Outcome], note: str = "") -> Trial:
    log.info(f"Next test: {name[0].lower()}{name[1:]}.")
    try:
        return {"name": name, "rates": bed.rates(run()), "note": note}
    except FlowlabError as error:  # too little is left to train on
        return _impossible(name, str(error).partition(". ")[0].rstrip(".") + ".")


def _impossible(name: str, reason: str) -> Trial:
    return {"name": name, "rates": None, "note": reason}


def _unseen(bed: Testbed, fit: Fit, usual: Outcome, code: int) -> UnseenFamily:
    """The family shapes neither the model nor its thresholds, so all its flows can be tested."""
    own, (train, validation, test) = bed.family_of == code, bed.usual
    tested = np.union1d(np.flatnonzero(own), test[bed.family_of[test] == 0])
    split = Split(train[~own[train]], validation[~own[validation]], tested)
    trial = _trial(bed, f"without {bed.families[code]}", partial(bed.outcome, fit, split))
    seen = bed.rates(usual.only(own[usual.rows]))["detection_rate"]
    return {"family": bed.families[code], "seen": seen, "rates": trial["rates"], "note": trial["note"]}


def _splits(bed: Testbed, fit: Fit, usual: Outcome) -> Iterator[Trial]:
    table = bed.flows.table(["start_time", "capture", "src_ip"])
    times, names = start_times(table), table.column_names
    yield _trial(
        bed, "Random rows", partial(bed.outcome, fit, bed.split("random")), "Repeated flows can flatter it."
    )
    yield {"name": "Whole connections", "rates": bed.rates(usual), "note": "As flowlab train splits."}
    if times is not None:
        yield _trial(bed, "Each class's latest flows", partial(bed.outcome, fit, bed.split("time", times)))
    units = {
        "days": None if times is None else times // _DAY,
        "captures": coded(table["capture"])[0]
        if "capture" in names
        else np.zeros(len(bed.examples), np.intp),
        "hosts": coded(table["src_ip"])[0] if "src_ip" in names else None,
    }
    units["captures"] = bed.flows.files() * len(bed.examples) + units["captures"]
    for kind, unit in units.items():
        if unit is None:
            yield _impossible(f"Whole {kind}", f"The source does not give every flow's {kind[:-1]}.")
        else:
            yield _holding_out(bed, fit, kind, unit)


def _holding_out(bed: Testbed, fit: Fit, kind: str, unit: Array) -> Trial:
    """Each fold of whole units in turn."""
    name, (_, place, sizes) = f"Whole {kind}", np.unique(unit, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return _impossible(name, f"The source has one {kind[:-1]}.")
    log.info(f"Next test: {name[0].lower()}{name[1:]}.")
    fold = (np.argsort(np.argsort(-sizes, kind="stable")) % FOLDS)[place]
    outcomes, strangers, folds = [], 0, np.unique(fold)
    for each in folds:
        split = bed.holding_out(fold == each)
        try:
            outcomes.append(bed.outcome(fit, split))
        except FlowlabError:
            continue
        is_new = ~np.isin(bed.family_of[split.test], bed.family_of[split.train])
        strangers += int(bed.examples.weights[split.test][is_new].sum())
    if not outcomes:
        return _impossible(name, f"Without some {kind}, no attack or no benign flow is left to train on.")
    rates = bed.rates(Outcome(*map(np.concatenate, zip(*outcomes, strict=True))))
    if not rates["attacks"]:
        return _impossible(name, f"Without the {kind} that have attacks, too little is left to train on.")
    note = f"{len(sizes):,} {kind} in {len(folds)} folds."
    if len(outcomes) < len(folds):
        note += f" Only {len(outcomes)} left enough to train on, and were tested."
    if strangers:
        note += f" {strangers / rates['attacks']:.0%} of the attacks are of a family that training lacked."
    return {"name": name, "rates": rates, "note": note}


def _baselines(bed: Testbed) -> Iterator[Trial]:
    stump = Stump(bed.examples, bed.usual.train)
    yield _trial(bed, "A stump", partial(bed.outcome, lambda *_: stump.alerts, bed.usual), stump.rule)
    if PORT in bed.examples.matrix.names:
        note = "Alerts on the destination ports that take a larger share of attacks than of benign flows."
        yield _trial(bed, "A port lookup", partial(bed.outcome, port_lookup, bed.usual), note)
    else:
        yield _impossible("A port lookup", "The destination port is no input.")


def _ablations(bed: Testbed, fit: Fit) -> Iterator[Trial]:
    features = bed.examples.matrix.names
    others = [name for name in features if name != PORT]
    strongest = strongest_features(bed.with_only(others), bed.usual.train)[: min(STRONGEST, len(others) // 2)]
    choices = {"Without the port": (others, "")} if others and others != features else {}
    if strongest:
        name = f"Without {'the port and ' * bool(choices)}the {len(strongest)} strongest features"
        choices[name] = [each for each in others if each not in strongest], f"{', '.join(strongest)}."
    for name, (kept, note) in choices.items():
        yield _trial(bed, name, partial(bed.outcome, fit, bed.usual, bed.with_only(kept)), note)
