"""What the first rows of a table show about its columns, and about the units of its durations."""

import ipaddress
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC

from flowlab.base.times import PER_SECOND, SECOND, parse_time
from flowlab.tables.cells import MISSING, Reader
from flowlab.tables.layout import is_number
from flowlab.tables.values import UNIT, protocol_or_none

_MAY_BE_ADDRESS = re.compile(r":|\.\d+\.")  # spares numbers a slow refusal
_VOTERS = 50
_FEWEST_WITNESSES, _AGREEMENT, _TOLERANCE = 3, 0.8, 0.02


class Sample:
    def __init__(self, reader: Reader, no_values: Collection[str] = ()) -> None:
        self._reader, self._no_values = reader, no_values
        self._cells: dict[int, list[str]] = {}

    def cells(self, position: int) -> list[str]:
        """Those that have a value."""
        if position not in self._cells:
            self._cells[position] = [cell for cell in self._reader.sample(position) if cell not in MISSING]
        return self._cells[position]

    def has_words(self, position: int) -> bool:
        """Other than true and false, which pandas writes in one-hot columns."""
        is_list = not self._reader.sample(position)
        return is_list or any(cell.lower() not in ("true", "false") for cell in self.cells(position))

    def mostly(self, position: int, test: Callable[[str], object]) -> bool:
        """A test fails by being false, or by raising ValueError."""
        voters, passed = self.cells(position)[:_VOTERS], 0
        for cell, votes in Counter(voters).items():
            with suppress(ValueError):
                passed += votes * bool(test(cell))
            if 2 * passed > len(voters):
                return True
        return False

    def holds_numbers(self, position: int) -> bool:
        stated = self._reader.is_numeric(position)
        if stated is not None:
            return stated
        return self.mostly(position, lambda cell: is_number(cell) or cell in self._no_values)

    def holds_units(self, position: int) -> bool:
        """Spans of time such as 1500 ms."""
        return self.mostly(position, lambda cell: UNIT.search(cell) and is_number(UNIT.sub("", cell)))

    def holds_addresses(self, position: int) -> bool:
        return self.mostly(position, lambda cell: _MAY_BE_ADDRESS.search(cell) and ipaddress.ip_address(cell))

    def holds_codes(self, position: int, below: float) -> bool:
        """Small numbers, as a label encoder or a scaler leaves in place of addresses and times."""
        numbers = [_number(cell) for cell in self.cells(position)]
        return bool(numbers) and all(abs(number) < below for number in numbers)

    def other_protocols(self, position: int) -> set[str]:
        """The cells that are no IP protocol's name or number."""
        return {cell.lower() for cell in self.cells(position) if protocol_or_none(cell) is None}

    def shown_unit(self, name: str, positions: Mapping[str, int]) -> str | None:
        """The unit of `duration` or `flow_iat_mean`, if packets and their rate, or else the times, show it.

        `positions` are those of the table's columns, by our names.
        """
        rows = len(self._reader.sample(positions[name]))

        def column(ours: str, read: Callable[[str], float] = _number) -> list[float]:
            cells = self._reader.sample(positions[ours]) if ours in positions else []
            return list(map(read, cells)) if len(cells) == rows else [math.nan] * rows

        both_ways = list(map(float.__add__, column("fwd_pkt_count"), column("bwd_pkt_count")))
        packets = column("pkt_count") if "pkt_count" in positions else both_ways
        by_rate = [
            count / (rate or math.nan) for count, rate in zip(packets, column("pkts_per_s"), strict=True)
        ]
        by_times = list(map(float.__sub__, column("end_time", _seconds), column("start_time", _seconds)))
        written = column(name)
        if name == "flow_iat_mean":
            written = [gap * (count - 1) for gap, count in zip(written, packets, strict=True)]
        for seconds in (by_rate, by_times):
            pairs = zip(written, seconds, strict=True)
            ratios = [span / true for span, true in pairs if span > 0 and 0 < true < math.inf]
            for unit, per_second in PER_SECOND.items():
                agreeing = sum(abs(ratio / per_second - 1) < _TOLERANCE for ratio in ratios)
                if agreeing >= max(_FEWEST_WITNESSES, _AGREEMENT * len(ratios)):
                    return unit
        return None


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _seconds(cell: str) -> float:
    """Within its day, so that a double keeps the microseconds. Zone and date order cancel in a difference."""
    try:
        return parse_time(cell, UTC, day_first=True).first % (86_400 * SECOND) / SECOND
    except ValueError:
        return math.nan
