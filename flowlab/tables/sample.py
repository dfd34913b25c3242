"""What the first rows of a table show about its columns, and about the units of its durations."""

import ipaddress
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC
from functools import partial
from itertools import chain

from flowlab.base.times import PER_SECOND, SECOND, parse_time, read_written
from flowlab.schema.classes import is_benign
from flowlab.schema.protocols import protocol_or_none
from flowlab.tables.cells import MISSING, TableReader
from flowlab.tables.layout import is_number
from flowlab.tables.names import USUAL, ranked
from flowlab.tables.values import UNIT

_MAY_BE_ADDRESS = re.compile(r":|\.\d+\.")  # spares numbers a slow refusal
_HAS_DIGIT = re.compile(r"\d")
_CLOCKED = ("start_time", "end_time", "duration")
_VOTERS = 50
_FEWEST_WITNESSES, _AGREEMENT, _TOLERANCE = 3, 0.8, 0.02


class Sample:
    def __init__(self, reader: TableReader, no_values: Collection[str] = ()) -> None:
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
                passed += votes if test(cell) else 0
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


def usual_columns(lacking: Collection[str], free: Mapping[str, int], sample: Sample) -> dict[str, list[str]]:
    """For each of our columns that a table lacks, the free columns that are equally likely to be it."""
    fits: dict[str, Callable[[int], bool]] = {
        **dict.fromkeys(("src_ip", "dst_ip"), sample.holds_addresses),
        **dict.fromkeys(("src_port", "dst_port"), partial(sample.mostly, test=_is_port)),
        **dict.fromkeys(("start_time", "end_time"), partial(sample.mostly, test=read_written)),
        "protocol": partial(sample.mostly, test=lambda cell: protocol_or_none(cell) is not None),
        "duration": lambda position: sample.holds_numbers(position) or sample.holds_units(position),
        "label": lambda position: bool(sample.cells(position)),
    }
    found = {}
    for ours in filter(lacking.__contains__, USUAL):
        by_name = ranked(ours, free)
        ranks = [[name for name in rank if fits[ours](free[name])] for rank in by_name]
        if ours in _CLOCKED:  # if none fits, the plan says what is wrong with the likeliest
            ranks += ([name] for name in chain(*by_name) if sample.mostly(free[name], _HAS_DIGIT.search))
        if ours == "label":  # names of classes say more than 0 and 1, and 'Normal' shows them under any title
            worded = [name for name, position in free.items() if not sample.holds_numbers(position)]
            with_benign = [name for name in worded if any(map(_is_benign_word, sample.cells(free[name])))]
            with_benign = [name for name in with_benign if "pred" not in name]  # a verdict is no label
            named = [[name for name in rank if name in worded] for rank in ranks]
            ranks = [*named, [name for name in with_benign if name == "type"], *ranks, with_benign]
        if names := next(filter(None, ranks), None):
            found[ours] = names
    return found


def _is_port(cell: str) -> bool:
    return float(cell).is_integer() and 0 <= float(cell) < 1 << 16


def _is_benign_word(cell: str) -> bool:
    return cell[0].isalpha() and cell.lower() != "false" and is_benign(cell)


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
