"""64-bit hashes of row numbers and of whole rows."""

import numpy as np

from flowlab.kernels.compiled import Array, inlined, kernel

_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's
_GOLDEN, _NAN = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x7FF8 << 48)


@inlined
def mixed(bits: np.uint64) -> np.uint64:
    bits = bits + _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


def row_hashes(columns: Array) -> Array:
    """Equal for rows whose values all are. `columns` holds doubles, with a column on each line."""
    hashes = np.zeros(columns.shape[1], np.uint64)
    for column in columns:
        add_to_hashes(column, hashes)
    return hashes


def random_bits(flows: Array) -> Array:
    """They depend on each flow's number alone, and so not on how the source is cut into batches."""
    return row_hashes(flows.astype(np.float64)[None, :])


@kernel
def add_to_hashes(column: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        value = column[row] + 0.0  # turns -0.0 into 0.0
        hashes[row] = mixed(hashes[row] ^ (np.float64(value).view(np.uint64) if value == value else _NAN))
