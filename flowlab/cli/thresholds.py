"""`flowlab thresholds`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions

BenignTraffic = Annotated[
    list[Path] | None,
    Option(
        metavar="CAPTURE|DIR|SOURCE", help="Ordinary traffic of your network, taken as benign. Repeatable."
    ),
]


@reads_sources
def thresholds(
    model: shared.Model,
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="Your own labelled flows, to tune on from now on."),
    ] = None,
    benign_traffic: BenignTraffic = None,
    validation_rows: Annotated[
        bool, Option("--validation-rows", help="Go back to tuning on the model's validation rows.")
    ] = False,
    fn_cost: shared.FnCost = None,
    fp_cost: shared.FpCost = None,
    costs: shared.Costs = None,
    max_false_alarms: shared.MaxFalseAlarms = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the result, and change nothing.")] = False,
    *,
    options: ReadOptions,
) -> None:
    """Tune a model's thresholds again, without training.

    With no cost option, the model keeps its costs. With no flows, it keeps those that tuned it last.

    \b
    Example:
      flowlab thresholds model --fn-cost 20
      flowlab thresholds model --benign-traffic quiet-days --max-false-alarms 0.001
    """
    from flowlab.report.model_text import thresholds_text

    metrics = flowlab.thresholds(
        model,
        sources or (),
        benign_traffic=benign_traffic or (),
        validation_rows=validation_rows,
        fn_cost=fn_cost,
        fp_cost=fp_cost,
        costs=costs,
        max_false_alarms=max_false_alarms,
        dry_run=dry_run,
        options=options,
    )
    show(thresholds_text(metrics), "Nothing was saved." if dry_run else f"Saved in {model}.")
