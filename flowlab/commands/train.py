"""`flowlab train`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.commands.split import split as split_source
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.extras import require, require_train
from flowlab.learn.models.folder import METRICS, RECIPE, REPORT, save_model, write_json
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.recipe import Recipe, load_recipe
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.drift import populations, profile
from flowlab.learn.study import Kept, Study
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.report.model_page import write_model_page
from flowlab.sources.flow_source import Sources, open_flows
from flowlab.tables.formats import FLOWLAB
from flowlab.tables.options import NO_OPTIONS, ReadOptions


def train(
    sources: Sources,
    out: StrPath,
    *,
    recipe: StrPath = "default",
    models: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    split: str | None = None,
    smote: bool | None = None,
    benign: Sequence[str] | None = None,
    fn_cost: float | None = None,
    fp_cost: float | None = None,
    costs: StrPath | None = None,
    max_false_alarms: float | None = None,
    options: ReadOptions = NO_OPTIONS,
    force: bool = False,
) -> dict[str, Any]:
    """Train a recipe's models, tune their thresholds, and save the best as the folder `out`.

    An argument that is None leaves the recipe's value. Returns the contents of `metrics.json`.
    """
    require_train()
    plan = load_recipe(recipe).changed(
        models=models, seeds=seeds, benign=benign, split=split, smote=smote, fn_cost=fn_cost, fp_cost=fp_cost
    )
    prices = Costs(plan.fn_cost, plan.fp_cost, max_false_alarms=max_false_alarms)
    _check(plan, prices)
    source = open_flows(sources, options, benign=plan.benign)
    check_spares_inputs(out, source.paths)
    if source.meter == FLOWLAB.meter and source.timeouts is None:
        log.warning("The flows' timeouts differ or are not on record, so this model cannot take captures.")

    with whole_folder(out, "model", force=force) as folder:
        parts = split_source(source, recipe=plan)
        if costs is not None:
            prices = replace(prices, by_class=read_class_costs(Path(costs), parts.corpus.classes))
        study = Study(parts, prices)
        kept = study.conduct()
        model = _model(study, kept, Meaning.of(source))  # type: ignore[arg-type]
        held_out = HeldOut(
            kept.trained.validation, kept.test, parts.attempted.examples().scored(model.detector)
        )
        metrics = {
            "recipe": {key: getattr(plan, key) for key in ("extends", "tiers", "split", "shares", "seeds")},
            "data": parts.census,
            "model": kept.run["model"],
            "tuning": {**kept.run["tuning"], "tuned_on": "the validation rows", "search": plan.search},
            "test": assess(model, held_out.test, held_out.attempted, model.classes),
            "importance": kept.run["importance"],
            "ablation": study.ablation(),
            "summary": study.summary(),
            "failures": study.failures,
            "runs": study.runs,
        }
        save_model(folder, model, held_out)
        (folder / RECIPE).write_bytes(plan.as_yaml().encode())
        write_json(folder / METRICS, metrics)
        write_model_page(folder / REPORT, metrics)
    return metrics


def _check(plan: Recipe, costs: Costs) -> None:
    if plan.search == "grid" and costs.max_false_alarms is not None:
        raise FlowlabError(
            "The paper's grid search knows no false-alarm budget. Train without --max-false-alarms, "
            "then give it to `flowlab thresholds`."
        )
    if plan.smote:
        require("imblearn", "zoo")


def _model(study: Study, kept: Kept, meaning: Meaning) -> Model:
    examples, plan = study.parts.sample.examples(), study.recipe
    training_rows = populations(np.arange(len(examples)), examples.truth)
    return Model(
        detector=kept.trained.detector,
        policy=kept.trained.tuning.policy,
        costs=study.costs,
        min_confidence=plan.min_confidence,
        meaning=meaning,
        benign=plan.benign,
        attempted_apart=plan.attempted == "apart",
        profiles={name: profile(examples.matrix, rows) for name, rows in training_rows.items()},
    )
