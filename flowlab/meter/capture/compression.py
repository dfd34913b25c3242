"""Compressed captures, streamed. What precedes a cut or damage is delivered before the error."""

import bz2
import lzma
import sys
from collections.abc import Callable, Generator, Iterator
from io import BufferedIOBase, BufferedReader
from itertools import chain, repeat
from typing import Protocol

from flowlab.base.parallel import job_count
from flowlab.meter.capture import bzip2

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Damage costs the piece that it is in, so pieces are the same however much is asked for. The first are
# small, for a quick look at a file; large ones decompress a tenth faster.
_FIRST_PIECES, PIECE_BYTES = (2**14,) * 8 + (2**16,) * 64, 2**18


class DamagedStream(Exception):
    """The compressed bytes are wrong, as opposed to ending early."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


def _gzip() -> _Decompressor:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)


def _zstd() -> _Decompressor:
    longest_window = zstd.DecompressionParameter.window_log_max  # as `zstd --long` needs
    return zstd.ZstdDecompressor(options={longest_window: longest_window.bounds()[1]})


def _lz4() -> _Decompressor:
    from lz4.frame import LZ4FrameDecompressor

    return LZ4FrameDecompressor()  # type: ignore[no-any-return]


_CODECS: dict[bytes, Callable[[], _Decompressor]] = {
    b"\x1f\x8b": _gzip,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd starts with a skippable frame
    bzip2.MAGIC: bz2.BZ2Decompressor,
    b"\xfd7zXZ\x00": lzma.LZMADecompressor,
    b"\x04\x22\x4d\x18": _lz4,
}
MAGIC_BYTES = max(map(len, _CODECS))


def is_compressed(opening: bytes) -> bool:
    return opening.startswith(tuple(_CODECS))


def pieces(file: BufferedIOBase, size: int, opening: bytes = b"") -> Iterator[bytes]:
    """The file's content, at most `size` bytes at a time. `opening` has been read from it already.

    An empty piece comes before each read, which may wait. Raises EOFError if compressed data ends early.
    """
    for piece in _whole_pieces(file, opening):
        yield from (piece[at : at + size] for at in range(0, len(piece) or 1, size))


def _whole_pieces(file: BufferedIOBase, data: bytes) -> Iterator[bytes]:
    while len(data) < MAGIC_BYTES and (more := (yield from _read(file, _FIRST_PIECES[0]))):
        data += more
    codec = next((codec for magic, codec in _CODECS.items() if data.startswith(magic)), None)
    if codec is None:
        while data:
            yield data
            data = yield from _read(file, PIECE_BYTES)
        return
    serial = _unpacked(codec, data, file)
    if data.startswith(bzip2.MAGIC) and isinstance(file, BufferedReader) and _has_path(file):
        serial = bzip2.in_parallel(serial, file, job_count(None))
    yield from serial


def _has_path(file: BufferedReader) -> bool:
    return file.seekable() and file.fileno() != 0  # standard input has none


def _unpacked(codec: Callable[[], _Decompressor], data: bytes, file: BufferedIOBase) -> Iterator[bytes]:
    sizes = chain(_FIRST_PIECES, repeat(PIECE_BYTES))
    # Files are often several compressed members in a row, and tapes pad them with zeros.
    while data or (data := (yield from _read(file, PIECE_BYTES))):
        if data := data.lstrip(b"\0"):
            member = codec()
            yield from _member_pieces(member, data, file, sizes)
            data = member.unused_data or b""


def _member_pieces(
    member: _Decompressor, data: bytes, file: BufferedIOBase, sizes: Iterator[int]
) -> Iterator[bytes]:
    at_end = False
    for size in sizes:
        try:
            piece = member.decompress(data, size)
        except Exception as error:  # each codec has error types of its own
            raise DamagedStream(f"its compressed data is wrong: {error}") from error
        if piece:
            yield piece
        if member.eof:
            return
        if at_end and not piece:
            raise EOFError
        data = (yield from _read(file, size)) if member.needs_input else b""
        at_end = member.needs_input and not data


def _read(file: BufferedIOBase, size: int) -> Generator[bytes, None, bytes]:
    yield b""
    return file.read1(size)  # `read` would sit out a signal
