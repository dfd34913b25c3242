"""The capture files that the user's paths stand for."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import NamedTuple, cast

from flowlab.base.errors import FlowlabError
from flowlab.meter.capture.archives import Member, members_of
from flowlab.meter.capture.compression import DamagedStream, pieces
from flowlab.meter.capture.formats import (
    CAPTURE,
    OPENING_BYTES,
    TAR,
    UNKNOWN,
    ZIP,
    FileKind,
    format_of,
    guessed_header,
    has_lost_its_start,
    header_of,
    series_of,
)

STDIN = Path("-")


_NO_HEADER = "at offset 0: it does not start as pcap or pcapng"


class CaptureFile(NamedTuple):
    path: Path  # for a member of an archive, as if the archive were a folder
    name: str  # as datasets record it: relative to the folder that was searched
    size: int | None = None  # on disk, or as taken out of its archive; None for a pipe
    modified_ns: int = 0
    is_plain: bool = False  # uncompressed and seekable, so threads can read it side by side
    member: Member | None = None
    damage: str | None = None  # if that is known before it is read
    stand_in_header: bytes = b""  # for a ruined one
    descriptor: int | None = None  # of a pipe that is open already, and stays so
    given: Path | None = None  # the file or folder that the user named

    @property
    def on_disk(self) -> Path:
        return self.member.archive.path if self.member else self.path

    def open(self) -> AbstractContextManager[BufferedIOBase]:
        if self.path == STDIN:
            return nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
        if self.descriptor is not None:
            return open(self.descriptor, "rb", closefd=False)
        if self.damage and self.size == 0:  # it stands for the lost members of an archive
            return BytesIO()
        return self.member.open() if self.member else self.path.open("rb")


class PassedOver(NamedTuple):
    name: str
    reason: str


class _Found(NamedTuple):
    file: CaptureFile
    kind: str


def find_captures(paths: list[Path]) -> tuple[list[CaptureFile], list[PassedOver]]:
    """Named files must be captures. Folders and archives are searched; what else they hold is listed."""
    if not paths:
        raise FlowlabError("Name at least one capture, or a folder of them with --pcap-dir.")
    found = []
    for path in paths:
        given = path.absolute()
        found += [
            _Found(file._replace(given=given), kind) for file, kind in _found_at(path, alone=len(paths) == 1)
        ]
    found = _with_ruined_slices(found)
    captures = [file for file, kind in found if kind == CAPTURE]
    named = {path.absolute() for path in paths} - {file.on_disk for file in captures}
    for file, kind in found:
        if kind != CAPTURE and file.path in named:
            raise FlowlabError(f"{file.path} is {kind}.")
    passed_over = [PassedOver(file.name, kind) for file, kind in found if kind != CAPTURE]
    if not captures:
        example = f" ({passed_over[0].name} is {passed_over[0].reason})" if passed_over else ""
        raise FlowlabError(f"{paths[0]} holds no pcap or pcapng capture{example}.")
    return _named_apart(captures), passed_over


def _found_at(path: Path, *, alone: bool) -> Iterator[_Found]:
    if path != STDIN and not path.exists():
        raise FlowlabError(f"{path} does not exist.")
    if path != STDIN and path.is_dir():
        for name, file, is_file in _entries_under(path.absolute()):
            if file.match(".*.lock"):  # flowlab's claim on an --out in this folder
                continue
            yield from (
                _on_disk(file, name) if is_file else [_Found(CaptureFile(file, name), "not an ordinary file")]
            )
    elif path != STDIN and path.is_file():
        yield from _on_disk(path.absolute(), path.name)
    elif alone:
        yield _Found(CaptureFile(path, "stdin" if path == STDIN else path.name), CAPTURE)
    else:
        raise FlowlabError(f"{path} is a pipe, which cannot be ordered among other captures. Give it alone.")


def _on_disk(path: Path, name: str) -> list[_Found]:
    status = path.stat()
    file = CaptureFile(path, name, status.st_size, status.st_mtime_ns)
    found = _judged(file, format_of(file.open))
    return _in_archive(file, found.kind) if found.kind in (ZIP, TAR) else [found]


def _judged(file: CaptureFile, its: FileKind) -> _Found:
    if its.kind == CAPTURE:
        is_plain = not its.is_compressed and (not file.member or file.member.is_seekable())
        return _Found(file._replace(is_plain=is_plain), CAPTURE)
    if its.kind == UNKNOWN and (
        (header := guessed_header(its.opening)) or has_lost_its_start(file.path, its.opening)
    ):
        return _Found(file._replace(damage=_NO_HEADER, stand_in_header=header), CAPTURE)
    is_nested = file.member and its.kind in (ZIP, TAR)
    return _Found(file, f"{its.kind} within an archive; unpack the outer one" if is_nested else its.kind)


def _in_archive(archive: CaptureFile, kind: str) -> list[_Found]:
    found = []
    try:
        for member in members_of(archive.path, is_zip=kind == ZIP):
            inside = "/".join(part for part in member.name.split("/") if part not in ("", ".")) or "unnamed"
            path, name = archive.path / inside, f"{archive.name}/{inside}"
            file = CaptureFile(path, name, member.size, archive.modified_ns, member=member)
            found.append(
                _judged(file, FileKind(member.obstacle) if member.obstacle else format_of(file.open))
            )
    except EOFError:
        found.append(_Found(archive, f"{kind} that is cut short, so any later members are missing"))
    except DamagedStream as error:
        found.append(_Found(archive._replace(size=0, damage=f"as an archive: {error}"), CAPTURE))
    closed = [each for each in found if each.file.member and each.file.member.obstacle]
    if not any(each.kind == CAPTURE for each in found):
        why = f"with a member that is {closed[0].kind}; unpack it first" if closed else "without captures"
        return [_Found(archive, f"{kind} {why}")]
    if closed:  # it may well be one more capture
        raise FlowlabError(f"{closed[0].file.path} is {closed[0].kind}. Unpack the archive first.")
    return found


def _with_ruined_slices(found: list[_Found]) -> list[_Found]:
    """A file that is numbered like the captures beside it is one of them, and borrows their header."""
    if not any(kind == UNKNOWN or file.damage for file, kind in found):
        return found
    sound = {series_of(file.path): file for file, kind in found if kind == CAPTURE and not file.damage}

    def judged(each: _Found) -> _Found:
        sibling = sound.get(series_of(each.file.path))
        if not sibling or (each.kind != UNKNOWN and each.file.damage != _NO_HEADER):
            return each
        return _Found(each.file._replace(damage=_NO_HEADER, stand_in_header=_header_of(sibling)), CAPTURE)

    return [*map(judged, found)]


def _header_of(file: CaptureFile) -> bytes:
    opening = b""
    with file.open() as opened, suppress(EOFError, DamagedStream):
        for piece in pieces(opened, OPENING_BYTES):
            if len(opening := opening + piece) >= OPENING_BYTES:
                break
    return header_of(opening)


def _entries_under(
    folder: Path, prefix: str = "", ancestors: frozenset[Path] = frozenset()
) -> Iterator[tuple[str, Path, bool]]:
    """Names, paths and whether each is an ordinary file. Follows links, but not in circles.

    A folder that cannot be listed is an error, not an empty one.
    """
    if (real := folder.resolve()) not in ancestors:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_dir():
                yield from _entries_under(folder / entry.name, f"{prefix}{entry.name}/", ancestors | {real})
            else:
                yield prefix + entry.name, folder / entry.name, entry.is_file()


def _named_apart(captures: list[CaptureFile]) -> list[CaptureFile]:
    """Where different files share a name, put the folders that tell them apart in front."""
    uses = Counter(name for name, _ in {(file.name, str(file.path)) for file in captures})
    clashing = [file.path for file in captures if uses[file.name] > 1]
    if not clashing:
        return captures
    root = os.path.commonpath(clashing)
    return [
        file._replace(name=file.path.relative_to(root).as_posix()) if uses[file.name] > 1 else file
        for file in captures
    ]
