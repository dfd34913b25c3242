"""`flowlab.split`."""

from dataclasses import replace

from flowlab.base.options import takes_options
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.labels.options import RuleOptions
from flowlab.learn.data.intake import check_names, take_in
from flowlab.learn.data.parts import Parts
from flowlab.learn.options import CostOptions, TrainingLabels
from flowlab.learn.recipe import Recipe, plan_of
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.tables.options import ReadOptions


@takes_options
def split(
    sources: Sources,
    *,
    seed: int | None = None,
    recipe: StrPath | Recipe = "default",
    split: str | None = None,
    labelling: TrainingLabels,
    options: ReadOptions,
) -> Parts:
    """The `train`, `validation` and `test` parts and the inputs that `flowlab.train` uses, given the same.

    Each part has `X`, `is_attack`, `label`, `family` and `flows`. An argument that is None leaves the
    recipe's value: by default, a grouped split with seed 42.
    """
    plan = plan_of(recipe, labelling, CostOptions(), split=split, seeds=seed)
    parts = Parts(take_in(open_labelled(sources, options, labelling, plan), plan), plan, plan.seeds[0])
    check_names(plan, [parts.intake])
    for warning in parts.census["unfair"]:
        log.warning(warning)
    return parts


def open_labelled(sources: Sources, options: ReadOptions, labelling: RuleOptions, plan: Recipe) -> FlowSource:
    """Flows keep their labels, and captures are labelled as `build` would. The plan renames them later."""
    source = open_source(
        sources, options, replace(labelling, benign=plan.benign, label_map=None), benign=plan.benign
    )
    check_needs_captures(source, replace(labelling, benign=(), label_map=None))
    return source
