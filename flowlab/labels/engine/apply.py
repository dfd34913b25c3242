"""A pack's decisions become the five label columns."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.decide import NO_RULE, Decision, count_due, decide, match
from flowlab.labels.engine.tally import Tally
from flowlab.labels.engine.verdicts import MAYBE, NO
from flowlab.labels.language.pack import Pack, Rule
from flowlab.schema.classes import BENIGN, Taxonomy
from flowlab.schema.columns import LABEL_COLUMNS

ATTEMPTED_MODES = ("keep", "benign", "drop")


class Labelled(NamedTuple):
    table: pa.Table
    tally: Tally


class _Outcome(NamedTuple):
    """What can become of a flow. Flows hold an index into a list of these."""

    label: str | None
    rule: Rule | None = None
    dropped: bool = False


# They end the list, so that NO_RULE picks the last.
_WITHOUT_RULE = (_Outcome(None), _Outcome(None), _Outcome(BENIGN))
_UNDECIDABLE, _UNCOVERED = -3, -2


def check_attempted_mode(attempted: str) -> None:
    if attempted not in ATTEMPTED_MODES:
        raise FlowlabError(f"--attempted cannot be {attempted!r}. {did_you_mean(attempted, ATTEMPTED_MODES)}")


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
    check_attempted_mode(attempted)
    flows = Flows(table, time_resolution_ns, addresses)
    decision = decide(pack, flows) if pack else None
    if decision is None:
        picks, attempt_known = np.full(len(table), _UNCOVERED), np.ones(len(table), np.bool_)
    else:
        picks, attempt_known = _picks(decision, attempted)
    outcomes = [*(_outcome(rule, attempted) for rule in (pack.rules if pack else ())), *_WITHOUT_RULE]
    counts = np.roll(np.bincount(picks - _UNDECIDABLE, minlength=len(outcomes)), _UNDECIDABLE)
    tally = _tally(outcomes, counts.tolist(), len(table) - int(np.count_nonzero(attempt_known)))
    if pack and decision:
        lacking = _lacking(pack, flows, decision.doubt(attempted)[picks == _UNDECIDABLE])
        tally = replace(tally, lacking=lacking, contested=int(np.count_nonzero(decision.contested)))
        _note_idle_rules(pack, flows, decision.rule, tally)

    table = table.drop_columns([name for name in LABEL_COLUMNS if name in table.schema.names])
    columns = _label_columns(outcomes, pack.taxonomy if pack else Taxonomy(), picks, attempt_known)
    for name, column in zip(LABEL_COLUMNS, columns, strict=True):
        table = table.append_column(name, column)
    if tally.dropped:
        table = table.filter(arrow.from_numpy(np.array([not each.dropped for each in outcomes])[picks]))
    return Labelled(table, tally)


def _picks(decision: Decision, attempted: str) -> tuple[Array, Array]:
    """Each flow's outcome, and whether its `attempted` is known."""
    picks = decision.rule.astype(np.intp)
    picks[(decision.covered == NO) & (picks == NO_RULE)] = _UNCOVERED
    doubts = decision.doubt(attempted)
    undecidable = (decision.covered == MAYBE) | (doubts != NO_RULE)
    picks[undecidable] = _UNDECIDABLE
    return picks, undecidable | (decision.attempt_doubt == NO_RULE)


def _note_idle_rules(pack: Pack, flows: Flows, deciding: Array, tally: Tally) -> None:
    """The attack rules that decided no flow here. One for attempts may rightly find nothing."""
    for rule in pack.rules:
        is_idle = rule.is_attack and not rule.attempted and not tally.rules[rule.id]
        if is_idle and count_due(rule, flows, deciding):
            tally.due[rule.id] += 1
            tally.matching[rule.id] += bool(match(rule, flows).verdict.any())


def _lacking(pack: Pack, flows: Flows, doubts: Array) -> Counter[str]:
    """`doubts` holds, for each undecidable flow, the rule that may match it."""
    lacking: Counter[str] = Counter()
    for index, count in zip(*np.unique(doubts, return_counts=True), strict=True):
        missing = set() if index == NO_RULE else set(pack.rules[index].missing_columns(flows))
        missing |= {"start_time"} if pack.covers and "start_time" not in flows else set()
        lacking.update(dict.fromkeys(sorted(missing), int(count)))
    return lacking


def _outcome(rule: Rule, attempted: str) -> _Outcome:
    label = rule.label_under(attempted)
    return _Outcome(None if rule.is_unknown else label, rule, dropped=label is None)


def _tally(outcomes: list[_Outcome], counts: list[int], attempt_unknown: int) -> Tally:
    unknown = sum(
        count for (_, rule, _), count in zip(outcomes, counts, strict=True) if rule and rule.is_unknown
    )
    tally = Tally(
        unlabelled=counts[_UNCOVERED] + counts[_UNDECIDABLE] + unknown,
        unknown=unknown,
        undecidable=counts[_UNDECIDABLE],
        attempt_unknown=attempt_unknown,
    )
    for (label, rule, dropped), count in zip(outcomes, counts, strict=True):
        if count and label:
            tally.labels[label] += count
        if count and rule:
            tally.rules[rule.id] += count
            if dropped:
                tally.dropped[rule.id] += count
            if rule.attempted and rule.label:
                tally.attempted[rule.label] += count
    return tally


def _label_columns(
    outcomes: list[_Outcome], taxonomy: Taxonomy, picks: Array, attempt_known: Array
) -> list[pa.Array]:
    labels = [outcome.label for outcome in outcomes]
    labelled = np.array([label is not None for label in labels])[picks]
    is_attack = np.array([label != BENIGN for label in labels])[picks]
    attempted = np.array([bool(each.rule and each.rule.attempted) for each in outcomes])[picks]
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
