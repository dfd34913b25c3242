"""`flowlab challenge`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.commands.split import split
from flowlab.dataset.stored import check_spares_inputs
from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.across import across, common_names, read_label_map
from flowlab.learn.challenge.results import Challenge
from flowlab.learn.challenge.testbed import Alerts, Testbed
from flowlab.learn.challenge.trials import findings
from flowlab.learn.data.corpus import UntrainableError
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.splits import Split
from flowlab.learn.extras import require_train
from flowlab.learn.models.folder import METRICS, write_json
from flowlab.learn.models.learners.estimator import Estimator, OwnModel
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.options import EvenCostOptions
from flowlab.learn.own.estimators import kinds_and_estimators, plain_trainer
from flowlab.learn.recipe import Recipe, load_recipe
from flowlab.learn.thresholds.costs import Costs
from flowlab.report.challenge import challenge_tables, write_challenge_page
from flowlab.report.notebook import with_tables
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions


@takes_options
def challenge(
    sources: Sources,
    out: StrPath,
    *,
    recipe: StrPath = "default",
    model: str | Estimator | None = None,
    seed: int | None = None,
    label_map: StrPath | None = None,
    benign: Sequence[str] | None = None,
    costing: EvenCostOptions,
    options: ReadOptions,
    force: bool = False,
) -> Challenge:
    """Train under harder conditions, and beside trivial baselines. Returns the contents of `metrics.json`.

    `model` is one of flowlab's by name, or a scikit-learn-style estimator; by default, the recipe's first.
    """
    require_train()
    kinds, own = kinds_and_estimators(model)
    plan = load_recipe(recipe).changed(
        models=kinds,
        seeds=seed,
        benign=benign,
        fn_cost=costing.fn_cost,
        fp_cost=costing.fp_cost,
        split="grouped",
        search="exact",
    )
    costs = Costs(plan.fn_cost, plan.fp_cost, max_false_alarms=costing.max_false_alarms)
    names = {} if label_map is None else read_label_map(Path(label_map))
    given = sources if isinstance(sources, list | tuple) else [sources]
    opened = [open_flows(each, options, benign=plan.benign) for each in given or [()]]
    check_spares_inputs(out, [path for each in opened for path in each.paths])
    fit = partial(_fit, own[0] if own else plan.models[0], plan, costs)

    with whole_folder(out, "challenge", force=force) as folder:
        pools, units = _testbeds(opened, plan)
        if names and len(units) < 2:
            raise FlowlabError("--label-map needs several sources that each have benign flows and attacks.")
        common = common_names(units, names)
        result: Challenge = {
            "model": own[0].name if own else plan.models[0],
            "seed": plan.seeds[0],
            "fn_cost": costs.fn_cost,
            "fp_cost": costs.fp_cost,
            "max_false_alarms": costing.max_false_alarms,
            "findings": [findings(bed, fit, name) for name, bed in pools.items()],
            "across": across(units, fit, common) if len(units) > 1 else None,
        }
        write_json(folder / METRICS, result)
        write_challenge_page(folder, result)
    return with_tables(result, challenge_tables)


def _fit(model: str | OwnModel, plan: Recipe, costs: Costs, examples: Examples, rows: Split) -> Alerts:
    if isinstance(model, OwnModel):
        own = replace(model, features=tuple(examples.matrix.names))
        trained = plain_trainer(examples, rows, plan, plan.seeds[0]).train(own, costs)
    else:
        trained = Trainer(examples, rows, plan, plan.seeds[0]).train(model, costs)

    def alerts(flows: Examples, tested: Array) -> Array:
        return trained.rule.policy.alerts(trained.detector.score(flows.matrix, tested))

    return alerts


def _testbeds(opened: list[FlowSource], plan: Recipe) -> tuple[dict[str, Testbed], dict[str, Testbed]]:
    """One for all the sources of each meter, and one for each source that can stand alone."""
    pools: dict[str, Testbed] = {}
    units: dict[str, Testbed] = {}
    for meter in dict.fromkeys(each.meter for each in opened):
        alike = {_name(each, opened): each for each in opened if each.meter == meter}
        pool = FlowSource(
            [member for each in alike.values() for member in each.members],
            [path for each in alike.values() for path in each.paths],
            plan.benign,
        )
        name = next(iter(alike)) + f" and {len(alike) - 1:,} more" * (len(alike) > 1)
        pools[name] = Testbed(split(pool, recipe=plan))
        try:
            several = alike.items() if len(alike) > 1 else ()
            alone = {each: Testbed(split(source, recipe=plan)) for each, source in several}
        except UntrainableError:
            alone = {}
        units |= alone or {name: pools[name]}
    return pools, units


def _name(source: FlowSource, opened: list[FlowSource]) -> str:
    """Short, and unlike any other's."""
    short = [each.paths[0].name if each.paths else each.name for each in opened]
    place = opened.index(source)
    return short[place] + f" ({place + 1})" * (short.count(short[place]) > 1)
