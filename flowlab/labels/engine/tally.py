"""What labelling did to some flows."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tally:
    """Tallies of batches add up with `+`. Every flow is in `labels`, `unlabelled` or `dropped`."""

    labels: Counter[str] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)  # dropped flows too
    attempted: Counter[str] = field(default_factory=Counter)  # by attack class, whatever became of them
    dropped: Counter[str] = field(default_factory=Counter)  # by rule
    unlabelled: int = 0
    undecidable: int = 0  # those of the unlabelled that the pack may cover
    unknown: int = 0  # those of the unlabelled that a rule calls unknown
    lacking: Counter[str] = field(default_factory=Counter)  # the undecidable, by a column that is missing
    contested: int = 0  # flows on which rows of truth disagree
    attempt_unknown: int = 0  # labelled, with `attempted` null
    # By attack rule, the batches in which it decided no flow: those with a flow in its window, and those
    # with a flow that it matches, or may match, even so.
    due: Counter[str] = field(default_factory=Counter, compare=False)
    matching: Counter[str] = field(default_factory=Counter, compare=False)

    @property
    def flows(self) -> int:
        """The flows that were kept."""
        return self.labels.total() + self.unlabelled

    def is_silent(self, rule_id: str) -> bool:
        """An attack's rule matches nothing, though flows start in its window."""
        return bool(self.due[rule_id]) and not (self.rules[rule_id] or self.matching[rule_id])

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: count + getattr(other, name) for name, count in vars(self).items()})
