"""A dataset to hand on: a copy with its makers' credit and, if asked, nothing that names a host."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from flowlab.base.output import whole_folder
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.base.progress import log, progress
from flowlab.dataset.card import opinion_of
from flowlab.dataset.checks import copy_rules
from flowlab.dataset.entries import Manifest, Publication
from flowlab.dataset.labelled import RULES
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import FLOWS, Part, write_part
from flowlab.dataset.stored import checked_part, part_place
from flowlab.exports.anonymity import Anonymizer, safe_settings
from flowlab.exports.catalogues import write_croissant, write_hugging_face_card
from flowlab.exports.flat import WriteFlows
from flowlab.exports.options import Credit
from flowlab.sources.opened import Dataset

# What the Croissant specification requires, and only the maker knows.
_EXPECTED = {
    "title": "--title",
    "authors": "--author",
    "license": "--license",
    "url": "--url",
    "date": "--date",
}
# What an anonymized manifest keeps. A key that is added later stays out until it is listed here.
_SAFE_KEYS = (
    "packets",
    "notes",
    "flows",
    "labels",
    "unlabelled",
    "undecidable",
    "attempted",
    "attempt_unknown",
)
_SAFE_INPUT_KEYS = (
    "size",
    "packets",
    "stream",
    "tap",
    "cut_short",
    "lost_bytes",
    "rows",
    "time_resolution_ns",
)


@contextmanager
def published(out: StrPath, credit: Credit, *, force: bool) -> Iterator[WriteFlows]:
    with whole_folder(out, "published dataset", force=force) as folder:
        yield lambda source, kept, anonymizer: _publish(source.datasets[0], folder, credit, anonymizer, kept)


def _publish(
    dataset: Dataset,
    folder: Path,
    credit: Credit,
    anonymizer: Anonymizer | None,
    kept: Collection[str],
) -> None:
    """Fill `folder`. `kept` are the columns that the anonymizer may let through."""
    given = msgspec.convert({name: value for name, value in asdict(credit).items() if value}, Publication)
    publication = dataset.manifest.get("publication", {}) | given
    if anonymizer:
        entries = _anonymous_entries(dataset.manifest, anonymizer, kept)
        publication["anonymized"] = True
        if opinion_of(dataset.manifest):
            publication["opinion"] = "a detector"
        parts = _each_part(dataset, partial(_anonymized_part, dataset, folder, anonymizer, kept))
    else:
        entries = dict(dataset.manifest)
        copy_rules(dataset.folder, dataset.manifest, folder / RULES)
        parts = _each_part(dataset, partial(_copied_part, dataset, folder))
    manifest = write_manifest(folder, {**entries, "parts": parts, "publication": publication})
    schema = pa.schema(field for field in dataset.schema if field.name in {*kept, "rule"})
    write_croissant(folder, manifest, schema)
    write_hugging_face_card(folder, manifest)
    if missing := [option for key, option in _EXPECTED.items() if key not in publication]:
        log.warning(
            f"Catalogues expect more than the card has. Before you publish, add {', '.join(missing)}."
        )


def _each_part(dataset: Dataset, write: Callable[[Part], Part]) -> list[Part]:
    parts = []
    with progress("Exporting", dataset.row_count) as advance:
        for part in in_order((partial(write, each) for each in dataset.parts), job_count(None)):
            parts.append(part)
            advance(part["rows"])
    return parts


def _copied_part(dataset: Dataset, folder: Path, part: Part) -> Part:
    path = checked_part(dataset.folder, part)
    (folder / FLOWS).mkdir(exist_ok=True)
    shutil.copyfile(path, folder / FLOWS / path.name)
    return part


def _anonymized_part(
    dataset: Dataset, folder: Path, anonymizer: Anonymizer, kept: Collection[str], part: Part
) -> Part:
    table = anonymizer.apply(dataset.reader.read(part, kept))
    for place, field in enumerate(table.schema):
        if pa.types.is_string(field.type):
            table = table.set_column(place, field.name, table[place].dictionary_encode())
    table = table.append_column("rule", pa.nulls(len(table), pa.string()))  # every dataset has the column
    return write_part(folder, table, *part_place(dataset.folder, part))


def _anonymous_entries(manifest: Manifest, anonymizer: Anonymizer, kept: Collection[str]) -> dict[str, Any]:
    """Names of files and rules often name hosts, and a small capture's hash could be searched for them."""
    for name in (*manifest["labels"], *manifest["attempted"]):
        anonymizer.check_class(name)
    entries = {key: value for key, value in manifest.items() if key in _SAFE_KEYS}
    entries["settings"] = safe_settings(manifest["settings"])
    entries["dropped"] = {"withheld": sum(manifest["dropped"].values())} if manifest["dropped"] else {}
    entries["inputs"] = [
        {
            "name": f"input-{number}",
            **{key: value for key, value in entry.items() if key in _SAFE_INPUT_KEYS},
            **{key: "withheld" for key in ("xxh3_128", "damage") if key in entry},
        }
        for number, entry in enumerate(manifest["inputs"], 1)
    ]
    if gaps := manifest.get("missing_slices"):
        entries["missing_slices"] = [{**gap, "after": "withheld", "before": "withheld"} for gap in gaps]
    if origins := manifest.get("origins"):  # their makers keep the credit
        entries["origins"] = [
            {"name": f"origin-{number}", "flows": each["flows"], "publication": each.get("publication", {})}
            for number, each in enumerate(origins, 1)
        ]
    if source := manifest.get("source"):
        features = [name for name in source["feature_names"] if name in kept]
        entries["source"] = {**source, "feature_names": features}
    return entries
