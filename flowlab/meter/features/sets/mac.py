"""The MAC addresses in each flow's first packet, and how many of its packets another host passed on."""

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, helper, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.flows import BACKWARD, FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import ETHERNET, PADDED_WIFI, WIFI
from flowlab.meter.decode.links import open_link
from flowlab.meter.decode.records import RELAYED
from flowlab.meter.features.logbook import NOTE_FIELDS, Logbook, Notes, copy_bytes, frame_of, strings
from flowlab.meter.features.sets.notes import HEX_DIGITS

_SIZE, _LETTERS = 6, 17
_NOTE = np.dtype(NOTE_FIELDS)  # the text is the sender's address, and then the receiver's
_notes, _text = Scratch(_NOTE), Scratch(np.uint8)

# Where an 802.11 frame has its source and its destination, by its To DS and From DS bits.
_WIFI_SOURCES, _WIFI_DESTINATIONS = (10, 10, 16, 24), (4, 16, 4, 16)


class MacAddresses:
    def __init__(self, storage: Storage, taps: int) -> None:
        self.logbook = Logbook(_NOTE, storage, taps)
        self.logbooks = [self.logbook]

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        out = Notes(_notes.take(len(decoded.payloads)), _text.take(2 * _SIZE * len(decoded.payloads)))
        count = _take_notes(chunk.data, chunk.frames, decoded.payloads, decoded.packets.records, out)
        self.logbook.add(out.notes[:count], out.text[: 2 * _SIZE * count])

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        rows, (notes, text) = self.logbook.claim(batch, 1)
        digits = np.full((len(text), 3), ord(":"), np.uint8)
        digits[:, 0], digits[:, 1] = HEX_DIGITS[text >> 4], HEX_DIGITS[text & 15]
        is_reply = batch.packets["side"][batch.flows["first_packet"][rows]] == BACKWARD
        columns = {}
        for name, is_second in {"src_mac": is_reply, "dst_mac": ~is_reply}.items():
            starts, sizes = np.zeros((2, len(batch.flows)), np.int64)
            starts[rows], sizes[rows] = 3 * (notes["start"] + _SIZE * is_second), _LETTERS
            columns[name] = strings(digits.ravel(), starts, sizes)
        relayed = np.append(0, np.cumsum(batch.packets["marks"] & RELAYED != 0))
        firsts = batch.flows["first_packet"]
        counts = relayed[firsts + batch.flows["packets"]] - relayed[firsts]
        return columns | {"relayed_pkt_count": arrow.from_numpy(counts)}


@kernel
def _take_notes(data: Array, frames: Array, places: Array, packets: Array, out: Notes) -> int:
    count = number = 0
    for index in range(len(places)):
        number = frame_of(places[index], frames, number)
        frame = data[frames[number].offset : frames[number].offset + frames[number].captured]
        layer, at = open_link(frame, frames[number].link, frames[number].big_endian)
        source, destination = _addresses(frame, layer, at)
        if source >= 0 and max(source, destination) + _SIZE <= len(frame):
            note, start = out.notes[count], 2 * _SIZE * count
            note.position, note.start, note.size = packets[index].position, start, 2 * _SIZE
            copy_bytes(frame[source : source + _SIZE], out.text[start:])
            copy_bytes(frame[destination : destination + _SIZE], out.text[start + _SIZE :])
            count += 1
    return count


@helper
def _addresses(frame: Array, layer: int, at: int) -> tuple[int, int]:
    if layer == ETHERNET:
        return at + _SIZE, at
    if layer in (WIFI, PADDED_WIFI) and at + 2 <= len(frame):
        way = u8(frame, at + 1) & 3
        return at + _WIFI_SOURCES[way], at + _WIFI_DESTINATIONS[way]
    return -1, -1
