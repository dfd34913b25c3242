"""`flowlab rules`."""

from pathlib import Path

import click

import flowlab
from flowlab.cli import console, options

_PACK = "A shipped pack, a pack file or a ground-truth CSV."


@click.group()
def rules() -> None:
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

    console.show(pack_list(flowlab.rules("list")))


@rules.command()
@click.argument("pack", default="cicids2017", help=_PACK)
def show(pack: str) -> None:
    """Print a pack as a schedule.

    \b
    Example:
      flowlab rules show cicids2017-lycos
    """
    from flowlab.report.rules import schedule

    console.show(schedule(flowlab.rules("show", pack)))


@rules.command(short_help="Find mistakes, and rules that are shadowed or overlap.")
@click.argument("pack", help=_PACK)
@options.flag("--strict", "Exit with 1 on warnings too.")
def check(pack: str, strict: bool) -> None:
    """Find mistakes, and rules that are shadowed or overlap. Exits with 1 if a rule can never apply.

    \b
    Example:
      flowlab rules check my-rules.yaml
    """
    from flowlab.report.rules import problem_list

    checked = flowlab.rules("check", pack)
    console.show(problem_list(*checked))
    if any(strict or problem.severity == "error" for problem in checked.problems):
        console.fail_check()


@rules.command()
@options.path("file", "The default is my-rules.yaml.", required=False)
@click.option("--out", type=Path, metavar="FILE", help="The same, as an option.")
@options.force("the file if it exists")
def init(file: Path | None, out: Path | None, force: bool) -> None:
    """Write a commented pack to fill in for your own testbed.

    \b
    Example:
      flowlab rules init my-rules.yaml
    """
    if file and out:
        raise click.BadParameter("name the file once, as FILE or with --out.")
    path = flowlab.rules("init", file or out, force=force)
    console.show(f"Wrote {path}. Fill in your hosts and times, then run: flowlab rules check {path}")
