"""The capture files that the user's paths stand for."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, cast

from flowlab.base.errors import FlowlabError
from flowlab.capture.compression import MAGIC_BYTES, is_compressed
from flowlab.capture.formats import why_not_a_capture

STDIN = Path("-")


@dataclass(frozen=True)
class CaptureFile:
    path: Path
    name: str  # as datasets record it: relative to the folder that was searched
    size: int | None = None  # on disk; None for a pipe
    modified_ns: int = 0
    is_plain: bool = False  # uncompressed and seekable, so threads can read it side by side

    def open(self) -> AbstractContextManager[BufferedIOBase]:
        return (
            nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
            if self.path == STDIN
            else self.path.open("rb")
        )


class PassedOver(NamedTuple):
    name: str
    reason: str


def find_captures(paths: list[Path]) -> tuple[list[CaptureFile], list[PassedOver]]:
    """Named files must be captures. Folders are searched, and whatever else they hold is listed."""
    if not paths:
        raise FlowlabError("Name at least one capture, or a folder of them with --pcap-dir.")
    captures, passed_over = [], []
    for path in paths:
        if path == STDIN or not path.is_dir():
            captures.append(_named_capture(path, alone=len(paths) == 1))
            continue
        for file in _files_under(path):
            name = file.relative_to(path).as_posix()
            if reason := why_not_a_capture(file) if file.is_file() else "not an ordinary file":
                passed_over.append(PassedOver(name, reason))
            else:
                captures.append(_on_disk(file, name))
    if not captures:
        example = f" ({passed_over[0].name} is {passed_over[0].reason})" if passed_over else ""
        raise FlowlabError(f"{paths[0]} holds no pcap or pcapng capture{example}.")
    return _named_apart(captures), passed_over


def _named_capture(path: Path, *, alone: bool) -> CaptureFile:
    if path != STDIN and not path.exists():
        raise FlowlabError(f"{path} does not exist.")
    if path == STDIN or not path.is_file():
        if not alone:
            raise FlowlabError(
                f"{path} is a pipe, which cannot be ordered among other captures. Give it alone."
            )
        return CaptureFile(path, "stdin" if path == STDIN else path.name)
    if reason := why_not_a_capture(path):
        raise FlowlabError(f"{path} is {reason}.")
    return _on_disk(path, path.name)


def _on_disk(path: Path, name: str) -> CaptureFile:
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        is_plain = not is_compressed(file.read(MAGIC_BYTES))
    return CaptureFile(path.absolute(), name, status.st_size, status.st_mtime_ns, is_plain)


def _files_under(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, but not in circles. A folder that cannot be listed is an error, not an empty one."""
    if (real := folder.resolve()) not in ancestors:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            yield from (
                _files_under(folder / entry.name, ancestors | {real})
                if entry.is_dir()
                else [folder / entry.name]
            )


def _named_apart(captures: list[CaptureFile]) -> list[CaptureFile]:
    """Where different files share a name, put the folders that tell them apart in front."""
    uses = Counter(name for name, _ in {(file.name, file.path) for file in captures})
    clashing = [file.path for file in captures if uses[file.name] > 1]
    if not clashing:
        return captures
    root = os.path.commonpath(clashing)
    return [
        replace(file, name=file.path.relative_to(root).as_posix()) if uses[file.name] > 1 else file
        for file in captures
    ]
