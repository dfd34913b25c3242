"""The options of every command that reads a SOURCE."""

import functools
from dataclasses import fields
from typing import Any

import click

from flowlab.base.errors import FlowlabError
from flowlab.cli.options import Command, together
from flowlab.tables.options import ReadOptions


def _columns(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not (ours and theirs) or ours in columns:
            raise FlowlabError(f"--column {pair}: give each name once, as OURS=THEIRS (src_ip=Client).")
        columns[ours] = theirs
    return columns


# One for each field of ReadOptions.
_read_options = together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=_columns,
        metavar="OURS=THEIRS[:UNIT]",
        help="Name a column of your own table, as in src_ip=Client or duration=Length:ms. Repeatable.",
    ),
    click.option(
        "--ignore-column",
        "ignore",
        multiple=True,
        metavar="NAME",
        help="Leave a table's column unread. Repeatable.",
    ),
    click.option(
        "--timezone", metavar="ZONE", help="Zone of times that carry none: UTC, -03:00 or America/Halifax."
    ),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether 06/07/2017 has the day or the month first.",
    ),
    click.option(
        "--clock",
        type=click.Choice(["24h", "daytime"]),
        help="For times without AM or PM: daytime takes hours below 7 as afternoon.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where 1,234 leaves it open.",
    ),
)


def reads_sources(command: Command) -> Command:
    """Give a command the shared options. It receives them as one argument, `options`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        options = ReadOptions(**{field.name: arguments.pop(field.name) for field in fields(ReadOptions)})
        command(**arguments, options=options)

    return _read_options(with_options)
