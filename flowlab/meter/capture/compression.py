"""Compressed captures, streamed. What precedes a cut or damage is delivered before the error."""

import bz2
import lzma
import os
import sys
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from io import BufferedIOBase, BufferedReader
from itertools import chain, repeat
from typing import Protocol

from flowlab.base.parallel import job_count

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Damage costs the piece that it is in, so pieces are the same however much is asked for. The first are
# small, for a quick look at a file; large ones decompress a tenth faster.
_FIRST_PIECES, PIECE_BYTES = (2**14,) * 8 + (2**16,) * 64, 2**18
SERIAL_BYTES = 2**21  # of content, so that a look at a file's start sets no threads going
_MOST_THREADS = 8  # the rest of a build cannot keep up with more
GZIP_MAGIC, _BZIP2_MAGIC = b"\x1f\x8b", b"BZh"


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
    GZIP_MAGIC: _gzip,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd starts with a skippable frame
    _BZIP2_MAGIC: bz2.BZ2Decompressor,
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
    # Not gzip: for that, rapidgzip holds gigabytes of whatever packs well, and is then slower than isal.
    is_at_hand = file.seekable() and file is not getattr(sys.stdin, "buffer", None)
    if data.startswith(_BZIP2_MAGIC) and is_at_hand and isinstance(file, BufferedReader):
        serial = _on_all_cores(serial, file)
    yield from serial


def _on_all_cores(serial: Iterator[bytes], file: BufferedReader) -> Iterator[bytes]:
    """The same content and the same errors as `serial`, which unpacks `file` on the calling thread.

    rapidgzip stops early at damage or padding. Then `serial` catches up, and has the last word.
    """
    unpacked = 0
    for piece in serial:
        yield piece
        if (unpacked := unpacked + len(piece)) >= SERIAL_BYTES:
            break
    else:
        return
    position, size = file.tell(), file.seek(0, os.SEEK_END)
    delivered, is_complete = yield from _from_threads(file, size, unpacked)
    if not is_complete:
        file.seek(position)
        for piece in serial:
            yield piece[max(delivered - unpacked, 0) :]
            unpacked += len(piece)


def _from_threads(file: BufferedReader, size: int, start: int) -> Generator[bytes, None, tuple[int, bool]]:
    """Returns how far the content was delivered, and whether that is the end of the file."""
    delivered = start
    with suppress(ImportError, RuntimeError, ValueError, OSError):  # Windows on Arm has no rapidgzip
        import rapidgzip  # type: ignore[import-not-found]

        jobs = min(job_count(None), _MOST_THREADS)
        with rapidgzip.IndexedBzip2File(file.name, parallelization=jobs) as content:
            weakref.finalize(file, content.close)  # its threads must end before Python does
            unwanted = start  # after a seek, it would no longer check the stream's trailer
            while unwanted and (skipped := content.read(unwanted)):
                unwanted -= len(skipped)
            piece = content.read(PIECE_BYTES)
            # One piece is held back, since damage costs `serial` the piece before it.
            while (following := content.read(PIECE_BYTES)) or content.tell_compressed() >= 8 * (size - 1):
                file.seek(min(content.tell_compressed() // 8, size) if following else size)  # shows progress
                yield piece
                piece, delivered = following, delivered + len(piece)
                if not following:
                    return delivered, True
    return delivered, False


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
