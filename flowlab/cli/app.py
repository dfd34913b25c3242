"""The subcommands of `flowlab`."""

import os
from typing import Annotated

import typer

from flowlab.base.version import __version__
from flowlab.cli import rules
from flowlab.cli.audit import audit
from flowlab.cli.build import build
from flowlab.cli.challenge import challenge
from flowlab.cli.console import show
from flowlab.cli.diff import diff
from flowlab.cli.evaluate import evaluate
from flowlab.cli.explain import explain
from flowlab.cli.export import export
from flowlab.cli.extract import extract
from flowlab.cli.label import label
from flowlab.cli.predict import predict
from flowlab.cli.thresholds import thresholds
from flowlab.cli.train import train
from flowlab.cli.verify import verify
from flowlab.cli.watch import watch

COMMANDS = (
    build,
    label,
    audit,
    diff,
    train,
    thresholds,
    evaluate,
    challenge,
    predict,
    watch,
    explain,
    extract,
    export,
    verify,
)

app = typer.Typer(
    name="flowlab",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts faster
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 110},
)
for command in COMMANDS:
    # Left to itself, typer cuts the summaries short in the list of commands.
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)
app.add_typer(rules.app)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"flowlab {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn packet captures into labelled flow datasets, audit labels and train detectors."""
    if context.invoked_subcommand != "train":
        # Importing numpy would start a thread for each core, and they spin while they wait for work.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if context.invoked_subcommand == "build":
        # Arrow's own allocator would keep about 45 MB beside the memory that numpy has given back.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
