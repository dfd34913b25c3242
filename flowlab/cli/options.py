"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

ATTEMPTED = click.Choice(["keep", "benign", "drop"])
ANY_PACK = "A shipped pack, a pack file, a ground-truth CSV, or none."
ANY_SOURCE = "A dataset, or flows from another tool."


def together(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def path(name: str, help: str, **details: Any) -> Decorator:
    return click.argument(name, type=Path, help=help, **details)


def sources(help: str = ANY_SOURCE, metavar: str = "SOURCE...") -> Decorator:
    return path("sources", help, metavar=metavar, nargs=-1, required=not metavar.startswith("["))


def out(metavar: str, help: str) -> Decorator:
    return click.option("--out", type=Path, required=True, metavar=metavar, help=help)


def pcap_dir(help: str, *, required: bool = False) -> Decorator:
    return click.option("--pcap-dir", type=Path, multiple=True, required=required, metavar="DIR", help=help)


def flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


def force(what: str) -> Decorator:
    return flag("--force", f"Replace {what}.")


dataset = path("dataset", "A folder from `flowlab build` or `flowlab label`.")
model = path("model", "A folder from `flowlab train`.")
labelled_sources = sources("Datasets, or files or folders of labelled flows.")
jobs = click.option("--jobs", type=int, metavar="N", help="Threads to use.  [default: all cores]")
attempted = click.option(
    "--attempted", type=ATTEMPTED, default="keep", help="What becomes of attack flows that carry no attack."
)
costs = together(
    click.option("--fn-cost", type=float, metavar="COST", help="Cost of a missed attack.  [default: 10]"),
    click.option("--fp-cost", type=float, metavar="COST", help="Cost of a false alarm.  [default: 1]"),
    click.option(
        "--costs",
        type=Path,
        metavar="FILE",
        help="Costs of a miss by class or family: YAML, or CSV headed class,cost.",
    ),
    click.option(
        "--max-false-alarms",
        type=float,
        metavar="SHARE",
        help="Miss least while at most this share of benign flows alert, as in 0.001.",
    ),
)
