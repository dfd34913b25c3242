"""The `flowlab` command: its subcommands, and how the process starts and ends."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.version import __version__
from flowlab.cli.console import Notices, escape_what_cannot_be_encoded, tell

# Each is the function of that name in the module of that name, which is loaded only when needed.
COMMANDS = (
    "build",
    "label",
    "audit",
    "diff",
    "train",
    "thresholds",
    "evaluate",
    "predict",
    "explain",
    "extract",
    "export",
    "verify",
    "rules",
)
BAD_INPUT = 2

# Imports make many objects and no garbage, so the default of a collection every 700 only slows them.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=COMMANDS, ctx=ctx)
        command: click.Command = getattr(import_module(f"flowlab.cli.{cmd_name}"), cmd_name)
        return command


@click.group("flowlab", cls=_Commands, context_settings={"show_default": True, "max_content_width": 110})
@click.version_option(__version__, message="flowlab %(version)s", help="Print the version.")
@click.pass_context
def app(context: click.Context) -> None:
    """Turn packet captures into labelled flow datasets, audit labels and train detectors."""
    if context.invoked_subcommand != "train":
        # Importing numpy would start a thread for each core, and they spin while they wait for work.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    escape_what_cannot_be_encoded()
    _unwind_on(signal.SIGINT, signal.SIGTERM)
    log.addHandler(Notices())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="flowlab")
    except FlowlabError as error:
        _fail(str(error))
    except OSError as error:
        _fail(_in_words(error))
    except MemoryError:
        _fail("Out of memory. Use fewer --jobs or fewer files at once, or a larger machine.")
    finally:
        gc.freeze()  # spares the interpreter a last walk through every object


def _unwind_on(*signals: signal.Signals) -> None:
    """Leave by an exception, so that drafts are removed, and with the shell's code for the signal."""
    for each in signals:
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, lambda number, _frame: sys.exit(128 + number))


def _in_words(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}." if error.filename else f"{cause.rstrip('.')}."


def _fail(message: str) -> NoReturn:
    tell(f"error: {message}")
    sys.exit(BAD_INPUT)
