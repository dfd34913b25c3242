"""What kernels have measured becomes Arrow columns."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, inlined, kernel
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.schema.columns import FEATURE_SETS

Columns = dict[str, pa.Array]


def numbers(feature_set: str, fill: Callable[..., None], batch: FlowBatch, *more: object) -> Columns:
    """A set's numbers. `fill` is given the batch, `more`, and a record of zeros for each flow."""
    rows = np.zeros(len(batch.flows), _row_type(feature_set))
    fill(batch, *more, rows)
    return {name: arrow.from_numpy(rows[name]) for name in rows.dtype.names or ()}


@cache
def _row_type(feature_set: str) -> np.dtype:
    return np.dtype([(each.name, each.type) for each in FEATURE_SETS[feature_set] if each.type != "string"])


def strings(text: Array, starts: Array, sizes: Array) -> pa.Array:
    """These parts of a text. Null where empty."""
    is_there = pa.py_buffer(np.packbits(sizes > 0, bitorder="little"))
    return pa.Array.from_buffers(pa.string(), len(sizes), [is_there, *_parts(text, starts, sizes)])


def binaries(data: Array, starts: Array, sizes: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), len(sizes), [None, *_parts(data, starts, sizes)])


def words(codes: Array, names: list[str] | tuple[str, ...]) -> pa.Array:
    """The ASCII name that each code picks. Decoding a dictionary would import `pyarrow.compute`."""
    sizes = np.array([*map(len, names)], np.int64)
    text = np.frombuffer(bytearray("".join(names), "ascii"), np.uint8)
    return strings(text, (np.cumsum(sizes) - sizes)[codes], sizes[codes])


def lists(offsets: Array, values: pa.Array) -> pa.Array:
    kind = pa.list_(pa.field("element", values.type, nullable=False))  # as Parquet reads it back
    return pa.Array.from_buffers(kind, len(offsets) - 1, [None, pa.py_buffer(offsets)], children=[values])


def _parts(source: Array, starts: Array, sizes: Array) -> list[pa.Buffer]:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    target = np.empty(offsets[-1], np.uint8)
    gather(source, starts.astype(np.int64), sizes.astype(np.int64), target)
    return [pa.py_buffer(offsets), pa.py_buffer(target)]


@kernel
def gather(source: Array, starts: Array, sizes: Array, target: Array) -> int:
    """Lays these parts of the source end to end. Returns how many bytes they are."""
    filled = 0
    for index in range(len(sizes)):
        copy_bytes(source[starts[index] : starts[index] + sizes[index]], target[filled:])
        filled += sizes[index]
    return filled


@inlined
def copy_bytes(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[np.uint64(index)] = source[np.uint64(index)]
