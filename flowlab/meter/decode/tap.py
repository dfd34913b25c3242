"""One sequence of frames becomes packets, with every frame accounted for."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.clock import Clock
from flowlab.meter.decode.decoder import Decoded, decode
from flowlab.meter.decode.fragments import FragmentMatcher
from flowlab.meter.decode.layers import SKIP_REASONS
from flowlab.meter.decode.records import Packets
from flowlab.schema.settings import FIRST_DEFINITIONS, FlowSettings

# Sees each chunk while its bytes are at hand, on any thread, before its packets move on.
Inspector = Callable[[Chunk, Decoded], None]


class DecodedChunk(NamedTuple):
    chunk: Chunk  # its bytes and frames may be gone
    times: Array  # of all its frames: those without IP also show that time went on
    decoded: Decoded


class Tap:
    """A packet's position is its frame's place in its tap, times the number of taps, plus its tap's."""

    def __init__(
        self, settings: FlowSettings, inspect: Inspector | None = None, number: int = 0, taps: int = 1
    ) -> None:
        self.clock = Clock()
        self.fragments = FragmentMatcher(waits=settings.definitions != FIRST_DEFINITIONS)
        self._tunnels, self._inspect = settings.tunnels, inspect
        self._number, self._taps = number, taps
        self._skipped = np.zeros(len(SKIP_REASONS), np.int64)
        self._unknown_links: dict[CaptureFile, int] = {}
        self._latest_with_packets: CaptureFile | None = None

    @property
    def skipped(self) -> Counter[str]:
        counts = Counter(dict(zip(SKIP_REASONS, self._skipped.tolist(), strict=True)))
        return counts + Counter(fragment_without_first=self.fragments.unmatched)

    def decode(self, chunk: Chunk) -> DecodedChunk:
        """Threads may do this side by side."""
        decoded = decode(chunk, tunnels=self._tunnels, finds_payloads=self._inspect is not None)
        if self._taps > 1:
            records = decoded.packets.records
            records["position"] = records["position"] * self._taps + self._number
            records["place"] += np.uint16(self._number % 2**16)
        if self._inspect:
            self._inspect(chunk, decoded)
        return DecodedChunk(chunk, chunk.frames["time"].copy(), decoded)

    def take(self, each: DecodedChunk) -> Packets:
        """Chunks must come in order."""
        self.clock.follow(each.times)
        self._skipped += each.decoded.skipped
        file = each.chunk.account.file
        if len(each.decoded.packets.keys):
            self._latest_with_packets = file
            self._unknown_links.pop(file, None)
        elif each.decoded.unknown_link is not None and file != self._latest_with_packets:
            self._unknown_links[file] = each.decoded.unknown_link
        return self.fragments.match(each.decoded.packets, each.decoded.fragments)

    def check_link_types(self) -> None:
        """Refuse a file that gave no packet because of its link type."""
        for file, link in self._unknown_links.items():
            raise FlowlabError(
                f"{file.name} has link type {link} (see tcpdump.org/linktypes.html), which flowlab "
                "cannot decode, so it gives no flows. Convert it or leave it out."
            )
