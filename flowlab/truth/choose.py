"""From a user's options to a pack, whatever form the truth comes in. Every command asks here."""

import glob
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import SECOND
from flowlab.base.wording import first_few
from flowlab.dataset.inputs import CaptureFinder
from flowlab.labels.engine.columns import PATH_OF_TABLE, Flows
from flowlab.labels.language.adjust import adjusted, without_files
from flowlab.labels.language.clauses import Paths
from flowlab.labels.language.load import shipped_packs
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, BY_FILE, BY_FOLDER, NO_RULES, RuleOptions, Rules
from flowlab.labels.rows.clock import measure_offset
from flowlab.labels.rows.index import BLOCK, NOT_LISTED
from flowlab.labels.rows.table import END_COLUMNS, KEY_COLUMNS, VLAN_COLUMNS
from flowlab.labels.traffic import Traffic
from flowlab.meter.capture.files import CaptureFile
from flowlab.schema.classes import BENIGN, is_benign, is_doubtful, question_about, refuse_doubtful
from flowlab.sources.paths import class_folders, file_names
from flowlab.tables.names import tidy
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.truth.label_map import read_label_map
from flowlab.truth.packs import ALL_BENIGN, NONE, Changes, Draft, drafted_pack, load_pack, stored_pack
from flowlab.truth.recognise import recognise

if TYPE_CHECKING:
    from flowlab.sources.flow_source import FlowSource

_MEASURED_SLACK = 1.0  # a measured offset is not exact, and a list of connections has no tolerance of its own
_SAMPLED_COLUMNS = ("src_ip", "dst_ip", "src_mac", "dst_mac", "start_time", "capture", PATH_OF_TABLE)
_SAMPLED_BATCHES = 2


class ChosenPack(NamedTuple):
    pack: Pack | None
    origin: Literal["named", "stored", "recognised"] | None


def choose_pack(
    options: RuleOptions, reading: ReadOptions, traffic: Traffic, *, to_label: bool = True
) -> Pack | None:
    """None for "none", and for "auto" when no shipped pack fits.

    A pack that is `to_label` flows may have no errors. One that is only shown or audited may.
    """
    changes = _changes(options, traffic.labels)
    if isinstance(options.rules, Pack):
        if changes.names or changes.unmentioned:
            raise FlowlabError("A pack that is already read cannot be changed. Give its file as the rules.")
        pack = options.rules
    elif (found := _find(options.rules, reading, changes, traffic)) is None:
        if not to_label:
            changes.names.check_against(traffic.labels)
        elif changes.names or changes.unmentioned:
            log.warning("No rules apply, so --benign, --label-map and --unmentioned have nothing to change.")
        return None
    else:
        pack = found
        _refuse_doubtful_classes(pack)
    pack = _with_clock(pack, options, traffic)
    if to_label and pack.name not in shipped_packs():
        _refuse_errors(pack)
    _warn_of_unknown_files(pack, traffic)
    for table in pack.tables:
        if len(table) > BLOCK:
            table.index  # noqa: B018 - or each thread that labels might build its own
    return pack


def pack_for(
    source: "FlowSource",
    options: RuleOptions = NO_RULES,
    reading: ReadOptions = NO_OPTIONS,
    *,
    to_label: bool = False,
) -> ChosenPack:
    """The pack that is named. For None or "auto": the datasets' own, or a shipped one that fits."""
    origin: Literal["named", "stored", "recognised"] = "named"
    labels = () if to_label else source.labels
    if options.rules is None or options.rules == AUTO:
        if own := _stored(source, _changes(options, labels)):
            options, origin = RuleOptions(own, options.slack, options.clock_offset), "stored"
        else:
            options, origin = replace(options, rules=AUTO), "recognised"
    has_tables = len(source.datasets) < len(source.members)
    reading = replace(
        reading, elsewhere=reading.titles if has_tables else frozenset(map(tidy, reading.ignore))
    )
    traffic = Traffic(
        partial(class_folders, source, str(options.rules) if isinstance(options.rules, str) else BY_FOLDER),
        lambda _windows: _samples(source),
        partial(_flows, source),
        file_names(source),
        captures_in=partial(_sole_capture, source),
        meter=source.meter,
        labels=labels,
    )
    if (pack := choose_pack(options, reading, traffic, to_label=to_label)) is None:
        return ChosenPack(None, None)
    if source.format.pads_payload and {"fwd_byte_count", "bwd_byte_count"} & pack.columns:
        log.info(
            f"The {source.meter} counts Ethernet padding as payload, so an empty packet can show 6 bytes. "
            "A test for 'no payload' misses such flows."
        )
    if VLAN_COLUMNS[0] not in source.column_names:
        _refuse_twins_in_other_vlans(pack, source)
    return ChosenPack(pack, origin)


