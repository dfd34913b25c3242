"""Notes on packets: taken while a packet's bytes are at hand, and kept until its flow is measured.

Which packets open a flow is known only once the flow has been assembled, so every packet may have a note.
Each chunk gives one page, which lies within `--memory` or else on the disk, like the packets themselves.
"""

import threading
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import Scratch
from flowlab.meter.assemble.flows import POSITION_BITS, FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.records import Packets
from flowlab.meter.features.results import gather

# Every kind of note has a position. One with a text has these fields: it is `size` bytes from `start`.
NOTE_FIELDS = [("position", "i8"), ("start", "i8"), ("size", "u4")]

_CLAIM = np.dtype([("position", "i8"), ("slot", "i8")])
_MOST_AT_ONCE = 2**20  # packets
_SPARSE = 8  # a page is rewritten once only one note in so many is still wanted
_NO_SLOT = -1
_notes, _text = Scratch(np.uint8), Scratch(np.uint8)


class ChunkView(NamedTuple):
    """What a kernel takes notes from."""

    data: Array
    frames: Array
    places: Array  # of each packet's headers and payload in the data
    packets: Packets
    file: int  # a hash of its name

    def kept(self) -> "ChunkView":
        """For when the chunk's memory already holds another."""
        return self._replace(data=self.data.copy(), frames=self.frames.copy(), places=self.places.copy())


class Notes(NamedTuple):
    notes: Array
    text: Array


class FlowNotes(NamedTuple):
    """Notes in the order of their flows and packets."""

    rows: Array  # of each one's flow
    notes: Array
    text: Array


class NoteKind(NamedTuple):
    """Without text, every packet has a note, and a set gets it at that packet's place in the batch.

    With text, a set gets `FlowNotes`.
    """

    dtype: np.dtype
    take: Callable[[ChunkView, Notes], tuple[int, int]]  # returns how many notes and bytes it wrote
    text_per_byte: int = 0  # of the chunk, at most
    first_packets: int | None = None  # of each flow, if no others are wanted
    needs_payload: bool = False  # no packet without one has a note
    needs_order: bool = False  # of the chunks, as `take` remembers those before


@dataclass
class Page:
    first: int  # no later than its first position, in the order of `_by_tap`
    content: Notes
    is_claimed: Array
    unclaimed: int


class _Found(NamedTuple):
    content: Notes  # a page's, which never changes
    picks: Array
    slots: Array


