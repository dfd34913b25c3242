"""The corrections that can be made together, as mended.yaml with the tables that it names."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

from flowlab.auditing.checks.wrong_labels import SUSPECTS
from flowlab.auditing.finding import Check
from flowlab.auditing.mending.clocks import moved_pack
from flowlab.auditing.mending.yaml_edits import TOP, Edit, comment, edited
from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import SECOND, format_time
from flowlab.base.wording import counted
from flowlab.labels.engine.check import check_pack
from flowlab.labels.language.adjust import FOREIGN_RULE, adjusted
from flowlab.labels.language.clauses import Hosts
from flowlab.labels.language.pack import UNKNOWN, Pack, Rule
from flowlab.labels.rows.stored import save_files
from flowlab.tables.files import CHANGES

_TIME_IN_UTC = re.compile(r":\d\d(\.\d+)?Z")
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
                    mending.evidence.setdefault(name, []).append(f"{each.check.id}: {note}")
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


def write_mended_pack(folder: Path, pack: Pack, corrections: Sequence[Correction]) -> int:
    """Returns how many corrections it holds. With none, nothing is written."""
    of_clock = [each for each in corrections if each.is_of_whole_pack]
    # What else was found was judged by the wrong clock.
    others = [] if of_clock else _one_cause_each(corrections)
    mending = mend_rules(pack, others)
    count = 1 if of_clock else len(others) - len(mending.refused)
    if not count:
        for reason in mending.refused:
            log.info(f"Not corrected: {reason}")
        return 0
    text, tables = _text_and_tables(pack)
    zone = UTC if _TIME_IN_UTC.search(text) else pack.timezone  # a rule's two ends should read alike
    edits = {
        name: Edit(dict(_keys(zone, mending.written[name], mending.mended[name])), evidence)
        for name, evidence in mending.evidence.items()
    }
    settings = _settings(pack)
    if of_clock:
        moved = moved_pack(pack, of_clock[0].shift)
        settings = _settings(moved) | {"clock_offset": _seconds(moved.clock_offset)}
    edits[TOP] = Edit(settings, [f"{each.check.id}: {each.evidence}" for each in of_clock])
    advice = "Read the evidence beside each, then audit with this pack: one fault can hide another."
    header = [
        f"{pack.name} with {counted(count, 'correction')} by flowlab audit. {advice}",
        *(f"Not corrected: {reason}" for reason in mending.refused),
    ]
    foreign = [{"id": FOREIGN_RULE, "label": UNKNOWN, "capture": list(pack.foreign_files)}]
    if taken := {CHANGES, SUSPECTS} & {name.lower() for name in tables}:
        raise FlowlabError(f"{pack.name} has a table called {min(taken)}, as the report does. Rename it.")
    save_files({name: pack.files[name] for name in tables}, folder)
    mended = "".join(map(comment, header)) + edited(text, edits, foreign if pack.foreign_files else [])
    (folder / "mended.yaml").write_bytes(mended.encode())
    return count


def _one_cause_each(corrections: Sequence[Correction]) -> list[Correction]:
    """The edges of a rule that catches the wrong flows are those of the wrong flows."""
    astray = {
        each.rule.id for each in corrections if each.check not in (Check.WINDOW_EDGE, Check.MISSED_BACKWARDS)
    }
    return [each for each in corrections if each.check != Check.WINDOW_EDGE or each.rule.id not in astray]


def _text_and_tables(pack: Pack) -> tuple[str, list[str]]:
    own, *others = pack.files
    contents = pack.files[own]
    assert isinstance(contents, bytes)
    text = contents.decode("utf-16" if contents.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
    return text.replace("\r\n", "\n"), others if pack.tables else []


def _settings(pack: Pack) -> dict[str, str]:
    """What options, or a dataset's manifest, said about the pack."""
    settings = {
        "timezone": pack.given_timezone and str(pack.timezone),
        "slack": pack.slack and _seconds(pack.slack),
        "clock_offset": pack.clock_offset and _seconds(pack.clock_offset),
    }
    return {key: str(value) for key, value in settings.items() if value}


def _seconds(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _keys(zone: tzinfo, written: Rule, mended: Rule) -> Iterator[tuple[str, str]]:
    if mended.span.start != written.span.start:
        yield "start", format_time(mended.span.start, zone)
    if mended.span.end != written.span.end:
        # With all its decimals, an end does not stand for the rest of its second.
        text = format_time(mended.span.end, zone)
        yield "end", re.sub(r"(?<=^.{19})\.?(\d*)", lambda digits: f".{digits[1]:0<9}", text, count=1)
    for name in CORRECTABLE:
        if (value := getattr(mended, name)) == getattr(written, name):
            continue
        if name == "forward_only":
            yield "direction", "either"
        else:
            yield name, value.written if isinstance(value, Hosts) else "any"
