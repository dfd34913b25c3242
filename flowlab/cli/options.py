"""How a command declares what it takes, and the arguments that several share.

A command here only shows results. What was typed goes, as keywords, to the Python function of its name.
"""

import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import flowlab
from flowlab.base.options import declared
from flowlab.base.progress import log
from flowlab.cli.console import INTERRUPTED, writing_to

# The Python function, with what was typed filled in. More arguments go to it, and None leaves one out.
Call = Callable[..., Any]


class Argument(click.Argument):
    """`usage` is such as FILE, or [FILE]... for any number of them."""

    def __init__(self, name: str, usage: str, meaning: str, type: Any = Path, **settings: Any) -> None:
        count, is_required = -1 if usage.endswith("...") else 1, not usage.startswith("[")
        super().__init__([name], is_required, metavar=usage, nargs=count, type=type, **settings)
        self.meaning = meaning


def option(usage: str, meaning: str, *names: str, **settings: Any) -> click.Option:
    """`usage` is such as "--out FILE", or "--force" for a switch. The value is a path unless `type` says."""
    flag, _, metavar = usage.partition(" ")
    usual = {"metavar": metavar, "type": Path} if metavar else {"is_flag": True}
    return click.Option([flag, *names], help=meaning, show_default=bool(metavar), **usual | settings)


def out(metavar: str, meaning: str) -> click.Option:
    return option(f"--out {metavar}", meaning, required=True)


def _hush(_context: click.Context, _option: click.Parameter, asked: bool) -> None:
    if asked:
        log.setLevel(logging.WARNING)


def quiet(*, hidden: bool) -> click.Option:
    """It may stand before the command or after it."""
    meaning = (
        "Print no progress, notices or summaries; only warnings, errors, and results that have no --out."
    )
    return option("--quiet", meaning, "-q", callback=_hush, expose_value=False, hidden=hidden)


ANY_SOURCE = "A dataset, captures, or flows from another tool."
SOURCES = Argument("sources", "SOURCE...", ANY_SOURCE)
FORCE = option("--force", "Replace an earlier output of this kind.")


class Command(click.Command):
    """`takes` has arguments, options and groups of options. `shows` gets those values that it names."""

    def __init__(self, name: str, shows: Callable[..., None], takes: tuple[object, ...]) -> None:
        self.shows, self.takes = shows, takes
        summary = str(shows.__doc__).partition("\n")[0]  # left to itself, click cuts it short
        super().__init__(name, help=shows.__doc__, short_help=summary)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """Made only for the command that runs."""
        self.params = self.params or [*self._parameters(), quiet(hidden=True)]
        return super().get_params(ctx)

    def _parameters(self) -> Iterator[click.Parameter]:
        for each in self.takes:
            yield from [each] if isinstance(each, click.Parameter) else _flags(each)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if arguments := [each for each in self.get_params(ctx) if isinstance(each, Argument)]:
            with formatter.section("Arguments"):
                formatter.write_dl([(str(each.metavar), each.meaning) for each in arguments])
        super().format_options(ctx, formatter)

    def invoke(self, ctx: click.Context) -> None:
        values = ctx.params
        if values.get("features"):
            values["features"] = _features(values["features"])
        typed = {
            name: value
            for name, value in values.items()
            if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
        }

        def call(*arguments: object, **changes: object) -> Any:
            function = getattr(flowlab, ctx.command_path.split()[1])
            keywords = {name: value for name, value in (typed | changes).items() if value is not None}
            return function(*arguments, **keywords)

        _, *wanted = inspect.signature(self.shows).parameters
        try:
            with writing_to(values.get("out")):
                self.shows(call, *(values[name] for name in wanted))
        except KeyboardInterrupt:  # click would make a failed check of it
            sys.exit(INTERRUPTED)


def command(*takes: object, name: str | None = None) -> Callable[[Callable[..., None]], Command]:
    return lambda shows: Command(name or shows.__name__, shows, takes)


def _flags(group: object) -> Iterator[click.Option]:
    for each in declared(group):
        flag, metavar, settings = each.flag, each.flag.metavar or "|".join(each.choices), dict[str, Any]()
        if metavar:
            settings = {"multiple": True} if flag.repeats else {"default": each.default}
            settings["type"] = click.Choice(each.choices) if each.choices else each.number_type or str
        spelling = f"{each.spelling}/{flag.opposite}" if flag.opposite else each.spelling
        meaning = f"{flag.help} Repeatable." if flag.repeats else flag.help
        yield option(f"{spelling} {metavar}", meaning, *flag.names[1:], each.keyword, **settings)


def _features(values: tuple[str, ...]) -> tuple[object, ...]:
    """Only here does a name lead to code: the user has typed it."""
    chosen: list[object] = []
    for value in values:
        for word in [value] if Path(value).is_file() else map(str.strip, value.split(",")):
            is_code = word.lower().endswith(".py")
            chosen += flowlab.load_features(Path(word).expanduser()) if is_code else [word]
    return tuple(chosen)


def prepare_kernels(features: tuple[object, ...] = ()) -> None:
    """A quicker start for a command that runs compiled code, unless some of it is the user's."""
    from flowlab.kernels.start import start_without_blas

    if all(isinstance(each, str) for each in features):
        start_without_blas()
