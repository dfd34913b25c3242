"""What a user says about labels: --rules, --timezone, --slack and --clock-offset."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.zones import parse_zone

if TYPE_CHECKING:
    from flowlab.labels.language.pack import Pack

AUTO = "auto"
BY_NAME = BY_FOLDER, BY_FILE = "by-folder", "by-file"
MAX_SLACK = 86_400
MAX_OFFSET = 4 * 10**9  # lets a clock that stood at 1970 be set right

Rules: TypeAlias = "StrPath | Pack | None"


@dataclass(frozen=True)
class RuleOptions:
    """`timezone` serves the truth's times that carry none. `slack` widens its windows at both ends, and
    `clock_offset` is added to its times; both are seconds, and the offset may be "auto"."""

    rules: Rules = AUTO
    timezone: str | None = None
    slack: float = 0.0
    clock_offset: float | str = 0.0

    def __post_init__(self) -> None:
        if self.timezone is not None:
            try:
                parse_zone(self.timezone)
            except ValueError as error:
                raise FlowlabError(f"--timezone: {error}") from error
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
