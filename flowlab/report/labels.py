"""What the closing summary says of labels, in the words of the truth that was given."""

from collections.abc import Iterator

from flowlab.base.report import Section, Table
from flowlab.base.wording import counted, first_few
from flowlab.dataset.entries import Manifest, StoredRules
from flowlab.labels.language.pack import Form
from flowlab.schema.classes import BENIGN

_SOURCES: dict[Form, str] = {
    "pack": "the pack {name}",
    "attack log": "the attack log {file}",
    "connections": "the list of connections {file}",
    "flows": "the labelled flows in {file}",
    "alerts": "the alerts in {file}",
    "packets": "the labelled packets in {file}",
    "names": "the files' paths ({name})",
    "verdicts": "the verdicts in {file}",
    "benign": "--rules benign",
}
_ATTEMPTED = {"keep": "attempted", "benign": "attempted, now benign", "drop": "attempted, dropped"}
_UNMENTIONED = {
    "benign": "taken as benign. --unmentioned unknown leaves such flows unlabelled",
    "unknown": "left unlabelled. --unmentioned benign calls such flows benign",
}
_NAMED, _LISTED_CLASSES = 5, 40
_OWN_TRAFFIC = (
    "To label your own traffic, give 'flowlab label' an attack log with --rules, or write a pack with "
    "'flowlab rules init my-rules.yaml'."
)


def coverage_notice(manifest: Manifest) -> str | None:
    """What to say first when the truth seems to be about other traffic."""
    rules = manifest["rules"]
    if not rules or not manifest["flows"] or manifest["undecidable"]:
        return None
    if manifest["labels"].keys() - {BENIGN} or manifest["attempted"] or manifest["dropped"]:
        return None
    form, by_rule = rules.get("form", "pack"), rules["flows_by_rule"]
    if by_rule.get("in-tunnel"):
        return None
    if manifest["labels"]:
        if not rules.get("silent") and any(by_rule.values()):
            return None  # the truth calls them benign in so many words
        claim = f"attack rule of {rules['name']}" if form == "pack" else f"attack in {_source(rules)}"
        return (
            f"No {claim} matches any flow, so every label is benign. If you expected attacks, "
            "'flowlab audit' tests for a wrong clock, address or direction."
        )
    if rules.get("unknown") or not rules["covers"]:
        has_clock = form in ("flows", "connections", "alerts")
        cure = " If it is about this traffic, try --clock-offset auto." if has_clock else ""
        return f"No flow is labelled: nothing is said of any of them by {_source(rules)}.{cure}"
    first, last = min(start for start, _ in rules["covers"]), max(end for _, end in rules["covers"])
    gaps = ", with gaps" if len(rules["covers"]) > 1 else ""
    cure = _OWN_TRAFFIC if form == "pack" else "If it is about this traffic, give --clock-offset."
    return (
        f"No flow is labelled: {rules.get('source') or _source(rules)} covers {first[:16]} to {last[:16]} "
        f"UTC{gaps}, and no flow starts then. {cure}"
    )


def label_summary(manifest: Manifest) -> list[Section]:
    """A line for each label, then what the truth left out, and what in it found nothing."""
    if not (rules := manifest["rules"]):
        return [
            Section("Labels: none, as no rules were given and no shipped pack was chosen.", [_OWN_TRAFFIC])
        ]
    opinion = f" (the opinion of {rules['opinion']}, not ground truth)" if rules.get("opinion") else ""
    counts = Table("", (), [*_class_rows(manifest), *(row for row in _other_rows(manifest, rules) if row[1])])
    notes = [*_notes(manifest, rules), *_tuning_notes(manifest, rules), *_unmatched(manifest, rules)]
    return [Section(f"Labels, from {_source(rules)}{opinion}:", [counts, *notes])]


def _source(rules: StoredRules) -> str:
    return _SOURCES[rules.get("form", "pack")].format(name=rules["name"], file=rules.get("source"))


