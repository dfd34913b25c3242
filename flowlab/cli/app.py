"""The subcommands of `flowlab`."""

import os
from collections.abc import Callable
from typing import Annotated

import typer

from flowlab.base.version import __version__
from flowlab.cli import audits, datasets, detecting, rules, training
from flowlab.cli.console import show
from flowlab.cli.options import quiet_flag, with_flags

COMMANDS: tuple[Callable[..., None], ...] = (
    datasets.build,
    datasets.export,
    datasets.label,
    datasets.combine,
    audits.audit,
    audits.diff,
    training.train,
    training.thresholds,
    training.evaluate,
    training.challenge,
    detecting.predict,
    detecting.watch,
    rules.explain,
    datasets.extract,
    datasets.verify,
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
    app.command(short_help=str(command.__doc__).partition("\n")[0])(with_flags(command))

_packs = typer.Typer(name="rules", no_args_is_help=True, callback=rules.rules)
for command in (rules.list_packs, rules.show_pack, rules.check_pack, rules.init_pack):
    _packs.command(command.__name__.partition("_")[0])(with_flags(command))
app.add_typer(_packs)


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
    quiet: Annotated[bool, quiet_flag(hidden=False)] = False,
) -> None:
    """Turn packet captures into labelled flow datasets, audit labels and train detectors."""
    if context.invoked_subcommand != "train":
        # Importing numpy would start a thread for each core, and they spin while they wait for work.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if context.invoked_subcommand == "build":
        # Arrow's own allocator would keep about 45 MB beside the memory that numpy has given back.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
