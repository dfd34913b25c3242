"""numpy views of Arrow memory, made without importing pandas or `pyarrow.compute`."""

import numpy as np
import pyarrow as pa

from flowlab.base.arrow import Array


def values(array: pa.Array) -> Array:
    """Numbers, booleans or a timestamp's ticks. Where a row is null, its value means nothing."""
    if pa.types.is_boolean(array.type):
        return _flags(array, 1)
    kind = (
        "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    )
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)


def present(array: pa.Array) -> Array | None:
    """Which rows are not null, or None when all are there."""
    return _flags(array, 0) if array.null_count else None


def text(array: pa.Array) -> tuple[Array, Array]:
    """The int32 offsets that bound each row's text, and the UTF-8 bytes."""
    if array.type != pa.string():
        array = array.cast(pa.string())
    _, bounds, data = array.buffers()
    offsets = np.frombuffer(bounds, np.int32, len(array) + 1, array.offset * 4)
    letters = np.frombuffer(data or b"", np.uint8)
    offsets.flags.writeable = letters.flags.writeable = False  # or a kernel would compile once for each kind
    return offsets, letters


def _flags(array: pa.Array, buffer: int) -> Array:
    bits = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(bits, count=skipped + len(array), bitorder="little")[skipped:].view(np.bool_)
