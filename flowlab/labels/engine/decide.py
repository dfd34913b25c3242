"""Which rules match each flow, and which one decides its label."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.verdicts import NO, YES, everywhere
from flowlab.labels.language.clauses import AnyOf
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.rows.index import NOT_LISTED

NO_RULE = -1
_BLOCK = 1 << 17  # flows whose columns fit in the processor's cache


class Match(NamedTuple):
    verdict: Array  # NO, MAYBE or YES
    reversed: Array  # the verdict comes from reading the flow backwards


class Decision(NamedTuple):
    """One value per flow. Rules are indices into `pack.rules`, or NO_RULE."""

    covered: Array  # NO, MAYBE or YES; NO also where `rule` says that the label is unknown
    rule: Array  # the first rule that surely matches
    reversed: Array  # that rule matched backwards
    label_doubt: Array  # an earlier rule that may match, and would give another label
    attempt_doubt: Array  # one that may match, and would change only `attempted`
    contested: Array  # two classes claim the flow

    @classmethod
    def joined(cls, blocks: list["Decision"]) -> "Decision":
        return blocks[0] if len(blocks) == 1 else cls._make(map(np.concatenate, zip(*blocks, strict=True)))

    def doubt(self, attempted: str) -> Array:
        """The rule that leaves each flow's label open, once `attempted` says what becomes of attempts."""
        if attempted == "keep":
            return self.label_doubt
        return np.where(self.label_doubt != NO_RULE, self.label_doubt, self.attempt_doubt)

    @property
    def certain(self) -> Array:
        """The pack surely gives the flow the label of `rule`, or BENIGN where there is none."""
        certain: Array = (self.covered == YES) & (self.label_doubt == NO_RULE)
        return certain


def match(rule: Rule, flows: Flows) -> Match:
    """Test one rule, whatever the others and the pack's cover say."""
    if not rule.span.overlaps(*flows.span):
        return Match(everywhere(NO, flows), np.zeros(len(flows), np.bool_))
    forward, backward = rule.sides[0].test(flows), rule.sides[-1].test(flows)
    return Match(np.maximum(forward, backward), backward > forward)


def count_due(rule: Rule, flows: Flows, deciding: Array) -> int:
    """The flows that start in the rule's window, or may. Those that another file's rule has do not count."""
    if not rule.span.overlaps(*flows.span):
        return 0
    is_due = rule.span.test(flows) != NO
    if rule.capture:
        is_due &= (rule.capture.test(flows) != NO) | (deciding == NO_RULE)
    return int(np.count_nonzero(is_due))


def decide(pack: Pack, flows: Flows) -> Decision:
    return Decision.joined([_decide_block(pack, block) for block in blocks_of(flows)])


def blocks_of(flows: Flows) -> Iterator[Flows]:
    if len(flows) <= _BLOCK:
        yield flows
    else:
        yield from (flows.slice(start, start + _BLOCK) for start in range(0, len(flows), _BLOCK))


def rules_to_try(pack: Pack, flows: Flows) -> range:
    """All but those of the pack's listing, which is looked up if every flow has a path."""
    is_looked_up = pack.listing.count and "capture" in flows and not flows.table["capture"].null_count
    return range(pack.listing.count if is_looked_up else 0, len(pack.rules))


def _decide_block(pack: Pack, flows: Flows) -> Decision:
    covered = AnyOf(pack.covers).test(flows) if pack.covers else everywhere(YES, flows)
    deciding, label_doubt, attempt_doubt = np.full((3, len(flows)), NO_RULE, np.int16)
    is_reversed, contested = np.zeros((2, len(flows)), np.bool_)
    decision = Decision(covered.copy(), deciding, is_reversed, label_doubt, attempt_doubt, contested)
    unclaimed = covered != NO
    on_slack = np.zeros(len(flows), np.bool_)  # an attack has them, but only by its slack
    doubts, outcomes = [], pack.outcomes
    if (tried := rules_to_try(pack, flows)).start:
        deciding[unclaimed] = flows.look_up("capture", pack.listing.place_of).values[unclaimed]
        unclaimed &= deciding == NO_RULE
        decision.covered[outcomes.is_unknown[deciding]] = NO
    for index in tried:
        rule = pack.rules[index]
        if not rule.span.overlaps(*flows.span):
            continue
        forward = rule.sides[0].test(flows)
        verdict = np.maximum(forward, rule.sides[-1].test(flows))
        rows = np.flatnonzero(verdict != NO)  # most rules match few flows
        is_sure, is_free = verdict[rows] == YES, unclaimed[rows]
        if len(maybe := rows[is_free & ~is_sure]):
            doubts.append((index, maybe))
        claimed, lost = rows[is_free & is_sure], rows[is_sure & ~is_free]
        unclaimed[claimed] = False
        if pack.slack and rule.is_attack and (written := rule.written_window):
            in_window = written.test(flows)
            lost = lost[in_window[lost] == YES]
            claimed, lost = np.append(claimed, lost[on_slack[lost]]), lost[~on_slack[lost]]
            on_slack[claimed] = in_window[claimed] == NO
        deciding[claimed], is_reversed[claimed] = index, forward[claimed] != YES
        if rule.is_attack:
            lost = lost[~on_slack[lost]]
            winners = deciding[lost]
            is_other = outcomes.is_rival[winners] & (outcomes.label[winners] != outcomes.label[index])
            contested[lost] |= is_other
        if rule.is_unknown:
            decision.covered[claimed] = NO
        if rule.exact and len(claimed):
            contested[claimed] |= rule.exact.table.find(flows).rival_kind[claimed] != NOT_LISTED
    # A rule that has its columns is the better explanation: supplying the others' would not settle the flow.
    doubts.sort(key=lambda doubt: bool(pack.rules[doubt[0]].missing_columns(flows)))
    for index, rows in reversed(doubts):  # one that may match matters only where it would change the outcome
        same_label = outcomes.label[deciding[rows]] == outcomes.label[index]
        same_attempt = outcomes.attempted[deciding[rows]] == outcomes.attempted[index]
        label_doubt[rows[~same_label]] = attempt_doubt[rows[same_label & ~same_attempt]] = index
    return decision
