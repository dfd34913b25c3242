"""The sets `mac` and `vlan`: what the link layer shows of each flow's first packet."""

import numpy as np

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.wire import be16, u8
from flowlab.meter.assemble.flows import BACKWARD, FlowBatch
from flowlab.meter.decode.layers import ETHERNET, PADDED_WIFI, VLAN_TAGS, WIFI
from flowlab.meter.decode.links import open_link
from flowlab.meter.decode.records import RELAYED
from flowlab.meter.features.logbook import ChunkView, NoteKind, Notes, frame_of
from flowlab.meter.features.results import Columns, copy_bytes, strings
from flowlab.meter.features.sets.notes import HEX_DIGITS

_SIZE, _LETTERS, _ETHERNET_HEADER = 6, 17, 14
_LINK = np.dtype(
    [
        ("position", "i8"),
        ("sender", "u1", _SIZE),
        ("receiver", "u1", _SIZE),
        ("outer_vlan", "u2"),
        ("inner_vlan", "u2"),
        ("has_addresses", "?"),
    ],
    align=True,
)
# Where an 802.11 frame has its source and its destination, by its To DS and From DS bits.
_WIFI_SOURCES, _WIFI_DESTINATIONS = (10, 10, 16, 24), (4, 16, 4, 16)


def measure_vlan(batch: FlowBatch, links: Array) -> Columns:
    firsts = links.take(batch.flows["first_packet"])
    return {name: arrow.from_numpy(firsts[name].astype(np.int64)) for name in ("outer_vlan", "inner_vlan")}


def measure_mac(batch: FlowBatch, links: Array) -> Columns:
    starts, columns = batch.flows["first_packet"], {}
    firsts, is_reply = links.take(starts), batch.packets["side"][starts] == BACKWARD
    for name, is_receiver in {"src_mac": is_reply, "dst_mac": ~is_reply}.items():
        octets = np.where(is_receiver[:, None], firsts["receiver"], firsts["sender"])
        text = np.full((len(firsts), _SIZE, 3), ord(":"), np.uint8)
        text[..., 0], text[..., 1] = HEX_DIGITS[octets >> 4], HEX_DIGITS[octets & 15]
        sizes = np.where(firsts["has_addresses"], _LETTERS, 0)
        columns[name] = strings(text.ravel(), np.arange(0, text.size, 3 * _SIZE), sizes)
    relayed = np.append(0, np.cumsum(batch.packets["marks"] & RELAYED != 0))
    counts = relayed[starts + batch.flows["packets"]] - relayed[starts]
    return columns | {"relayed_pkt_count": arrow.from_numpy(counts)}


@kernel
def _take_notes(chunk: ChunkView, out: Notes) -> tuple[int, int]:
    number = 0
    for index in range(len(chunk.places)):
        number = frame_of(chunk.places[index], chunk.frames, number)
        frame, note = chunk.frames[number], out.notes[index]
        content = chunk.data[frame.offset : frame.offset + frame.captured]
        layer, at = open_link(content, frame.link, frame.big_endian)
        note.position = chunk.packets.records[index].position
        _note_addresses(content, layer, at, note)
        _note_tags(content, layer, at, note)
    return len(chunk.places), 0


@inlined
def _note_addresses(frame: Array, layer: int, at: int, note: Record) -> None:
    source, destination = at + _SIZE, at
    is_wifi = layer in (WIFI, PADDED_WIFI) and at + 2 <= len(frame)
    if is_wifi:
        way = u8(frame, at + 1) & 3
        source, destination = at + _WIFI_SOURCES[way], at + _WIFI_DESTINATIONS[way]
    note.has_addresses = (is_wifi or layer == ETHERNET) and max(source, destination) + _SIZE <= len(frame)
    if note.has_addresses:
        copy_bytes(frame[source : source + _SIZE], note.sender)
        copy_bytes(frame[destination : destination + _SIZE], note.receiver)


@inlined
def _note_tags(frame: Array, layer: int, at: int, note: Record) -> None:
    """The decoder has found an IP header behind the tags, so they are whole."""
    if layer == ETHERNET:
        layer, at = be16(frame, at + _ETHERNET_HEADER - 2), at + _ETHERNET_HEADER
    note.outer_vlan = note.inner_vlan = 0
    if layer in VLAN_TAGS:
        note.outer_vlan = be16(frame, at) & 0xFFF
        note.inner_vlan = be16(frame, at + 4) & 0xFFF if be16(frame, at + 2) in VLAN_TAGS else 0


LINKS = NoteKind(_LINK, _take_notes)
