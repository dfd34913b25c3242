"""One sequence of frames becomes packets, with every frame accounted for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.clock import Clock
from flowlab.meter.decode.decoder import Decoded, decode
from flowlab.meter.decode.fragments import FragmentMatcher
from flowlab.meter.decode.layers import SKIP_REASONS
from flowlab.meter.decode.records import Packets
from flowlab.schema.settings import FlowSettings

# Sees each chunk while its bytes are at hand, on any thread. It returns what has to be done in the order of
# the chunks, before their packets move on.
Inspector = Callable[[Chunk, Decoded], list[Callable[[], None]]]


class DecodedChunk(NamedTuple):
    name: str  # of its file
    disk_bytes: int
    times: Array  # of all its frames: those without IP also show that time went on
    decoded: Decoded
    follow_ups: list[Callable[[], None]]


@dataclass
class TapState:
    """What the chunks that were taken so far have left."""

    fragments: FragmentMatcher = field(default_factory=FragmentMatcher)
    clock: Clock = field(default_factory=Clock)
    skipped: Array = field(default_factory=lambda: np.zeros(len(SKIP_REASONS), np.int64))
    unknown_links: dict[str, int] = field(default_factory=dict)  # of the files that have given no packet
    latest_with_packets: str | None = None


class Tap:
    """A packet's position is its frame's place in its tap, times the number of taps, plus its tap's."""

    def __init__(
        self, settings: FlowSettings, inspect: Inspector | None = None, number: int = 0, taps: int = 1
    ) -> None:
        self.state = TapState()
        self.number, self.taps = number, taps
        self._tunnels, self._inspect = settings.tunnels, inspect

    @property
    def clock(self) -> Clock:
        return self.state.clock

    @property
    def skipped(self) -> Counter[str]:
        counts = Counter(dict(zip(SKIP_REASONS, self.state.skipped.tolist(), strict=True)))
        return counts + Counter(fragment_without_first=self.state.fragments.unmatched)

    def decode(self, chunk: Chunk) -> DecodedChunk:
        """Threads may do this side by side."""
        decoded = decode(chunk, tunnels=self._tunnels, finds_payloads=self._inspect is not None)
        if self.taps > 1:
            records = decoded.packets.records
            records["position"] = records["position"] * self.taps + self.number
        follow_ups = self._inspect(chunk, decoded) if self._inspect else []
        times = chunk.frames["time"].copy()
        return DecodedChunk(chunk.account.file.name, chunk.disk_bytes, times, decoded, follow_ups)

    def take(self, each: DecodedChunk) -> Packets:
        """Chunks must come in order."""
        state, decoded = self.state, each.decoded
        for follow_up in each.follow_ups:
            follow_up()
        state.clock.follow(each.times)
        state.skipped += decoded.skipped
        if len(decoded.packets.keys):
            state.latest_with_packets = each.name
            state.unknown_links.pop(each.name, None)
        elif decoded.unknown_link is not None and each.name != state.latest_with_packets:
            state.unknown_links[each.name] = decoded.unknown_link
        return state.fragments.match(decoded.packets, decoded.fragments)

    def check_link_types(self) -> None:
        """Refuse a file that gave no packet because of its link type."""
        for name, link in self.state.unknown_links.items():
            raise FlowlabError(
                f"{name} has link type {link} (see tcpdump.org/linktypes.html), which flowlab "
                "cannot decode, so it gives no flows. Convert it or leave it out."
            )
