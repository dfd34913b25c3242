"""The checks of an audit, and what it reports. The process that draws the timeline imports only this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from enum import Enum, StrEnum
from typing import Any

Row = dict[str, Any]  # of text, numbers and None, as JSON holds them

NO_LABEL = "(unlabelled)"

_MARKED = re.compile(r"\$(pack|rule)")
_NAMES = {"pack": "pack", "attack log": "attack log"}


class Severity(StrEnum):
    """From the gravest down."""

    ERROR = "error"  # the labels are wrong, or the pack is
    WARNING = "warning"  # labels or scores may mislead
    NOTE = "note"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Check(Enum):
    """Each with how grave its finding is, what it means, and what to do.

    Within a severity, causes come before their effects. `Finding.worded` fills in $pack and $rule.
    """

    RULE_CLOCK = (
        Severity.ERROR,
        "The traffic that these $rules describe is there, but at another time.",
        "Check the $pack's time zone, the source's (--timezone), and whether either uses a 12-hour clock.",
    )
    RULE_NAT = (
        Severity.ERROR,
        "Other hosts do what these $rules describe, at the right time.",
        "Use the addresses that the flows show. A capture inside a firewall has those after NAT.",
    )
    RULE_DIRECTION = (
        Severity.ERROR,
        "The traffic that these $rules describe runs the other way.",
        "Swap the two hosts, or let either of them begin.",
    )
    RULE_SERVICE = (
        Severity.ERROR,
        "The $rules' hosts do talk in the window, but on another port or protocol.",
        "Compare the $rules with the example flows.",
    )
    WINDOW_EDGE = (
        Severity.WARNING,
        "These flows fail only a $rule's window, and are stored as its attack or follow it without a pause.",
        "If they are the attack, move the edge to the time that it reaches.",
    )
    DISAGREEMENT = (
        Severity.ERROR,
        "The $pack gives these flows another class. Where no $rule is named, they are benign by default.",
        "changes.csv lists every one. 'flowlab explain' shows which test of a $rule a flow fails.",
    )
    NO_LABELS = (
        Severity.WARNING,
        "The source has no label column that flowlab knows, or the column is empty.",
        "If a column holds the classes, name it with --column label=NAME. Otherwise run 'flowlab label'.",
    )
    UNCHECKED = (
        Severity.WARNING,
        "The audit says nothing about these labels.",
        "Give --rules that cover these days, and a copy of the flows with the columns that it needs. "
        "--column names those of your own table.",
    )
    PROTOCOL_MISFIT = (
        Severity.WARNING,
        "Often the label was given to a whole slice of time, or to all that one host sent.",
        "Label the attack by its protocol too, and leave the rest benign or unlabelled.",
    )
    SUSPECT_LABELS = (
        Severity.WARNING,
        "Trees that never saw these flows confidently put them in another class. Either the label is wrong, "
        "or the flow holds nothing that is typical of it.",
        "suspects.csv lists every one. Check them against the ground truth; do not just take them out of a "
        "test set, which flatters any model.",
    )
    BACKGROUND_SERVICE = (
        Severity.WARNING,
        "Hosts look up names and set clocks during an attack too. A $rule by host and time takes that in.",
        "Unless the attack uses these services, give its $rule a port or a protocol.",
    )
    RULE_SILENT = (
        Severity.WARNING,
        "Flows start in the window, but no other clock, address, direction or port brings the attack back.",
        "See whether the attack is in the capture at all, and whether a condition is too strict.",
    )
    TWO_CLASSES = (
        Severity.WARNING,
        "Only the order of the $rules decides these labels.",
        "Narrow a window, or add a port or a condition, so that one class is left.",
    )
    MISSED_BACKWARDS = (
        Severity.WARNING,
        "A meter that misses a connection's first packet records it backwards.",
        "If these are part of the attack, let either host begin the $rule's flows.",
    )
    UNCLAIMED_ATTACKER = (
        Severity.WARNING,
        "The $pack makes these flows benign only by default.",
        "If they are an attack, add a $rule for it. If they are harmless, say so with a BENIGN $rule.",
    )
    ATTEMPTED_DIFFERS = (
        Severity.WARNING,
        "These labels will differ as soon as attempted flows are dropped or made benign.",
        "Decide which side is right; changes.csv lists the flows.",
    )
    EMPTY_ATTACKS = (
        Severity.WARNING,
        "Unless the attack is a flood of bare packets, these flows hold nothing of it.",
        "Mark them attempted. In YAML, that takes 'where: piece == 0 and fwd_byte_count == 0'.",
    )
    CONFLICTING_LABELS = (
        Severity.WARNING,
        "No model can get them all right.",
        "Look for a wrong label first, then for attack flows that hold nothing of the attack.",
    )
    DUPLICATE_ROWS = (
        Severity.WARNING,
        "Copies inflate a class, and a random split puts them on both sides.",
        "Remove them, and see whether a capture or a file was read twice.",
    )
    GIVE_AWAY = (
        Severity.WARNING,
        "A model will learn this shortcut, which often belongs to the testbed and not to the attack.",
        "Report scores without these features too.",
    )
    SMALL_CLASSES = (
        Severity.WARNING,
        "A few test flows decide such a class's score, and swing the macro average.",
        "Give counts or intervals beside the scores, or score by family.",
    )
    NON_FINITE = (
        Severity.WARNING,
        "Many learners refuse such values. Rates are often infinite in flows with no duration.",
        "Fill the values in, or leave the columns out. Dropping the rows can remove much of one class.",
    )
    UNDECIDABLE = (
        Severity.NOTE,
        "A coarse time or an empty cell leaves open whether a $rule matches, so they are not called wrong.",
        "Build the flows from the captures to settle them.",
    )
    UNLABELLED = (
        Severity.NOTE,
        "There is no stored label to compare.",
        "Run 'flowlab label' to write them with the $pack's labels.",
    )
    DROPPED = (
        Severity.NOTE,
        "Their stored labels were not compared.",
        "Leave them out before you compare scores with work that used this $pack.",
    )
    REVERSED_MATCH = (
        Severity.NOTE,
        "The $rule's target is their source: it called back, or the meter missed the first packet.",
        "If they are no part of the attack, say so in YAML, with 'direction: forward'.",
    )
    RULE_UNUSED = (
        Severity.NOTE,
        "This is expected of exceptions, and when the source is only a part of the dataset.",
        "If an attack that should be here is listed, check its date.",
    )
    NARROW_CLASSES = (
        Severity.NOTE,
        "Nine in ten of such a class's flows share that, so its test flows are hardly independent of its "
        "training flows.",
        "Read its score as recognising one run of one tool. Test on another capture before you claim more.",
    )
    REPEATED_FEATURES = (
        Severity.NOTE,
        "They are different flows, but a model cannot tell them apart.",
        "Keep equal rows on one side of a split, or the test set measures memory.",
    )
    CONSTANT_COLUMNS = (
        Severity.NOTE,
        "A model can learn nothing from them.",
        "Leave them out, and see whether the meter fills them in at all.",
    )
    TIMEOUTS = (
        Severity.NOTE,
        "Connections are cut at other places, so conditions on packets and payload may pick other flows.",
        "Build with the $pack's timeouts to reproduce its authors' counts.",
    )
    SKIPPED_ROWS = (
        Severity.NOTE,
        "The audit passed over them.",
        "See that your own loader does too.",
    )

    @property
    def id(self) -> str:
        """Stable, for scripts and --fail-on."""
        return self.name.lower().replace("_", "-")


CHECKS = [check.id for check in Check]


@dataclass(frozen=True, kw_only=True)
class Finding:
    check: str
    severity: Severity
    title: str
    meaning: str
    advice: str
    flows: int  # 0 where it is not about flows
    details: list[Row]  # by class, rule, host or column
    examples: list[Row]

    def worded(self, form: str) -> "Finding":
        """Someone who gave a spreadsheet reads about its rows, and not about a pack's rules."""
        words = {"pack": _NAMES.get(form, "ground truth"), "rule": "row" if form == "attack log" else "rule"}
        title, meaning, advice = (
            _MARKED.sub(lambda found: words[found[1]], each)
            for each in (self.title, self.meaning, self.advice)
        )
        return replace(self, title=title, meaning=meaning, advice=advice)

    def trips(self, fail_on: str) -> bool:
        """`fail_on` is a check's name, or a severity, which takes in the graver ones."""
        if fail_on in list(Severity):
            return self.severity.rank <= Severity(fail_on).rank
        if fail_on not in CHECKS:
            raise ValueError(f"{fail_on!r} is neither a severity nor a check.")
        return self.check == fail_on


def finding(
    check: Check,
    title: str,
    *,
    flows: int = 0,
    details: Sequence[Row] = (),
    examples: Sequence[Row] = (),
    remark: str = "",
    is_error: bool = False,
) -> Finding:
    """`remark` adds to the meaning. `is_error` makes an error of what is usually a warning."""
    severity, meaning, advice = check.value
    return Finding(
        check=check.id,
        severity=Severity.ERROR if is_error else severity,
        title=title,
        meaning=f"{meaning} {remark}".strip(),
        advice=advice,
        flows=flows,
        details=list(details),
        examples=list(examples),
    )


@dataclass(frozen=True)
class Lane:
    label: str | None
    flows: list[int]  # in each bin
    disagreeing: list[int]  # with the pack, or past a window's edge
    windows: list[tuple[int, int]]  # in nanoseconds since 1970


@dataclass(frozen=True)
class Day:
    start: int  # of the first bin
    step: int
    flows: int
    lanes: list[Lane]


@dataclass(frozen=True)
class Timeline:
    zone: tzinfo
    days: list[Day]  # the busiest, in order
    days_left_out: int
