"""Output that appears whole or not at all, and replaces only what flowlab wrote."""

import glob
import json
import os
import re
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
    with _errors_naming(out):
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(out: StrPath, *, force: bool = False) -> Iterator[Path]:
    """Yield a folder to fill; it becomes `out` only if the block succeeds."""
    target = Path(out).resolve()
    _finish_swaps(target)  # of a run that was killed in mid-swap
    _check_replaceable(target, force)
    draft = _hidden_sibling(target, "partial")
    with _errors_naming(out):
        draft.mkdir(parents=True)
        try:
            yield draft
            _check_replaceable(target, force)
            (draft / INVENTORY).write_text(json.dumps(sorted(_files_in(draft))), encoding="utf-8")
            _swap(draft, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    _remove_drafts_of_killed_runs(target)


@contextmanager
def _errors_naming(out: StrPath) -> Iterator[None]:
    """The user knows `out`, and not the hidden draft or a build's workshop, which are gone by then."""
    target = Path(out).resolve()
    stem = re.escape(str(target.with_name(f".{target.name}.")))
    hidden = re.compile(rf"{stem}(partial-\w+|resume([/\\][\w-]+)?)")
    try:
        yield
    except OSError as error:
        for part in ("filename", "strerror"):  # Arrow puts the path in the text
            if hidden.search(text := str(getattr(error, part))):
                setattr(error, part, hidden.sub(lambda _: str(out), text))
        raise


def _check_replaceable(target: Path, force: bool) -> None:
    if not target.exists():
        return
    is_empty = target.is_dir() and not any(target.iterdir())
    if not is_empty and not (target / INVENTORY).is_file():
        raise FlowlabError(f"{target} exists and flowlab did not write it. Choose another --out.")
    if not is_empty and not force:
        raise FlowlabError(f"{target} already exists. Pass --force to replace it.")
    if target == Path.cwd() or target.is_mount() or not os.access(target.parent, os.W_OK):
        raise FlowlabError(f"{target} cannot be replaced as a whole. Give --out a new folder inside it.")


def _swap(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    if clashes := _users_files(target) & _files_in(draft):
        raise FlowlabError(f"{target / min(clashes)} is not flowlab's to replace. Move it away first.")
    shutil.copymode(target, draft)
    try:
        target.rename(_hidden_sibling(target, "previous"))
        draft.rename(target)
    finally:
        _finish_swaps(target)


def _finish_swaps(target: Path) -> None:
    """Bring back the previous folder if none took its place, and else the files that the user kept in it."""
    for previous in target.parent.glob(f".{glob.escape(target.name)}.previous-*"):
        if not target.exists():
            previous.rename(target)
            continue
        for name in _users_files(previous) - _files_in(target):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (previous / name).rename(target / name)
        if not _users_files(previous):
            shutil.rmtree(previous.rename(_hidden_sibling(target, "partial")))


def _users_files(folder: Path) -> set[str]:
    inventory = folder / INVENTORY
    return _files_in(folder) - {
        INVENTORY,
        *(json.loads(inventory.read_bytes()) if inventory.exists() else ()),
    }


def _remove_drafts_of_killed_runs(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.name)}.partial-*"):
        shutil.rmtree(draft, ignore_errors=True)


def _files_in(folder: Path) -> set[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix() for path in paths}


def _hidden_sibling(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}-{secrets.token_hex(4)}")
