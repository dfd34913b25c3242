"""Which pack a SOURCE gets. Every command asks here."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.dataset.inputs import CaptureFinder
from flowlab.dataset.labelled import stored_pack
from flowlab.labels.choose import choose_pack
from flowlab.labels.engine.columns import PATH_OF_TABLE, Flows
from flowlab.labels.folders import recorded_folders
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, BY_FOLDER, BY_NAME, NO_RULES, RuleOptions
from flowlab.labels.traffic import Traffic
from flowlab.labels.truth.exact import KEY_COLUMNS
from flowlab.meter.capture.files import CaptureFile
from flowlab.sources.flow_source import FlowSource
from flowlab.sources.truth import read_source
from flowlab.tables.options import NO_OPTIONS, ReadOptions

_SAMPLED_COLUMNS = ("src_ip", "dst_ip", "src_mac", "dst_mac", "start_time", "capture", PATH_OF_TABLE)
_SAMPLED_BATCHES = 2


class ChosenPack(NamedTuple):
    pack: Pack | None
    origin: Literal["named", "stored", "recognised"] | None


def pack_for(
    source: FlowSource, options: RuleOptions = NO_RULES, reading: ReadOptions = NO_OPTIONS
) -> ChosenPack:
    """The pack that is named. For None or "auto": the datasets' own, or a shipped one that fits."""
    origin: Literal["named", "stored", "recognised"] = "named"
    if options.rules is None or options.rules == AUTO:
        own = _stored(source)
        options, origin = replace(options, rules=own or AUTO), "stored" if own else "recognised"
    traffic = Traffic(
        _table_paths(source),
        partial(_samples, source),
        partial(_flows, source),
        captures_in=partial(_sole_capture, source),
        meter=source.meter,
        recorded_folders=_folders_of_datasets(source, str(options.rules)) if options.rules in BY_NAME else {},
    )
    pack = choose_pack(options, reading, traffic, partial(read_source, reading))
    if pack and source.format.pads_payload and {"fwd_byte_count", "bwd_byte_count"} & pack.columns:
        log.info(
            f"The {source.meter} counts Ethernet padding as payload, so an empty packet can show 6 bytes. "
            "A test for 'no payload' misses such flows."
        )
    return ChosenPack(pack, origin if pack else None)


def attempted_mode(source: FlowSource) -> str:
    """What the source's datasets made of attempted flows when they were labelled."""
    modes = {each.settings.get("attempted", "keep") for each in source.datasets}
    if len(modes) > 1:
        raise FlowlabError(
            "These datasets treat attempted flows differently. Choose one way with --attempted."
        )
    return str(modes.pop()) if modes else "keep"


def folders_to_record(source: FlowSource, pack: Pack | None) -> dict[str, str]:
    """`class_folders` for a dataset that is made of the source. It is empty if any of them is in doubt."""
    try:
        return recorded_folders(_table_paths(source), pack) | _folders_of_datasets(source, BY_FOLDER)
    except FlowlabError:
        return {}


def _stored(source: FlowSource) -> Pack | None:
    """The pack that labelled the source, if it is datasets of ours that all have the same one."""
    if len(source.datasets) < len(source.members):
        return None
    packs = [stored_pack(each.folder, each.manifest) for each in source.datasets]
    if len(packs) > 1 and len({pack and pack.digest for pack in packs}) > 1:
        raise FlowlabError("These datasets were labelled with different packs. Choose one with --rules.")
    return packs[0]


def _sole_capture(source: FlowSource, folder: Path) -> list[CaptureFile]:
    """The capture of a dataset that has just one, if it lies in the folder."""
    if not source.manifest or "packets" not in source.manifest or len(source.manifest["inputs"]) > 1:
        return []
    [entry] = source.manifest["inputs"]
    try:
        alike = [path for path in folder.iterdir() if path.is_file() and path.stat().st_size == entry["size"]]
        return [CaptureFinder(alike).find(entry)]
    except FlowlabError:
        return []


def _table_paths(source: FlowSource) -> dict[str, Path]:
    members = zip(source.short_names, source.members, strict=True)
    return {name: each.path for name, each in members if each.path and each not in source.datasets}


def _folders_of_datasets(source: FlowSource, by: str) -> dict[str, str]:
    cure = f"Give --rules {by} to the command that made it, or write a pack whose rules test `capture`."
    folders: dict[str, str] = {}
    for dataset in source.datasets:
        own = dataset.manifest.get("class_folders")
        if not own or (by == BY_FOLDER and not any(own.values())):
            raise FlowlabError(
                f"{dataset.name} does not record the folders that its files lay in, so their classes cannot "
                f"be known. {cure}"
            )
        for name, folder in own.items():
            if folders.setdefault(name, folder) != folder:
                raise FlowlabError(
                    f"{dataset.name} and another dataset each have a file {name}, from different folders. "
                    "Label each dataset alone."
                )
    return folders


def _samples(source: FlowSource) -> Iterator[tuple[str, Flows]]:
    for short_name, file in zip(source.short_names, source.each_file(), strict=True):
        columns = [name for name in _SAMPLED_COLUMNS if name in file.column_names]
        for batch in islice(file.batches(columns, "Looking for a pack"), _SAMPLED_BATCHES):
            flows = Flows(batch.table if columns else pa.table({"row": batch.rows}))
            if "capture" not in flows:
                yield short_name, flows
                continue
            names = flows.table["capture"].cast(pa.string())
            for name in names.unique().drop_null().to_pylist():
                yield name, Flows(flows.table.filter(pc.equal(names, name)))


def _flows(source: FlowSource) -> Iterator[Flows]:
    for batch in source.batches(KEY_COLUMNS, "Comparing the clocks"):
        yield Flows(batch.table, batch.resolution_ns)
