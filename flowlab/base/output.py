"""Output that appears whole or not at all, and replaces only what flowlab wrote."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import filelock

from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import INVENTORY, Inventory, file_hash, files_in, read_inventory, take_inventory
from flowlab.base.paths import StrPath, is_stdout


@contextmanager
def whole_file(out: StrPath, *, force: bool = False) -> Iterator[Path]:
    """Yield a path to write; it becomes `out` only if the block succeeds."""
    target = Path(out).resolve()
    if target.exists() and not target.is_file():
        raise FlowlabError(f"{out} is not an ordinary file. Give --out a file name.")
    if target.exists():
        _check_in_no_output(target)
    if target.exists() and not force:
        raise FlowlabError(f"{out} already exists. Pass --force to replace it.")
    with _draft_of(out) as draft:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def whole_folder(out: StrPath, kind: str, *, force: bool = False, rereads: bool = False) -> Iterator[Path]:
    """Yield a folder to fill; it becomes `out` only if the block succeeds.

    `force` replaces only a folder of the same `kind`, such as "dataset", and keeps the user's own files.
    With `rereads`, files that the user has edited may be among the inputs, and so come out unchanged.
    """
    target = Path(out).resolve()
    with _draft_of(out) as draft:
        _finish_swap(target)  # of a run that was killed in mid-swap
        _check_replaceable(target, kind, force)
        if not rereads and (inventory := read_inventory(target)):
            _refuse_to_replace(target, inventory.edited(target))
        draft.mkdir()
        yield draft
        _check_replaceable(target, kind, force)
        take_inventory(draft, kind).write(draft)
        _swap(draft, target)


@contextmanager
def amended_folder(out: StrPath) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, the files put there replace their namesakes in `out`."""
    target = Path(out).resolve()
    with _draft_of(out) as draft:
        draft.mkdir()
        yield draft
        hashes = {name: file_hash(draft / name) for name in files_in(draft)}
        if inventory := read_inventory(target):
            replaced = {name for name in hashes if (target / name).exists()}
            _refuse_to_replace(target, replaced - inventory.files.keys() | inventory.edited(target, replaced))
            # Without their hashes, neither the old files nor the new look edited if this run is cut off.
            _replace_inventory(
                replace(inventory, files=inventory.files | dict.fromkeys(hashes)), draft, target
            )
        for name in sorted(hashes):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(target / name)
        if inventory:
            _replace_inventory(replace(inventory, files=inventory.files | hashes), draft, target)


def _replace_inventory(inventory: Inventory, draft: Path, target: Path) -> None:
    inventory.write(draft)
    (draft / INVENTORY).replace(target / INVENTORY)


@contextmanager
def claimed(out: StrPath, role: str, refusal: str) -> Iterator[None]:
    """Keep other runs from having `out` in this role. The system ends the claim if this run is killed."""
    target = Path(out).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(_hidden_sibling(target, role), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FlowlabError(refusal) from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def _draft_of(out: StrPath) -> Iterator[Path]:
    if is_stdout(out):
        raise FlowlabError("This cannot be written to stdout. Give --out a name.")
    target = Path(out).resolve()
    refusal = f"Another run is writing {out}. Wait for it, or choose another --out."
    with _errors_naming(out), claimed(out, "lock", refusal):
        for left_by_a_killed_run in ("partial", "discarded"):
            _remove(_hidden_sibling(target, left_by_a_killed_run))
        draft = _hidden_sibling(target, "partial")
        try:
            yield draft
        finally:
            _remove(draft)


@contextmanager
def _errors_naming(out: StrPath) -> Iterator[None]:
    """The user knows `out`, and not the hidden draft or a build's resume folder, which are gone by then."""
    target = Path(out).resolve()
    stem = re.escape(str(_hidden_sibling(target, "")))
    hidden = re.compile(rf"{stem}(partial|lock|resume([/\\][\w-]+)?)")
    try:
        yield
    except OSError as error:
        for part in ("filename", "strerror"):  # Arrow puts the path in the text
            if hidden.search(text := str(getattr(error, part))):
                setattr(error, part, hidden.sub(lambda _: str(out), text))
        raise


def _check_in_no_output(file: Path) -> None:
    for folder in file.parents:
        if (inventory := read_inventory(folder)) and file.relative_to(folder).as_posix() in inventory.files:
            raise FlowlabError(f"{file} belongs to the {inventory.kind} {folder}. Choose another --out.")


def _check_replaceable(target: Path, kind: str, force: bool) -> None:
    if not target.exists():
        return
    if not target.is_dir() or any(target.iterdir()):
        if not (inventory := read_inventory(target)):
            raise FlowlabError(
                f"{target} exists, with no record that flowlab wrote it. Choose another --out."
            )
        if inventory.kind != kind:
            raise FlowlabError(
                f"{target} holds flowlab's {inventory.kind}, not its {kind}. Choose another --out."
            )
        if not force:
            raise FlowlabError(f"{target} already exists. Pass --force to replace it.")
    if target == Path.cwd() or target.is_mount() or not os.access(target.parent, os.W_OK):
        raise FlowlabError(f"{target} cannot be replaced as a whole. Give --out a new folder inside it.")


def _refuse_to_replace(folder: Path, users_files: set[str]) -> None:
    if users_files:
        raise FlowlabError(
            f"{folder / min(users_files)} is not as flowlab wrote it, and would be lost. "
            "Move it away or delete it first, or choose another --out."
        )


def _swap(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    clashes = _users_files(target) & files_in(draft)
    _refuse_to_replace(target, {name for name in clashes if not _are_alike(target / name, draft / name)})
    shutil.copymode(target, draft)
    try:
        target.rename(_hidden_sibling(target, "previous"))
        draft.rename(target)
    finally:
        _finish_swap(target)


def _finish_swap(target: Path) -> None:
    """Bring back the previous folder if none took its place, and else the files that the user kept in it."""
    previous = _hidden_sibling(target, "previous")
    if not previous.exists():
        return
    if not target.exists():
        previous.rename(target)
        return
    users_files = _users_files(previous)
    for name in users_files - files_in(target):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (previous / name).rename(target / name)
    if all(_are_alike(previous / name, target / name) for name in users_files & files_in(previous)):
        _remove(previous.rename(_hidden_sibling(target, "discarded")))


def _users_files(folder: Path) -> set[str]:
    """Those that the user has added or edited."""
    inventory = read_inventory(folder)
    return (
        files_in(folder) - inventory.files.keys() | inventory.edited(folder)
        if inventory
        else files_in(folder)
    )


def _are_alike(one: Path, other: Path) -> bool:
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _hidden_sibling(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}")
