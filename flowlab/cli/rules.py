"""The commands about packs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import flowlab
from flowlab.base.options import Without
from flowlab.cli.console import fail_check, show
from flowlab.cli.options import ANY_SOURCE, Call, prepare_kernels
from flowlab.labels.options import PackOptions, RuleOptions
from flowlab.tables.options import ReadOptions

_Pack = Annotated[str, Argument(metavar="PACK", help="A shipped pack, or anything else that --rules takes.")]
_Captures = Annotated[
    list[Path] | None, Argument(metavar="CAPTURE", help="For by-folder, by-file and labels by packet number.")
]


def rules() -> None:
    """List, show, check and start rule packs.

    \b
    Example:
      flowlab rules show cicids2017
    """


def list_packs() -> None:
    """List the packs that come with flowlab.

    \b
    Example:
      flowlab rules list
    """
    from flowlab.report.rules import pack_list

    show(pack_list(flowlab.rules("list")))


def show_pack(
    pack: _Pack = "cicids2017", captures: _Captures = None, *, labelling: PackOptions, options: ReadOptions
) -> None:
    """Print a pack as a schedule.

    \b
    Example:
      flowlab rules show cicids2017-lycos
    """
    from flowlab.report.rules import schedule

    show(schedule(flowlab.rules("show", pack, captures=captures or (), labelling=labelling, options=options)))


def check_pack(
    pack: _Pack,
    captures: _Captures = None,
    *,
    labelling: PackOptions,
    options: ReadOptions,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 on warnings too.")] = False,
) -> None:
    """Find mistakes, and rules that are shadowed or overlap. Exits with 1 if a rule can never apply.

    \b
    Example:
      flowlab rules check my-rules.yaml
    """
    from flowlab.report.rules import problem_list

    checked = flowlab.rules("check", pack, captures=captures or (), labelling=labelling, options=options)
    show(problem_list(*checked))
    if any(strict or problem.severity == "error" for problem in checked.problems):
        fail_check()


def init_pack(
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
    show(f"Wrote {path}. Fill in your hosts and times, then run: flowlab rules check {path}")


def explain(
    call: Call,
    *,
    source: Annotated[Path, Argument(metavar="SOURCE", help=ANY_SOURCE)],
    flow_id: Annotated[
        str,
        Argument(
            metavar="FLOW_ID", help="In another tool's files: a row number, FILE:ROW, or that tool's own id."
        ),
    ],
    labelling: Annotated[RuleOptions, Without("attempted")],
    options: ReadOptions,
) -> None:
    """Show why a flow has its label, and which rules nearly matched.

    \b
    Example:
      flowlab explain wednesday.csv 1042 --rules cicids2017-lycos
    """
    from flowlab.report.rules import explanation_text

    prepare_kernels()
    show(explanation_text(call()))