def for_the_flows(reading: ReadOptions, options: RuleOptions) -> ReadOptions:
    """The flows may lack a column that their truth has."""
    if not (reading.titles and isinstance(options.rules, str | os.PathLike) and Path(options.rules).exists()):
        return reading
    from flowlab.truth.forms import titles_in

    return replace(reading, elsewhere=titles_in(Path(options.rules)))


def attempted_mode(source: "FlowSource") -> str:
    """What the source's datasets made of attempted flows when they were labelled."""
    modes = {each.settings.get("attempted", "keep") for each in source.datasets}
    if len(modes) > 1:
        raise FlowlabError(
            "These datasets treat attempted flows differently. Choose one way with --attempted."
        )
    return str(modes.pop()) if modes else "keep"


def _changes(options: RuleOptions, labels: Collection[str]) -> Changes:
    return Changes(read_label_map(options.label_map, options.benign), options.unmentioned, labels)


def _find(rules: Rules, reading: ReadOptions, changes: Changes, traffic: Traffic) -> Pack | None:
    """The readers are imported late, since a default build has no use for them."""
    assert not isinstance(rules, Pack)
    if rules is None or rules == NONE:
        return None
    if rules == AUTO:
        if (fit := recognise(traffic)) is None:
            return None
        foreign = tuple(f"/{glob.escape(name)}" for name in fit.foreign_files)
        return without_files(load_pack(fit.pack, changes=changes), foreign)
    if rules in shipped_packs():
        return load_pack(rules, ReadOptions(timezone=reading.timezone), changes)
    if rules == ALL_BENIGN:
        rule: dict[str, object] = {"id": "all", "label": BENIGN, "reason": "The whole capture is benign."}
        draft = Draft("benign", Path(ALL_BENIGN), {"title": "Everything is benign"}, [rule])
        return drafted_pack(draft, changes._replace(unmentioned=None))
    if isinstance(rules, str) and rules.partition(":")[0] in (BY_FOLDER, BY_FILE):
        from flowlab.truth.names import of_names

        return drafted_pack(of_names(rules, traffic.folders(), changes.names), changes)
    if not Path(rules).exists():
        return load_pack(rules)
    from flowlab.truth.forms import pack_from

    return pack_from(Path(rules), reading, changes, traffic)


def _with_clock(pack: Pack, options: RuleOptions, traffic: Traffic) -> Pack:
    slack = float(options.slack) or pack.slack
    if not options.measures_clock:
        return adjusted(pack, slack, float(options.clock_offset) or pack.clock_offset)
    if not pack.tables or pack.name in shipped_packs():
        raise FlowlabError(
            f"--clock-offset auto compares connections, and {pack.name} has only windows. Give the seconds; "
            "'flowlab audit' looks for them."
        )
    offset = pack.clock_offset + measure_offset(pack.tables, traffic.flows()) / SECOND
    log.info(f"The clock of {pack.name} was measured against the flows: --clock-offset {round(offset, 6)}")
    if not all(table.by_overlap for table in pack.tables):
        slack = max(slack, _MEASURED_SLACK)
    return adjusted(pack, slack, offset)


