"""What the closing summary says of labels."""

from flowlab.dataset.manifest import Manifest
from flowlab.schema.classes import BENIGN

_ATTEMPTED = {
    "keep": "{:,} attempted",
    "benign": "{:,} attempted, now benign",
    "drop": "{:,} attempted, dropped",
}
_NAMED_RULES = 5


def coverage_notice(manifest: Manifest) -> str | None:
    """What to say first when the pack seems to be about other traffic."""
    rules = manifest["rules"]
    if not rules or not manifest["flows"] or manifest["undecidable"]:
        return None
    if manifest["labels"].keys() - {BENIGN} or manifest["attempted"] or manifest["dropped"]:
        return None
    if manifest["labels"]:
        return (
            f"No attack rule of {rules['name']} matches any flow, so every label is benign. If you expected "
            "attacks, 'flowlab audit' tests for a wrong clock, address or direction."
        )
    first, last = min(start for start, _ in rules["covers"]), max(end for _, end in rules["covers"])
    return (
        f"No flow is labelled: the pack {rules['name']} covers {first[:16]} to {last[:16]} UTC"
        f"{', with gaps' if len(rules['covers']) > 1 else ''}, and no flow starts then. To label your own "
        "traffic, write a pack with 'flowlab rules init my-rules.yaml' and apply it with 'flowlab label'."
    )


def label_summary(manifest: Manifest) -> list[str]:
    """A heading, then a line for each label."""
    if not manifest["rules"]:
        return ["Labels: none, as no rules were given"]
    labels, attempted = manifest["labels"], manifest["attempted"]
    wording = _ATTEMPTED[manifest["settings"].get("attempted", "keep")]
    rows = [
        (label, labels.get(label, 0), wording.format(attempted[label]) if label in attempted else "")
        for label in sorted({*labels, *attempted}, key=lambda label: (-labels.get(label, 0), label))
    ]
    rows += [row for row in _other_rows(manifest) if row[1]]
    width = max((len(name) for name, _, _ in rows), default=0)
    digits = max((len(f"{count:,}") for _, count, _ in rows), default=0)
    lines = [f"  {name:<{width}}  {count:>{digits},}  {note}".rstrip() for name, count, note in rows]
    if unknown := manifest["attempt_unknown"]:
        lines.append(
            f"  The source cannot tell whether {unknown:,} were attempted; that column is null there."
        )
    notes = [*_timeout_notes(manifest), *_silent_rules(manifest)]
    return [f"Labels, from {manifest['rules']['name']}:", *lines, *notes]


def _other_rows(manifest: Manifest) -> list[tuple[str, int, str]]:
    undecidable = manifest["undecidable"]
    return [
        ("(unlabelled)", manifest["unlabelled"] - undecidable, "outside the time that the pack covers"),
        ("(undecidable)", undecidable, "unlabelled: a coarse time at a window's edge, or a missing value"),
        ("(dropped)", sum(manifest["dropped"].values()), "left out; the manifest counts them by rule"),
    ]


def _timeout_notes(manifest: Manifest) -> list[str]:
    if not manifest["labels"]:
        return []
    return [
        f"  The pack was tuned for an {kind} timeout of {tuned:g} s; these flows have {used:g} s."
        for kind, tuned in manifest["rules"]["timeouts"].items()
        if (used := manifest["settings"].get(f"{kind}_timeout")) not in (None, tuned)
    ]


def _silent_rules(manifest: Manifest) -> list[str]:
    """When no attack is found at all, `coverage_notice` has said so."""
    silent = manifest["rules"].get("silent")
    if not silent or coverage_notice(manifest):
        return []
    more = f" and {len(silent) - _NAMED_RULES:,} more" if len(silent) > _NAMED_RULES else ""
    return [
        f"  Attack rules that match nothing, though flows start in their time: "
        f"{', '.join(silent[:_NAMED_RULES])}{more}. 'flowlab audit' looks for the cause."
    ]
