"""Packs, their problems and explanations, for the terminal."""

import textwrap
from datetime import tzinfo

from flowlab.base.report import Table, printable
from flowlab.base.times import EARLIEST, LATEST, format_time
from flowlab.base.wording import counted
from flowlab.labels.engine.check import Problem
from flowlab.labels.engine.explain import Explanation, Trial
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.pack import Pack, Rule
from flowlab.report.render.text import as_text
from flowlab.schema.protocols import NAMES

_WIDTH = 100
_LISTED_HOSTS = 24
_LISTED_DOUBTS = 3
_MARKS = {True: "yes", False: "NO", None: "?"}


def pack_list(packs: list[Pack]) -> str:
    return as_text(
        [Table("", ("Pack", "Rules", "Title"), [(pack.name, len(pack.rules), pack.title) for pack in packs])]
    )


def schedule(pack: Pack) -> str:
    """The rules by their start. Where two match a flow, the lower number wins."""
    zone = pack.timezone
    tuning = [f"{kind} timeout {seconds:g} s" for kind, seconds in pack.timeouts.items()]
    if pack.keep_duplicates:
        tuning.append("flows that count copies of packets")
    facts = {
        "Source": pack.source,
        "Checked": pack.checked,
        "Covers": _covers(pack),
        "Tuned for": ", ".join(tuning),
        "Opinion of": pack.opinion,
        "Slack": pack.slack and f"{pack.slack:g} s",
        "Clock offset": pack.clock_offset and f"{pack.clock_offset:+} s",
    }
    for name, networks in pack.hosts.items():
        hosts = [str(each if each.num_addresses > 1 else each[0]) for each in networks[:_LISTED_HOSTS]]
        facts[f"Hosts {name}"] = ", ".join(hosts) + (", ..." if len(networks) > _LISTED_HOSTS else "")
    numbered = sorted(
        enumerate(pack.rules, 1),
        key=lambda each: (each[1].is_unknown and not each[1].clauses, _times_of(each[1]).start),
    )
    rows = [
        (number, *_bounds(_times_of(rule), zone), rule.id, _effect(rule), _tests(rule))
        for number, rule in numbered
    ]
    return "\n".join(
        [
            printable(f"{pack.name}: {pack.title}" if pack.title else pack.name),
            *(_wrapped(f"{name}: {fact}") for name, fact in facts.items() if fact),
            f"\nTimes are {zone}. Where several match, the lowest number wins.\n",
            as_text([Table("", ("#", "From", "To", "Rule", "Label", "Matches"), rows)]),
        ]
    )


def problem_list(pack: Pack, problems: list[Problem]) -> str:
    lines = [
        f"{each.place_in(pack)}: {each.severity}: {pack.name_of(each.rule)} {each.message}"
        for each in problems
    ]
    errors = sum(each.severity == "error" for each in problems)
    found = (
        f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        if problems
        else "no problems"
    )
    return "\n".join(map(printable, [*lines, f"{_name(pack)}: {_size(pack)}, {found}."]))


def _name(pack: Pack) -> str:
    """A file that was made into a pack goes by its own name."""
    return pack.name if pack.form == "pack" else pack.source or pack.name


def _size(pack: Pack) -> str:
    if pack.form == "attack log":
        return f"an attack log of {counted(sum(not rule.takes_every_flow for rule in pack.rules), 'row')}"
    if pack.form != "pack" and pack.tables:
        return counted(len(pack.tables[0]), "alert" if pack.form == "alerts" else "row")
    return counted(len(pack.rules), "rule")


def explanation_text(why: Explanation) -> str:
    lines = [_flow_line(why.flow), _verdict(why), *_stored_label(why)]
    sections = {
        "Decided by": [why.deciding] if why.deciding else [],
        "May match first": why.doubts[:_LISTED_DOUBTS],
        "Also matches, but gives way": why.overruled,
        "Near miss": why.near_misses,
    }
    for heading, trials in sections.items():
        for trial in trials:
            lines += ["", *_trial_lines(why.pack, heading, trial, in_full=trial is why.deciding)]
    return "\n".join(map(printable, lines))


def _flow_line(flow: dict[str, object]) -> str:
    def endpoint(side: str) -> str:
        port = flow.get(f"{side}_port")
        return f"{flow.get(f'{side}_ip') or '?'} port {'?' if port is None else port}"

    number = flow.get("protocol")
    protocol = NAMES.get(number, f"protocol {number}") if isinstance(number, int) else "unknown protocol"
    return f"Flow: {endpoint('src')} to {endpoint('dst')}, {protocol}, starts {flow.get('start_time') or '?'}"


