"""`flowlab rules`."""

from pathlib import Path
from typing import Annotated

import typer

import flowlab

PackName = Annotated[
    str, typer.Argument(metavar="[PACK]", help="A shipped pack, a pack file or a ground-truth CSV.")
]

rules = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@rules.callback()
def _rules() -> None:
    """List, show, check and start rule packs.

    \b
    Example:
      flowlab rules show cicids2017
    """


@rules.command("list")
def list_packs() -> None:
    """List the packs that come with flowlab.

    \b
    Example:
      flowlab rules list
    """
    from flowlab.report.rules import pack_list

    print(pack_list(flowlab.rules("list")))


@rules.command()
def show(pack: PackName = "cicids2017") -> None:
    """Print a pack as a schedule.

    \b
    Example:
      flowlab rules show cicids2017-lycos
    """
    from flowlab.report.rules import schedule

    print(schedule(flowlab.rules("show", pack)))


@rules.command()
def check(
    pack: Annotated[
        str, typer.Argument(metavar="PACK", help="A pack file, a ground-truth CSV or a shipped pack.")
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")] = False,
) -> None:
    """Find mistakes, and rules that are shadowed or overlap. Exits with 1 if a rule can never apply.

    \b
    Example:
      flowlab rules check my-rules.yaml
    """
    from flowlab.report.rules import problem_list

    checked = flowlab.rules("check", pack)
    print(problem_list(*checked))
    if any(strict or problem.severity == "error" for problem in checked.problems):
        raise typer.Exit(1)


@rules.command()
def init(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The default is my-rules.yaml.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The same, as an option.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented pack to fill in for your own testbed.

    \b
    Example:
      flowlab rules init my-rules.yaml
    """
    if file and out:
        raise typer.BadParameter("name the file once, as FILE or with --out.")
    path = flowlab.rules("init", file or out, force=force)
    print(f"Wrote {path}. Fill in your hosts and times, then run: flowlab rules check {path}")
