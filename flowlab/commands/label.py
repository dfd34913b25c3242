"""`flowlab.label`: label flows again, without reading packets."""

from functools import partial
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_folder
from flowlab.base.parallel import at_most, in_order, job_count
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import log, progress
from flowlab.building.relabel import Batches, Labeller, dataset_batches, source_batches
from flowlab.dataset.labelled import save_labelling
from flowlab.dataset.manifest import Manifest, write_manifest
from flowlab.dataset.parts import FLOWS
from flowlab.dataset.stored import check_spares_inputs, dataset_at
from flowlab.labels.engine.apply import check_attempted_mode
from flowlab.labels.engine.tally import Tally
from flowlab.labels.language.load import load_pack
from flowlab.labels.language.pack import Pack
from flowlab.tables.options import NO_OPTIONS, ReadOptions

_EARLIER = "earlier: "


def label(
    sources: Paths,
    *,
    rules: StrPath,
    out: StrPath,
    attempted: str = "keep",
    options: ReadOptions = NO_OPTIONS,
    jobs: int | None = None,
    force: bool = False,
) -> Manifest:
    """Write the flows of `sources` as a dataset with the labels of `rules`, and return its manifest.

    `rules` is a shipped pack's name, a pack file, a ground-truth CSV or "none". `attempted` is "keep",
    "benign" or "drop". With `force`, `out` may be the source itself.
    """
    check_attempted_mode(attempted)
    pack, threads, paths = load_pack(rules), job_count(jobs), path_list(sources)
    dataset = dataset_at(paths[0]) if len(paths) == 1 else None
    if dataset and (options.columns or options.ignore):
        raise FlowlabError(
            f"{dataset} is a dataset, which keeps its columns. Leave out --column and --ignore-column."
        )
    in_place = dataset and Path(out).exists() and dataset.samefile(out)
    if not in_place:  # only a whole dataset may be replaced by its own rows
        check_spares_inputs(out, paths)
    with at_most(threads), whole_folder(out, "dataset", force=force, rereads=True) as folder:
        source = dataset_batches(dataset) if dataset else source_batches(paths, options)
        (folder / FLOWS).mkdir()
        parts, tally = [], Tally()
        tasks = (partial(batch, Labeller(folder, pack, attempted)) for batch in source.batches)
        with progress("Labelling", len(source.batches)) as advance:
            for part, counted in in_order(tasks, threads, ahead=threads):
                parts.append(part)
                tally += counted
                advance(1)
                if in_place and tally.dropped:
                    raise FlowlabError(
                        f"Rule '{min(tally.dropped)}' drops flows, and labelling {out} in place would "
                        "lose them for good. Choose another --out."
                    )
        _warn_of_gaps(source, pack)
        labelling = save_labelling(folder, pack, tally)
        for rule, count in source.dropped.items():
            earlier = _EARLIER + rule.removeprefix(_EARLIER)
            labelling["dropped"][earlier] = labelling["dropped"].get(earlier, 0) + count
        settings = {**source.provenance.get("settings", {}), "attempted": attempted}
        return write_manifest(
            folder, {**source.provenance, "settings": settings, "parts": parts, **labelling}
        )


def _warn_of_gaps(source: Batches, pack: Pack | None) -> None:
    if source.dropped:
        log.warning(
            f"An earlier labelling dropped {sum(source.dropped.values()):,} flows, and they are still "
            "missing. To get them back, start again from the captures or the original files."
        )
    if pack and source.column_names and (unchecked := pack.unchecked_rules(source.column_names)):
        columns = sorted({column for missing in unchecked.values() for column in missing})
        others = f" and {len(unchecked) - 1} more" if len(unchecked) > 1 else ""
        log.warning(
            f"The source lacks {', '.join(columns)}, needed by rule '{next(iter(unchecked))}'{others}. "
            "No label depends on that; where `attempted` does, it is null."
        )
