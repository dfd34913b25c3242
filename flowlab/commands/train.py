"""`flowlab train`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.output import whole_folder
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.intake import training_examples
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.data.splits import SPLITS, Split
from flowlab.learn.extras import require, require_train
from flowlab.learn.models.folder import METRICS, RECIPE, REPORT, save_model, write_json
from flowlab.learn.models.learners.kinds import MODELS
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.recipe import LARGEST_SEED, Recipe, load_recipe
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.drift import populations, profile
from flowlab.learn.study import Kept, Study
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.report.model_page import write_model_page
from flowlab.tables.options import NO_OPTIONS, ReadOptions


def train(
    sources: Paths,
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
    lists = {"models": models, "seeds": seeds, "benign": benign}
    changes: dict[str, Any] = {"split": split, "smote": smote, "fn_cost": fn_cost, "fp_cost": fp_cost}
    changes |= {key: _distinct(values) for key, values in lists.items() if values is not None}
    plan = replace(load_recipe(recipe), **{key: value for key, value in changes.items() if value is not None})
    prices = Costs(plan.fn_cost, plan.fp_cost, max_false_alarms=max_false_alarms)
    _check(plan, prices)
    paths = path_list(sources)
    check_spares_inputs(out, paths)

    with whole_folder(out, "model", force=force) as folder:
        examples, meaning = training_examples(paths, options, plan)
        if costs is not None:
            prices = replace(prices, by_class=read_class_costs(Path(costs), examples.classes))
        study = Study(examples, plan, prices)
        kept = study.conduct()
        model = _model(study, kept, meaning)
        held_out = HeldOut(kept.trained.validation, kept.test, examples.scored_attempts(model.detector))
        metrics = {
            "recipe": {key: getattr(plan, key) for key in ("extends", "tiers", "split", "shares", "seeds")},
            "data": {"sources": [path.name for path in paths], **_census(examples, kept.split)},
            "model": kept.run["model"],
            "tuning": {**kept.run["tuning"], "tuned_on": "the validation rows", "search": plan.search},
            "test": assess(model, held_out.test, held_out.attempted, model.classes),
            "importance": kept.run["importance"],
            "ablation": study.ablation(kept.split),
            "summary": study.summary(),
            "failures": study.failures,
            "runs": study.runs,
        }
        save_model(folder, model, held_out)
        (folder / RECIPE).write_bytes(plan.as_yaml().encode())
        write_json(folder / METRICS, metrics)
        write_model_page(folder / REPORT, metrics)
    return metrics


def _distinct(values: Sequence[Any]) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str) else tuple(dict.fromkeys(values))


def _check(plan: Recipe, costs: Costs) -> None:
    if not (plan.models and plan.seeds):
        raise FlowlabError("--models and --seeds need at least one value each.")
    for name in plan.models:
        if name not in MODELS:
            raise FlowlabError(f"--models: there is no model {name!r}. {did_you_mean(name, MODELS)}")
    if not all(0 <= seed <= LARGEST_SEED for seed in plan.seeds):
        raise FlowlabError(f"--seeds takes whole numbers from 0 to {LARGEST_SEED}.")
    if plan.split not in SPLITS:
        raise FlowlabError(f"--split cannot be {plan.split!r}. {did_you_mean(plan.split, SPLITS)}")
    if plan.search == "grid" and costs.max_false_alarms is not None:
        raise FlowlabError(
            "The paper's grid search knows no false-alarm budget. Train without --max-false-alarms, "
            "then give it to `flowlab thresholds`."
        )
    if plan.smote:
        require("imblearn", "zoo")


def _model(study: Study, kept: Kept, meaning: Meaning) -> Model:
    examples, plan = study.examples, study.recipe
    training_rows = populations(kept.split.train, examples.truth)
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


def _census(examples: Examples, split: Split) -> dict[str, Any]:
    """Every flow of the source is in one part, or is left out for one reason."""
    classes = examples.classes
    parts = {part: examples.truth[rows] for part, rows in split._asdict().items()}
    counts = {part: np.bincount(truth, minlength=len(classes)).tolist() for part, truth in parts.items()}
    return {
        "features": examples.matrix.names,
        "screened_columns": examples.screened,
        "parts": {part: len(truth) for part, truth in parts.items()},
        "left_out": {
            "unlabelled": examples.unlabelled,
            "attempted": len(examples.attempted),
            "repeats of another part": len(examples.truth) - sum(map(len, split)),
        },
        "classes": {
            name: {"family": classes.families[code], **{part: counts[part][code] for part in parts}}
            for code, name in enumerate(classes.names)
        },
    }
