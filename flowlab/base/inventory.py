"""What flowlab wrote into a folder, so that --force can tell it from what is the user's."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import xxhash

INVENTORY = ".flowlab-files"

# Release 0.1.0 listed names only. The first of these that is among them tells the kind.
_KIND_BY_FILE = {
    "manifest.json": "dataset",
    "model.json": "model",
    "audit.json": "audit",
    "diff.json": "diff",
    "metrics.json": "evaluation",
}


@dataclass(frozen=True)
class Inventory:
    kind: str  # "dataset", "model", "audit" and so on
    files: dict[str, str | None]  # each one's hash, where that is known

    def write(self, folder: Path) -> None:
        (folder / INVENTORY).write_text(json.dumps(asdict(self), indent=1, sort_keys=True), encoding="utf-8")

    def edited(self, folder: Path, among: Iterable[str] | None = None) -> set[str]:
        present = self.files.keys() & (files_in(folder) if among is None else among)
        return {
            name for name in present if self.files[name] and not _has_hash(folder / name, self.files[name])
        }


def take_inventory(folder: Path, kind: str) -> Inventory:
    """Whoever filled the folder may have left an inventory of the files that it has hashed already."""
    known = begun.files if (begun := read_inventory(folder)) else {}
    return Inventory(kind, {name: known.get(name) or file_hash(folder / name) for name in files_in(folder)})


def read_inventory(folder: Path) -> Inventory | None:
    """None if there is no readable one. Then nothing in the folder is flowlab's to replace."""
    try:
        stored = msgspec.json.decode((folder / INVENTORY).read_bytes(), type=Inventory | list[str])
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return stored if isinstance(stored, Inventory) else _from_names(folder, stored)


def _from_names(folder: Path, names: list[str]) -> Inventory:
    """Of the files that people edit, release 0.1.0 hashed a dataset's rules, in its manifest."""
    kind = next((kind for name, kind in _KIND_BY_FILE.items() if name in names), "folder")
    try:
        rules = json.loads((folder / "manifest.json").read_bytes())["rules"]["xxh3_128"].items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        rules = ()
    return Inventory(kind, dict.fromkeys(names) | {f"rules/{name}": digest for name, digest in rules})


def files_in(folder: Path) -> set[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix() for path in paths} - {INVENTORY}


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _has_hash(path: Path, digest: str | None) -> bool:
    return path.is_file() and file_hash(path) == digest
