"""Changes to a pack that the flows speak for, and which of them can be made together."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from flowlab.auditing.finding import Check
from flowlab.base.times import SECOND
from flowlab.labels.engine.check import check_pack
from flowlab.labels.language.adjust import adjusted
from flowlab.labels.language.pack import Pack, Rule

CORRECTABLE = ("src", "dst", "src_port", "dst_port", "protocol", "forward_only")  # and the window


class Correction(NamedTuple):
    check: Check
    rule: Rule
    corrected: Rule
    evidence: str
    shift: int = 0  # of a wrong clock, in nanoseconds
    is_of_whole_pack: bool = False


class Mending(NamedTuple):
    """The rules are in the pack's own time, without its slack and its clock's offset."""

    written: dict[str, Rule]  # by id
    mended: dict[str, Rule]
    evidence: dict[str, list[str]]  # for the rules that changed
    refused: list[str]


def mend_rules(pack: Pack, corrections: Iterable[Correction]) -> Mending:
    """A correction is refused if it would make a rule that can never decide a flow."""
    plain = replace(pack, rules=tuple(rule for rule in pack.rules if not rule.exact))
    as_written = adjusted(plain, 0, 0)
    written = {rule.id: rule for rule in as_written.rules}
    corrections, offset = list(corrections), round(pack.clock_offset * SECOND)

    def faults(rules: dict[str, Rule]) -> set[str]:
        problems = check_pack(replace(as_written, rules=tuple(rules.values())))
        return {f"{each.rule.id} {each.kind}" for each in problems if each.severity == "error"}

    def attempt(is_careful: bool) -> Mending:
        mending = Mending(written, dict(written), {}, [])
        for each in corrections:
            changed = _changed_rules(mending, each, offset)
            if not changed:
                mending.refused.append(f"{each.evidence} But its flows are listed in a table.")
            elif is_careful and (new := faults(mending.mended | changed) - known):
                mending.refused.append(f"{each.evidence} But that would leave {min(new)}.")
            else:
                mending.mended.update(changed)
                for name in changed:
                    note = each.evidence if name == each.rule.id else f"As for {each.rule.id}."
                    mending.evidence.setdefault(name, []).append(f"{each.check}: {note}")
        return mending

    known = faults(written) if corrections else set()
    mending = attempt(is_careful=False)  # checking after every step is slow for a large pack
    return attempt(is_careful=True) if corrections and faults(mending.mended) - known else mending


def _changed_rules(mending: Mending, correction: Correction, offset: int) -> dict[str, Rule]:
    """The rule, and those for attempts of its attack that share what was wrong with it."""
    if (rule := mending.written.get(correction.rule.id)) is None:
        return {}
    changed = {}
    for name, other in mending.written.items():
        is_for_attempts = other.attempted and other.label == rule.label
        if name == rule.id or (is_for_attempts and other.span.overlaps(rule.span.start, rule.span.end)):
            current = mending.mended[name]
            if fields := _new_fields(correction, rule, other, current, offset):
                changed[name] = replace(current, **fields)
    return changed


def _new_fields(
    correction: Correction, rule: Rule, other: Rule, current: Rule, offset: int
) -> dict[str, Any]:
    """For `other`, which is `current` after the earlier corrections. `rule` is the one that was tried."""
    before, after = correction.rule, correction.corrected
    if correction.shift:
        return {"window": other.window and other.window.moved(correction.shift)}
    if correction.check == Check.WINDOW_EDGE:
        edge = "end" if before.span.end != after.span.end else "start"
        if not current.window or getattr(other.span, edge) != getattr(rule.span, edge):
            return {}
        return {"window": replace(current.window, **{edge: getattr(after.span, edge) - offset})}
    names = [name for name in CORRECTABLE if getattr(before, name) != getattr(after, name)]
    is_shared = all(getattr(other, name) == getattr(rule, name) for name in names)
    return {name: getattr(after, name) for name in names if is_shared}
