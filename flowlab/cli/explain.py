"""`flowlab explain`."""

from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources


@click.command()
@options.path("source", options.ANY_SOURCE)
@click.argument("flow_id", help="In another tool's files: a row number, FILE:ROW, or that tool's own id.")
@click.option(
    "--rules", metavar="PACK", help="The default is the pack that labelled the dataset, or cicids2017."
)
@reads_sources
def explain(**arguments: Any) -> None:
    """Show why a flow has its label, and which rules nearly matched.

    \b
    Example:
      flowlab explain wednesday.csv 1042 --rules cicids2017-lycos
    """
    from flowlab.report.rules import explanation_text

    show(explanation_text(flowlab.explain(**arguments)))
