"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

ANY_SOURCE = "A dataset, or flows from another tool."

AttemptedMode = Literal["keep", "benign", "drop"]

Dataset = Annotated[
    Path, Argument(metavar="DATASET", help="A folder from `flowlab build` or `flowlab label`.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A folder from `flowlab train`.")]
Sources = Annotated[list[Path], Argument(metavar="SOURCE", help=ANY_SOURCE)]
LabelledSources = Annotated[
    list[Path], Argument(metavar="SOURCE", help="Datasets, or files or folders of labelled flows.")
]

Force = Annotated[bool, Option("--force", help="Replace an earlier output of this kind.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all cores]")]
Attempted = Annotated[AttemptedMode, Option(help="What becomes of attack flows that carry no attack.")]

FnCost = Annotated[float | None, Option(metavar="COST", help="Cost of a missed attack.  [default: 10]")]
FpCost = Annotated[float | None, Option(metavar="COST", help="Cost of a false alarm.  [default: 1]")]
Costs = Annotated[
    Path | None,
    Option(metavar="FILE", help="Costs of a miss by class or family: YAML, or CSV headed class,cost."),
]
MaxFalseAlarms = Annotated[
    float | None,
    Option(metavar="SHARE", help="Miss least while at most this share of benign flows alert, as in 0.001."),
]
MaxAlerts = Annotated[
    int, Option(metavar="N", help="Single alerts to write for each incident; 0 writes all.")
]
