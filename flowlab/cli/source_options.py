"""The options of every command that reads a SOURCE."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from typer import Option

from flowlab.base.errors import FlowlabError
from flowlab.cli.rule_options import Timezone
from flowlab.tables.options import ReadOptions

Command = Callable[..., None]


def read_options(
    *,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="OURS=THEIRS[:UNIT]",
            help="Name a column of your own table, as in src_ip=Client or duration=Length:ms. Repeatable.",
        ),
    ] = None,
    ignore_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave a table's column unread. Repeatable.")
    ] = None,
    timezone: Timezone = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="Whether 06/07/2017 has the day or the month first.")
    ] = None,
    clock: Annotated[
        Literal["24h", "daytime"] | None,
        Option(help="For times without AM or PM: daytime takes hours below 7 as afternoon."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark, where 1,234 leaves it open.")
    ] = None,
) -> ReadOptions:
    return ReadOptions(
        columns=_columns(column or []),
        ignore=tuple(ignore_column or ()),
        timezone=timezone,
        date_order=date_order,
        clock=clock,
        decimal=decimal,
    )


def _columns(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not (ours and theirs) or ours in columns:
            raise FlowlabError(f"--column {pair}: give each name once, as OURS=THEIRS (src_ip=Client).")
        columns[ours] = theirs
    return columns


def reads_sources(command: Command) -> Command:
    """Give a command the shared options. It receives them as one argument, `options`."""
    shared = inspect.signature(read_options).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        options = read_options(**{name: arguments.pop(name) for name in shared})
        command(**arguments, options=options)

    parameters = [*own, *shared.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
