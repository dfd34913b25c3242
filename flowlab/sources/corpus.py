"""Several sources as one dataset, in which each flow keeps its label, its rule and its origin."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import log
from flowlab.base.wording import first_few
from flowlab.dataset.card import opinion_of
from flowlab.dataset.checks import copy_rules
from flowlab.dataset.entries import Manifest, OriginEntry
from flowlab.dataset.labelled import RULES
from flowlab.dataset.manifest import rule_files, write_manifest
from flowlab.dataset.parts import Part, write_part
from flowlab.schema.classes import (
    BENIGN,
    LabelMap,
    Taxonomy,
    folded,
    is_benign,
    is_unlabelled,
    refuse_doubtful,
)
from flowlab.sources.flow_ids import with_columns
from flowlab.sources.flow_source import FlowSource, check_one_meter
from flowlab.sources.opened import MeterTimeouts
from flowlab.sources.relabel import ORIGIN, NewPart, PlacedParts, SameParts, summed
from flowlab.sources.timeouts import fitting_timeouts

# Beside the timeouts, these settings decide which packets a flow holds.
_COUNTING = {
    "tunnels": "--no-tunnels",
    "drop_duplicates": "--keep-duplicates",
    "definitions": "the release of flowlab that built them",
}


class _Classes(NamedTuple):
    new_names: dict[str, str | None]  # by the old; None for no label
    families: Mapping[str, str]


class _Counted(NamedTuple):
    part: Part
    labels: Counter[str]
    attempted: Counter[str]
    rules: Counter[str]


def write_corpus(
    folder: Path, origins: Mapping[str, FlowSource], names: LabelMap, benign: Collection[str]
) -> Manifest:
    """`origins` are by the names that their flows get. `names` already renames the labels in `benign`."""
    source = _joined(origins)
    owners = [name for name, each in origins.items() for _ in each.members]
    new_parts = _parts_of(source)
    classes = _classes(source, names, benign)
    entries = _origin_entries(folder, origins)
    tasks = (partial(_write, folder, part, source, owners[part.file], classes) for part in new_parts)
    written = list(in_order(tasks, job_count(None)))
    flows, labels = source.row_count(), summed([each.labels for each in written])
    manifests = [each.manifest for each in source.datasets]
    contents = {
        "flows": flows,
        "labels": dict(sorted(labels.items())),
        "unlabelled": flows - sum(labels.values()),
        "undecidable": sum(each["undecidable"] for each in manifests),
        "attempted": summed([each.attempted for each in written]),
        "attempt_unknown": sum(each["attempt_unknown"] for each in manifests),
        "dropped": summed([each["dropped"] for each in manifests]),
        "rules": None,
        "flows_by_rule": summed([each.rules for each in written]),
        "origins": entries,
        "label_map": dict(names.renames),
        "parts": [each.part for each in written],
    }
    return write_manifest(folder, new_parts.manifest_entries() | contents)


def _joined(origins: Mapping[str, FlowSource]) -> FlowSource:
    members = [member for each in origins.values() for member in each.members]
    check_one_meter(members)
    alone = [file for each in origins.values() for file in each.each_file()]
    if any(each.timeouts for each in alone):
        cuts = {fitting_timeouts(each): each.name for each in reversed(alone)}
        if len(cuts) > 1:
            described = " and ".join(f"{name} ({_in_words(cut)})" for cut, name in cuts.items())
            raise FlowlabError(
                f"{described} are cut by different timeouts, so their flows cannot be compared. "
                "Build them with the same --idle-timeout and --active-timeout."
            )
    holders: dict[str, str] = {}
    for name, each in origins.items():
        for entry in (entry for dataset in each.datasets for entry in dataset.manifest["inputs"]):
            is_known = entry.get("packets") and entry["xxh3_128"] != "withheld"
            if is_known and (first := holders.setdefault(entry["xxh3_128"], name)) != name:
                raise FlowlabError(
                    f"{first} and {name} both hold the capture {entry['name']}. Leave one out."
                )
    return FlowSource(members, [path for each in origins.values() for path in each.paths])


def _in_words(timeouts: MeterTimeouts | None) -> str:
    return (
        f"idle {timeouts.idle or 0:g} s, active {timeouts.active or 0:g} s" if timeouts else "not on record"
    )


def _parts_of(source: FlowSource) -> SameParts | PlacedParts:
    """Datasets that were built alike stay tied to their captures, so `extract` still finds the packets."""
    differing = [
        words
        for setting, words in _COUNTING.items()
        if len({each.settings[setting] for each in source.members if setting in each.settings}) > 1
    ]
    if differing:
        log.warning(f"The sources differ in {differing[0]}, so they count some packets differently.")
    are_built = all(
        "packets" in each.manifest and not each.manifest.get("publication", {}).get("anonymized")
        for each in source.members
    )
    if differing or not are_built:
        return PlacedParts(source)
    parts = SameParts(source)
    if left_out := [name for name in source.column_names if name not in (*parts.columns, ORIGIN)]:
        log.warning(f"Left out, since not every source has them: {first_few(left_out, 4)}.")
    return parts


def _families(source: FlowSource) -> dict[str, str]:
    """Of each label, as the first source that has it says."""
    found: dict[str, str] = {}
    if "label" in source.column_names:
        for batch in source.batches(["label", "family"], "Reading labels"):
            pairs = batch.table.group_by(batch.table.column_names, use_threads=False).aggregate([])
            for row in pairs.filter(pairs["label"].is_valid()).to_pylist():
                found.setdefault(row["label"], row.get("family") or row["label"])
    return found


def _classes(source: FlowSource, names: LabelMap, benign: Collection[str]) -> _Classes:
    found = _families(source)
    names.check_against([*found, *benign])
    refuse_doubtful(map(names.apply, found))
    spellings: dict[str, str] = {}
    new_names: dict[str, str | None] = {}
    for old in found:
        new = names.apply(old)
        if is_benign(new) and not is_benign(new, benign):
            raise FlowlabError(
                f"The class {new!r} would later be taken for benign. Name it with --label-map."
            )
        new = BENIGN if is_benign(new) else spellings.setdefault(folded(new), new)
        new_names[old] = None if is_unlabelled(new) else new
    renames = LabelMap({old: new or "unknown" for old, new in new_names.items()})
    return _Classes(new_names, Taxonomy(found).renamed(renames).families | {BENIGN: BENIGN})


def _write(folder: Path, part: NewPart, source: FlowSource, origin: str, classes: _Classes) -> _Counted:
    table = part.read()
    old = _column(table, "label", pa.string()).dictionary_encode()
    new = [classes.new_names[name] for name in old.dictionary.to_pylist()]
    families = [name and classes.families.get(name, name) for name in new]
    label, family = (pa.array(each, pa.string()).take(old.indices) for each in (new, families))
    attempted = pc.if_else(label.is_valid(), _column(table, "attempted", pa.bool_()), None)
    rule = _column(table, "rule", pa.string())
    # A corpus's flows keep theirs, unless anonymizing has removed the column.
    member = source.members[part.file]
    is_corpus = "origins" in member.manifest and ORIGIN in member.column_names
    origins = _column(table, ORIGIN, pa.string()) if is_corpus else pa.repeat(origin, len(table))
    added = {
        ORIGIN: origins.dictionary_encode(),
        "label": label.dictionary_encode(),
        "family": family.dictionary_encode(),
        "is_attack": pc.not_equal(label, BENIGN),
        "attempted": attempted,
        "rule": rule.dictionary_encode(),
    }
    own = table.select([name for name in table.column_names if name not in added])
    written = write_part(folder, with_columns(own, added), part.stream, part.number)
    return _Counted(written, _counts(label), _counts(label.filter(attempted)), _counts(rule))


def _column(table: pa.Table, name: str, kind: pa.DataType) -> pa.Array:
    if name not in table.column_names:
        return pa.nulls(len(table), kind)
    return table[name].combine_chunks().cast(kind)


def _counts(column: pa.Array) -> Counter[str]:
    return Counter({each["values"]: each["counts"] for each in column.drop_null().value_counts().to_pylist()})


def _origin_entries(folder: Path, origins: Mapping[str, FlowSource]) -> list[OriginEntry]:
    """Each source's credit. Its pack is copied into a numbered folder under rules/."""
    entries: list[OriginEntry] = []
    for number, (name, source) in enumerate(origins.items(), 1):
        if not source.manifest:
            entries.append({"name": name, "flows": source.row_count()})
            continue
        copy_rules(source.datasets[0].folder, source.manifest, folder / RULES / str(number))
        for entry in source.manifest.get("origins") or [_as_origin(name, source.manifest)]:
            files = {f"{number}/{file}": digest for file, digest in entry.get("rule_files", {}).items()}
            entries.append({**entry, "rule_files": files})
    for name, count in Counter(entry["name"] for entry in entries).items():
        if count > 1:
            raise FlowlabError(f"Two sources would have the origin {name!r}. Rename one, or leave it out.")
    return entries


def _as_origin(name: str, manifest: Manifest) -> OriginEntry:
    entry: OriginEntry = {"name": name, "flows": manifest["flows"], "rule_files": rule_files(manifest)}
    if rules := manifest["rules"]:
        entry["pack"] = rules["name"]
    if credit := manifest.get("publication"):
        entry["publication"] = credit
    if opinion := opinion_of(manifest):
        entry["opinion"] = opinion
    return entry
