"""Notes on packets: taken while a packet's bytes are at hand, and kept until its flow is measured.

Which packets open a flow is known only once the flow has been assembled, so every packet may have a note.
Each chunk gives one page, which lies within `--memory` or else on the disk, like the packets themselves.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import joined
from flowlab.meter.assemble.flows import POSITION_BITS, FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.decode.records import wide

# Every kind of note has a position. One with a text has these fields: it is `size` bytes from `start`.
NOTE_FIELDS = [("position", "i8"), ("start", "u4"), ("size", "u4")]

_CLAIM = np.dtype([("position", "i8"), ("slot", "i8")])
_MOST_AT_ONCE = 2**20  # packets
_SPARSE = 8  # a page is rewritten once only one note in so many is still wanted
_NO_SLOT = -1
_NO_TEXT = np.empty(0, np.uint8)


class Notes(NamedTuple):
    notes: Array
    text: Array


@dataclass
class Page:
    first: int  # no later than its first position, in the order of `_by_tap`
    content: Notes
    is_claimed: Array
    unclaimed: int


class Logbook:
    """The notes on one stream's open flows. Any thread may add and claim."""

    def __init__(self, note: np.dtype, storage: Storage, taps: int) -> None:
        self._note, self._storage, self._taps = note, storage, taps
        self._pages: dict[int, Page] = {}
        self._lock = threading.Lock()

    def pages(self) -> list[Page]:
        with self._lock:
            return [*self._pages.values()]

    def restore(self, pages: list[Page]) -> None:
        """Those of chunks that had only been read ahead are replaced as the chunks are read again."""
        self._pages = {page.first: page for page in pages}

    def add(self, notes: Array, text: Array = _NO_TEXT) -> None:
        """Copies the notes on one chunk, which are in order of position."""
        if len(notes):
            page = self._page(notes, text)
            page.content.notes["position"] = self._by_tap(notes["position"])
            page.first = int(page.content.notes["position"][0])
            with self._lock:
                self._pages[page.first] = page

    def claim(self, batch: FlowBatch, packets: int | None = None) -> tuple[Array, Notes]:
        """The notes on each flow's first packets, or on all, in order; and the row of each one's flow.

        The other notes on these flows are forgotten, and so are those on dropped copies.
        """
        found = list(self._claimed(batch, packets))
        slots = np.concatenate([np.empty(0, np.int64), *(slots for slots, _ in found)])
        notes = joined(np.empty(0, self._note), *(each.notes for _, each in found))
        notes["start"] = np.cumsum(notes["size"]) - notes["size"]
        text = np.concatenate([np.empty(0, np.uint8), *(each.text for _, each in found)])
        order, ends = np.argsort(slots), np.cumsum(batch.flows["packets"])
        return np.searchsorted(ends, slots[order], side="right"), Notes(notes.take(order), text)

    def claim_beside_packets(self, batch: FlowBatch) -> Array:
        """For notes without text, of which every packet has one: each at its packet's place in the batch."""
        notes = self._storage.working(len(batch.packets), self._note)
        for places, found in self._claimed(batch, beside_packets=True):
            _scatter(found.notes, places, notes)
        return notes

    def _claimed(
        self, batch: FlowBatch, packets: int | None = None, beside_packets: bool = False
    ) -> Iterator[tuple[Array, Notes]]:
        ends = np.cumsum(batch.flows["packets"], dtype=np.int64)
        total = int(ends[-1]) if len(ends) else 0
        slots = batch.flows["first_packet"].copy() if beside_packets else ends - batch.flows["packets"]
        for start in range(0, total, _MOST_AT_ONCE):
            claims = np.empty(min(total - start, _MOST_AT_ONCE), _CLAIM)
            _list_packets(batch, ends, slots, start, packets or total, claims)
            yield from self._take(claims)
        copies = np.full(len(batch.copies), _NO_SLOT, np.int64).astype(_CLAIM)
        copies["position"] = batch.copies
        self._take(copies)

    def _take(self, claims: Array) -> list[tuple[Array, Notes]]:
        """From each page, the notes that have a slot, with their slots."""
        claims["position"] = self._by_tap(claims["position"])
        found = []
        with self._lock:
            pages = [self._pages[first] for first in sorted(self._pages)]
            by_page, bounds = np.empty_like(claims), np.zeros(len(pages) + 2, np.int64)
            firsts = np.array([0, *(page.first for page in pages)], np.int64)
            _sort_by_page(claims, firsts, np.empty(len(claims), np.int32), bounds, by_page)
            for number in np.flatnonzero(np.diff(bounds[:-1])).tolist():
                page, its = pages[number], by_page[bounds[number] : bounds[number + 1]]
                picks, slots = np.empty(len(its), np.int64), np.empty(len(its), np.int64)
                claimed, count = _find(page.content.notes, page.is_claimed, its, picks, slots)
                if count:
                    found.append((slots[:count], _picked(page.content, picks[:count])))
                self._forget(page, claimed)
        return found

    def _forget(self, page: Page, count: int) -> None:
        page.unclaimed -= count
        if not page.unclaimed:
            del self._pages[page.first]
        elif page.unclaimed * _SPARSE < len(page.is_claimed):
            self._pages[page.first] = self._page(
                *_picked(page.content, np.flatnonzero(~page.is_claimed)), page.first
            )

    def _page(self, notes: Array, text: Array, first: int = 0) -> Page:
        kept = Notes(
            self._storage.lasting(len(notes), self._note), self._storage.lasting(len(text), np.uint8)
        )
        kept.notes.view(np.uint8)[:], kept.text[:] = notes.view(np.uint8), text
        is_claimed = self._storage.lasting(len(notes), np.bool_)
        is_claimed[:] = False
        return Page(first, kept, is_claimed, len(notes))

    def _by_tap(self, positions: Array) -> Array:
        """Taps take turns at positions. Tap by tap, no page lies within another."""
        if self._taps == 1:
            return positions
        frames, taps = np.divmod(positions, self._taps)
        return np.asarray(taps << POSITION_BITS | frames)


