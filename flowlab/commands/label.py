"""`flowlab.label`: label flows again, without reading packets."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Threads, takes_options
from flowlab.base.output import whole_folder
from flowlab.base.parallel import at_most, in_order, job_count
from flowlab.base.paths import StrPath, names_a_file
from flowlab.base.progress import log
from flowlab.base.wording import first_few
from flowlab.commands.opening import open_with_pack
from flowlab.dataset.entries import Manifest
from flowlab.dataset.labelled import save_labelling
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import Part, write_part
from flowlab.dataset.stored import check_spares_inputs
from flowlab.labels.engine.apply import label_table
from flowlab.labels.engine.tally import Tally
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, RuleOptions
from flowlab.report.notebook import with_tables
from flowlab.sources.flow_source import SOURCE_FILE, FlowSource, Sources, listed
from flowlab.sources.paths import recorded_folders
from flowlab.sources.relabel import NewPart, PlacedParts, SameParts
from flowlab.tables.options import ReadOptions

_EARLIER = "earlier: "


@takes_options
def label(
    sources: Sources,
    *,
    out: StrPath,
    labelling: RuleOptions,
    options: ReadOptions,
    resources: Threads,
    force: bool = False,
) -> Manifest:
    """Write the flows of `sources` as a dataset with the labels of `rules`, and return its manifest.

    `rules` is "auto", a shipped pack's name, a pack file, any other form of ground truth, or "none".
    `attempted` is "keep", "benign" or "drop". With `force`, `out` may be the source itself.
    """
    if names_a_file(out):
        from flowlab.exports.flat import through_a_dataset

        given = listed(sources.paths if isinstance(sources, FlowSource) else sources)
        check_spares_inputs(out, [*(each for each in given if isinstance(each, Path)), *labelling.paths()])
        relabel = partial(label, given, labelling=labelling, options=options, resources=resources)
        return through_a_dataset(out, relabel, force=force)
    attempted = labelling.attempted
    with at_most(job_count(resources.jobs)):
        wanted = replace(labelling, rules=labelling.rules or "none")
        source, (pack, origin) = open_with_pack(sources, wanted, options, to_label=True)
        in_place = _is_in_place(source, out)
        if pack is None and labelling.rules == AUTO:
            renames_own_labels = labelling.label_map and not source.has_captures
            if origin == "several" or renames_own_labels:
                raise FlowlabError(
                    f"No one pack speaks for {source.name}. Name a truth for all its flows with --rules, "
                    "or rename its own classes with 'flowlab combine --label-map'."
                )
            _warn_of_no_fit(source, in_place=in_place)
        with whole_folder(out, "dataset", force=force, rereads=True) as folder:
            new_parts = SameParts(source) if source.manifest else PlacedParts(source)
            parts, tally = [], Tally()
            tasks = (partial(_write_labelled, folder, each, pack, attempted) for each in new_parts)
            for part, counted in in_order(tasks, job_count(None)):
                parts.append(part)
                tally += counted
                if in_place and tally.dropped:
                    raise FlowlabError(
                        f"Rule '{min(tally.dropped)}' drops flows, and labelling {out} in place would "
                        "lose them for good. Choose another --out."
                    )
            earlier = sum((Counter(each.manifest["dropped"]) for each in source.datasets), Counter[str]())
            _warn_of_gaps(source, earlier, pack)
            labelled, inherited = save_labelling(folder, pack, tally), _inherited(source, new_parts, pack)
            for rule, count in earlier.items():
                key = _EARLIER + rule.removeprefix(_EARLIER)
                labelled["dropped"][key] = labelled["dropped"].get(key, 0) + count
            settings = {**inherited["settings"], "attempted": attempted}
            manifest = write_manifest(folder, {**inherited, "settings": settings, "parts": parts, **labelled})
    return with_tables(manifest)


def _inherited(source: FlowSource, parts: SameParts | PlacedParts, pack: Pack | None) -> dict[str, Any]:
    entries = parts.manifest_entries()
    if not source.manifest:
        return entries | {"class_folders": recorded_folders(source, pack)}
    if "origins" in entries:  # they keep their credit, but their rules no longer hold
        kept = ("name", "flows", "publication")
        entries["origins"] = [{key: each[key] for key in kept if key in each} for each in entries["origins"]]
    return {key: value for key, value in entries.items() if key not in ("flows_by_rule", "label_map")}


def _is_in_place(source: FlowSource, out: StrPath) -> bool:
    """Only a whole dataset may be replaced by its own rows."""
    if source.manifest and len(source.column_names) < len(source.datasets[0].schema):
        raise FlowlabError(f"{source.name} is a dataset, which keeps its columns. Leave out --ignore-column.")
    if source.manifest and Path(out).exists() and source.datasets[0].folder.samefile(out):
        return True
    check_spares_inputs(out, source.paths)
    return False


def _warn_of_no_fit(source: FlowSource, *, in_place: bool) -> None:
    problem = f"No shipped pack fits the flows of {source.name}"
    cure = "Name a pack or an attack log with --rules."
    if in_place:
        raise FlowlabError(f"{problem}. {cure}")
    log.warning(f"{problem}, so they are written without labels. {cure}")


def _write_labelled(folder: Path, part: NewPart, pack: Pack | None, attempted: str) -> tuple[Part, Tally]:
    table, tally = label_table(part.read(), pack, attempted, time_resolution_ns=part.resolution_ns)
    return write_part(folder, table, part.stream, part.number), tally


def _warn_of_gaps(source: FlowSource, dropped: Counter[str], pack: Pack | None) -> None:
    if dropped:
        log.warning(
            f"An earlier labelling dropped {dropped.total():,} flows, and they are still "
            "missing. To get them back, start again from the captures or the original files."
        )
    if pack and (unchecked := pack.unchecked_rules([*source.column_names, SOURCE_FILE])):
        columns = sorted({column for missing in unchecked.values() for column in missing})
        rules = first_few((f"'{name}'" for name in unchecked), 1)
        log.warning(
            f"The source lacks {', '.join(columns)}, needed by rule {rules}. "
            "A label that depends on that is left undecided, and so is 'attempted'."
        )
