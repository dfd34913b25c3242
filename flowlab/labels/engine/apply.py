"""A pack's decisions become the five label columns."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.decide import NO_RULE, Decision, blocks_of, count_due, decide, match, rules_to_try
from flowlab.labels.engine.tally import Tally, bits_of
from flowlab.labels.engine.verdicts import MAYBE, NO
from flowlab.labels.language.pack import Pack, Rule
from flowlab.schema.classes import BENIGN, Taxonomy
from flowlab.schema.columns import LABEL_COLUMNS


class Labelled(NamedTuple):
    table: pa.Table
    tally: Tally


class _Fate(NamedTuple):
    """What can become of a flow. Flows hold an index into a list of these."""

    label: str | None
    rule: Rule | None = None
    dropped: bool = False


_UNDECIDABLE, _UNCOVERED = -3, -2
_WITHOUT_RULE = {_UNDECIDABLE: _Fate(None), _UNCOVERED: _Fate(None), NO_RULE: _Fate(BENIGN)}


def label_table(
    table: pa.Table,
    pack: Pack | None,
    attempted: str = "keep",
    addresses: tuple[Array, Array] | None = None,
    time_resolution_ns: int = 1,
) -> Labelled:
    """The table with new label columns at its end, and without the flows that are dropped.

    A flow that the pack does not cover, or cannot decide, is unlabelled. Threads may share a pack.
    """
    flows = Flows(table, time_resolution_ns, addresses)
    if pack:
        decision, tally = _decided(pack, flows)
        picks, attempt_known = _picks(decision, attempted)
        tally.lacking = _lacking(pack, flows, decision.doubt(attempted)[picks == _UNDECIDABLE])
    else:
        picks, attempt_known, tally = np.full(len(table), _UNCOVERED), np.ones(len(table), np.bool_), Tally()
    tally.attempt_unknown = len(table) - int(np.count_nonzero(attempt_known))

    # From here on, `places` index the outcomes that occur, since a pack may have thousands more.
    counts = np.bincount(picks - _UNDECIDABLE)
    places = (np.cumsum(counts > 0) - 1)[picks - _UNDECIDABLE]
    outcomes = []
    for pick in (np.flatnonzero(counts) + _UNDECIDABLE).tolist():
        outcomes.append(_fate(pack.rules[pick], attempted) if pack and pick >= 0 else _WITHOUT_RULE[pick])
        _count(tally, outcomes[-1], pick, int(counts[pick - _UNDECIDABLE]))
    if pack:
        _note_idle_rules(pack, flows, decision.rule, tally)

    table = table.drop_columns([name for name in LABEL_COLUMNS if name in table.schema.names])
    columns = _label_columns(outcomes, pack.taxonomy if pack else Taxonomy(), places, attempt_known)
    for name, column in zip(LABEL_COLUMNS, columns, strict=True):
        table = table.append_column(name, column)
    if tally.dropped:
        table = table.filter(arrow.from_numpy(np.array([not each.dropped for each in outcomes])[places]))
    return Labelled(table, tally)


def _decided(pack: Pack, flows: Flows) -> tuple[Decision, Tally]:
    """With a tally of the flows that are contested, and of the rows of truth that meet a flow."""
    decisions, met = [], [np.zeros(0, np.int64)]
    for block in blocks_of(flows):
        decisions.append(decide(pack, block))
        rows_before = 0
        for table in pack.tables:
            if table in block.answers:
                met.append(table.rows_met(block) + rows_before)
            rows_before += len(table)
    decision = Decision.joined(decisions)
    contested = int(np.count_nonzero(decision.contested))
    return decision, Tally(contested=contested, met_rows=bits_of(np.concatenate(met)))


def _picks(decision: Decision, attempted: str) -> tuple[Array, Array]:
    """Each flow's outcome, and whether its `attempted` is known."""
    picks = decision.rule.astype(np.intp)
    picks[(decision.covered == NO) & (picks == NO_RULE)] = _UNCOVERED
    doubts = decision.doubt(attempted)
    undecidable = (decision.covered == MAYBE) | (doubts != NO_RULE)
    picks[undecidable] = _UNDECIDABLE
    return picks, undecidable | (decision.attempt_doubt == NO_RULE)


def _note_idle_rules(pack: Pack, flows: Flows, deciding: Array, tally: Tally) -> None:
    """The rules that decided no flow here. In a pack, one for attempts or benign flows may rightly not."""
    for rule in (pack.rules[index] for index in rules_to_try(pack, flows)):
        should_match = pack.form == "attack log" or (rule.is_attack and not rule.attempted)
        if should_match and not tally.rules[rule.id] and count_due(rule, flows, deciding):
            tally.due[rule.id] += 1
            if match(rule, flows).verdict.any():
                tally.matching[rule.id] += 1


def _lacking(pack: Pack, flows: Flows, doubts: Array) -> Counter[str]:
    """`doubts` holds, for each undecidable flow, the rule that may match it."""
    lacking: Counter[str] = Counter()
    for index, count in zip(*np.unique(doubts, return_counts=True), strict=True):
        missing = set() if index == NO_RULE else set(pack.rules[index].missing_columns(flows))
        missing |= {"start_time"} if pack.covers and "start_time" not in flows else set()
        lacking.update(dict.fromkeys(sorted(missing), int(count)))
    return lacking


def _fate(rule: Rule, attempted: str) -> _Fate:
    label = rule.label_under(attempted)
    return _Fate(None if rule.is_unknown else label, rule, dropped=label is None)


def _count(tally: Tally, outcome: _Fate, pick: int, count: int) -> None:
    label, rule, dropped = outcome
    if label:
        tally.labels[label] += count
    elif rule and dropped:
        tally.dropped[rule.id] += count
    else:
        tally.unlabelled += count
    if rule:
        tally.rules[rule.id] += count
        if rule.is_unknown:
            tally.unknown += count
        if rule.attempted and rule.label:
            tally.attempted[rule.label] += count
    elif pick == _UNDECIDABLE:
        tally.undecidable += count
    elif pick == NO_RULE:
        tally.unclaimed += count


def _label_columns(
    outcomes: list[_Fate], taxonomy: Taxonomy, picks: Array, attempt_known: Array
) -> list[pa.Array]:
    labels = [outcome.label for outcome in outcomes]
    labelled = np.array([label is not None for label in labels], np.bool_)[picks]
    is_attack = np.array([label != BENIGN for label in labels], np.bool_)[picks]
    attempted = np.array([bool(each.rule and each.rule.attempted) for each in outcomes], np.bool_)[picks]
    return [
        _text_column(labels, picks),
        _text_column([label and taxonomy.families[label] for label in labels], picks),
        arrow.from_numpy(is_attack, valid=labelled),
        arrow.from_numpy(attempted, valid=labelled & attempt_known),
        _text_column([outcome.rule.id if outcome.rule else None for outcome in outcomes], picks),
    ]


def _text_column(texts: list[str | None], picks: Array) -> pa.Array:
    codes = {text: code for code, text in enumerate(dict.fromkeys(filter(None, texts)))}
    return arrow.from_codes(
        np.array([codes[text] if text else -1 for text in texts], np.int32)[picks], [*codes]
    )
