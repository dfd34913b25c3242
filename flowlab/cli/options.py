"""Flags from groups of options, and the arguments that several commands share."""

import functools
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import flowlab
from flowlab.base.options import Declared, keyword_parameter, slots
from flowlab.base.progress import log
from flowlab.cli.console import writing_to
from flowlab.meter.options import FlowOptions

# A command's first parameter: the function of its name, with its other arguments filled in. Keywords given to
# it replace those, and None leaves one out.
Call = Callable[..., Any]

ANY_SOURCE = "A dataset, captures, or flows from another tool."

Dataset = Annotated[
    Path, Argument(metavar="DATASET", help="A folder from 'flowlab build' or 'flowlab label'.")
]
Sources = Annotated[list[Path], Argument(metavar="SOURCE", help=ANY_SOURCE)]
Force = Annotated[bool, Option("--force", help="Replace an earlier output of this kind.")]


def prepare_kernels(metering: FlowOptions | None = None) -> None:
    """A quicker start for a command that runs compiled code, unless some of it is the user's."""
    from flowlab.kernels.start import start_without_blas

    if not (metering and metering.runs_own_code):
        start_without_blas()


def quiet_flag(*, hidden: bool) -> Any:
    """It may stand before the command or after it."""

    def hush(asked: bool) -> None:
        if asked:
            log.setLevel(logging.WARNING)

    help = "Print no progress, notices or summaries; only warnings, errors, and results that have no --out."
    return Option("--quiet", "-q", callback=hush, hidden=hidden, help=help)


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer wants it, with a parameter for each option of its groups."""
    groups = {slot.name: slot for slot in slots(command)}
    parameters, own = [], inspect.signature(command).parameters
    for name, parameter in own.items():
        if slot := groups.get(name):
            parameters += [_flag(option, getattr(slot.usual, option.field)) for option in slot.options]
        elif name != "call":
            parameters.append(parameter)
    parameters.append(keyword_parameter("quiet", Annotated[bool, quiet_flag(hidden=True)], False))

    @functools.wraps(command)
    def run(quiet: bool, **arguments: Any) -> None:
        if arguments.get("features"):
            arguments["features"] = _features(arguments["features"])
        for slot in groups.values():
            slot.fill(arguments)

        def call(**changes: object) -> Any:
            given = {name: value for name, value in (arguments | changes).items() if value is not None}
            return getattr(flowlab, command.__name__)(**given)

        with writing_to(arguments.get("out")):
            if "call" in own:
                command(call, **arguments)
            else:
                command(**arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _flag(option: Declared, default: object) -> inspect.Parameter:
    """The flag is named outright, since typer 0.27 would take a metavar such as RULES for it."""
    flag, kind = option.flag, option.type
    if flag.repeats:
        kind, default = list[str] | None, None
    elif not option.choices and option.types not in ([bool], [int], [float]):
        kind = str | None
    spelling = f"{option.spelling}/{flag.opposite}" if flag.opposite else option.spelling
    explanation = f"{flag.help} Repeatable." if flag.repeats else flag.help
    described = Option(spelling, *flag.names[1:], metavar=flag.metavar, help=explanation)
    return keyword_parameter(option.keyword, Annotated[kind, described], default)


def _features(values: list[str]) -> list[object]:
    """Only here does a name lead to code: the user has typed it."""
    chosen: list[object] = []
    for value in values:
        for word in [value] if Path(value).is_file() else map(str.strip, value.split(",")):
            is_code = word.lower().endswith(".py")
            chosen += flowlab.load_features(Path(word).expanduser()) if is_code else [word]
    return chosen
