"""Output that appears whole or not at all, and replaces only what flowlab wrote."""

import glob
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath

INVENTORY = ".flowlab-files"  # lists what flowlab wrote, so that --force can spare the rest


@contextmanager
def whole_file(out: StrPath, *, force: bool = False) -> Iterator[Path]:
    """Yield a path to write; it becomes `out` only if the block succeeds."""
    target = Path(out).resolve()
    if target.exists() and not target.is_file():
        raise FlowlabError(f"{out} is not an ordinary file. Give --out a file name.")
    if target.exists() and not force:
        raise FlowlabError(f"{out} already exists. Pass --force to replace it.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _hidden_sibling(target, "partial")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(out: StrPath, *, force: bool = False) -> Iterator[Path]:
    """Yield a folder to fill; it becomes `out` only if the block succeeds."""
    target = Path(out).resolve()
    _check_replaceable(target, force)
    draft = _hidden_sibling(target, "partial")
    draft.mkdir(parents=True)
    try:
        yield draft
        _check_replaceable(target, force)
        (draft / INVENTORY).write_text(json.dumps(sorted(_files_in(draft))), encoding="utf-8")
        _swap(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _remove_drafts_of_killed_runs(target)


def _check_replaceable(target: Path, force: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not (target / INVENTORY).is_file():
        raise FlowlabError(f"{target} exists and flowlab did not write it. Choose another --out.")
    if not force:
        raise FlowlabError(f"{target} already exists. Pass --force to replace it.")


def _swap(draft: Path, target: Path) -> None:
    """Put the draft in the target's place, and carry over any files that the user kept there."""
    if not (target / INVENTORY).exists():
        if target.exists():
            target.rmdir()
        draft.rename(target)
        return
    users_files = _files_in(target) - {INVENTORY, *json.loads((target / INVENTORY).read_bytes())}
    if clashes := users_files & _files_in(draft):
        raise FlowlabError(f"{target / min(clashes)} is not flowlab's to replace. Move it away first.")
    previous = _hidden_sibling(target, "previous")
    try:
        target.rename(previous)
        draft.rename(target)
    finally:
        if not target.exists():
            previous.rename(target)
    for name in users_files:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (previous / name).rename(target / name)
    shutil.rmtree(previous)


def _remove_drafts_of_killed_runs(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.name)}.partial-*"):
        shutil.rmtree(draft, ignore_errors=True)


def _files_in(folder: Path) -> set[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix() for path in paths}


def _hidden_sibling(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}-{secrets.token_hex(4)}")
