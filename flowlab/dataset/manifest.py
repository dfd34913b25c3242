"""manifest.json: what a dataset holds and how it was made."""

import json
from pathlib import Path
from typing import Any

from flowlab.base.errors import FlowlabError
from flowlab.base.version import __version__
from flowlab.dataset.card import CARD, data_card

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

Manifest = dict[str, Any]


def is_dataset(path: Path) -> bool:
    return (path / MANIFEST).is_file() and (path / "flows").is_dir()


def write_manifest(folder: Path, contents: Manifest) -> Manifest:
    manifest = {"format_version": FORMAT_VERSION, "flowlab_version": __version__, **contents}
    (folder / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    if "labels" in manifest:
        (folder / CARD).write_bytes(data_card(manifest).encode())
    return manifest


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise FlowlabError(f"{folder} is not a flowlab dataset: it has no {MANIFEST}.")
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise FlowlabError(f"{path} is damaged ({error}). Build the dataset again.") from error
    if is_newer:
        raise FlowlabError(
            f"{folder} has format version {manifest['format_version']}, and this flowlab reads up to "
            f"{FORMAT_VERSION}. Upgrade flowlab."
        )
    return manifest
