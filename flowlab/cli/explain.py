"""`flowlab explain`."""

from pathlib import Path
from typing import Annotated

import typer

import flowlab
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def explain(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A dataset, or flows from another tool.")],
    flow_id: Annotated[
        str,
        typer.Argument(
            metavar="FLOW_ID", help="In another tool's files: a row number, FILE:ROW, or that tool's own id."
        ),
    ],
    options: ReadOptions,
    rules: Annotated[
        str | None,
        typer.Option(
            metavar="PACK", help="The default is the pack that labelled the dataset, or cicids2017."
        ),
    ] = None,
) -> None:
    """Show why a flow has its label, and which rules nearly matched.

    \b
    Example:
      flowlab explain wednesday.csv 1042 --rules cicids2017-lycos
    """
    from flowlab.report.rules import explanation_text

    print(explanation_text(flowlab.explain(source, flow_id, rules=rules, options=options)))
