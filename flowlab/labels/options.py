"""What a user says about labels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Flag, Options, Without
from flowlab.base.paths import StrPath

if TYPE_CHECKING:
    from flowlab.labels.language.pack import Pack

AUTO = "auto"
BY_FOLDER, BY_FILE = "by-folder", "by-file"
MAX_SLACK = 86_400
MAX_OFFSET = 4 * 10**9  # lets a clock that stood at 1970 be set right

Rules: TypeAlias = "StrPath | Pack | None"
AttemptedMode = Literal["keep", "benign", "drop"]


@dataclass(frozen=True, kw_only=True)
class ClassOptions(Options):
    """What labels mean, whether they are made or read."""

    benign: Annotated[tuple[str, ...], Flag("NAME", "Another name for benign traffic.", repeats=True)] = ()
    label_map: Annotated[
        StrPath | Mapping[str, str] | None,
        Flag("FILE", "A table of two columns, old and new names. It renames and merges classes."),
    ] = None


@dataclass(frozen=True)
class RuleOptions(ClassOptions):
    rules: Annotated[
        Rules,
        Flag(
            "RULES",
            "auto (a dataset's own pack, or the shipped one that fits), a shipped pack, a pack file, an "
            "attack log (CSV or .xlsx), another tool's flows or alerts, labels of packets, by-folder[:N], "
            "by-file, benign or none.",
        ),
    ] = AUTO
    slack: Annotated[float, Flag("SECONDS", "Widen the windows of the rules at both ends.")] = 0
    clock_offset: Annotated[
        float | str,
        Flag(
            "SECONDS|auto",
            "Add this to the times of the rules. auto measures it from the connections that both sides saw.",
        ),
    ] = 0
    attempted: Annotated[AttemptedMode, Flag(None, "What becomes of attack flows that carry no attack.")] = (
        "keep"
    )
    unmentioned: Annotated[
        Literal["benign", "unknown"] | None,
        Flag(None, "What becomes of flows that the truth does not mention. The default depends on its form."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= _seconds(self.slack) <= MAX_SLACK:
            raise FlowlabError(f"--slack is {self.slack}; give seconds from 0 to {MAX_SLACK}.")
        if not (self.measures_clock or abs(_seconds(self.clock_offset)) <= MAX_OFFSET):
            raise FlowlabError(
                f"--clock-offset is {self.clock_offset}; give seconds, such as -3600, or auto."
            )

    @property
    def measures_clock(self) -> bool:
        return self.clock_offset == AUTO


def _seconds(value: float | str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


NO_RULES = RuleOptions(None)
PackOptions = Annotated[RuleOptions, Without("rules", "attempted")]  # where the pack is an argument
