"""The `bytes` and `sequence` columns as padded arrays."""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.features.spellings import ByteOptions, parse_bytes, parse_sequence
from flowlab.schema.columns import FEATURE_SETS

Arrays = dict[str, Array]
SETS = ("bytes", "sequence")
_FOR_EACH_FLOW = ("flow_id", "label", "family", "is_attack", "attempted")


class Padder:
    """`spellings` are the dataset's feature sets, which give the sizes."""

    def __init__(self, spellings: Iterable[str], sets: Collection[str]) -> None:
        self._bytes: ByteOptions | None = None
        self._sequence = 0
        for spelling in spellings:
            if spelling.startswith("bytes") and "bytes" in sets:
                self._bytes = parse_bytes(spelling)
            elif spelling.startswith("sequence") and "sequence" in sets:
                self._sequence = parse_sequence(spelling)
        self.sets = [name for name, has in zip(SETS, (self._bytes, self._sequence), strict=True) if has]
        self.columns = [*_FOR_EACH_FLOW, *(each.name for name in self.sets for each in FEATURE_SETS[name])]

    def arrays(self, table: pa.Table) -> Arrays:
        arrays: Arrays = {}
        if options := self._bytes:
            arrays["bytes"] = np.zeros(
                (len(table), options.packets, options.header + options.payload), np.uint8
            )
            arrays["bytes_lengths"] = _lengths(table["pkt_headers"])
            _pad(table["pkt_headers"], arrays["bytes"][:, :, : options.header])
            _pad(table["pkt_payloads"], arrays["bytes"][:, :, options.header :])
        if self._sequence:
            arrays["sequence"] = np.zeros((len(table), self._sequence, 3), np.float32)
            arrays["sequence_lengths"] = lengths = _lengths(table["pkt_lens"])
            is_real = np.arange(self._sequence) < lengths[:, None]
            for channel, feature in enumerate(FEATURE_SETS["sequence"]):
                arrays["sequence"][:, :, channel][is_real] = pc.list_flatten(table[feature.name]).to_numpy()
        arrays["is_labelled"] = _plain(table["is_attack"].is_valid())
        return arrays | {name: _plain(table[name]) for name in _FOR_EACH_FLOW}


def _plain(column: pa.ChunkedArray) -> Array:
    """Truth values stay booleans, so an unlabelled flow has False there, and None as its label."""
    values: Array = (column.fill_null(False) if column.type == pa.bool_() else column).to_numpy()
    return values.copy()  # PyTorch warns of arrays that cannot be written to


def _lengths(lists: pa.ChunkedArray) -> Array:
    return np.array(pc.list_value_length(lists).fill_null(0).to_numpy(), np.int64)


def _pad(lists: pa.ChunkedArray, out: Array) -> None:
    row = 0
    for chunk in lists.chunks:
        items = chunk.flatten().cast(pa.large_binary())
        _, bounds, data = items.buffers()
        if len(items):
            offsets = np.frombuffer(bounds, np.int64, len(items) + 1, items.offset * 8)
            _spread(
                _lengths(pa.chunked_array([chunk])), offsets, np.frombuffer(data or b"", np.uint8), out[row:]
            )
        row += len(chunk)


@kernel
def _spread(counts: Array, offsets: Array, data: Array, out: Array) -> None:
    """What does not fit is left out, so that no file can make this write beyond `out`."""
    first = 0
    for row in range(len(counts)):
        for packet in range(min(counts[row], out.shape[1])):
            source = data[offsets[first + packet] : offsets[first + packet + 1]]
            for at in range(min(len(source), out.shape[2])):
                out[row, packet, at] = source[at]
        first += counts[row]
