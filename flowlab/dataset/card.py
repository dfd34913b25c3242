"""The data card: the manifest in words, for whoever is handed the dataset."""

from collections.abc import Iterator

from flowlab.base.markdown import as_markdown
from flowlab.base.report import Block, Section, Table, Verbatim, shown
from flowlab.base.wording import counted
from flowlab.dataset.entries import Manifest, Publication

CARD = "DATACARD.md"

_LISTED_INPUTS = 50


def data_card(manifest: Manifest) -> str:
    blocks: list[Block] = [
        f"{counted(manifest['flows'], 'network flow')}, written by flowlab {manifest['flowlab_version']} in "
        f"dataset format {manifest['format_version']}. manifest.json has the full record. To open and check:",
        Verbatim('pandas.read_parquet("DATASET/flows")\nflowlab verify DATASET'),
        *_credit(manifest.get("publication", {})),
        Section("Origins", [*_origins(manifest)]) if "origins" in manifest else None,
        Section("Sources", [*_sources(manifest), _packets(manifest)]),
        Section("Settings", [*_settings(manifest)]),
        Section("Rules", [*_rules(manifest)]),
        Section("Classes", [*_classes(manifest)]) if manifest["rules"] or manifest["labels"] else None,
    ]
    return as_markdown(Section(manifest.get("publication", {}).get("title", "Data card"), blocks))


def opinion_of(manifest: Manifest) -> str | None:
    """The detector whose alerts gave the labels. An anonymized dataset still says so, without its rules."""
    rules = manifest["rules"]
    if rules:
        return rules.get("opinion")
    in_part = [
        f"{each['opinion']} in {each['name']}" for each in manifest.get("origins", []) if "opinion" in each
    ]
    return manifest.get("publication", {}).get("opinion") or " and ".join(in_part) or None


def _origins(manifest: Manifest) -> Iterator[Block]:
    yield "This dataset joins several, each under its makers' terms. The column origin names each flow's."
    for origin in manifest["origins"]:
        credit = origin.get("publication", {})
        about = counted(origin["flows"], "flow") + (f" of {credit['title']}" if "title" in credit else "")
        if "pack" in origin:
            about += f", labelled by the pack {origin['pack']} (rules/{next(iter(origin['rule_files']))})"
        opinion = origin.get("opinion") and f"Its labels are the opinion of {origin['opinion']}."
        yield Section(origin["name"], [f"{about}.", opinion or None, *_credit(credit)])
    yield Table("", ("Class at its origin", "Class here"), [*manifest.get("label_map", {}).items()])


def _credit(credit: Publication) -> Iterator[Block]:
    facts = {
        "Authors": "; ".join(credit.get("authors", [])),
        "Licence": credit.get("license"),
        "Published": credit.get("date"),
        "Home": credit.get("url"),
    }
    yield Table("", (), [(name, text) for name, text in facts.items() if text])
    if citation := credit.get("citation"):
        yield "Please cite:"
        yield Verbatim(citation)
    if credit.get("anonymized"):
        yield (
            "Addresses are pseudonyms (Crypto-PAn). The rules, the names of the input files and every column "
            "that could name a host are left out."
        )


def _sources(manifest: Manifest) -> Iterator[Block]:
    inputs = manifest["inputs"]
    listed = inputs[:_LISTED_INPUTS]
    if source := manifest.get("source"):
        yield f"Labelled from flow tables. The features are as {source['meter']} defines them."
        yield Table("", ("File", "Rows"), [(each["name"], each["rows"]) for each in listed])
    else:
        rows = [(each["name"], each["size"], each["packets"], each["xxh3_128"]) for each in listed]
        yield Table("", ("Capture", "Bytes", "Packets", "XXH3-128 of its content"), rows)
    if len(inputs) > _LISTED_INPUTS:
        yield f"The manifest lists {len(inputs) - _LISTED_INPUTS:,} more."
    if flawed := sum("damage" in each or "cut_short" in each for each in inputs):
        yield f"Captures that are damaged or cut short, and were read in part: {flawed:,}."
    if gaps := manifest.get("missing_slices"):
        yield f"Places where numbered slices of a capture are missing: {len(gaps):,}."


def _packets(manifest: Manifest) -> Table | None:
    if not (packets := manifest.get("packets")):
        return None
    skipped = [(f"skipped: {reason}", count) for reason, count in packets["skipped"].items()]
    return Table(
        "", ("Packets", "Count"), [("read", packets["read"]), ("in flows", packets["in_flows"]), *skipped]
    )


def _settings(manifest: Manifest) -> Iterator[Block]:
    yield Table(
        "", ("Setting", "Value"), [(name, _text(value)) for name, value in manifest["settings"].items()]
    )
    yield Table("", ("The maker's own feature", "Meaning"), [*manifest.get("user_features", {}).items()])


def _text(setting: object) -> str:
    if isinstance(setting, list):
        return ", ".join(map(_text, setting)) or "none"
    return f"{setting:.10g}" if isinstance(setting, float) else shown(setting)


def _rules(manifest: Manifest) -> Iterator[Block]:
    if opinion := opinion_of(manifest):
        yield f"The labels are the opinion of {opinion}, and not ground truth."
    if not (rules := manifest["rules"]):
        if manifest.get("flows_by_rule"):
            yield "Each flow has the label and the rule that it had at its origin."
        else:
            yield "Not included." if manifest["labels"] else "None: the flows are unlabelled."
        return
    matched = sum(count > 0 for count in rules["flows_by_rule"].values())
    yield (
        f"The labels come from the pack {rules['name']}, copied to rules/{rules['file']}. "
        f"Rules that match flows: {matched:,} of {len(rules['flows_by_rule']):,}. "
        f"Flows that rules dropped: {sum(manifest['dropped'].values()):,}."
    )


def _classes(manifest: Manifest) -> Iterator[Block]:
    labels, attempted = manifest["labels"], manifest["attempted"]
    names = sorted({*labels, *attempted}, key=lambda name: (-labels.get(name, 0), name))
    fate = {"benign": "Attempted, counted as benign", "drop": "Attempted, dropped"}
    heading = fate.get(manifest["settings"].get("attempted", "keep"), "Of which attempted")
    rows = [(each, labels.get(each, 0), attempted.get(each, 0)) for each in names]
    yield Table("", ("Label", "Flows", heading), rows)
    yield f"Unlabelled flows: {manifest['unlabelled']:,}."