class Logbook:
    """One kind of notes on one stream's open flows. Any thread may inspect and claim."""

    def __init__(self, kind: NoteKind, storage: Storage, taps: int) -> None:
        self._kind, self._storage, self._taps = kind, storage, taps
        self._pages: dict[int, Page] = {}
        self._waiting: dict[int, ChunkView] = {}  # by their first frames
        self._next_frame = 0
        self._lock, self._order = threading.Lock(), threading.RLock()

    def pages(self) -> list[Page]:
        with self._lock:
            return [*self._pages.values()]

    def restore(self, pages: list[Page]) -> None:
        self._pages = {page.first: page for page in pages}

    def inspect(self, chunk: Chunk, decoded: Decoded) -> list[Callable[[], None]]:
        """Returns what is left to do in the order of the chunks. A chunk is copied only if it must wait."""
        first, file = chunk.first_frame, zlib.crc32(chunk.account.file.name.encode(errors="replace"))
        view = ChunkView(chunk.data, chunk.frames, decoded.payloads, decoded.packets, file)
        if not self._kind.needs_order or not len(view.frames):
            self._add(view)
            return []
        if self._taps > 1:  # only the caller knows their order
            return [partial(self._add, view.kept())]
        with self._order:
            self._waiting[first] = view if first == self._next_frame else view.kept()
            self._catch_up(self._next_frame)
        return [partial(self._catch_up, first)]

    def claim(self, batch: FlowBatch) -> Array | FlowNotes:
        """The other notes on these flows are forgotten, and so are those on dropped copies."""
        if not self._kind.text_per_byte:
            beside = self._storage.working(len(batch.packets), self._kind.dtype)
            for each in self._claimed(batch, batch.flows["first_packet"].copy()):
                _scatter(each.content.notes, each.picks, each.slots, beside)
            return beside
        ends = np.cumsum(batch.flows["packets"])
        found = list(self._claimed(batch, ends - batch.flows["packets"]))
        notes, text = self._together(found, self._storage.working)
        slots = np.concatenate([np.empty(0, np.int64), *(each.slots for each in found)])
        order = np.argsort(slots)
        return FlowNotes(np.searchsorted(ends, slots[order], side="right"), notes.take(order), text)

    def _catch_up(self, first: int) -> None:
        with self._order:
            while view := self._waiting.pop(first, None):
                self._add(view)
                self._next_frame = first = first + len(view.frames)

    def _add(self, chunk: ChunkView) -> None:
        kind, lasting = self._kind, self._storage.lasting
        room = _notes.take(len(chunk.places) * kind.dtype.itemsize)
        out = Notes(room.view(kind.dtype), _text.take(kind.text_per_byte * len(chunk.data)))
        count, size = kind.take(chunk, out)
        if count:
            notes, text = lasting(count, kind.dtype), lasting(size, np.uint8)
            notes.view(np.uint8)[:], text[:] = room[: notes.nbytes], out.text[:size]
            notes["position"] = self._by_tap(notes["position"])
            with self._lock:
                self._put(int(notes["position"][0]), Notes(notes, text))

    def _put(self, first: int, content: Notes) -> None:
        is_claimed = self._storage.lasting(len(content.notes), np.bool_)
        is_claimed[:] = False
        self._pages[first] = Page(first, content, is_claimed, len(is_claimed))

    def _claimed(self, batch: FlowBatch, first_slots: Array) -> Iterator[_Found]:
        ends = np.cumsum(batch.flows["packets"], dtype=np.int64)
        total = int(ends[-1]) if len(ends) else 0
        wanted = self._kind.first_packets or total, self._kind.needs_payload
        for start in range(0, total, _MOST_AT_ONCE):
            claims = np.empty(min(total - start, _MOST_AT_ONCE), _CLAIM)
            yield from self._take(claims[: _list_packets(batch, ends, first_slots, start, *wanted, claims)])
        if len(batch.copies):
            copies = np.full(len(batch.copies), _NO_SLOT, np.int64).astype(_CLAIM)
            copies["position"] = batch.copies
            self._take(copies)

    def _take(self, claims: Array) -> list[_Found]:
        """From each page, the notes that have a slot."""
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
                    found.append(_Found(page.content, picks[:count], slots[:count]))
                self._forget(page, claimed)
        return found

    def _forget(self, page: Page, count: int) -> None:
        page.unclaimed -= count
        if not page.unclaimed:
            del self._pages[page.first]
        elif page.unclaimed * _SPARSE < len(page.is_claimed):
            left = np.flatnonzero(~page.is_claimed)
            self._put(page.first, self._together([_Found(page.content, left, left)], self._storage.lasting))

    def _together(self, found: list[_Found], allocate: Callable[[int, np.dtype | type], Array]) -> Notes:
        """Copies of the picked notes, with no text but their own."""
        ends = np.cumsum([0, *(len(each.picks) for each in found)])
        notes = allocate(int(ends[-1]), self._kind.dtype)
        parts = np.split(notes, ends)[1:-1]
        for each, part in zip(found, parts, strict=True):
            each.content.notes.take(each.picks, out=part, mode="clip")
        if not self._kind.text_per_byte:
            return Notes(notes, np.empty(0, np.uint8))
        text, filled = allocate(int(notes["size"].sum()), np.uint8), 0
        for each, part in zip(found, parts, strict=True):
            starts, sizes = part["start"].copy(), part["size"].astype(np.int64)
            filled += gather(each.content.text, starts, sizes, text[filled:])
        notes["start"] = np.cumsum(notes["size"]) - notes["size"]
        return Notes(notes, text)

    def _by_tap(self, positions: Array) -> Array:
        """Taps take turns at positions. Tap by tap, no page lies within another."""
        if self._taps == 1:
            return positions
        frames, taps = np.divmod(positions, self._taps)
        return np.asarray(taps << POSITION_BITS | frames)


@inlined
def frame_of(place: Record, frames: Array, start: int) -> int:
    """The number of the frame that holds a decoded packet. It is `start` or a later one."""
    while start + 1 < len(frames) and frames[start + 1].offset <= place.ip:
        start += 1
    return start


@kernel
def _list_packets(
    batch: FlowBatch, ends: Array, slots: Array, start: int, wanted: int, needs_payload: bool, claims: Array
) -> int:
    """The packets of all the flows, from `start` on. `slots` are those of the flows' first packets."""
    row = count = 0
    for index in range(start, start + len(claims)):
        while ends[row] <= index:
            row += 1
        rank = index - (ends[row] - batch.flows[row].packets)
        packet, claim = batch.packets[batch.flows[row].first_packet + rank], claims[count]
        claim.position, claim.slot = packet.position, slots[row] + rank if rank < wanted else _NO_SLOT
        count += packet.length > 0 or not needs_payload
    return count


@kernel
def _scatter(notes: Array, picks: Array, places: Array, target: Array) -> None:
    for index in range(len(picks)):
        target[places[index]] = notes[picks[index]]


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
