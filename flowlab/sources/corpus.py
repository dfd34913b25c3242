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
from flowlab.dataset.labelled import RULES, save_labelling
from flowlab.dataset.manifest import rule_files, write_manifest
from flowlab.dataset.parts import Part, write_part
from flowlab.labels.engine.tally import Tally
from flowlab.schema.classes import ANY_ATTACK, BENIGN, LabelMap, Taxonomy, is_benign, refuse_doubtful
from flowlab.sources.flow_source import FlowSource, check_one_meter
from flowlab.sources.opened import MeterTimeouts, with_columns
from flowlab.sources.paths import recorded_folders
from flowlab.sources.relabel import ORIGIN, NewPart, PlacedParts, SameParts
from flowlab.sources.timeouts import fitting_timeouts
from flowlab.tables.values import counted

# Beside the timeouts, these settings decide which packets a flow holds.
_COUNTING = {
    "tunnels": "--no-tunnels",
    "drop_duplicates": "--keep-duplicates",
    "definitions": "the release of flowlab that built them",
}


class _Classes(NamedTuple):
    new_names: dict[str, str | None]  # by the old; None for no label
    families: Mapping[str, str]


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
    parts, tallies = zip(*in_order(tasks, job_count(None)), strict=True)
    tally = Tally.total(tallies)
    renames: dict[str, str] = {}
    for manifest in (each.manifest for each in source.datasets):
        tally.undecidable += manifest["undecidable"]
        tally.attempt_unknown += manifest["attempt_unknown"]
        tally.dropped.update(manifest["dropped"])
        renames |= manifest.get("label_map", {})
    contents = {
        **save_labelling(folder, None, tally),
        "flows_by_rule": dict(tally.rules),
        "origins": entries,
        "label_map": dict(LabelMap(renames).then(names).renames),
        "class_folders": recorded_folders(source, None),
        "parts": list(parts),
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
    if len({each.settings.get("attempted", "keep") for each in source.members}) > 1:
        log.warning("The sources differ in --attempted, so an attempt may be an attack in one of them only.")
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


def _labels(table: pa.Table) -> pa.Array:
    """Where a row has `is_attack`, that decides, as it does for `train`."""
    label, is_attack = _column(table, "label", pa.string()), _column(table, "is_attack", pa.bool_())
    named = pc.coalesce(label, pc.if_else(is_attack, ANY_ATTACK, BENIGN))
    return pc.if_else(is_attack.fill_null(True), named, BENIGN)


def _stated(source: FlowSource) -> tuple[dict[str, str], set[str]]:
    """Each label's family, as the first source that has it says; and those marked as attacks."""
    families, attacks = dict[str, str](), set[str]()
    for batch in source.batches(["label", "family", "is_attack"], "Reading labels"):
        table = batch.table.group_by(batch.table.column_names, use_threads=False).aggregate([])
        for label, row in zip(_labels(table).to_pylist(), table.to_pylist(), strict=True):
            if label is not None:
                families.setdefault(label, BENIGN if label == BENIGN else row.get("family") or label)
            if row.get("is_attack"):
                attacks.add(label)
    return families, attacks


def _classes(source: FlowSource, names: LabelMap, benign: Collection[str]) -> _Classes:
    is_labelled = not {"label", "is_attack"}.isdisjoint(source.column_names)
    families, attacks = _stated(source) if is_labelled else ({}, set())
    names.check_against([*families, *benign])
    refuse_doubtful(names.apply(old) for old in families if old not in attacks)
    meanings = Taxonomy().classes_of([*map(names.apply, families)])
    new_names = dict(zip(families, meanings, strict=True))
    for old, new in new_names.items():
        is_attack = old in attacks or (is_benign(old) and not is_benign(old, benign))
        if is_attack and new in (BENIGN, None) and not names.get(old):
            raise FlowlabError(
                f"The class {old!r} is an attack, but would later pass for none. Name it with --label-map."
            )
    renames = LabelMap({old: new or "unknown" for old, new in new_names.items()})
    return _Classes(new_names, Taxonomy(families).renamed(renames).families | {BENIGN: BENIGN})


def _write(
    folder: Path, part: NewPart, source: FlowSource, origin: str, classes: _Classes
) -> tuple[Part, Tally]:
    table = part.read()
    old = _labels(table).dictionary_encode()
    new = [classes.new_names[name] for name in old.dictionary.to_pylist()]
    families = [name and classes.families.get(name, name) for name in new]
    label, family = (pa.array(each, pa.string()).take(old.indices) for each in (new, families))
    attempted = pc.if_else(label.is_valid(), _column(table, "attempted", pa.bool_()), None)
    rule, origins = _column(table, "rule", pa.string()), _column(table, ORIGIN, pa.string())
    # A corpus's flows keep theirs, unless anonymizing has removed the column. A table's own is set aside.
    member = source.members[part.file]
    if any(ORIGIN in each.column_names and "origins" not in each.manifest for each in source.members):
        table = with_columns(table, {f"source_{ORIGIN}": origins})
    if not ("origins" in member.manifest and ORIGIN in member.column_names):
        origins = pa.repeat(origin, len(table))
    added = {
        ORIGIN: origins.dictionary_encode(),
        "label": label.dictionary_encode(),
        "family": family.dictionary_encode(),
        "is_attack": pc.not_equal(label, BENIGN),
        "attempted": attempted,
        "rule": rule.dictionary_encode(),
    }
    own = table.select([name for name in table.column_names if name not in added])
    labels, rules, attempts = (counted(each.drop_null()) for each in (label, rule, label.filter(attempted)))
    tally = Tally(labels=labels, rules=rules, attempted=attempts, unlabelled=label.null_count)
    return write_part(folder, with_columns(own, added), part.stream, part.number), tally


def _column(table: pa.Table, name: str, kind: pa.DataType) -> pa.Array:
    if name not in table.column_names:
        return pa.nulls(len(table), kind)
    return table[name].combine_chunks().cast(kind)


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
