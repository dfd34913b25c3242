"""`flowlab train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import flowlab
from flowlab.base.errors import FlowlabError
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.cli.thresholds import BenignTraffic
from flowlab.tables.options import ReadOptions

Recipe = Annotated[
    str, Option(metavar="NAME|FILE", help="default, multi-tier, cost, or a YAML file of your own.")
]
Benign = Annotated[
    list[str] | None, Option(metavar="LABEL", help="A further label that means benign. Repeatable.")
]


@reads_sources
def train(
    sources: shared.LabelledSources,
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    recipe: Recipe = "default",
    models: Annotated[str | None, Option(metavar="A,B", help="Train these, not the recipe's.")] = None,
    seeds: Annotated[
        str | None, Option(metavar="42,0", help="Repeat with these seeds. The first one's model is saved.")
    ] = None,
    split: Annotated[
        Literal["grouped", "time", "random"] | None, Option(help="How to cut each class into parts.")
    ] = None,
    smote: Annotated[bool, Option("--smote", help="Oversample rare classes (zoo extra).")] = False,
    benign: Benign = None,
    benign_traffic: BenignTraffic = None,
    fn_cost: shared.FnCost = None,
    fp_cost: shared.FpCost = None,
    costs: shared.Costs = None,
    max_false_alarms: shared.MaxFalseAlarms = None,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Train a detector and tune its thresholds.

    \b
    Example:
      flowlab train week --out model
      flowlab train unsw-nb15.csv --recipe cost --out model
    """
    from flowlab.report.model_text import training_text

    # None leaves the choice to the recipe.
    metrics = flowlab.train(
        sources,
        out=out,
        recipe=recipe,
        models=None if models is None else _words(models),
        seeds=None if seeds is None else _seeds(seeds),
        split=split,
        smote=smote or None,
        benign=benign,
        benign_traffic=benign_traffic or (),
        fn_cost=fn_cost,
        fp_cost=fp_cost,
        costs=costs,
        max_false_alarms=max_false_alarms,
        options=options,
        force=force,
    )
    show(training_text(metrics), f"Report: {out / 'report.html'}")


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _seeds(text: str) -> list[int]:
    try:
        return [int(word) for word in _words(text)]
    except ValueError:
        raise FlowlabError(f"--seeds is {text!r}; give whole numbers, as in 42,0.") from None
