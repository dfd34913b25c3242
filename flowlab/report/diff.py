"""A diff as a page and as a few lines for the terminal."""

from collections import Counter
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

from flowlab.base.wording import counted, endpoint_text
from flowlab.diffing.classes import UNLABELLED
from flowlab.diffing.summary import RECUT, UNMATCHED, Diff, Move, Side
from flowlab.report import terminal
from flowlab.report.notebook import Table
from flowlab.report.page import write_page
from flowlab.schema.protocols import NAMES

_MATRIX_CLASSES = 30
_LISTED_CLASSES = 200
_TERMINAL_MOVES = 10
_COUNT_HEADINGS = ("Rows", "Old", "New")
_MOVE_HEADINGS = ("Old label", "New label", "Pairs", "First start (UTC)", "Last start (UTC)")
_CLOCKS = {60 * 10**9: "1 minute", 10**9: "1 s", 10**6: "1 ms", 10**3: "1 microsecond", 1: "1 ns"}


class Kind(NamedTuple):
    title: str
    meaning: str


KINDS = {
    "same": Kind("Same boundaries", "One flow on each side, with the same start and end"),
    "resized": Kind("Resized", "One flow on each side, with another start or end"),
    "split": Kind("Split", "One old flow became several"),
    "merged": Kind("Merged", "Several old flows became one"),
    "regrouped": Kind("Regrouped", "Several flows on each side, cut in different places"),
    "only_old": Kind("Only in old", "No new flow is left that has its 5-tuple and overlaps it"),
    "only_new": Kind("Only in new", "No old flow is left that has its 5-tuple and overlaps it"),
    "unidentified": Kind("Unidentified", "The row lacks an address or a time, so it cannot be matched"),
    "label_changed": Kind("Label changed", "Its partner has another class"),
    "attempted_changed": Kind("Attempted mark changed", "Only one of the two is marked as attempted"),
    "reversed": Kind("Reversed", "Its partner has source and destination the other way round"),
}


def diff_summary(diff: Diff) -> str:
    parts = ["\n".join([_headline(diff), *_cautions(diff)]), terminal.table(_COUNT_HEADINGS, _counts(diff))]
    if moves := _moves(diff):
        listed = [astuple(move) for move in moves[:_TERMINAL_MOVES]]
        parts.append(terminal.table(_MOVE_HEADINGS, listed))
        if len(moves) > _TERMINAL_MOVES:
            parts[-1] += f"\n... and {len(moves) - _TERMINAL_MOVES:,} more in the report."
    return "\n\n".join(parts)


def diff_tables(diff: Diff) -> list[Table]:
    return [
        Table(" ".join([_headline(diff), *_cautions(diff)]), _COUNT_HEADINGS, _counts(diff)),
        Table("", _MOVE_HEADINGS, list(map(astuple, _moves(diff)))),
    ]


def _counts(diff: Diff) -> list[tuple[object, ...]]:
    counts = {name: count for name, count in (diff.boundaries | diff.changes).items() if count}
    rows: list[tuple[object, ...]] = [
        (KINDS[name].title, count.old, count.new) for name, count in counts.items() if name in diff.boundaries
    ]
    rows.append(("All rows", diff.old.rows, diff.new.rows))
    rows += [
        (f"  {KINDS[name].title.lower()}", count.old, count.new)
        for name, count in counts.items()
        if name in diff.changes
    ]
    return rows


def write_diff_page(path: Path, diff: Diff) -> None:
    is_grave = diff.has("labels") or diff.clock_shift_hours or not _matched(diff)
    write_page(
        path,
        "diff.html",
        diff=diff,
        kinds=KINDS,
        headline=_headline(diff),
        cautions=_cautions(diff),
        tone="good" if not diff.has("any") else "warning" if is_grave else "note",
        recut=diff.rows(*RECUT),
        move_headings=_MOVE_HEADINGS,
        moves=list(map(astuple, _moves(diff))),
        matrix=_matrix(diff),
        unlabelled=UNLABELLED,
        listed=_LISTED_CLASSES,
        sides=list(zip(*map(_facts, (diff.old, diff.new)), strict=True)),
        examples={name: list(map(_example, rows)) for name, rows in diff.examples.items()},
    )


def _matched(diff: Diff) -> int:
    return diff.new.rows - diff.rows(*UNMATCHED).new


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


def _cautions(diff: Diff) -> list[str]:
    cautions = []
    if hours := diff.clock_shift_hours:
        cautions.append(
            f"Most unmatched conversations appear {abs(hours):g} h {'later' if hours > 0 else 'earlier'} in "
            "the new flows, so one side's time zone is probably wrong. Check --timezone."
        )
    if alone := diff.rows(*UNMATCHED):
        cautions.append(f"{alone.old:,} old and {alone.new:,} new rows have no partner to compare with.")
    if diff.agreeing:
        old, new = diff.agreeing[0]
        cautions.append(f"A broader name for the same attack, as in {old!r} and {new!r}, is no change.")
    return cautions


def _moves(diff: Diff) -> list[Move]:
    moves = (
        move for move in diff.matrix if move.old != move.new and (move.old, move.new) not in diff.agreeing
    )
    return sorted(moves, key=lambda move: -move.pairs)


def _matrix(diff: Diff) -> tuple[list[str], list[str], list[list[int]]] | None:
    """Too many classes for a grid are only listed."""
    cells = Counter({(move.old, move.new): move.pairs for move in diff.matrix})
    names = [each.name for each in diff.classes]
    old, new = (
        [name for name in names if name in used] for used in ({a for a, _ in cells}, {b for _, b in cells})
    )
    if not cells or max(len(old), len(new)) > _MATRIX_CLASSES:
        return None
    return old, new, [[cells[row, column] for column in new] for row in old]


def _facts(side: Side) -> list[str]:
    timeouts = {"idle": side.idle_timeout, "active": side.active_timeout}
    return [
        side.path,
        side.meter,
        ", ".join(f"{name} {seconds:g} s" for name, seconds in timeouts.items() if seconds) or "unknown",
        _CLOCKS[side.time_resolution_ns],
        ", ".join(f"{count:,} {reason}" for reason, count in side.skipped_rows.items()) or "none",
    ]


def _example(row: dict[str, Any]) -> list[str | None]:
    source, destination = (
        endpoint_text(row[f"{end}_ip"] or "?", row[f"{end}_port"]) for end in ("src", "dst")
    )
    cells: list[str | None] = [f"{source} to {destination} {NAMES.get(row['protocol'], row['protocol'])}"]
    for side in ("old", "new"):
        if row[f"{side}_row"] is None:
            cells += [None, None, None]
            continue
        start, end = (row[f"{side}_{edge}_time"] or "" for edge in ("start", "end"))
        flow_id = row.get(f"{side}_flow_id")
        cells += [
            (row[f"{side}_label"] or UNLABELLED) + (" (attempted)" if row[f"{side}_attempted"] else ""),
            f"{start[:23]} to {end[11:23]}" if start else None,
            f"{Path(row[f'{side}_file']).name}, row {row[f'{side}_row']}"
            if flow_id is None
            else f"flow {flow_id}",
        ]
    return cells