def _class_rows(manifest: Manifest) -> Iterator[tuple[str, int, str]]:
    labels, attempted = manifest["labels"], manifest["attempted"]
    wording = _ATTEMPTED[manifest["settings"].get("attempted", "keep")]
    names = sorted({*labels, *attempted}, key=lambda label: (-labels.get(label, 0), label))
    for name in names[:_LISTED_CLASSES]:
        yield name, labels.get(name, 0), f"{attempted[name]:,} {wording}" if name in attempted else ""
    if others := names[_LISTED_CLASSES:]:
        flows = sum(labels.get(name, 0) for name in others)
        yield "(others)", flows, f"in {counted(len(others), 'class', 'classes')}, which the manifest lists"


def _other_rows(manifest: Manifest, rules: StoredRules) -> list[tuple[str, int, str]]:
    undecidable, unknown = manifest["undecidable"], rules.get("unknown", 0)
    doubt = "a coarse time at a window's edge, or a missing value"
    if lacking := rules.get("lacking"):
        doubt = f"the flows lack {', '.join(lacking)}, on which their labels depend"
        if sum(lacking.values()) < undecidable:
            doubt += ", or a value or a finer time"
    return [
        ("(unlabelled)", manifest["unlabelled"] - undecidable - unknown, "outside the time that it covers"),
        ("(unknown)", unknown, "unlabelled: the truth does not say what they are"),
        ("(undecidable)", undecidable, f"unlabelled: {doubt}"),
        ("(dropped)", sum(manifest["dropped"].values()), "left out; the manifest counts them by rule"),
    ]


def _notes(manifest: Manifest, rules: StoredRules) -> Iterator[str]:
    for fate, count in rules.get("unmentioned", {}).items():
        if count:
            yield f"Flows that it does not mention: {count:,}, {_UNMENTIONED[fate]}."
    if in_tunnel := rules["flows_by_rule"].get("in-tunnel"):
        yield (
            f"Flows that ran during an alert on a tunnel, and may have been in it: {in_tunnel:,}, left "
            "unlabelled. To label the tunnels themselves, build with --no-tunnels."
        )
    if unknown := manifest["attempt_unknown"]:
        yield f"Flows of which the source cannot tell whether they were attempted: {unknown:,}."
    if contested := rules.get("contested"):
        yield f"Flows that two classes claimed: {contested:,}. 'flowlab rules check' says which wins."


def _tuning_notes(manifest: Manifest, rules: StoredRules) -> Iterator[str]:
    if not manifest["labels"]:
        return
    settings = manifest["settings"]
    timeouts = {"idle": settings.get("idle_timeout"), "active": settings.get("active_timeout")}
    for kind, tuned in rules["timeouts"].items():
        if (used := timeouts.get(kind)) not in (None, tuned):
            yield f"The pack was tuned for an {kind} timeout of {tuned:g} s; these flows have {used:g} s."
    if rules.get("keep_duplicates") and settings.get("drop_duplicates"):
        yield "The pack was tuned for flows that count copies of packets; --keep-duplicates gives those."


def _unmatched(manifest: Manifest, rules: StoredRules) -> Iterator[str]:
    form = rules.get("form", "pack")
    for each in rules.get("unmatched", ()):
        if each["count"] and form != "packets":  # packets that make no flow are counted as skipped
            named = ", ".join(map(str, each["first"][:_NAMED])) + (", ..." if each["count"] > _NAMED else "")
            things, place = ("Alerts", "line") if form == "alerts" else ("Rows", "row")
            yield (
                f"{things} of {each['file']} that matched no flow: {each['count']:,} of {each['rows']:,} "
                f"({place if each['count'] == 1 else place + 's'} {named})."
            )
    # When no attack is found at all, `coverage_notice` has said so.
    if form == "pack" and (silent := rules.get("silent")) and not coverage_notice(manifest):
        yield (
            f"Attack rules that match nothing, though flows start in their time: "
            f"{first_few(silent, _NAMED)}. 'flowlab audit' looks for the cause."
        )
