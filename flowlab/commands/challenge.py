"""`flowlab challenge`."""

from functools import partial

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.commands.split import open_labelled
from flowlab.dataset.stored import check_spares_inputs
from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.across import across, common_names, teachers
from flowlab.learn.challenge.results import Challenge
from flowlab.learn.challenge.testbed import Alerts, Steps, TrialFlows
from flowlab.learn.challenge.trials import Trials
from flowlab.learn.data.examples import Examples, sizes_of
from flowlab.learn.data.intake import check_names, take_in
from flowlab.learn.data.matrix import Matrix, coded
from flowlab.learn.data.parts import Parts
from flowlab.learn.extras import require_train
from flowlab.learn.models.classifier import MODELS
from flowlab.learn.models.folder import METRICS, write_json
from flowlab.learn.models.learners.scikit import Estimator, OwnModel, kinds_and_estimators
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.options import EvenCostOptions, TrainingLabels
from flowlab.learn.recipe import Recipe, plan_of
from flowlab.learn.thresholds.costs import Costs
from flowlab.report.challenge import challenge_report, challenge_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import write_report
from flowlab.schema.classes import LabelMap
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.tables.options import ReadOptions

_ORIGIN = "origin"
_MOST_SOURCES = 64


@takes_options
def challenge(
    sources: Sources,
    out: StrPath,
    *,
    recipe: StrPath = "default",
    model: str | Estimator | None = None,
    seed: int | None = None,
    labelling: TrainingLabels,
    costing: EvenCostOptions,
    options: ReadOptions,
    force: bool = False,
) -> Challenge:
    """Train under harder conditions, and beside trivial baselines. Returns the contents of `metrics.json`.

    `model` is one of flowlab's by name, or a scikit-learn-style estimator; by default, the recipe's first.
    """
    require_train()
    kinds, own = kinds_and_estimators(model, MODELS)
    plan = plan_of(recipe, labelling, costing, models=kinds, seeds=seed, split="grouped", search="exact")
    costs = Costs(plan.fn_cost, plan.fp_cost, max_false_alarms=costing.max_false_alarms)
    given = sources if isinstance(sources, list | tuple) else [sources]
    opened = [open_labelled(each, options, labelling, plan) for each in given or [()]]
    check_spares_inputs(out, [path for each in opened for path in each.paths])
    fit = partial(_fit, own[0] if own else plan.models[0], plan, costs)

    with whole_folder(out, "challenge", force=force) as folder:
        pools, units = _testbeds(opened, plan.plain if own else plan)
        check_names(plan, [bed.parts.intake for bed in pools.values()])
        common = common_names(units, LabelMap(plan.label_map))
        trials = [Trials(bed, name) for name, bed in pools.items()]
        steps = Steps(sum(each.fits for each in trials) + (len(teachers(units)) if len(units) > 1 else 0))
        result: Challenge = {
            "model": own[0].name if own else plan.models[0],
            "seed": plan.seeds[0],
            "fn_cost": costs.fn_cost,
            "fp_cost": costs.fp_cost,
            "max_false_alarms": costing.max_false_alarms,
            "findings": [each.findings(fit, steps) for each in trials],
            "across": across(units, fit, common, steps) if len(units) > 1 else None,
        }
        write_json(folder / METRICS, result)
        write_report(folder, challenge_report(result))
    return with_tables(result, challenge_summary)


def _fit(
    model: str | OwnModel, plan: Recipe, costs: Costs, train: Examples[Matrix], validation: Examples[Matrix]
) -> Alerts:
    recipe = plan.plain if isinstance(model, OwnModel) else plan
    trained = Trainer(train, validation, recipe, plan.seeds[0]).train(model, costs)
    return lambda flows: trained.rule.policy.alerts(trained.detector.score(flows))


def _testbeds(opened: list[FlowSource], plan: Recipe) -> tuple[dict[str, TrialFlows], dict[str, TrialFlows]]:
    """One for all the sources of each meter, and one for each source, or each origin of a corpus."""
    pools: dict[str, TrialFlows] = {}
    units: dict[str, TrialFlows] = {}
    for meter in dict.fromkeys(each.meter for each in opened):
        alike = {_name(each, opened): each for each in opened if each.meter == meter}
        pool = FlowSource(
            [member for each in alike.values() for member in each.members],
            [path for each in alike.values() for path in each.paths],
        )
        name, *others = alike
        if others:
            name += f" and {len(others):,} more"
        parts = Parts(take_in(pool, plan), plan, plan.seeds[0])
        pools[name] = TrialFlows(parts)
        names, unit_of = _origins(alike, parts.intake.index.rows)
        if len(names) == 1:
            units[name] = pools[name]
        else:
            units |= {each: TrialFlows(parts, unit_of == number) for number, each in names.items()}
    return pools, units


def _origins(sources: dict[str, FlowSource], rows: Array) -> tuple[dict[int, str], Array]:
    """A number for each of these flows, and the numbers' names: its origin in a corpus, else its source."""
    numbers, pieces = dict[str, int](), []
    for name, source in sources.items():
        for batch in source.batches([_ORIGIN], "Reading origins"):
            places, origins = np.zeros(len(batch), np.intp), [name]
            if _ORIGIN in batch.table.column_names:
                places, words = coded(batch.table[_ORIGIN])
                origins = [f"{name}: {word}" if len(sources) > 1 else word or name for word in words]
            pieces.append(
                np.array([numbers.setdefault(each, len(numbers)) for each in origins], np.uint8)[places]
            )
            if len(numbers) > _MOST_SOURCES:
                raise FlowlabError(
                    f"A challenge compares at most {_MOST_SOURCES} sources or origins. Give their folder "
                    f"as one source, and add --ignore-column {_ORIGIN} if it has that column."
                )
    unit_of = np.concatenate(pieces)[rows]
    flows = sizes_of(unit_of, len(numbers))
    for name in (name for name, number in numbers.items() if not flows[number]):
        log.warning(f"{name} has no labelled flow, so it is in no test.")
    return {number: name for name, number in numbers.items() if flows[number]}, unit_of


def _name(source: FlowSource, opened: list[FlowSource]) -> str:
    """Short, and unlike any other's."""
    short = [each.paths[0].name if each.paths else each.name for each in opened]
    place = opened.index(source)
    return f"{short[place]} ({place + 1})" if short.count(short[place]) > 1 else short[place]
