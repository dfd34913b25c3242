"""`flowlab explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.rule_options import ClockOffset, Rules, Slack
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def explain(
    source: Annotated[Path, Argument(metavar="SOURCE", help=shared.ANY_SOURCE)],
    flow_id: Annotated[
        str,
        Argument(
            metavar="FLOW_ID", help="In another tool's files: a row number, FILE:ROW, or that tool's own id."
        ),
    ],
    rules: Rules = "auto",
    slack: Slack = 0.0,
    clock_offset: ClockOffset = "0",
    *,
    options: ReadOptions,
) -> None:
    """Show why a flow has its label, and which rules nearly matched.

    \b
    Example:
      flowlab explain wednesday.csv 1042 --rules cicids2017-lycos
    """
    from flowlab.kernels.start import start_without_blas
    from flowlab.report.rules import explanation_text

    start_without_blas()
    why = flowlab.explain(
        source, flow_id, rules=rules, slack=slack, clock_offset=clock_offset, options=options
    )
    show(explanation_text(why))
