"""The `flowlab` command: its subcommands, messages and exit codes."""

import logging
import sys
from typing import Annotated

import typer

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.version import __version__
from flowlab.cli.audit import audit
from flowlab.cli.build import build
from flowlab.cli.diff import diff
from flowlab.cli.evaluate import evaluate
from flowlab.cli.explain import explain
from flowlab.cli.export import export
from flowlab.cli.extract import extract
from flowlab.cli.label import label
from flowlab.cli.predict import predict
from flowlab.cli.rules import rules
from flowlab.cli.thresholds import thresholds
from flowlab.cli.train import train
from flowlab.cli.verify import verify

BAD_INPUT = 2

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(build)
app.command()(label)
app.command()(audit)
app.command()(diff)
app.command()(train)
app.command()(thresholds)
app.command()(evaluate)
app.command()(predict)
app.command()(explain)
app.command()(extract)
app.command()(export)
app.command()(verify)
app.add_typer(rules, name="rules")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"flowlab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn packet captures into labelled flow datasets, audit labels and train detectors."""


class _Stderr(logging.Handler):
    """Looks up stderr at each message, because a progress bar swaps it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def main() -> None:
    log.addHandler(_Stderr())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="flowlab")
    except (FlowlabError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
