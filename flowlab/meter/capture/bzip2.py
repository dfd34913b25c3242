"""bzip2 through indexed_bzip2, which unpacks blocks side by side, and beats `bz2` even on one core."""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from io import BufferedReader

MAGIC = b"BZh"
SERIAL_BYTES = 2**21  # so that a look at a file's start sets no threads going
_PIECE_BYTES = 2**18


def in_parallel(serial: Iterator[bytes], file: BufferedReader, jobs: int) -> Iterator[bytes]:
    """The same content and the same errors as `serial`, which unpacks `file` on the calling thread.

    indexed_bzip2 stops early at damage or padding. Then `serial` catches up, and has the last word.
    """
    unpacked = 0
    for piece in serial:
        yield piece
        if (unpacked := unpacked + len(piece)) >= SERIAL_BYTES:
            break
    else:
        return
    position = file.tell()
    delivered, is_complete = yield from _from_threads(file, unpacked, jobs)
    if not is_complete:
        file.seek(position)
        for piece in serial:
            yield piece[max(delivered - unpacked, 0) :]
            unpacked += len(piece)


def _from_threads(file: BufferedReader, start: int, jobs: int) -> Generator[bytes, None, tuple[int, bool]]:
    """Returns how far the content was delivered, and whether that is the end of the file."""
    import indexed_bzip2  # type: ignore[import-not-found]

    size, delivered = os.fstat(file.fileno()).st_size, start
    with (
        suppress(RuntimeError, ValueError, OSError),
        indexed_bzip2.open(file.name, parallelization=jobs) as content,
    ):
        content.seek(start)
        piece = content.read(_PIECE_BYTES)
        # One piece is held back, since damage costs `serial` the piece before it.
        while (following := content.read(_PIECE_BYTES)) or content.tell_compressed() >= 8 * (size - 1):
            file.seek(
                min(content.tell_compressed() // 8, size) if following else size
            )  # for the progress bar
            yield piece
            piece, delivered = following, delivered + len(piece)
            if not following:
                return delivered, True
    return delivered, False
