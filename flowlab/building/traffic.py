"""Shows captures to the choice of a pack, before any flow is built."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.base.errors import FlowlabError
from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.clauses import Window
from flowlab.labels.traffic import Traffic, folders_of_captures
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.gaps import place_in_series
from flowlab.meter.capture.survey import survey
from flowlab.meter.decode.records import NO_PACKETS, Packets
from flowlab.meter.decode.stream import PeekedPipe, decoded_packets
from flowlab.meter.rows import TIMESTAMP, Measured, packed_addresses

SAMPLE_PACKETS, SAMPLE_BYTES = 200, 2**16
SAMPLES_OF_A_SERIES = 16


def traffic_of(
    files: list[CaptureFile], pipe: PeekedPipe | None, tables: Callable[[], Iterable[Measured]]
) -> Traffic:
    def samples(windows: Sequence[Window]) -> Iterator[tuple[str, Flows]]:
        for file in _starting_in(windows, [*_spread_over(files)]):
            with closing(pipe.peek() if pipe else decoded_packets(file, chunk_bytes=SAMPLE_BYTES)) as batches:
                yield file.name, _sample(batches)

    def flows() -> Iterator[Flows]:
        if pipe:
            raise FlowlabError("--clock-offset auto reads the capture twice, which a pipe does not allow.")
        return (Flows(each.table, packed=each.addresses) for each in tables())

    return Traffic(partial(folders_of_captures, files), samples, flows, [file.name for file in files], files)


def _spread_over(files: list[CaptureFile]) -> Iterator[CaptureFile]:
    series = defaultdict(list)
    for file in files:
        series[place_in_series(file.name)[0]].append(file)
    for slices in series.values():
        yield from slices[:: -(-len(slices) // SAMPLES_OF_A_SERIES)]


def _starting_in(windows: Sequence[Window], files: list[CaptureFile]) -> list[CaptureFile]:
    """Of many files, a look at the times spares decoding most."""
    if not windows or len(files) <= SAMPLES_OF_A_SERIES:
        return files
    spans, _ = survey(files, drops_repeats=False)
    return [
        span.file for span in spans if any(each.overlaps(min(span.start), max(span.end)) for each in windows)
    ]


def _sample(batches: Iterator[Packets]) -> Flows:
    first = NO_PACKETS
    while len(first.keys) < SAMPLE_PACKETS and (more := next(batches, None)):
        first = first.then(more.part(0, SAMPLE_PACKETS))
    times = arrow.from_numpy(np.ascontiguousarray(first.records["time"]), TIMESTAMP)
    return Flows(pa.Table.from_arrays([times], ["start_time"]), packed=packed_addresses(first.keys))
