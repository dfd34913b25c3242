"""The arguments that the model commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder from `flowlab train`.")]
LabelledSources = Annotated[
    list[Path], typer.Argument(metavar="SOURCE...", help="Datasets, or files or folders of labelled flows.")
]
FnCost = Annotated[float | None, typer.Option(metavar="COST", help="Cost of a missed attack.  [default: 10]")]
FpCost = Annotated[float | None, typer.Option(metavar="COST", help="Cost of a false alarm.  [default: 1]")]
CostFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Costs of a miss by class or family: YAML, or CSV headed class,cost."),
]
Budget = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", help="Miss least while at most this share of benign flows alert, as in 0.001."
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier output.")]
