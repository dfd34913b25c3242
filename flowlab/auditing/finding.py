"""What an audit check reports."""

from dataclasses import dataclass
from enum import StrEnum

Row = dict[str, str | int | float | bool | None]


class Severity(StrEnum):
    """From the gravest down."""

    ERROR = "error"  # the labels are wrong, or the pack is
    WARNING = "warning"  # labels or scores may mislead
    NOTE = "note"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Check(StrEnum):
    """Stable names, for scripts and --fail-on. Within a severity, causes come before their effects."""

    RULE_CLOCK = "rule-clock"
    RULE_NAT = "rule-nat"
    RULE_DIRECTION = "rule-direction"
    RULE_SERVICE = "rule-service"
    WINDOW_EDGE = "window-edge"
    DISAGREEMENT = "disagreement"
    NO_LABELS = "no-labels"
    UNCHECKED = "unchecked"
    PROTOCOL_MISFIT = "protocol-misfit"
    SUSPECT_LABELS = "suspect-labels"
    BACKGROUND_SERVICE = "background-service"
    RULE_SILENT = "rule-silent"
    TWO_CLASSES = "two-classes"
    MISSED_BACKWARDS = "missed-backwards"
    UNCLAIMED_ATTACKER = "unclaimed-attacker"
    ATTEMPTED_DIFFERS = "attempted-differs"
    EMPTY_ATTACKS = "empty-attacks"
    CONFLICTING_LABELS = "conflicting-labels"
    DUPLICATE_ROWS = "duplicate-rows"
    GIVE_AWAY = "give-away"
    SMALL_CLASSES = "small-classes"
    NON_FINITE = "non-finite"
    UNDECIDABLE = "undecidable"
    UNLABELLED = "unlabelled"
    DROPPED = "dropped"
    REVERSED_MATCH = "reversed-match"
    RULE_UNUSED = "rule-unused"
    NARROW_CLASSES = "narrow-classes"
    REPEATED_FEATURES = "repeated-features"
    CONSTANT_COLUMNS = "constant-columns"
    TIMEOUTS = "timeouts"
    SKIPPED_ROWS = "skipped-rows"


@dataclass(frozen=True, kw_only=True)
class Finding:
    check: Check
    severity: Severity
    title: str
    meaning: str
    advice: str
    flows: int  # 0 where it is not about flows
    details: list[Row]  # by class, rule, host or column
    examples: list[Row]

    def trips(self, fail_on: str) -> bool:
        """`fail_on` is a check's name, or a severity, which takes in the graver ones."""
        if fail_on in list(Severity):
            return self.severity.rank <= Severity(fail_on).rank
        return self.check == Check(fail_on)
