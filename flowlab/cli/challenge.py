"""`flowlab challenge`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.cli.train import Benign, Recipe
from flowlab.tables.options import ReadOptions


@reads_sources
def challenge(
    sources: shared.LabelledSources,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report.")],
    recipe: Recipe = "default",
    model: Annotated[str | None, Option(metavar="NAME", help="Try this, not the recipe's first.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="In place of the recipe's first.")] = None,
    label_map: Annotated[
        Path | None, Option(metavar="FILE", help="YAML that gives the sources' labels common names.")
    ] = None,
    benign: Benign = None,
    fn_cost: shared.FnCost = None,
    fp_cost: shared.FpCost = None,
    max_false_alarms: shared.MaxFalseAlarms = None,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Show what a score is worth, by harder tests and trivial baselines.

    \b
    Example:
      flowlab challenge week --max-false-alarms 0.01 --out challenge
      flowlab challenge week unsw-nb15.csv --label-map labels.yaml --out challenge
    """
    from flowlab.report.challenge import challenge_text

    result = flowlab.challenge(
        sources,
        out,
        recipe=recipe,
        model=model,
        seed=seed,
        label_map=label_map,
        benign=benign,
        fn_cost=fn_cost,
        fp_cost=fp_cost,
        max_false_alarms=max_false_alarms,
        options=options,
        force=force,
    )
    show(challenge_text(result), f"Report: {out / 'report.html'}")
