"""The data card: the manifest in words, for whoever is handed the dataset."""

import re
from collections.abc import Iterable, Iterator

from flowlab.dataset.entries import Manifest

CARD = "DATACARD.md"

_LISTED_INPUTS = 50
_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]")
_NOT_IN_A_SPAN = re.compile(r"[`|]|[^ -~]")


def data_card(manifest: Manifest) -> str:
    opening = (
        f"# {_prose(manifest.get('publication', {}).get('title', 'Data card'))}\n\n"
        f"{manifest['flows']:,} network flows, written by flowlab "
        f"{manifest['flowlab_version']} in dataset format {manifest['format_version']}.\n\n"
        'Open them with `pandas.read_parquet("DATASET/flows")`, and check them with '
        "`flowlab verify DATASET`. `manifest.json` has the full record."
    )
    sections = (_credit, _sources, _packets, _settings, _rules, _classes)
    return "\n\n".join([opening, *(block for section in sections for block in section(manifest))]) + "\n"


def opinion_of(manifest: Manifest) -> str | None:
    """The detector whose alerts gave the labels. An anonymized dataset still says so, without its rules."""
    rules = manifest["rules"]
    return rules.get("opinion") if rules else manifest.get("publication", {}).get("opinion")


def _credit(manifest: Manifest) -> Iterator[str]:
    credit = manifest.get("publication", {})
    facts = {
        "Authors": "; ".join(credit.get("authors", [])),
        "Licence": credit.get("license"),
        "Published": credit.get("date"),
        "Home": credit.get("url"),
    }
    if any(facts.values()):
        yield "\n".join(f"- {name}: {_prose(text)}" for name, text in facts.items() if text)
    if citation := credit.get("citation"):
        yield "Please cite:"
        yield "\n".join(f"    {''.join(map(_visible, line))}" for line in citation.expandtabs().splitlines())
    if credit.get("anonymized"):
        yield (
            "Addresses are pseudonyms (Crypto-PAn). The rules, the names of the input files and every column "
            "that could name a host are left out."
        )


def _sources(manifest: Manifest) -> Iterator[str]:
    inputs = manifest["inputs"]
    yield "## Sources"
    if source := manifest.get("source"):
        yield f"Labelled from flow tables. The features are as {_text(source['meter'])} defines them."
        yield _table(("File", "Rows"), ((each["name"], each["rows"]) for each in inputs[:_LISTED_INPUTS]))
    else:
        rows = (
            (each["name"], each["size"], each["packets"], each["xxh3_128"])
            for each in inputs[:_LISTED_INPUTS]
        )
        yield _table(("Capture", "Bytes", "Packets", "XXH3-128 of its content"), rows)
    if len(inputs) > _LISTED_INPUTS:
        yield f"The manifest lists {len(inputs) - _LISTED_INPUTS:,} more."
    if flawed := sum("damage" in each or "cut_short" in each for each in inputs):
        yield f"Captures that are damaged or cut short, and were read in part: {flawed:,}."
    if gaps := manifest.get("missing_slices"):
        yield f"Places where numbered slices of a capture are missing: {len(gaps):,}."


def _packets(manifest: Manifest) -> Iterator[str]:
    if packets := manifest.get("packets"):
        skipped = [(f"skipped: {reason}", count) for reason, count in packets["skipped"].items()]
        yield _table(
            ("Packets", "Count"), [("read", packets["read"]), ("in flows", packets["in_flows"]), *skipped]
        )


def _settings(manifest: Manifest) -> Iterator[str]:
    yield "## Settings"
    yield _table(("Setting", "Value"), manifest["settings"].items())
    if own := manifest.get("user_features"):
        yield _table(("The maker's own feature", "Meaning"), own.items())


def _rules(manifest: Manifest) -> Iterator[str]:
    yield "## Rules"
    if opinion := opinion_of(manifest):
        yield f"The labels are the opinion of {_prose(opinion)}, and not ground truth."
    if not (rules := manifest["rules"]):
        yield "Not included." if manifest["labels"] else "None: the flows are unlabelled."
        return
    matched = sum(count > 0 for count in rules["flows_by_rule"].values())
    yield (
        f"The labels come from the pack {_text(rules['name'])}, copied to {_text('rules/' + rules['file'])}. "
        f"Rules that match flows: {matched:,} of {len(rules['flows_by_rule']):,}. "
        f"Flows that rules dropped: {sum(manifest['dropped'].values()):,}."
    )


def _classes(manifest: Manifest) -> Iterator[str]:
    labels, attempted = manifest["labels"], manifest["attempted"]
    if not (manifest["rules"] or labels):
        return
    names = sorted({*labels, *attempted}, key=lambda name: (-labels.get(name, 0), name))
    fate = {"benign": "Attempted, counted as benign", "drop": "Attempted, dropped"}
    heading = fate.get(manifest["settings"].get("attempted", "keep"), "Of which attempted")
    yield "## Classes"
    yield _table(
        ("Label", "Flows", heading), ((each, labels.get(each, 0), attempted.get(each, 0)) for each in names)
    )
    yield f"Unlabelled flows: {manifest['unlabelled']:,}."


def _table(headings: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [headings, ["---"] * len(headings), *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) or "none"
    return _text(str(value)) if value else "none"


def _prose(text: str) -> str:
    """One line, in which no character is markup."""
    return _MARKUP.sub(r"\\\g<0>", "".join(map(_visible, " ".join(text.split()))))


def _text(text: str) -> str:
    """A code span holds no link or markup. What could end the span or the cell is spelled out."""
    return f"`{_NOT_IN_A_SPAN.sub(lambda found: _spelled(found[0]), text)}`"


def _spelled(letter: str) -> str:
    return f"\\x{ord(letter):02x}" if letter in "`|" else _visible(letter)


def _visible(letter: str) -> str:
    return letter if letter.isprintable() else ascii(letter)[1:-1]