def strings(text: Array, starts: Array, sizes: Array) -> pa.Array:
    """A column of these parts of a text. Null where empty."""
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    letters = text[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
    buffers = (np.packbits(sizes > 0, bitorder="little"), offsets, letters)
    return pa.Array.from_buffers(pa.string(), len(sizes), [pa.py_buffer(buffer) for buffer in buffers])


def _picked(source: Notes, picks: Array) -> Notes:
    """These notes, with their text in their order."""
    notes = source.notes.take(picks)
    if not len(source.text):
        return Notes(notes, source.text)
    text = np.empty(int(notes["size"].sum()), np.uint8)
    _move_text(notes, source.text, text)
    return Notes(notes, text)


@kernel
def _move_text(notes: Array, source: Array, target: Array) -> None:
    filled = 0
    for note in notes:
        copy_bytes(source[note.start : note.start + note.size], target[filled:])
        note.start, filled = filled, filled + wide(note.size)


@inlined
def frame_of(place: Record, frames: Array, start: int) -> int:
    """The number of the frame that holds a decoded packet. It is `start` or a later one."""
    while start + 1 < len(frames) and frames[start + 1].offset <= place.ip:
        start += 1
    return start


@inlined
def copy_bytes(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[np.uint64(index)] = source[np.uint64(index)]


@kernel
def _list_packets(
    batch: FlowBatch, ends: Array, slots: Array, start: int, wanted: int, claims: Array
) -> None:
    """The packets of all the flows, from `start` on. `slots` are those of the flows' first packets."""
    row = 0
    for index in range(len(claims)):
        while ends[row] <= start + index:
            row += 1
        rank = start + index - (ends[row] - batch.flows[row].packets)
        claims[index].position = batch.packets[batch.flows[row].first_packet + rank].position
        claims[index].slot = slots[row] + rank if rank < wanted else _NO_SLOT


@kernel
def _scatter(notes: Array, places: Array, target: Array) -> None:
    for index in range(len(notes)):
        target[places[index]] = notes[index]


@kernel
def _sort_by_page(claims: Array, firsts: Array, numbers: Array, bounds: Array, by_page: Array) -> None:
    """Number 0 is for those before every page. Afterwards, `bounds` has where each number's claims end."""
    number = 0
    for index in range(len(claims)):
        position = claims[index].position
        if position < firsts[number] or (number + 1 < len(firsts) and position >= firsts[number + 1]):
            number, beyond = 0, len(firsts)
            while beyond - number > 1:
                middle = (number + beyond) // 2
                number, beyond = (middle, beyond) if firsts[middle] <= position else (number, middle)
        numbers[index] = number
        bounds[number + 1] += 1
    for number in range(1, len(bounds)):
        bounds[number] += bounds[number - 1]
    for index in range(len(claims)):
        by_page[bounds[numbers[index]]] = claims[index]
        bounds[numbers[index]] += 1


@kernel
def _find(notes: Array, is_claimed: Array, claims: Array, picks: Array, slots: Array) -> tuple[int, int]:
    """Returns how many notes were claimed, and how many of those were picked."""
    claimed = count = 0
    gaps = notes[len(notes) - 1].position - notes[0].position + 1 - len(notes)
    for claim in claims:
        furthest = claim.position - notes[0].position  # were there no gaps
        at, beyond = max(furthest - gaps, 0), min(furthest + 1, len(notes))
        while beyond - at > 1:
            middle = (at + beyond) // 2
            at, beyond = (middle, beyond) if notes[middle].position <= claim.position else (at, middle)
        if at < beyond and notes[at].position == claim.position and not is_claimed[at]:
            is_claimed[at], claimed = True, claimed + 1
            if claim.slot != _NO_SLOT:
                picks[count], slots[count], count = at, claim.slot, count + 1
    return claimed, count
