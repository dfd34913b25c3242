"""`flowlab.extract`: the packets behind flows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypedDict

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.parallel import job_count
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import progress
from flowlab.dataset.inputs import Shelf, inputs_of
from flowlab.dataset.manifest import Input
from flowlab.dataset.stored import check_spares_inputs, open_dataset
from flowlab.exports.extraction import StreamExtract
from flowlab.exports.pcapng import Writer
from flowlab.exports.selection import select_flows
from flowlab.kernels import arrow_views
from flowlab.meter.assemble.flows import POSITION_BITS
from flowlab.schema.settings import FlowSettings


class Extracted(TypedDict):
    flows: int
    packets: int


def extract(
    dataset: StrPath,
    *,
    pcap_dir: Paths,
    out: StrPath,
    label: str | Iterable[str] = (),
    rule: str | Iterable[str] = (),
    flow_id: int | Iterable[int] = (),
    jobs: int | None = None,
    force: bool = False,
) -> Extracted:
    """Write as pcapng the packets of every flow that has one of these labels, rules or ids.

    `pcap_dir` names the dataset's captures, or folders that hold them.
    """
    threads = job_count(jobs)
    folder, manifest = open_dataset(dataset)
    inputs, shelf = inputs_of(folder, manifest), Shelf(path_list(pcap_dir))
    labels, rules = ([each] if isinstance(each, str) else list(each) for each in (label, rule))
    flow_ids = [int(each) for each in (flow_id if isinstance(flow_id, Iterable) else [flow_id])]
    check_spares_inputs(out, [folder])

    with whole_file(out, force=force) as draft, draft.open("wb") as file:
        if shelf.holds_one_of(inputs, out):
            raise FlowlabError(f"{out} is one of the dataset's captures. Choose another --out.")
        settings = FlowSettings.stored(manifest["settings"])
        flows = select_flows(folder, manifest, labels, rules, flow_ids)
        streams = [StreamExtract(*each, shelf, settings) for each in _by_stream(inputs, flows)]
        writer = Writer(file)
        with progress("Extracting", sum(stream.size for stream in streams), in_bytes=True) as advance:
            packets = sum(stream.write(writer, threads, advance) for stream in streams)
    return Extracted(flows=len(flows), packets=packets)


def _by_stream(inputs: list[Input], flows: pa.Table) -> Iterator[tuple[list[Input], pa.Table]]:
    entries = defaultdict(list)
    for entry in inputs:
        entries[entry["stream"]].append(entry)
    numbers = arrow_views.values(flows["flow_id"].combine_chunks()) >> POSITION_BITS
    for number, start, count in zip(*np.unique(numbers, return_index=True, return_counts=True), strict=True):
        yield entries[number], flows.slice(start, count)
