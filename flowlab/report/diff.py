"""What a diff prints and writes."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from flowlab.base.report import Block, Report, Section, Shading, Table, Tone
from flowlab.base.wording import counted, endpoint_text
from flowlab.diffing.classes import UNLABELLED
from flowlab.diffing.summary import RECUT, UNMATCHED, Count, Diff, Side
from flowlab.schema.protocols import NAMES

_MATRIX_CLASSES = 30
_TERMINAL_MOVES = 10
_CLOCKS = {60 * 10**9: "1 minute", 10**9: "1 s", 10**6: "1 ms", 10**3: "1 microsecond", 1: "1 ns"}
_KINDS = {
    "same": ("Same boundaries", "One flow on each side, with the same start and end"),
    "resized": ("Resized", "One flow on each side, with another start or end"),
    "split": ("Split", "One old flow became several"),
    "merged": ("Merged", "Several old flows became one"),
    "regrouped": ("Regrouped", "Several flows on each side, cut in different places"),
    "only_old": ("Only in old", "No new flow is left that has its 5-tuple and overlaps it"),
    "only_new": ("Only in new", "No old flow is left that has its 5-tuple and overlaps it"),
    "unidentified": ("Unidentified", "The row lacks an address or a time, so it cannot be matched"),
    "all": ("All rows", "The sum of the lines above"),
    "label_changed": ("Label changed", "Its partner has another class"),
    "attempted_changed": ("Attempted mark changed", "Only one of the two is marked as attempted"),
    "reversed": ("Reversed", "Its partner has source and destination the other way round"),
}


def diff_summary(diff: Diff) -> Iterator[Block]:
    yield _headline(diff)
    yield from _cautions(diff)
    counts = [(_KINDS[kind][0], count.old, count.new) for kind, count in _counts(diff).items() if count]
    yield Table("", ("Rows", "Old", "New"), counts)
    moves = _moves(diff)
    more = len(moves.rows) - _TERMINAL_MOVES
    note = f"... and {more:,} more in the report." if more > 0 else ""
    yield replace(moves, title="", rows=moves.rows[:_TERMINAL_MOVES], note=note)


def diff_report(diff: Diff) -> Report:
    listed = "Every change is a line of changes.csv, beside this page." if diff.has("any") else None
    figures = [
        ("New flows unchanged", diff.unchanged.new),
        ("With another label", diff.changes["label_changed"].new),
        ("Cut differently", diff.rows(*RECUT).new),
        ("Reversed", diff.changes["reversed"].new),
        ("Only in old", diff.boundaries["only_old"].old),
        ("Only in new", diff.boundaries["only_new"].new),
    ]
    counts = [(*_KINDS[kind], count.old, count.new) for kind, count in _counts(diff).items()]
    examples = [_examples(kind, lines) for kind, lines in diff.examples.items()]
    facts = ("Path", "Meter", "Timeouts", "Time resolution", "Rows that hold no flow")
    blocks: list[Block] = [
        _moves(diff),
        _matrix(diff),
        Table("Every row", ("Kind", "Meaning", "Old rows", "New rows"), counts, name="rows"),
        _classes(diff),
        Section("Examples", examples) if examples else None,
        Table("Sources", ("", "Old", "New"), [*zip(facts, _facts(diff.old), _facts(diff.new), strict=True)]),
    ]
    verdict = Section(_headline(diff), [*_cautions(diff), listed], _tone(diff))
    return Report("Flow diff", f"From {diff.old.path} to {diff.new.path}", verdict, figures, blocks)


def _counts(diff: Diff) -> dict[str, Count]:
    return {**diff.boundaries, "all": Count(diff.old.rows, diff.new.rows), **diff.changes}


def _matched(diff: Diff) -> int:
    return diff.new.rows - diff.rows(*UNMATCHED).new


def _tone(diff: Diff) -> Tone:
    if not diff.has("any"):
        return "good"
    return "warning" if diff.has("labels") or diff.clock_shift_hours or not _matched(diff) else "note"


def _headline(diff: Diff) -> str:
    if not diff.has("any"):
        return f"No change in {counted(diff.new.rows, 'flow')}."
    if not _matched(diff):
        return "The two sides have no flow in common."
    matched = counted(_matched(diff), "matched flow")
    if not (diff.old.has_labels and diff.new.has_labels):
        return f"{matched}. Labels were not compared, as a side has none."
    if relabelled := diff.changes["label_changed"].new:
        return f"The label changed on {relabelled:,} of {matched}."
    if marked := diff.changes["attempted_changed"].new:
        return f"No class changed, but the attempted mark did on {marked:,} of {matched}."
    return f"No label changed on {matched}."


def _cautions(diff: Diff) -> Iterator[str]:
    if hours := diff.clock_shift_hours:
        yield (
            f"Most unmatched conversations appear {abs(hours):g} h {'later' if hours > 0 else 'earlier'} in "
            "the new flows, so one side's time zone is probably wrong. Check --timezone."
        )
    if alone := diff.rows(*UNMATCHED):
        yield f"Rows with no partner to compare with: {alone.old:,} old and {alone.new:,} new."
    if diff.agreeing:
        old, new = diff.agreeing[0]
        yield f"A broader name for the same attack, as in {old!r} and {new!r}, is no change."


def _moves(diff: Diff) -> Table:
    moves = [
        move for move in diff.matrix if move.old != move.new and (move.old, move.new) not in diff.agreeing
    ]
    rows = [astuple(move) for move in sorted(moves, key=lambda move: -move.pairs)]
    headings = ("Old label", "New label", "Pairs", "First start (UTC)", "Last start (UTC)")
    note = "Pairs of matched flows. A flow that was split or merged counts once for each of its parts."
    return Table("Changed labels", headings, rows, note)


def _matrix(diff: Diff) -> Table | None:
    """Too many classes for a grid are only listed."""
    pairs = {(move.old, move.new): move.pairs for move in diff.matrix}
    in_old, in_new = {move.old for move in diff.matrix}, {move.new for move in diff.matrix}
    if max(len(in_old), len(in_new)) > _MATRIX_CLASSES:
        return None
    old = [each.name for each in diff.classes if each.name in in_old]
    new = [each.name for each in diff.classes if each.name in in_new]
    rows = [[name, *(pairs.get((name, column), 0) for column in new)] for name in old]
    spellings = "; ".join(" = ".join(map(repr, words)) for words in diff.spellings.values())
    note = f"Read as one class: {spellings}." if spellings else ""
    shading = Shading("Old", "New", [UNLABELLED], diff.agreeing)
    return Table("Change matrix", ("Old", *new), rows, note, shading=shading)


def _classes(diff: Diff) -> Table:
    rows = [
        [each.name, *astuple(each.rows), *astuple(each.relabelled), *astuple(each.unmatched)]
        for each in diff.classes
    ]
    counts = ("Old rows", "New rows", "Left the class", "Joined the class", "Unmatched old", "Unmatched new")
    return Table("By class", ("Class", *counts), rows, name="classes")


def _facts(side: Side) -> list[str]:
    timeouts = {"idle": side.idle_timeout, "active": side.active_timeout}
    return [
        side.path,
        side.meter,
        ", ".join(f"{name} {seconds:g} s" for name, seconds in timeouts.items() if seconds) or "unknown",
        _CLOCKS[side.time_resolution_ns],
        ", ".join(f"{count:,} {reason}" for reason, count in side.skipped_rows.items()) or "none",
    ]


def _examples(kind: str, lines: list[dict[str, Any]]) -> Table:
    headings = (
        "Flow",
        "Old label",
        "Old time (UTC)",
        "Old place",
        "New label",
        "New time (UTC)",
        "New place",
    )
    rows = [[_flow(line), *_side(line, "old"), *_side(line, "new")] for line in lines]
    return Table(_KINDS[kind][0], headings, rows, name=f"examples-{kind}")


def _flow(line: dict[str, Any]) -> str:
    source = endpoint_text(line["src_ip"] or "?", line["src_port"])
    destination = endpoint_text(line["dst_ip"] or "?", line["dst_port"])
    return f"{source} to {destination} {NAMES.get(line['protocol'], line['protocol'])}"


def _side(line: dict[str, Any], side: str) -> list[str | None]:
    cells = {name.removeprefix(f"{side}_"): value for name, value in line.items()}
    if cells["row"] is None:
        return [None, None, None]
    start, end, flow_id = cells["start_time"], cells["end_time"] or "", cells.get("flow_id")
    return [
        (cells["label"] or UNLABELLED) + (" (attempted)" if cells["attempted"] else ""),
        f"{start[:23]} to {end[11:23]}" if start else None,
        f"{Path(cells['file']).name}, row {cells['row']}" if flow_id is None else f"flow {flow_id}",
    ]
