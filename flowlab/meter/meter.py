"""The whole way from one stream's files to tables of flows."""

from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance, log
from flowlab.kernels import arrow
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.assembler import Assembler
from flowlab.meter.assemble.flows import END_REASONS, POSITION_BITS, FlowBatch
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.stream import PacketStream
from flowlab.meter.features.choice import UserFeatures, extras_for
from flowlab.meter.features.measure import measure
from flowlab.schema import addresses
from flowlab.schema.settings import FlowSettings

T = TypeVar("T")
_TIMESTAMP = pa.timestamp("ns", "UTC")


class Measured(NamedTuple):
    number: int  # of the batch in its stream
    table: pa.Table
    addresses: tuple[Array, Array]  # packed, so that rules need not parse the text again


class Meter:
    """Use once. The counts are complete when `run` is exhausted."""

    def __init__(self, stream: Stream, settings: FlowSettings, user_features: UserFeatures = ()) -> None:
        self._stream = stream
        self._settings = settings
        self._extras = extras_for(settings, user_features)
        self.packets = PacketStream(stream, settings, self._extras.inspect)
        self._assembler = Assembler(stream, settings)
        self.packets_in_flows = 0

    def run(self, finish: Callable[[Measured], T], jobs: int, advance: Advance) -> Generator[T]:
        """Yield `finish` of each table, in order. It runs on the thread that measured the table."""
        with ThreadPool(jobs) as pool, closing(self.batches(pool, advance)) as batches:
            # Batches are large, so nothing here holds one, and few wait for a thread.
            yield from pool.in_order(map(partial(partial, self._finish, finish), count(), batches), lambda: 0)

    def batches(self, pool: ThreadPool, advance: Advance) -> Generator[FlowBatch]:
        """The flows and their packets, unmeasured."""
        with closing(self.packets.batches(pool, advance)) as packets:
            yield from map(self._count, self._assembler.flows(packets, self.packets.last_frame_time))

    def measure(self, number: int, batch: FlowBatch) -> Measured:
        flows = batch.flows.take(np.argsort(batch.flows["flow_id"]))
        batch = FlowBatch(flows, batch.packets)
        source, destination = (
            np.column_stack([flows[f"{end}_high"], flows[f"{end}_low"]]).view(np.uint64) for end in "ab"
        )
        columns = {
            **{name: arrow.from_numpy(flows[name]) for name in ("flow_id", "connection_id", "piece")},
            "src_ip": addresses.to_text(source),
            "dst_ip": addresses.to_text(destination),
            **{name: arrow.from_numpy(flows[name], _TIMESTAMP) for name in ("start_time", "end_time")},
            "end_reason": arrow.from_codes(flows["end_reason"], END_REASONS),
            "capture": arrow.from_codes(*self.packets.files_of(flows["flow_id"] % 2**POSITION_BITS)),
            **{name: arrow.from_numpy(values) for name, values in measure(batch).items()},
        }
        fields = [pa.field(name, column.type, nullable=False) for name, column in columns.items()]
        for measure_extra in self._extras.measures:
            extra = measure_extra(batch)
            fields += [
                pa.field(name, each.type, not pa.types.is_integer(each.type)) for name, each in extra.items()
            ]
            columns |= extra
        table = pa.Table.from_arrays([*columns.values()], schema=pa.schema(fields))
        return Measured(number, table, (source, destination))

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """Each file as the manifest lists it."""
        taps = [number for number, tap in enumerate(self._stream.taps) for _ in tap]
        return [
            {
                "name": account.file.name,
                "size": account.file.size or account.content_bytes,
                "xxh3_128": account.xxh3_128,
                "packets": account.frames,
                "stream": self._stream.number,
                "tap": tap,
                **({"cut_short": True} if account.cut_short else {}),
                **({"damage": account.damage} if account.damage else {}),
            }
            for account, tap in zip(self.packets.accounts, taps, strict=True)
        ]

    @property
    def skipped(self) -> Counter[str]:
        dropped = self._assembler.notes["duplicates"] if self._settings.drop_duplicates else 0
        return self.packets.skipped + Counter(duplicate=dropped)

    @property
    def notes(self) -> dict[str, int]:
        return {**self._assembler.notes, "no_time": sum(account.untimed for account in self.packets.accounts)}

    def _count(self, batch: FlowBatch) -> FlowBatch:
        self.packets_in_flows += int(batch.flows["packets"].sum())
        return batch

    def _finish(self, finish: Callable[[Measured], T], number: int, batch: FlowBatch) -> T:
        return finish(self.measure(number, batch))


def warn_of_flaws(entry: dict[str, Any]) -> None:
    """`entry` is one of `Meter.inputs`."""
    kept = f"The {entry['packets']:,} packets before that were kept."
    if "damage" in entry:
        log.warning(f"{entry['name']} is damaged {entry['damage']}. {kept}")
    elif "cut_short" in entry:
        log.warning(f"{entry['name']} is cut short: it ends in mid-record. {kept}")
