"""The VLAN ids in each flow's first packet."""

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.wire import be16
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import ETHERNET, VLAN_TAGS
from flowlab.meter.decode.links import open_link
from flowlab.meter.features.logbook import NOTE_FIELDS, Logbook, frame_of
from flowlab.meter.features.sets.headers import columns_of, row_type

_NOTE = np.dtype([*NOTE_FIELDS, ("outer_vlan", "u2"), ("inner_vlan", "u2")], align=True)
_ETHERNET_HEADER = 14


class VlanTags:
    def __init__(self, storage: Storage, taps: int) -> None:
        self.logbook = Logbook(_NOTE, storage, taps)
        self.logbooks = [self.logbook]

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        notes = np.zeros(len(decoded.payloads), _NOTE)
        count = _take_notes(chunk.data, chunk.frames, decoded.payloads, decoded.packets.records, notes)
        self.logbook.add(notes[:count])

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        tagged, found = self.logbook.claim(batch, 1)
        rows = np.zeros(len(batch.flows), row_type("vlan"))
        rows[tagged] = found.notes[["outer_vlan", "inner_vlan"]]
        return columns_of(rows)


@kernel
def _take_notes(data: Array, frames: Array, places: Array, packets: Array, notes: Array) -> int:
    count = number = 0
    for index in range(len(places)):
        number = frame_of(places[index], frames, number)
        frame = data[frames[number].offset : frames[number].offset + frames[number].captured]
        layer, at = open_link(frame, frames[number].link, frames[number].big_endian)
        if layer == ETHERNET:
            layer, at = be16(frame, at + _ETHERNET_HEADER - 2), at + _ETHERNET_HEADER
        if layer in VLAN_TAGS:  # the decoder has found an IP header behind the tags, so they are whole
            note, count = notes[count], count + 1
            note.position, note.outer_vlan = packets[index].position, be16(frame, at) & 0xFFF
            note.inner_vlan = be16(frame, at + 4) & 0xFFF if be16(frame, at + 2) in VLAN_TAGS else 0
    return count
