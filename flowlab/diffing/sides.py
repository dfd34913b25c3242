"""The two sides of a diff as arrays: the old rows first, then the new."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.kernels.compiled import Array
from flowlab.schema import addresses
from flowlab.schema.protocols import NUMBERS, WITH_PORTS
from flowlab.schema.settings import SECOND
from flowlab.sources.source import Source, open_source
from flowlab.tables.options import ReadOptions

FIVE_TUPLE = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
_NEEDED = (*FIVE_TUPLE, "start_time")
_COLUMNS = (*_NEEDED, "end_time", "duration", "label", "is_attack", "attempted", "flow_id")
_NO_PORT, _NO_PROTOCOL = 1 << 16, 1 << 8
_MICROSECOND, _MILLISECOND = 10**3, 10**6


def open_side(path: StrPath, options: ReadOptions) -> Source:
    """Only what a diff needs, with text coded and every column in one piece."""
    source = open_source(path, options, _COLUMNS)
    if missing := [name for name in _NEEDED if name not in source.column_names]:
        raise FlowlabError(
            f"{path} has no {', '.join(missing)}, and flows are matched by 5-tuple and time. "
            "If it has them under other names, give those with --column."
        )
    columns = {name: source.table[name] for name in source.table.column_names}
    source = replace(source, table=pa.table({}))
    if "is_attack" in columns:
        columns.setdefault("label", columns.pop("is_attack"))
    columns.setdefault("end_time", columns["start_time"])
    for name, kind in (("label", pa.string()), ("attempted", pa.bool_())):
        columns.setdefault(name, pa.chunked_array([pa.nulls(len(source.row_numbers), kind)]))
    for name, column in columns.items():
        is_text = name in ("src_ip", "dst_ip", "label")
        columns[name] = (column.cast(pa.string()).dictionary_encode() if is_text else column).combine_chunks()
        pa.default_memory_pool().release_unused()
    return replace(source, table=pa.table(columns))


@dataclass(frozen=True)
class Sides:
    old: Source
    new: Source

    @property
    def both(self) -> tuple[Source, Source]:
        return self.old, self.new

    @property
    def first_new(self) -> int:
        return len(self.old.table)

    def __len__(self) -> int:
        return self.first_new + len(self.new.table)

    def numbers(self, name: str, missing: int) -> Array:
        columns = (side.table[name].cast(pa.int64(), safe=False).fill_null(missing) for side in self.both)
        return np.concatenate([column.to_numpy() for column in columns])

    def flags(self, name: str) -> Array:
        return np.concatenate([side.table[name].fill_null(False).to_numpy() for side in self.both])

    def identified(self) -> Array:
        """The rows that have addresses and a time."""
        return np.concatenate(
            [_all_valid(side.table, ("src_ip", "dst_ip", "start_time")) for side in self.both]
        )

    def endpoints(self) -> tuple[Array, Array]:
        """Each row's source and destination: address, protocol and port in one number."""
        protocol = self.numbers("protocol", _NO_PROTOCOL)
        protocol[(protocol < 0) | (protocol > _NO_PROTOCOL)] = _NO_PROTOCOL
        # Meters agree on neither the ports nor, in CICFlowMeter's case, the number of other protocols.
        blurred = np.zeros(len(self), np.bool_)
        if self.old.meter != self.new.meter:
            lumped = any(side.format.lumps_protocols for side in self.both)
            blurred = ~np.isin(protocol, (NUMBERS["tcp"], NUMBERS["udp"]) if lumped else WITH_PORTS)
            protocol[blurred & lumped] = 0
        protocol <<= 20
        ends = []
        for side, hosts in zip(("src", "dst"), self._hosts(), strict=True):
            port = self.numbers(f"{side}_port", _NO_PORT)
            port[(port < 0) | (port > _NO_PORT)] = _NO_PORT
            port[blurred] = 0
            port |= protocol
            port |= hosts.astype(np.int64) << 32
            ends.append(port)
        return ends[0], ends[1]

    @cached_property
    def resolution(self) -> int:
        return max(side.time_resolution_ns for side in self.both)

    def starts(self) -> Array:
        return self.numbers("start_time", 0)

    def latest_ends(self) -> Array:
        """A clock that writes whole minutes may hide almost a minute more."""
        ends = np.maximum(self.numbers("end_time", 0), self.starts())
        ends += np.concatenate([side.row_resolutions_ns() for side in self.both]) - 1
        return ends

    def extents(self) -> Array:
        """Equal for flows that began together and, as far as both clocks can tell, ended together."""
        has_durations = all("duration" in side.table.column_names for side in self.both)
        if self.resolution <= _MILLISECOND or not has_durations:
            return self.numbers("end_time", 0) // self.resolution
        seconds = np.concatenate([side.table["duration"].fill_null(0).to_numpy() for side in self.both])
        steps = SECOND // min(_MICROSECOND, self.resolution)
        return np.asarray(np.rint(np.nan_to_num(seconds).clip(0, SECOND) * steps), np.int64)

    def _hosts(self) -> tuple[Array, Array]:
        """A number for each host, however its address is spelled. Other names count as they are written."""
        columns = [coded(side, name) for name in ("src_ip", "dst_ip") for side in self.both]
        written = pa.concat_arrays([column.dictionary for column in columns])
        packed, is_address = addresses.from_text(written)
        numbers = pc.if_else(is_address, addresses.to_text(packed), written).dictionary_encode().indices
        by_column = np.split(numbers.to_numpy(), np.cumsum([len(column.dictionary) for column in columns]))
        hosts = [decode(column, each, 0) for column, each in zip(columns, by_column, strict=False)]
        return np.concatenate(hosts[:2]), np.concatenate(hosts[2:])


def coded(side: Source, name: str) -> pa.DictionaryArray:
    return side.table[name].combine_chunks()


def decode(column: pa.DictionaryArray, meanings: Iterable[int] | Array, missing: int) -> Array:
    """For each row, the number given for its word."""
    codes = column.indices.fill_null(len(column.dictionary)).to_numpy()
    return np.asarray(np.append(np.asarray(meanings, np.int32), np.int32(missing))[codes])


def _all_valid(table: pa.Table, names: Iterable[str]) -> Array:
    return np.asarray(np.logical_and.reduce([table[name].is_valid().to_numpy() for name in names]))
