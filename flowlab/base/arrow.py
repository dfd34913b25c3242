"""Arrow arrays over numpy memory. `pyarrow.array` would import pandas, which is slow to load."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

Array = np.ndarray[Any, Any]


def from_numpy(values: Array, arrow_type: pa.DataType | None = None, valid: Array | None = None) -> pa.Array:
    """Numbers or booleans, null where `valid` is false."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(arrow_type or pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_text(offsets: Array, text: Array | bytes) -> pa.Array:
    """Strings from UTF-8 bytes and the int32 offsets that bound them."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def from_strings(strings: Sequence[str]) -> pa.Array:
    encoded = [each.encode(errors="backslashreplace") for each in strings]
    return from_text(np.cumsum([0, *map(len, encoded)], dtype=np.int32), b"".join(encoded))


def from_codes(codes: Array, names: Sequence[str]) -> pa.DictionaryArray:
    """The name that each code picks, null where the code is negative."""
    valid = codes >= 0
    indices = from_numpy(codes.astype(np.int32, copy=False), valid=None if valid.all() else valid)
    return pa.DictionaryArray.from_arrays(indices, from_strings(names), safe=False)


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
