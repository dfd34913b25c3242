"""`flowlab thresholds`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.output import amended_folder
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import log
from flowlab.learn.data.intake import examples_for
from flowlab.learn.extras import require_train
from flowlab.learn.models import folder as stored
from flowlab.learn.models.model import Model
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.assessment import assess, describe_tuning
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.learn.thresholds.policy import tune
from flowlab.report.model_page import write_model_page
from flowlab.tables.options import NO_OPTIONS, ReadOptions


def thresholds(
    model: StrPath,
    sources: Paths = (),
    *,
    fn_cost: float | None = None,
    fp_cost: float | None = None,
    costs: StrPath | None = None,
    max_false_alarms: float | None = None,
    dry_run: bool = False,
    options: ReadOptions = NO_OPTIONS,
) -> dict[str, Any]:
    """Tune a model's thresholds again, on `sources` or else on its validation rows, and save them in it.

    With no cost given, the model's own costs hold. With any, the call states them all, and the defaults
    are 10 for a miss and 1 for a false alarm. Returns the new contents of `metrics.json`.
    """
    require_train()
    folder, paths = Path(model), path_list(sources)
    current = stored.load_model(folder)
    held_out, metrics = stored.load_held_out(folder, current.classes), stored.load_metrics(folder)
    flows, classes = held_out.validation, current.classes
    if paths:
        examples = examples_for(current, paths, options, attempted_apart=current.attempted_apart)
        flows, classes = examples.scored(current.detector, np.arange(len(examples.truth))), examples.classes

    given: dict[str, Any] = {"fn_cost": fn_cost, "fp_cost": fp_cost, "max_false_alarms": max_false_alarms}
    given["by_class"] = None if costs is None else read_class_costs(Path(costs), classes)
    given = {name: value for name, value in given.items() if value is not None}
    prices = Costs(**given) if given else current.costs
    _check_tunable(flows, prices)
    if not flows.truth.any():
        log.info("The source holds no attack, so misses are counted on the model's validation attacks.")
        flows = flows.followed_by(held_out.validation.only(held_out.validation.truth > 0))

    tuning = tune(flows, classes, prices)
    tuned = replace(current, policy=tuning.policy, costs=prices)
    tuned_on = ", ".join(path.name for path in paths) or "the validation rows"
    metrics["tuning"] = {
        **describe_tuning(tuning, flows, classes, prices),
        "tuned_on": tuned_on,
        "search": "exact",
    }
    metrics["test"] = assess(tuned, held_out.test, held_out.attempted, tuned.classes)
    if not dry_run:
        _save(folder, tuned, metrics)
    return metrics


def _check_tunable(flows: Scored, costs: Costs) -> None:
    if flows.truth.all():
        raise FlowlabError("The source holds no benign flow, so false alarms cannot be counted. Add some.")
    if not flows.truth.any() and costs.max_false_alarms is None:
        raise FlowlabError(
            "The source holds no attack, so the cheapest threshold would never alert. "
            "Add labelled attacks, or set a budget with --max-false-alarms."
        )


def _save(folder: Path, model: Model, metrics: dict[str, Any]) -> None:
    """No file is replaced until all three are written."""
    with amended_folder(folder) as draft:
        stored.write_json(draft / stored.MODEL, stored.retuned_description(folder, model))
        stored.write_json(draft / stored.METRICS, metrics)
        write_model_page(draft / stored.REPORT, metrics)
