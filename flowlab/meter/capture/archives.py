"""The members of zip and tar archives, read in place."""

import lzma
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple, cast

from flowlab.meter.capture.compression import MAGIC_BYTES, DamagedStream, is_compressed
from flowlab.meter.capture.random_access import RandomAccess

_OPEN_ARCHIVES = 8
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, UnicodeDecodeError)
_ENCRYPTED = 1  # a zip member's flag


@dataclass(frozen=True)
class Archive:
    path: Path
    modified_ns: int
    is_zip: bool


class Member(NamedTuple):
    archive: Archive
    name: str
    place: int  # in a zip archive its number; in a tar archive the offset of its bytes
    size: int
    is_in_place: bool = False  # its bytes lie on the disk as they are, at `place`
    obstacle: str | None = None  # why it cannot be read

    def open(self) -> BufferedIOBase:
        archive = self.archive
        if not archive.is_zip:
            return _Part(_tar_content(archive.path, archive.modified_ns).read, self.place, self.size)
        return _ZipPart(_zip_file(archive.path, archive.modified_ns), self.place, self.size)


def members_of(path: Path, *, is_zip: bool) -> Iterator[Member]:
    """Ends with EOFError if the archive is cut short, and with DamagedStream if members may be lost."""
    archive = Archive(path, path.stat().st_mtime_ns, is_zip)
    weakref.finalize(archive, _close_archives)
    return _zip_members(archive) if is_zip else _tar_members(archive)


@lru_cache(_OPEN_ARCHIVES)
def _zip_file(path: Path, _modified_ns: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, NotImplementedError) as error:
        raise DamagedStream("its list of members is missing or wrong, as after a broken download") from error


@lru_cache(_OPEN_ARCHIVES)
def _tar_content(path: Path, _modified_ns: int) -> RandomAccess:
    return RandomAccess(path)


def _close_archives() -> None:
    _zip_file.cache_clear()
    _tar_content.cache_clear()


def _zip_members(archive: Archive) -> Iterator[Member]:
    for number, info in enumerate(_zip_file(archive.path, archive.modified_ns).infolist()):
        if not info.is_dir():
            yield Member(archive, info.filename, number, info.file_size, obstacle=_obstacle(info))


def _obstacle(info: zipfile.ZipInfo) -> str | None:
    if info.flag_bits & _ENCRYPTED:
        return "encrypted"
    known = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    return None if info.compress_type in known else "packed by a rare method, such as Deflate64"


def _tar_members(archive: Archive) -> Iterator[Member]:
    """tarfile passes over a ruined header in silence, so the gaps between the members are watched."""
    content = _tar_content(archive.path, archive.modified_ns)
    with archive.path.open("rb") as file:
        on_disk = 0 if is_compressed(file.read(MAGIC_BYTES)) else archive.path.stat().st_size
    headers = _WatchedPart(content.read, 0, 2**63)
    end, gaps = 0, []
    try:
        with tarfile.open(fileobj=cast(IO[bytes], headers), mode="r:", ignore_zeros=True) as tar:
            for info in tar:
                is_after_global_header = end == 0 and bool(tar.pax_headers)
                gaps += [end] * (info.offset > end and not is_after_global_header)
                end = _end_of(info)
                if info.isfile():
                    is_in_place = info.offset_data + info.size <= on_disk
                    obstacle = "stored as a sparse file" if info.issparse() else None
                    yield Member(archive, info.name, info.offset_data, info.size, is_in_place, obstacle)
    except tarfile.TarError as error:
        raise DamagedStream(f"a member's header is wrong ({error})") from error
    except EOFError:
        has_closing_zeros = headers.tell() - max(end, headers.last_text) >= tarfile.BLOCKSIZE
        if not gaps and not has_closing_zeros:
            raise
    if gaps := gaps + [end] * (headers.last_text > end):
        raise DamagedStream(f"the member at offset {gaps[0]} has a ruined header")


def _end_of(info: tarfile.TarInfo) -> int:
    parts = cast(list[tuple[int, int]] | None, info.sparse)
    stored = info.size * info.isfile() if parts is None else sum(size for _, size in parts)
    return info.offset_data + stored + -stored % tarfile.BLOCKSIZE


class _Part(BufferedIOBase):
    """`size` bytes from `start`, of what `read` gives by offset. Raises EOFError if some are missing."""

    def __init__(self, read: Callable[[int, int], bytes], start: int, size: int) -> None:
        self._read, self._start, self._size, self._position = read, start, size, 0

    def read1(self, size: int = -1, /) -> bytes:
        left = self._size - self._position
        wanted = left if size < 0 else min(size, left)
        data = self._read(self._start + self._position, wanted) if wanted else b""
        if wanted and not data:
            raise EOFError
        self._position += len(data)
        return data

    def read(self, size: int | None = -1, /) -> bytes:
        size = self._size if size is None or size < 0 else size
        data = b""
        while len(data) < size and (more := self.read1(size - len(data))):
            data += more
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, _whence: int = 0, /) -> int:
        self._position = position
        return position


class _WatchedPart(_Part):
    last_text = 0  # where the last read that gave more than zeros ended

    def read1(self, size: int = -1, /) -> bytes:
        data = super().read1(size)
        if data.strip(b"\0"):
            self.last_text = self.tell()
        return data


class _ZipPart(_Part):
    """Reports damage as the other decompressors do."""

    def __init__(self, archive: zipfile.ZipFile, number: int, size: int) -> None:
        super().__init__(self._read_on, 0, size)
        self._archive, self._info = archive, archive.infolist()[number]
        self._member: IO[bytes] | None = None

    def _read_on(self, _offset: int, size: int) -> bytes:
        try:
            self._member = self._member or self._archive.open(self._info)
            return self._member.read(size)
        except (*_ZIP_ERRORS, OSError) as error:  # bzip2 raises OSError
            raise DamagedStream(f"its data in the zip archive is wrong: {error}") from error

    def close(self) -> None:
        if self._member:
            self._member.close()
        super().close()
