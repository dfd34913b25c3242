"""`flowlab train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import flowlab
from flowlab.base.errors import FlowlabError
from flowlab.cli.model_options import Budget, CostFile, FnCost, Force, FpCost, LabelledSources
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def train(
    sources: LabelledSources,
    *,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="default, multi-tier, cost, or a YAML file of your own.")
    ] = "default",
    models: Annotated[str | None, typer.Option(metavar="A,B", help="Train these, not the recipe's.")] = None,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="42,0", help="Repeat with these seeds. The first one's model is saved."),
    ] = None,
    split: Annotated[
        Literal["grouped", "time", "random"] | None, typer.Option(help="How to cut each class into parts.")
    ] = None,
    smote: Annotated[bool, typer.Option("--smote", help="Oversample rare classes (zoo extra).")] = False,
    benign: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A further label that means benign. Repeatable.")
    ] = None,
    fn_cost: FnCost = None,
    fp_cost: FpCost = None,
    costs: CostFile = None,
    max_false_alarms: Budget = None,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Train a detector and tune its thresholds.

    \b
    Example:
      flowlab train week --out model
      flowlab train unsw-nb15.csv --recipe cost --out model
    """
    from flowlab.report.model_text import training_text

    metrics = flowlab.train(
        sources,
        out,
        recipe=recipe,
        models=None if models is None else _words(models),
        seeds=None if seeds is None else _seeds(seeds),
        split=split,
        smote=smote or None,
        benign=benign or None,
        fn_cost=fn_cost,
        fp_cost=fp_cost,
        costs=costs,
        max_false_alarms=max_false_alarms,
        options=options,
        force=force,
    )
    print(training_text(metrics))
    print(f"Report: {out / 'report.html'}")


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _seeds(text: str) -> list[int]:
    try:
        return [int(word) for word in _words(text)]
    except ValueError:
        raise FlowlabError(f"--seeds is {text!r}; give whole numbers, as in 42,0.") from None
