"""`flowlab.extract`: the packets behind flows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa

from flowlab.base import arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.options import Threads, takes_options
from flowlab.base.output import whole_file, whole_folder
from flowlab.base.parallel import at_most, job_count
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import Advance, progress
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.dataset.entries import Input
from flowlab.dataset.inputs import CaptureFinder, inputs_of
from flowlab.dataset.stored import check_spares_inputs, open_dataset
from flowlab.exports.extraction import StreamExtract
from flowlab.exports.flow_files import class_folders, write_flow_files
from flowlab.exports.layout import class_names
from flowlab.exports.pcapng import Writer
from flowlab.exports.selection import select_flows
from flowlab.labels.options import RuleOptions
from flowlab.meter.assemble.flows import POSITION_BITS
from flowlab.meter.options import FlowOptions
from flowlab.report.notebook import with_tables
from flowlab.schema.settings import FlowSettings
from flowlab.sources.captures import holds_captures
from flowlab.tables.options import ReadOptions


class Extracted(TypedDict):
    flows: int
    packets: int


@takes_options
def extract(
    dataset: StrPath,
    *,
    pcap_dir: Paths = (),
    out: StrPath,
    label: str | Iterable[str] = (),
    rule: str | Iterable[str] = (),
    flow_id: int | Iterable[int] = (),
    per_flow: bool = False,
    labelling: RuleOptions,
    metering: FlowOptions,
    options: ReadOptions,
    resources: Threads,
    force: bool = False,
) -> Extracted:
    """Write as pcapng the packets of every flow that has one of these labels, rules or ids.

    `pcap_dir` names the dataset's captures, or folders that hold them. `dataset` may also be the captures,
    which are measured and labelled as by `build`. With `per_flow`, `out` is a folder that gets a pcap file
    for each flow, in a folder for each class; if none are chosen, all are.
    """
    labels, rules = ([each] if isinstance(each, str) else list(each) for each in (label, rule))
    flow_ids = [int(each) for each in (flow_id if isinstance(flow_id, Iterable) else [flow_id])]
    if not (labels or rules or flow_ids or per_flow):
        raise FlowlabError("Choose flows with --label, --rule or --flow.")
    finder = CaptureFinder(_captures_of(Path(dataset), path_list(pcap_dir)))
    check_spares_inputs(out, [dataset, *labelling.paths()])
    source = open_source(dataset, options, labelling, metering, resources=resources)
    check_needs_captures(source, labelling, metering)
    opened, threads = source.members[0], job_count(resources.jobs)
    inputs, settings = opened.manifest["inputs"], FlowSettings.stored(opened.manifest["settings"])
    if finder.holds_one_of(inputs, out):
        raise FlowlabError(f"{out} is one of the dataset's captures. Choose another --out.")

    output = whole_folder(out, "extract", force=force) if per_flow else whole_file(out, force=force)
    with at_most(threads), output as draft:
        flows = select_flows(opened, labels, rules, flow_ids)
        streams = [StreamExtract(*each, finder, settings) for each in _by_stream(inputs, flows)]
        with progress("Extracting", sum(stream.size for stream in streams), in_bytes=True) as advance:
            (_write_per_flow if per_flow else _write_pcapng)(draft, streams, threads, advance)
    packets = sum(stream.packets for stream in streams)
    return with_tables(Extracted(flows=len(flows), packets=packets))


def _captures_of(source: Path, named: list[Path]) -> list[Path]:
    if holds_captures(source):
        return [source]
    inputs_of(*open_dataset(source))  # refuses flows that name no captures
    if not named:
        raise FlowlabError(f"{source} holds no packets. Name the folder of its captures with --pcap-dir.")
    return named


def _write_pcapng(out: Path, streams: list[StreamExtract], jobs: int, advance: Advance) -> None:
    with out.open("wb") as file:
        writer = Writer(file)
        for stream in streams:
            stream.write(writer, jobs, advance)


def _write_per_flow(out: Path, streams: list[StreamExtract], jobs: int, advance: Advance) -> None:
    classes = [class_names(stream.flows, "unlabelled").to_pylist() for stream in streams]
    folders = class_folders(chain(*classes))
    for stream, names in zip(streams, classes, strict=True):
        write_flow_files(
            out, stream.flows, [folders[name] for name in names], chain(*stream.taps(jobs, advance))
        )


def _by_stream(inputs: list[Input], flows: pa.Table) -> Iterator[tuple[list[Input], pa.Table]]:
    entries = defaultdict(list)
    for entry in inputs:
        entries[entry["stream"]].append(entry)
    numbers = arrow_views.values(flows["flow_id"].combine_chunks()) >> POSITION_BITS
    for number, start, count in zip(*np.unique(numbers, return_index=True, return_counts=True), strict=True):
        yield entries[number], flows.slice(start, count)
