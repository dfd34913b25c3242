"""The members of zip and tar archives, as files that can be read."""

import lzma
import struct
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple, cast

from flowlab.meter.capture.compression import (
    GZIP_MAGIC,
    MAGIC_BYTES,
    PIECE_BYTES,
    DamagedStream,
    is_compressed,
    pieces,
)
from flowlab.meter.capture.random_access import Excerpt, Pass, Read, Unpacked, read_from

_OPEN_ARCHIVES = 32
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, UnicodeDecodeError)
_ENCRYPTED = 1  # a zip member's flag
_ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field that follow it
_GZIP_HEADER = GZIP_MAGIC + bytes([zlib.DEFLATED]) + bytes(7)


class _Lease:
    """Archives stay open for as long as anything holds this."""

    def __init__(self) -> None:
        weakref.finalize(self, _zip_file.cache_clear)
        weakref.finalize(self, _unpacked.cache_clear)


_leases: weakref.WeakSet[_Lease] = weakref.WeakSet()


def _lease() -> _Lease:
    lease = next(iter(_leases), None) or _Lease()
    _leases.add(lease)
    return lease


@dataclass(frozen=True)
class Archive:
    path: Path
    modified_ns: int
    size: int
    is_zip: bool
    is_compressed: bool  # as a whole
    lease: _Lease = field(default_factory=_lease, compare=False, repr=False)

    @property
    def directory(self) -> zipfile.ZipFile:
        return _zip_file(self.path, self.modified_ns)

    @property
    def unpacked(self) -> Unpacked:
        return _unpacked(self.path, self.modified_ns)

    @property
    def read(self) -> Read:
        return self.unpacked.read if self.is_compressed else partial(read_from, self.path)


class Member(NamedTuple):
    archive: Archive
    name: str
    place: int  # in a zip archive its number; in a tar archive the offset of its bytes
    size: int
    obstacle: str | None = None  # why it cannot be read

    def open(self) -> BufferedIOBase:
        if self.archive.is_zip:
            return Excerpt(Pass(_zip_content(self.archive, self.place)).read, 0, self.size)
        return Excerpt(self.archive.read, self.place, self.size)

    def is_seekable(self) -> bool:
        """Whether all its bytes lie on the disk as they are. A compressed tar is unpacked to that end."""
        archive, end = self.archive, self.place + self.size
        if archive.is_zip:
            return False
        return archive.unpacked.has_on_disk(end) if archive.is_compressed else end <= archive.size


def members_of(path: Path, *, is_zip: bool) -> Iterator[Member]:
    """Ends with EOFError if the archive is cut short, and with DamagedStream if members may be lost."""
    status = path.stat()
    archive = Archive(
        path, status.st_mtime_ns, status.st_size, is_zip, is_compressed(read_from(path, 0, MAGIC_BYTES))
    )
    return _zip_members(archive) if is_zip else _tar_members(archive)


@lru_cache(_OPEN_ARCHIVES)
def _zip_file(path: Path, _modified_ns: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, NotImplementedError) as error:
        raise DamagedStream("its list of members is missing or wrong, as after a broken download") from error


@lru_cache(_OPEN_ARCHIVES)
def _unpacked(path: Path, _modified_ns: int) -> Unpacked:
    return Unpacked(path)


def _zip_members(archive: Archive) -> Iterator[Member]:
    for number, info in enumerate(archive.directory.infolist()):
        if not info.is_dir():
            yield Member(archive, info.filename, number, info.file_size, obstacle=_obstacle(info))


def _obstacle(info: zipfile.ZipInfo) -> str | None:
    if info.flag_bits & _ENCRYPTED:
        return "encrypted"
    known = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    return None if info.compress_type in known else "packed by a rare method, such as Deflate64"


def _zip_content(archive: Archive, number: int) -> Generator[bytes]:
    """Raises damage before the last piece, since a reader who knows the size asks for no more after it."""
    info, piece = archive.directory.infolist()[number], b""
    try:
        for following in filter(None, _zip_pieces(archive, info)):
            yield piece
            piece = following
    except (*_ZIP_ERRORS, EOFError, struct.error, OSError) as error:  # bzip2 raises OSError
        raise DamagedStream(
            f"its data in the zip archive is wrong: {str(error) or 'it ends early'}"
        ) from error
    yield piece


def _zip_pieces(archive: Archive, info: zipfile.ZipInfo) -> Iterator[bytes]:
    if info.compress_type == zipfile.ZIP_DEFLATED:
        yield from pieces(_as_gzip(archive, info), PIECE_BYTES)
    else:
        with archive.directory.open(info) as member:
            yield from iter(partial(member.read, PIECE_BYTES), b"")


def _as_gzip(archive: Archive, info: zipfile.ZipInfo) -> Excerpt:
    """A deflated member lacks only gzip's header and trailer, with which isal checks it too."""
    lengths = _ZIP_HEADER.unpack(archive.read(info.header_offset, _ZIP_HEADER.size))
    start = info.header_offset + _ZIP_HEADER.size + sum(lengths)
    trailer = struct.pack("<II", info.CRC, info.file_size % 2**32)

    def read(offset: int, size: int) -> bytes:
        within = offset - len(_GZIP_HEADER)
        if within < 0:
            return _GZIP_HEADER[offset:][:size]
        if within >= info.compress_size:
            return trailer[within - info.compress_size :][:size]
        return archive.read(start + within, min(size, info.compress_size - within))

    return Excerpt(read, 0, len(_GZIP_HEADER) + info.compress_size + len(trailer))


def _tar_members(archive: Archive) -> Iterator[Member]:
    """tarfile passes over a ruined header in silence, so the gaps between the members are watched."""
    headers = _Watched(archive.read, 0, 2**63)
    end, gaps = 0, []
    try:
        with tarfile.open(fileobj=cast(IO[bytes], headers), mode="r:", ignore_zeros=True) as tar:
            for info in tar:
                is_after_global_header = end == 0 and bool(tar.pax_headers)
                if info.offset > end and not is_after_global_header:
                    gaps.append(end)
                end = _end_of(info)
                if info.isfile():
                    obstacle = "stored as a sparse file" if info.issparse() else None
                    yield Member(archive, info.name, info.offset_data, info.size, obstacle)
    except tarfile.TarError as error:
        raise DamagedStream(f"a member's header is wrong ({error})") from error
    except EOFError:
        has_closing_zeros = headers.tell() - max(end, headers.last_text) >= tarfile.BLOCKSIZE
        if not gaps and not has_closing_zeros:
            raise
    if headers.last_text > end:
        gaps.append(end)
    if gaps:
        raise DamagedStream(f"the member at offset {gaps[0]} has a ruined header")


def _end_of(info: tarfile.TarInfo) -> int:
    stored = info.size if info.isfile() else 0
    if (parts := cast(list[tuple[int, int]] | None, info.sparse)) is not None:
        stored = sum(size for _, size in parts)
    return info.offset_data + stored + -stored % tarfile.BLOCKSIZE


class _Watched(Excerpt):
    last_text = 0  # where the last read that gave more than zeros ended

    def read1(self, size: int = -1, /) -> bytes:
        data = super().read1(size)
        if data.strip(b"\0"):
            self.last_text = self.tell()
        return data
