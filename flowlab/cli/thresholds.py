"""`flowlab thresholds`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def thresholds(
    model: shared.Model,
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="Your own labelled flows, in place of the validation rows."),
    ] = None,
    fn_cost: shared.FnCost = None,
    fp_cost: shared.FpCost = None,
    costs: shared.Costs = None,
    max_false_alarms: shared.MaxFalseAlarms = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the result, and change nothing.")] = False,
    *,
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
    show(thresholds_text(metrics), "Nothing was saved." if dry_run else f"Saved in {model}.")
