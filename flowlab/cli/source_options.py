"""The options of every command that reads a SOURCE."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from flowlab.base.errors import FlowlabError
from flowlab.tables.options import ReadOptions


def _read_options(
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=THEIRS[:UNIT]",
            help="Name a column of your own table, as in src_ip=Client or duration=Length:ms. Repeatable.",
        ),
    ] = None,
    ignore_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave a table's column unread. Repeatable.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Zone of times that carry none: UTC, -03:00 or America/Halifax."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="Whether 06/07/2017 has the day or the month first.")
    ] = None,
    clock: Annotated[
        Literal["24h", "daytime"] | None,
        typer.Option(help="For times without AM or PM: daytime takes hours below 7 as afternoon."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, where 1,234 leaves it open.")
    ] = None,
) -> ReadOptions:
    columns: dict[str, str] = {}
    for pair in column or ():
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not (ours and theirs) or ours in columns:
            raise FlowlabError(f"--column {pair}: give each name once, as OURS=THEIRS (src_ip=Client).")
        columns[ours] = theirs
    return ReadOptions(columns, tuple(ignore_column or ()), timezone, date_order, clock, decimal)


def reads_sources(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options. It receives them as its `options: ReadOptions` parameter."""
    shared = inspect.signature(_read_options).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        options = _read_options(**{name: arguments.pop(name) for name in shared})
        command(**arguments, options=options)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
