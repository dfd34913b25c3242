"""Changes to a pack that the flows speak for."""

from typing import NamedTuple

from flowlab.auditing.finding import Check
from flowlab.labels.language.pack import Rule


class Correction(NamedTuple):
    check: Check
    rule: Rule
    corrected: Rule
    evidence: str
    shift: int = 0  # of a wrong clock, in nanoseconds
    is_of_whole_pack: bool = False
