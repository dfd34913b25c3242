"""What the closing summary says of labels."""

from flowlab.base.wording import first_few
from flowlab.dataset.entries import Manifest, StoredRules
from flowlab.schema.classes import BENIGN

_ATTEMPTED = {
    "keep": "{:,} attempted",
    "benign": "{:,} attempted, now benign",
    "drop": "{:,} attempted, dropped",
}
_NAMED_RULES = 5
_OWN_TRAFFIC = (
    "To label your own traffic, give 'flowlab label' an attack log with --rules, or write a pack with "
    "'flowlab rules init my-rules.yaml'."
)


def coverage_notice(manifest: Manifest) -> str | None:
    """What to say first when the pack seems to be about other traffic."""
    rules = manifest["rules"]
    if not rules or not manifest["flows"] or manifest["undecidable"]:
        return None
    if manifest["labels"].keys() - {BENIGN} or manifest["attempted"] or manifest["dropped"]:
        return None
    if manifest["labels"]:
        if not rules.get("silent") and any(rules["flows_by_rule"].values()):
            return None  # the rules call them benign in so many words
        return (
            f"No attack rule of {rules['name']} matches any flow, so every label is benign. If you expected "
            "attacks, 'flowlab audit' tests for a wrong clock, address or direction."
        )
    if rules.get("unknown") or not rules["covers"]:
        return (
            f"No flow is labelled: {rules['name']} knows none of them. If it is about this traffic, check "
            "the files' names, or for another tool's flows try --clock-offset auto."
        )
    first, last = min(start for start, _ in rules["covers"]), max(end for _, end in rules["covers"])
    return (
        f"No flow is labelled: the pack {rules['name']} covers {first[:16]} to {last[:16]} UTC"
        f"{', with gaps' if len(rules['covers']) > 1 else ''}, and no flow starts then. {_OWN_TRAFFIC}"
    )


def label_summary(manifest: Manifest) -> list[str]:
    """A heading, then a line for each label."""
    if not (rules := manifest["rules"]):
        return ["Labels: none, as no rules were given and no shipped pack was chosen.", f"  {_OWN_TRAFFIC}"]
    labels, attempted = manifest["labels"], manifest["attempted"]
    wording = _ATTEMPTED[manifest["settings"].get("attempted", "keep")]
    rows = [
        (label, labels.get(label, 0), wording.format(attempted[label]) if label in attempted else "")
        for label in sorted({*labels, *attempted}, key=lambda label: (-labels.get(label, 0), label))
    ]
    rows += [row for row in _other_rows(manifest, rules) if row[1]]
    width = max((len(name) for name, _, _ in rows), default=0)
    digits = max((len(f"{count:,}") for _, count, _ in rows), default=0)
    lines = [f"  {name:<{width}}  {count:>{digits},}  {note}".rstrip() for name, count, note in rows]
    if unknown := manifest["attempt_unknown"]:
        lines.append(
            f"  The source cannot tell whether {unknown:,} were attempted; that column is null there."
        )
    if contested := rules.get("contested"):
        lines.append(
            f"  Flows with more than one label in the truth: {contested:,}. See 'flowlab rules check'."
        )
    notes = [*_tuning_notes(manifest, rules), *_silent_rules(manifest, rules)]
    opinion = f" (the opinion of {rules['opinion']}, not ground truth)" if rules.get("opinion") else ""
    return [f"Labels, from {rules['name']}{opinion}:", *lines, *notes]


def _other_rows(manifest: Manifest, rules: StoredRules) -> list[tuple[str, int, str]]:
    undecidable, unknown = manifest["undecidable"], rules.get("unknown", 0)
    doubt = "a coarse time at a window's edge, or a missing value"
    if lacking := rules.get("lacking"):
        doubt = f"the flows lack {', '.join(lacking)}, which the pack needs"
        doubt += ", or a value or a finer time" * (sum(lacking.values()) < undecidable)
    return [
        (
            "(unlabelled)",
            manifest["unlabelled"] - undecidable - unknown,
            "outside the time that the pack covers",
        ),
        ("(unknown)", unknown, "unlabelled: the truth does not say what they are"),
        ("(undecidable)", undecidable, f"unlabelled: {doubt}"),
        ("(dropped)", sum(manifest["dropped"].values()), "left out; the manifest counts them by rule"),
    ]


def _tuning_notes(manifest: Manifest, rules: StoredRules) -> list[str]:
    if not manifest["labels"]:
        return []
    settings = manifest["settings"]
    timeouts = {"idle": settings.get("idle_timeout"), "active": settings.get("active_timeout")}
    notes = [
        f"  The pack was tuned for an {kind} timeout of {tuned:g} s; these flows have {used:g} s."
        for kind, tuned in rules["timeouts"].items()
        if (used := timeouts.get(kind)) not in (None, tuned)
    ]
    if rules.get("keep_duplicates") and settings.get("drop_duplicates"):
        notes.append(
            "  The pack was tuned for flows that count copies of packets; build with "
            "--keep-duplicates to match."
        )
    return notes


def _silent_rules(manifest: Manifest, rules: StoredRules) -> list[str]:
    """When no attack is found at all, `coverage_notice` has said so."""
    silent = rules.get("silent")
    if not silent or coverage_notice(manifest):
        return []
    return [
        "  Attack rules that match nothing, though flows start in their time: "
        f"{first_few(silent, _NAMED_RULES)}. 'flowlab audit' looks for the cause."
    ]
