"""`flowlab rules`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import flowlab
from flowlab.cli import console
from flowlab.cli.rule_options import Slack, Timezone

_Pack = Annotated[str, Argument(metavar="PACK", help="A shipped pack, or anything else that --rules takes.")]
_Captures = Annotated[
    list[Path] | None, Argument(metavar="CAPTURE", help="For by-folder, by-file and labels by packet number.")
]

app = typer.Typer(name="rules", no_args_is_help=True)


@app.callback()
def rules() -> None:
    """List, show, check and start rule packs.

    \b
    Example:
      flowlab rules show cicids2017
    """


@app.command("list")
def list_packs() -> None:
    """List the packs that come with flowlab.

    \b
    Example:
      flowlab rules list
    """
    from flowlab.report.rules import pack_list

    console.show(pack_list(flowlab.rules("list")))


@app.command()
def show(
    pack: _Pack = "cicids2017", captures: _Captures = None, timezone: Timezone = None, slack: Slack = 0.0
) -> None:
    """Print a pack as a schedule.

    \b
    Example:
      flowlab rules show cicids2017-lycos
    """
    from flowlab.report.rules import schedule

    console.show(
        schedule(flowlab.rules("show", pack, captures=captures or (), timezone=timezone, slack=slack))
    )


@app.command()
def check(
    pack: _Pack,
    captures: _Captures = None,
    timezone: Timezone = None,
    slack: Slack = 0.0,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 on warnings too.")] = False,
) -> None:
    """Find mistakes, and rules that are shadowed or overlap. Exits with 1 if a rule can never apply.

    \b
    Example:
      flowlab rules check my-rules.yaml
    """
    from flowlab.report.rules import problem_list

    checked = flowlab.rules("check", pack, captures=captures or (), timezone=timezone, slack=slack)
    console.show(problem_list(*checked))
    if any(strict or problem.severity == "error" for problem in checked.problems):
        console.fail_check()


@app.command()
def init(
    file: Annotated[Path | None, Argument(metavar="FILE", help="The default is my-rules.yaml.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The same, as an option.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented pack to fill in for your own testbed.

    \b
    Example:
      flowlab rules init my-rules.yaml
    """
    if file and out:
        raise typer.BadParameter("name the file once, as FILE or with --out.")
    path = flowlab.rules("init", file or out, force=force)
    console.show(f"Wrote {path}. Fill in your hosts and times, then run: flowlab rules check {path}")