def _verdict(why: Explanation) -> str:
    pack = _name(why.pack)
    if why.outcome == "uncovered":
        return f"Label: none. The flow starts outside the time that {pack} covers: {_covers(why.pack)}."
    if why.outcome == "undecidable":
        return f"Label: undecidable. {pack} needs a column, a value or a finer time that the source lacks."
    if why.outcome == "unknown":
        return f"Label: none. {pack} does not know what the flow is."
    if why.deciding is None:
        part = "rule" if why.pack.form == "pack" else "row"
        return f"Label: {why.label}. {pack} covers the flow's time, and no {part} claims it."
    rule = why.deciding.rule
    opinion = (
        f", in the opinion of {rule.exact.table.opinion}" if rule.exact and rule.exact.table.opinion else ""
    )
    return f"Label: {_effect(rule)}, by {pack}{opinion}."


def _stored_label(why: Explanation) -> list[str]:
    if (stored := why.flow.get("label")) is None:
        return []
    attempted = ", attempted" if why.flow.get("attempted") else ""
    is_set_aside = why.deciding and why.deciding.rule.attempted and attempted  # by --attempted benign
    differs = not _agrees(str(stored), why) and not is_set_aside
    return [f"Stored label: {stored}{attempted}{', which differs' if differs and why.label else ''}."]


def _agrees(stored: str, why: Explanation) -> bool:
    """As for the audit, a family or plain "attack" agrees with the classes that it takes in."""
    taxonomy = why.pack.taxonomy
    names = [taxonomy.classes_of([stored])[0] or "", why.label or ""]
    return names[0] == names[1] or any(taxonomy.refinements(names))


def _trial_lines(pack: Pack, heading: str, trial: Trial, *, in_full: bool) -> list[str]:
    rule = trial.rule
    notes = [
        _effect(rule),
        f"line {rule.line}" if rule.line and pack.form == "pack" else "",
        "read backwards" if trial.reversed else "",
    ]
    name = pack.name_of(rule) if pack.form == "attack log" else rule.id
    lines = [f"{heading}: {name} ({'; '.join(filter(None, notes))})"]
    checks = trial.checks if in_full else [check for check in trial.checks if not check.holds]
    lines += [f"  {_MARKS[check.holds]:<3} {check.condition}  [{check.found}]" for check in checks]
    prose = {"Reason": rule.reason, "Source": rule.source} if in_full else {}
    return lines + [f"  {name}: {text}" for name, text in prose.items() if text]


def _effect(rule: Rule) -> str:
    return ("unknown" if rule.is_unknown else rule.label or "drop") + (
        f", attempted: {rule.attempted}" if rule.attempted else ""
    )


def _tests(rule: Rule) -> str:
    def endpoint(side: str) -> str:
        hosts, ports = rule.clauses.get(side), getattr(rule, f"{side}_port")
        macs = getattr(rule, f"{side}_mac")
        names = filter(None, [getattr(hosts, "written", ""), macs and ", ".join(macs.addresses)])
        return (" at ".join(names) or "any") + (f" port {ports.listed}" if ports else "")

    arrow = "->" if rule.forward_only else "<->"
    has_ends = rule.src or rule.dst or rule.src_port or rule.dst_port or rule.src_mac or rule.dst_mac
    parts = [
        rule.exact and f"{counted(len(rule.exact.rows), 'row')} of {rule.exact.table.path.name}",
        rule.capture,
        (has_ends or not (rule.exact or rule.capture)) and f"{endpoint('src')} {arrow} {endpoint('dst')}",
        rule.protocol and rule.protocol.listed,
        rule.where,
    ]
    return "; ".join(str(part) for part in parts if part)


def _times_of(rule: Rule) -> Window:
    if rule.exact and not rule.window:
        return rule.exact.table.bounds_by_kind[rule.exact.kind]
    return rule.span


def _bounds(window: Window, zone: tzinfo) -> tuple[str, str]:
    """To the second, and without the second date where it repeats the first."""
    start = format_time(window.start, zone)[:19] if window.start > EARLIEST else "any time"
    end = format_time(window.end, zone)[:19] if window.end < LATEST else "any time"
    return start, end.removeprefix(start[:11]) if window.start > EARLIEST else end


def _covers(pack: Pack) -> str:
    spans = ", ".join(" to ".join(_bounds(each, pack.timezone)) for each in pack.covers)
    return f"{spans} ({pack.timezone})" if spans else "all time"


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
