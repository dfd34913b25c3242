"""`flowlab train`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.commands.benign_traffic import given_sources, read_benign_traffic
from flowlab.commands.split import open_labelled
from flowlab.commands.split import split as split_source
from flowlab.context.stage import Stage
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.extras import require, require_train
from flowlab.learn.models.classifier import MODELS
from flowlab.learn.models.folder import METRICS, RECIPE, save_model, write_json
from flowlab.learn.models.learners.scikit import Models, kinds_and_estimators
from flowlab.learn.options import CostOptions, TrainingLabels
from flowlab.learn.recipe import plan_of
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.results import Metrics
from flowlab.learn.study import Study, recipe_entry
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.report.model import model_report, training_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import write_report
from flowlab.sources.flow_source import Sources
from flowlab.tables.options import ReadOptions


@takes_options
def train(
    sources: Sources,
    out: StrPath,
    *,
    recipe: StrPath = "default",
    models: Models | None = None,
    seeds: Sequence[int] | None = None,
    split: str | None = None,
    smote: bool | None = None,
    labelling: TrainingLabels,
    benign_traffic: Sources = (),
    costing: CostOptions,
    options: ReadOptions,
    force: bool = False,
) -> Metrics:
    """Train a recipe's models, tune their thresholds, and save the best as the folder `out`.

    `models` may also hold scikit-learn-style estimators. An argument that is None leaves the recipe's value.
    Returns the contents of `metrics.json`.
    """
    require_train()
    kinds, own_models = kinds_and_estimators(models, MODELS)
    plan = plan_of(recipe, labelling, costing, models=kinds, seeds=seeds, split=split, smote=smote)
    prices = Costs(plan.fn_cost, plan.fp_cost, max_false_alarms=costing.max_false_alarms)
    own_traffic = given_sources(benign_traffic)
    if plan.search == "grid" and (own_traffic or prices.max_false_alarms is not None):
        option = "--benign-traffic" if own_traffic else "--max-false-alarms"
        raise FlowlabError(
            "The paper's grid search tunes only by costs, on validation rows. "
            f"Train without {option}, then give it to 'flowlab thresholds'."
        )
    if plan.smote:
        require("imblearn", "zoo")
    source = open_labelled(sources, options, labelling, plan)
    check_spares_inputs(out, [*source.paths, *(each for each in own_traffic if isinstance(each, Path))])

    with whole_folder(out, "model", force=force) as folder:
        parts = split_source(source, recipe=plan)
        meaning, traffic, usual = Meaning.for_training(source, parts.features), None, Stage()
        if own_traffic:
            traffic, usual = read_benign_traffic(
                own_traffic, meaning, parts.encoder, parts.intake.classes, options
            )
        if costing.costs is not None:
            prices = replace(prices, by_class=read_class_costs(Path(costing.costs), parts.intake.classes))
        study = Study(parts, prices, traffic, own_models, prefers_own=kinds is None, usual=usual)
        kept = study.conduct()
        model, held_out = study.to_save(kept, meaning)
        metrics: Metrics = {
            "recipe": recipe_entry(plan),
            "data": parts.census,
            "model": kept.run["model"],
            "tuning": kept.run["tuning"],
            "test": assess(model.rule, held_out.test, held_out.attempted, prices),
            "importance": kept.run["importance"],
            "ablation": study.ablation(kept.scorer),
            "summary": study.summary(),
            "failures": study.failures,
            "runs": study.runs,
        }
        save_model(folder, model, held_out)
        (folder / RECIPE).write_bytes(plan.as_yaml().encode())
        write_json(folder / METRICS, metrics)
        write_report(folder, model_report(metrics))
    return with_tables(metrics, training_summary)
