"""--slack and --clock-offset, applied to a pack."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import replace

from flowlab.base.times import MINUTE, SECOND
from flowlab.labels.language.clauses import Paths
from flowlab.labels.language.pack import UNKNOWN, Pack, Rule
from flowlab.labels.rows.table import TupleTable

FOREIGN_RULE = "other-network"


def adjusted(pack: Pack, slack: float, clock_offset: float) -> Pack:
    """With these seconds in place of the pack's own. So `adjusted(pack, 0, 0)` has the times as written."""
    if (slack, clock_offset) == (pack.slack, pack.clock_offset):
        return pack
    slack_ns, shift = round(slack * SECOND), round(clock_offset * SECOND) - round(pack.clock_offset * SECOND)
    tables = {table: _adjusted_table(table, slack_ns, shift) for table in pack.tables}
    rules = [_moved(rule, shift, tables) for rule in pack.rules]
    return replace(
        pack,
        rules=tuple(map(_widened, rules, _margins(rules, slack_ns))),
        covers=tuple(window.moved(shift) for window in pack.covers),
        slack=slack,
        clock_offset=clock_offset,
    )


def without_files(pack: Pack, patterns: tuple[str, ...]) -> Pack:
    """The flows of the captures that match stay unlabelled."""
    if not patterns:
        return pack
    reason = "The capture shares the pack's dates, and not its hosts."
    rule = Rule(id=FOREIGN_RULE, label=UNKNOWN, capture=Paths(patterns), reason=reason)
    return replace(pack, rules=(rule, *pack.rules), foreign_files=patterns)


def _adjusted_table(table: TupleTable, slack_ns: int, shift: int) -> TupleTable:
    starts, ends = (table.starts + shift, table.ends + shift) if shift else (table.starts, table.ends)
    return replace(table, starts=starts, ends=ends, slack_ns=slack_ns)


def _moved(rule: Rule, shift: int, tables: dict[TupleTable, TupleTable]) -> Rule:
    """Without any earlier slack."""
    return replace(
        rule,
        window=rule.written_window and rule.written_window.moved(shift),
        where=rule.where and rule.where.moved(shift),
        exact=rule.exact and replace(rule.exact, table=tables[rule.exact.table]),
    )


def _margins(rules: list[Rule], slack_ns: int) -> list[tuple[int, int]]:
    """Slack stops halfway to the next window of the same hosts, so that it never takes that one's flows."""
    starts, ends = defaultdict(list), defaultdict(list)
    for rule in rules:
        if rule.window:
            starts[_target(rule)].append(rule.window.start)
            ends[_target(rule)].append(rule.window.end)
    for edges in (*starts.values(), *ends.values()):
        edges.sort()

    def margins(rule: Rule) -> tuple[int, int]:
        if not rule.window:
            return 0, 0
        start, end = rule.window.start, rule.window.end
        all_starts, all_ends = starts[_target(rule)], ends[_target(rule)]
        # Windows often share their last minute with the next one's first, so a gap may be below zero.
        earlier_ends = all_ends[: bisect_left(all_ends, end)][-1:]
        later_starts = all_starts[bisect_right(all_starts, start) :][:1]
        before = min(
            [slack_ns, *(max(start - other, 0) // 2 for other in earlier_ends if other <= start + MINUTE)]
        )
        after = min(
            [slack_ns, *(max(other - end, 0) // 2 for other in later_starts if other >= end - MINUTE)]
        )
        return before, after

    return list(map(margins, rules))


def _target(rule: Rule) -> tuple[object, ...]:
    return rule.src, rule.dst, rule.src_port, rule.dst_port, rule.protocol, rule.capture, rule.src_mac


def _widened(rule: Rule, margins: tuple[int, int]) -> Rule:
    return replace(rule, window=rule.window and rule.window.widened(*margins), widened_by=margins)
