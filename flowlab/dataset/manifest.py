"""manifest.json: what a dataset holds and how it was made."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict, cast

import msgspec

from flowlab.base.errors import FlowlabError
from flowlab.base.version import __version__
from flowlab.dataset.card import CARD, data_card
from flowlab.dataset.entries import Manifest
from flowlab.dataset.parts import FLOWS

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


class _Capture(TypedDict):
    """What an `Input` must have in a dataset that was built from captures."""

    size: int
    xxh3_128: str
    packets: int
    stream: int
    tap: int


def is_dataset(path: Path) -> bool:
    """Other tools write a manifest.json too, and a damaged dataset may have lost its flows."""
    return (path / MANIFEST).is_file() and any((path / name).exists() for name in (FLOWS, CARD))


def new_manifest(contents: Mapping[str, Any]) -> Manifest:
    """Entries that `contents` lacks are those of flows without labels or inputs."""
    versions = {"format_version": FORMAT_VERSION, "flowlab_version": __version__}
    blank: dict[str, Any] = {
        **{name: {} for name in ("settings", "labels", "attempted", "dropped")},
        "unlabelled": contents["flows"],
        "undecidable": 0,
        "attempt_unknown": 0,
        "rules": None,
        "inputs": [],
    }
    entries = {**versions, **contents, **versions}
    return cast(Manifest, entries | {name: blank[name] for name in blank if name not in entries})


def write_manifest(folder: Path, contents: Mapping[str, Any]) -> Manifest:
    """And the card."""
    manifest = new_manifest(contents)
    (folder / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    (folder / CARD).write_bytes(data_card(manifest).encode())
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """Keys that this version does not know are kept."""
    path = folder / MANIFEST
    if not path.is_file():
        raise FlowlabError(f"{folder} is not a flowlab dataset: it has no {MANIFEST}.")
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise FlowlabError(
                f"{folder} has format version {manifest['format_version']}, and this flowlab reads up to "
                f"{FORMAT_VERSION}. Upgrade flowlab."
            )
        if manifest["format_version"] == 1:
            _upgrade_format_1(manifest)
        _check(manifest)
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise damaged(folder, f"it lacks {error}" if isinstance(error, KeyError) else str(error)) from error
    return manifest


def rule_files(manifest: Manifest) -> dict[str, str]:
    """The hash of each file under rules/."""
    if rules := manifest["rules"]:
        return rules["xxh3_128"]
    origins = manifest.get("origins", [])
    return {name: digest for each in origins for name, digest in each.get("rule_files", {}).items()}


def flows_by_rule(manifest: Manifest) -> dict[str, int]:
    """Without those that were dropped."""
    if not (rules := manifest["rules"]):
        return manifest.get("flows_by_rule", {})
    return {rule: count - manifest["dropped"].get(rule, 0) for rule, count in rules["flows_by_rule"].items()}


def damaged(dataset: Path, reason: str) -> FlowlabError:
    return FlowlabError(f"{dataset / MANIFEST} is damaged ({reason}). Copy or build the dataset again.")


def _upgrade_format_1(manifest: Manifest) -> None:
    """Release 0.1.0 left unsaid what it had only one kind of. Its parts are as today's."""
    if "packets" in manifest:
        manifest["settings"].setdefault("definitions", 1)
        manifest["settings"].setdefault("drop_duplicates", False)
    if rules := manifest["rules"]:
        rules.setdefault("language", 1)


def _check(manifest: Manifest) -> None:
    msgspec.convert(manifest, Manifest)
    if "packets" in manifest:
        msgspec.convert(manifest["inputs"], list[_Capture])
    if (rules := manifest["rules"]) and rules["file"] not in rules["xxh3_128"]:
        raise ValueError(f"it has no hash of the pack {rules['file']!r}")
