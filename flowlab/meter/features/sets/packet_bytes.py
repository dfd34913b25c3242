"""The headers and payloads of each flow's first packets, masked."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.memory import Scratch
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.records import wide
from flowlab.meter.features.logbook import NOTE_FIELDS, Logbook, Notes, copy_bytes, frame_of
from flowlab.meter.features.sets.masks import Masks, mask, masks_for
from flowlab.meter.features.sets.sequence import lists
from flowlab.meter.features.spellings import ByteOptions

# The text is `header` bytes of headers, of which the transport's begins at `transport`, and then the payload.
_NOTE = np.dtype([*NOTE_FIELDS, ("header", "u2"), ("transport", "u2")], align=True)
_notes, _text = Scratch(_NOTE), Scratch(np.uint8)


class _Strings(NamedTuple):
    offsets: Array
    data: Array


class PacketBytes:
    def __init__(self, options: ByteOptions, storage: Storage, taps: int) -> None:
        self._options, self._masks = options, masks_for(options.kept)
        self.logbook = Logbook(_NOTE, storage, taps)

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        notes, text = _notes.take(len(decoded.payloads)), _text.take(len(chunk.data))
        sizes = self._options.header, self._options.payload
        size = _take_notes(
            chunk.data, chunk.frames, decoded.payloads, decoded.packets.records, sizes, Notes(notes, text)
        )
        self.logbook.add(notes, text[:size])

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        rows, found = self.logbook.claim(batch, self._options.packets)
        headers = _room_for(found.notes["header"])
        payloads = _room_for(found.notes["size"] - found.notes["header"])
        _part_and_mask(found, batch.flows["protocol"][rows], self._masks, headers, payloads)
        offsets = np.searchsorted(rows, np.arange(len(batch.flows) + 1)).astype(np.int32)
        return {
            "pkt_headers": lists(offsets, _binary(headers)),
            "pkt_payloads": lists(offsets, _binary(payloads)),
        }


def _room_for(sizes: Array) -> _Strings:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return _Strings(offsets, np.empty(offsets[-1], np.uint8))


def _binary(strings: _Strings) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), len(strings.offsets) - 1, [None, *map(pa.py_buffer, strings)])


@kernel
def _take_notes(
    data: Array, frames: Array, places: Array, packets: Array, sizes: tuple[int, int], out: Notes
) -> int:
    filled = frame = 0
    for index in range(len(places)):
        place, note = places[index], out.notes[index]
        frame = frame_of(place, frames, frame)
        # Not `place.end`, which leaves out the payload of a later fragment.
        end = min(
            wide(place.start) + packets[index].length,
            wide(frames[frame].offset) + frames[frame].captured,
        )
        header, payload = data[place.ip : place.start][: sizes[0]], data[place.start : end][: sizes[1]]
        copy_bytes(header, out.text[filled:])
        copy_bytes(payload, out.text[filled + len(header) :])
        note.position, note.start, note.size = packets[index].position, filled, len(header) + len(payload)
        note.header, note.transport = len(header), min(wide(place.transport) - place.ip, len(header))
        filled += len(header) + len(payload)
    return filled


@kernel
def _part_and_mask(
    found: Notes, protocols: Array, masks: Masks, headers: _Strings, payloads: _Strings
) -> None:
    for index in range(len(found.notes)):
        note = found.notes[index]
        text = found.text[note.start : note.start + note.size]
        header = headers.data[headers.offsets[index] : headers.offsets[index + 1]]
        copy_bytes(text[: note.header], header)
        copy_bytes(text[note.header :], payloads.data[payloads.offsets[index] :])
        mask(header, wide(note.transport), wide(protocols[index]), masks)
