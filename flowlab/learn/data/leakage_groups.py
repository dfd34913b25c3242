"""Which flows are not independent of each other, as hashes that agree across batches and files.

A collision could only keep more rows together.
"""

import numpy as np
import pyarrow as pa
import xxhash

from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix, coded
from flowlab.sources.flow_source import Batch, FlowSource

_ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port")
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SLICE_ROWS = 1 << 21  # sorted at once


def fingerprints(matrix: Matrix) -> Array:
    """Equal for rows that are equal as a model sees them. Saved models depend on these values."""
    hashes = np.zeros(len(matrix), np.uint64)
    for name, column in zip(matrix.names, matrix.values, strict=True):
        if name in matrix.words:
            _mix(hashes, _word_hashes(matrix.words[name])[column.astype(np.intp)])
        else:
            _mix(hashes, (column + np.float32(0)).view(np.uint32))  # adding 0 turns -0.0 into 0.0
    return hashes


def connection_columns(source: FlowSource) -> tuple[str, ...]:
    if all("connection_id" in member.column_names for member in source.members):
        return ("connection_id",)
    return (*_ENDPOINTS, "protocol")


def connections(source: FlowSource, batch: Batch) -> Array:
    """Other tools do not number connections, so there all flows between two endpoints count as one.

    A flow that has neither a number nor endpoints is a connection of its own.
    """
    table, alone = batch.table, _hashed(np.arange(len(batch)) + batch.offset, _ODD)
    if connection_columns(source) == ("connection_id",):
        # Each dataset numbers its connections anew. Loose files may be pieces of one, so they share numbers.
        owner = np.uint64(batch.file + 1 if source.members[batch.file] in source.datasets else 0)
        known, hashes = table["connection_id"], _hashed(cell_hashes(table, "connection_id"), owner)
    elif set(_ENDPOINTS) <= set(table.column_names):
        ends = [cell_hashes(table, name) for name in _ENDPOINTS]
        one, other = _hashed(*ends[:2]), _hashed(*ends[2:])
        known = table["src_ip"]
        hashes = _hashed(np.minimum(one, other), np.maximum(one, other), cell_hashes(table, "protocol"))
    else:
        return alone
    return np.where(known.is_null().to_numpy(), alone, hashes)


def services(table: pa.Table) -> Array:
    """A short hash of each flow's protocol and destination port."""
    return _hashed(cell_hashes(table, "protocol"), cell_hashes(table, "dst_port")).astype(np.uint16)


def first_of_kind(hashes: Array) -> Array:
    """For each row, the first row with its hash. A slice of the hashes at a time, to spare memory."""
    firsts = np.empty(len(hashes), np.uint32)
    count = len(hashes) // _SLICE_ROWS + 1
    slices = hashes.astype(np.uint16) % count
    for number in range(count):
        rows = np.flatnonzero(slices == number)
        _, first, kind = np.unique(hashes[rows], return_index=True, return_inverse=True)
        firsts[rows] = rows[first][kind]
    return firsts


def cell_hashes(table: pa.Table, name: str) -> Array:
    """Equal for equal cells of a column, in any table. All are 0 if it is missing."""
    if name not in table.column_names:
        return np.zeros(len(table), np.uint64)
    if pa.types.is_integer(table[name].type):
        return np.asarray(table[name].fill_null(0).to_numpy()).astype(np.uint64)
    places, words = coded(table[name])
    return np.asarray(_word_hashes(words)[places])


def _word_hashes(words: list[str]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, words)), np.uint64, len(words))


def _hashed(first: Array, *others: Array | np.uint64) -> Array:
    hashes = np.zeros(len(first), np.uint64)
    for each in (first.astype(np.uint64), *others):
        _mix(hashes, each)
    return hashes


def _mix(hashes: Array, values: Array | np.uint64) -> None:
    hashes ^= values
    hashes *= _ODD
    hashes ^= hashes >> np.uint64(29)
