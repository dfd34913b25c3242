"""`flowlab thresholds`."""

from pathlib import Path
from typing import Annotated

import typer

import flowlab
from flowlab.cli.model_options import Budget, CostFile, FnCost, FpCost, ModelFolder
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def thresholds(
    model: ModelFolder,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE...]", help="Your own labelled flows, in place of the validation rows."
        ),
    ] = None,
    *,
    fn_cost: FnCost = None,
    fp_cost: FpCost = None,
    costs: CostFile = None,
    max_false_alarms: Budget = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the result, and change nothing.")] = False,
    options: ReadOptions,
) -> None:
    """Tune a model's thresholds again, without training.

    With no cost option, the model keeps its costs.

    \b
    Example:
      flowlab thresholds model --fn-cost 20
      flowlab thresholds model our-traffic --max-false-alarms 0.001
    """
    from flowlab.report.model_text import thresholds_text

    metrics = flowlab.thresholds(
        model,
        sources or (),
        fn_cost=fn_cost,
        fp_cost=fp_cost,
        costs=costs,
        max_false_alarms=max_false_alarms,
        dry_run=dry_run,
        options=options,
    )
    print(thresholds_text(metrics))
    print("Nothing was saved." if dry_run else f"Saved in {model}.")