def _refuse_doubtful_classes(pack: Pack) -> None:
    """A class that was put in a family is meant as an attack, and so is a detector's signature."""
    if pack.opinion:
        return
    attacks = (rule.label for rule in pack.rules if rule.label and rule.is_attack)
    refuse_doubtful(label for label in attacks if pack.taxonomy.families[label] == label)
    for label in (kind.label for table in pack.tables for kind in table.kinds if kind.label):
        if is_benign(label) and is_doubtful(label) and not pack.taxonomy.canonical(label):
            raise FlowlabError(question_about(label))


def _refuse_errors(pack: Pack) -> None:
    from flowlab.labels.engine.check import check_pack

    if errors := check_pack(pack, only_errors=True):
        first, *others = errors
        more = f" 'flowlab rules check' lists {len(others):,} more." if others else ""
        raise FlowlabError(f"{first.place_in(pack)}: {pack.name_of(first.rule)} {first.message}{more}")


def _refuse_twins_in_other_vlans(pack: Pack, source: "FlowSource") -> None:
    """Flows that do not record their VLAN can take an alert that names one only if it has no other taker."""
    for table in (table for table in pack.tables if table.has_vlans):
        takers = np.zeros(len(table), np.int64)
        for batch in source.batches({*KEY_COLUMNS, *END_COLUMNS, "piece"}, "Matching the alerts"):
            flows = Flows(batch.table, batch.resolution_ns)
            if all(column in flows for column in KEY_COLUMNS):
                rows = table.find(flows).row
                np.add.at(takers, rows[(rows != NOT_LISTED) & (flows.numbers("piece").values == 0)], 1)
        if takers.max() > 1:
            raise FlowlabError(
                f"{table.path}, line {table.row_numbers[takers.argmax()]}: {takers.max()} flows have this "
                f"alert's 5-tuple and time, and {source.name} does not record their VLANs. Give the alerts "
                "to 'flowlab build', or build with --features vlan."
            )


def _warn_of_unknown_files(pack: Pack, traffic: Traffic) -> None:
    tests = [each for rule in pack.rules if (each := rule.capture) and each.patterns != pack.foreign_files]
    if pack.form != "pack" or not (tests and traffic.names):
        return
    if not any(map(Paths(tuple(each for test in tests for each in test.patterns)).matches, traffic.names)):
        log.warning(
            f"{pack.name} knows none of these files: it looks for names like {tests[0].patterns[0]}, and "
            f"they are {first_few(traffic.names, 2)}. Give them such names, or give their parent folder."
        )


def _stored(source: "FlowSource", changes: Changes) -> Pack | None:
    """The pack that labelled the source, if it is datasets of ours that all have the same one."""
    if len(source.datasets) < len(source.members):
        return None
    packs = [stored_pack(each.folder, each.manifest, changes) for each in source.datasets]
    if len(packs) > 1 and len({pack and pack.digest for pack in packs}) > 1:
        raise FlowlabError("These datasets were labelled with different packs. Choose one with --rules.")
    return packs[0]


def _sole_capture(source: "FlowSource", folder: Path) -> list[CaptureFile]:
    """The capture of a dataset that has just one, if it lies in the folder."""
    if not source.manifest or "packets" not in source.manifest or len(source.manifest["inputs"]) > 1:
        return []
    [entry] = source.manifest["inputs"]
    try:
        alike = [path for path in folder.iterdir() if path.is_file() and path.stat().st_size == entry["size"]]
        return [CaptureFinder(alike).find(entry)]
    except FlowlabError:
        return []


def _samples(source: "FlowSource") -> Iterator[tuple[str, Flows]]:
    import pyarrow.compute as pc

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


def _flows(source: "FlowSource") -> Iterator[Flows]:
    for batch in source.batches(KEY_COLUMNS, "Comparing the clocks"):
        yield Flows(batch.table, batch.resolution_ns)
