"""Unsigned integers read from bytes. Callers check the length first; these do not."""

import numpy as np

from flowlab.kernels.compiled import Array, inlined


@inlined
def u8(data: Array, at: int) -> int:
    # An unsigned index spares the test for negative ones, so that LLVM fuses neighbouring loads.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inlined
def be16(data: Array, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@inlined
def be32(data: Array, at: int) -> int:
    return be16(data, at) << 16 | be16(data, at + 2)


@inlined
def be64(data: Array, at: int) -> int:
    return be32(data, at) << 32 | be32(data, at + 4)


@inlined
def le16(data: Array, at: int) -> int:
    return u8(data, at) | u8(data, at + 1) << 8


@inlined
def le32(data: Array, at: int) -> int:
    return le16(data, at) | le16(data, at + 2) << 16


@inlined
def u16(data: Array, at: int, big_endian: bool) -> int:
    return be16(data, at) if big_endian else le16(data, at)


@inlined
def u32(data: Array, at: int, big_endian: bool) -> int:
    return be32(data, at) if big_endian else le32(data, at)
