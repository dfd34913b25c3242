"""Features that are useless, broken, or too good to be true."""

from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import EXAMPLES, AuditedFlows, one_of
from flowlab.auditing.features.judgement import Separation
from flowlab.auditing.features.matrix import value_text, words_of
from flowlab.auditing.features.profile import Profile
from flowlab.auditing.features.sample import Sample
from flowlab.auditing.finding import Check, Finding, Row
from flowlab.auditing.guide import finding
from flowlab.base.wording import counted


def constant_columns(audited: AuditedFlows, profile: Profile) -> Iterator[Finding]:
    constant = np.flatnonzero((profile.lowest == profile.highest) & (profile.non_finite == 0))
    if len(constant) and len(audited) > 1:
        names = [audited.source.feature_names[each] for each in constant]
        words = words_of(profile.first_row, names)
        yield finding(
            Check.CONSTANT_COLUMNS,
            f"{counted(len(constant), 'feature has', 'features have')} the same value in every flow",
            details=[
                {"column": name, "value": value_text(value, words.get(name, {}))}
                for name, value in zip(names, profile.lowest[constant], strict=True)
            ],
        )


def non_finite(audited: AuditedFlows, profile: Profile) -> Iterator[Finding]:
    names = audited.source.feature_names
    if broken := sorted(np.flatnonzero(profile.non_finite), key=lambda each: -profile.non_finite[each]):
        places = [(flow, names[each]) for each in broken for flow in profile.first_non_finite[each]]
        yield finding(
            Check.NON_FINITE,
            f"{counted(len(broken), 'feature has', 'features have')} missing or infinite values",
            flows=profile.non_finite_flows,
            details=[{"column": names[each], "flows": int(profile.non_finite[each])} for each in broken],
            examples=[audited.describe(flow) | {"column": name} for flow, name in places[:EXAMPLES]],
        )


def give_aways(audited: AuditedFlows, sample: Sample, separations: list[Separation]) -> Iterator[Finding]:
    by_class: dict[int, list[Separation]] = {}
    for separation in separations:
        by_class.setdefault(separation.range.label, []).append(separation)
    if by_class:
        yield finding(
            Check.GIVE_AWAY,
            f"A single feature gives away {counted(len(by_class), 'class', 'classes')}",
            flows=sum(audited.sizes[label] for label in by_class),
            details=[_give_away(audited, sample, by_class[label]) for label in sorted(by_class)],
            examples=audited.where(one_of("label", by_class)).examples("label"),
        )


def _give_away(audited: AuditedFlows, sample: Sample, found: list[Separation]) -> Row:
    best, *others = sorted(found, key=lambda each: each.others - each.caught)
    (label, feature, *ends), names = best.range, audited.source.feature_names
    return {
        "label": audited.classes.name(label),
        "feature": names[feature],
        "values": " to ".join(dict.fromkeys(value_text(end, sample.words[feature]) for end in ends)),
        "precision": best.caught / (best.caught + best.others),
        "recall": best.caught / audited.sizes[label],
        "other_features": ", ".join(names[other.range.feature] for other in others) or None,
    }
