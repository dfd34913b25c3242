"""Classes, features and rows that would mislead a model or its score."""

from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, floored, one_of
from flowlab.auditing.features.judgement import Separation
from flowlab.auditing.features.profile import Profile, value_text, words_of
from flowlab.auditing.features.sample import LabelledSample
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.base.times import MINUTE
from flowlab.base.wording import counted

SMALL_CLASS = 100  # flows; a 15% test set gets fewer than 15 of them


def no_labels(audited: AuditedFlows, *, has_pack: bool) -> Iterator[Finding]:
    """A dataset may be unlabelled on purpose, to try a pack on. In a table, we may have missed the column."""
    if not audited.is_labelled:
        is_ours = len(audited.source.datasets) == len(audited.source.members)
        yield finding(
            Check.NO_LABELS,
            "No labels were found, so none was checked",
            remark="The checks of classes went by the $pack's labels." if has_pack else "",
            is_error=not (has_pack and is_ours),
            flows=len(audited),
        )


def small_classes(audited: AuditedFlows) -> Iterator[Finding]:
    if small := {label: size for label, size in audited.class_sizes.items() if size < SMALL_CLASS}:
        yield finding(
            Check.SMALL_CLASSES,
            f"{counted(len(small), 'class is', 'classes are')} too small to score",
            flows=sum(small.values()),
            details=[
                {"label": audited.classes.name(label), "flows": small[label]}
                for label in sorted(small, key=small.__getitem__)
            ],
            examples=audited.where(one_of("label", small)).examples("label"),
        )


def empty_attacks(audited: AuditedFlows) -> Iterator[Finding]:
    """A scan needs no payload."""
    needing = [label for label in audited.attacks if not audited.classes.is_scan(label)]
    flows = audited.where(f"is_empty AND {one_of('label', needing)}")
    padding = "This meter counts Ethernet padding as payload, so there are more than these."
    remark = padding if audited.source.format.pads_payload else ""
    title = "[attack flow carries|attack flows carry] no payload"
    yield from flows.finding(Check.EMPTY_ATTACKS, title, flows.details(label="label"), "label", remark=remark)


def skipped_rows(audited: AuditedFlows) -> Iterator[Finding]:
    if skipped := audited.source.skipped_rows:
        yield finding(
            Check.SKIPPED_ROWS,
            f"{counted(sum(skipped.values()), 'row holds', 'rows hold')} no flow",
            details=[{"reason": reason, "rows": count} for reason, count in skipped.items()],
        )


_NEARLY_ALL = 0.9  # of a class
_PAUSE = 10  # minutes without a flow that end a window
_CONNECTION = "hash(src_ip, src_port, dst_ip, dst_port, protocol)"


def narrow_classes(audited: AuditedFlows) -> Iterator[Finding]:
    attacks = one_of("label", audited.attacks)
    shares = {}
    if audited.has("src_ip"):
        shares["host"] = _largest_shares(audited, "hash(src_ip)", f"{attacks} AND src_ip NOT NULL")
    if audited.has("start_time"):
        shares["window"] = _window_shares(audited, attacks)
    if audited.has("src_ip", "src_port", "dst_ip", "dst_port"):
        # Only a class that rests on one host can rest on one connection.
        few = one_of("label", (label for label, share in shares["host"].items() if share >= _NEARLY_ALL))
        shares["connection"] = _largest_shares(audited, _CONNECTION, f"{few} AND src_port NOT NULL")
    narrow = {
        label: kinds
        for label in audited.attacks
        if (kinds := [kind for kind, each in shares.items() if each.get(label, 0) >= _NEARLY_ALL])
    }
    if narrow:
        details: list[Row] = [
            {
                "label": audited.classes.name(label),
                "flows": audited.sizes[label],
                "rests_on_one": ", ".join(kinds),
            }
            for label, kinds in narrow.items()
        ]
        yield finding(
            Check.NARROW_CLASSES,
            f"{counted(len(narrow), 'class rests', 'classes rest')} on one host, window or connection",
            flows=sum(audited.sizes[label] for label in narrow),
            details=details,
        )


def _largest_shares(audited: AuditedFlows, key: str, condition: str) -> dict[int, float]:
    sizes = f"SELECT label, count(*) AS size FROM flows WHERE {condition} GROUP BY label, {key}"
    largest = audited.query(f"SELECT label, max(size) FROM ({sizes}) GROUP BY ALL")
    return {label: size / audited.sizes[label] for label, size in largest}


def _window_shares(audited: AuditedFlows, attacks: str) -> dict[int, float]:
    """A window that lasts for most of the source does not count: there was no other time to choose."""
    busy = np.array([minute.first // MINUTE for minute in audited.busy_minutes])
    by_minute = f"""
        SELECT label, {floored(MINUTE)} AS minute, count(*) AS size FROM flows
        WHERE {attacks} AND start_time NOT NULL GROUP BY ALL"""
    shares = {}
    lists = "list(minute ORDER BY minute), list(size ORDER BY minute)"
    for label, minutes, sizes in audited.query(f"SELECT label, {lists} FROM ({by_minute}) GROUP BY ALL"):
        windows = np.cumsum(np.diff(minutes, prepend=minutes[0]) > _PAUSE)
        flows = np.bincount(windows, sizes)
        fullest = np.compress(windows == flows.argmax(), minutes)
        if 2 * np.count_nonzero((busy >= fullest[0]) & (busy <= fullest[-1])) < len(busy):
            shares[label] = flows.max() / audited.sizes[label]
    return shares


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
    broken = sorted(np.flatnonzero(profile.non_finite), key=lambda each: -profile.non_finite[each])

    def describe(flow: int) -> Row:
        return audited.describe(flow) | {"column": names[audited.cells(flow)["broken"]]}

    title = f"{counted(len(broken), 'feature has', 'features have')} missing or infinite values"
    details = [{"column": names[each], "flows": int(profile.non_finite[each])} for each in broken]
    yield from audited.where("broken >= 0").finding(Check.NON_FINITE, title, details, "broken", describe)


def give_aways(
    audited: AuditedFlows, sample: LabelledSample, separations: list[Separation]
) -> Iterator[Finding]:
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


def _give_away(audited: AuditedFlows, sample: LabelledSample, found: list[Separation]) -> Row:
    best, *others = sorted(found, key=lambda each: each.others - each.caught)
    (label, feature, *ends), names = best.range, audited.source.feature_names
    return {
        "label": audited.classes.name(label),
        "feature": names[feature],
        "values": " to ".join(
            dict.fromkeys(value_text(end, sample.words.get(names[feature], {})) for end in ends)
        ),
        "precision": best.caught / (best.caught + best.others),
        "recall": best.caught / audited.sizes[label],
        "other_features": ", ".join(names[other.range.feature] for other in others) or None,
    }
