"""`flowlab explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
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
    rules: Annotated[
        str | None,
        Option(metavar="PACK", help="By default, a dataset's own pack, or the shipped one that fits."),
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Show why a flow has its label, and which rules nearly matched.

    \b
    Example:
      flowlab explain wednesday.csv 1042 --rules cicids2017-lycos
    """
    from flowlab.report.rules import explanation_text

    show(explanation_text(flowlab.explain(source, flow_id, rules=rules, options=options)))
