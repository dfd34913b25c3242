"""Conversations that hold more packets than fit a batch.

Their packets move bit by bit from the pool to an array of their own, which in the end serves as their batch.
So they are never in memory twice.
"""

from collections.abc import Hashable

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.memory import grown
from flowlab.meter.assemble.conversations import BLOCK_PACKETS, Conversations, Pool, release
from flowlab.meter.decode.records import KEY_FIELDS, PACKET

_KEY_NAMES = [name for name, _ in KEY_FIELDS]
# Pages that stay unused cost nothing, but no system grants an array far larger than its memory.
_SPARE_PER_PACKET, _MOST_SPARE = 15, 2**24


class Giants:
    def __init__(self) -> None:
        self._moved: dict[Hashable, tuple[Array, int]] = {}  # by key: an array, and its packets

    def move_in(self, conversations: Conversations, number: int) -> None:
        """The last block stays in the pool, so that the conversation goes on as any other."""
        record = conversations.records[number : number + 1]
        key, held = record[_KEY_NAMES].item(), int(record["held"][0])
        first_room = held + min(_SPARE_PER_PACKET * held, _MOST_SPARE)
        packets, before = self._moved.get(key) or (np.empty(first_room, PACKET), 0)
        packets = grown(packets, before, held + 1)
        count = (held - 1) // BLOCK_PACKETS * BLOCK_PACKETS
        if count > before:
            _move(record, conversations.pool, packets[before:count])
        self._moved[key] = packets, count

    def hand_over(self, conversations: Conversations, number: int) -> tuple[Array, int]:
        """Room for all the conversation's packets and one more, and how many are in it already."""
        self.move_in(conversations, number)
        record = conversations.records[number : number + 1]
        packets, count = self._moved.pop(record[_KEY_NAMES].item())
        conversations.reserve_blocks(count // BLOCK_PACKETS)  # for what the sweep puts back
        return packets[: int(record["held"][0]) + 1], count


@kernel
def _move(record: Array, pool: Pool, out: Array) -> None:
    release(record[0], pool, out)
