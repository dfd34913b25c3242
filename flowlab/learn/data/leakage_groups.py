"""Which flows are not independent of each other. Each function numbers rows by the first of their kind."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix, coded

CONNECTION_COLUMNS = ("connection_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol")
_ODD = np.uint64(0x9E3779B97F4A7C15)


def twins(matrix: Matrix) -> Array:
    """Rows that are equal as a model sees them. A collision of hashes could only keep more rows together."""
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.values:
        hashes ^= (column + 0).view(np.uint32)  # adding 0 turns -0.0 into 0.0
        hashes *= _ODD
        hashes ^= hashes >> np.uint64(29)
    return _first_of_kind(hashes)


def connections(table: pa.Table, rows: Array) -> Array:
    """Other tools do not number connections, so there all flows between two endpoints count as one."""
    names = set(table.column_names)
    if "connection_id" in names and not table["connection_id"].null_count:
        ids = pc.dictionary_encode(table["connection_id"].take(rows).combine_chunks())
        return _first_of_kind(ids.indices.to_numpy())
    if not {"src_ip", "dst_ip", "src_port", "dst_port"} <= names:
        return np.arange(len(rows))
    hosts, ports = (_coded_together(table, f"src_{kind}", f"dst_{kind}", rows) for kind in ("ip", "port"))
    ends = np.unique(hosts << 32 | ports, return_inverse=True)[1].reshape(2, -1)
    pair = _first_of_kind(ends.min(axis=0) << 32 | ends.max(axis=0))
    protocol = coded(table["protocol"].take(rows))[0] if "protocol" in names else 0
    return _first_of_kind(pair << 32 | protocol)


def _coded_together(table: pa.Table, one: str, other: str, rows: Array) -> Array:
    columns = [table[name].take(rows).cast(pa.string()) for name in (one, other)]
    both = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    return coded(both)[0].astype(np.int64)


def _first_of_kind(keys: Array) -> Array:
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    return first[kind]
