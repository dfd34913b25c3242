"""`flowlab.combine`: several sources as one dataset."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Threads, takes_options
from flowlab.base.output import whole_folder
from flowlab.base.parallel import at_most, job_count
from flowlab.base.paths import StrPath, names_a_file
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.dataset.entries import Manifest
from flowlab.dataset.stored import check_spares_inputs, dataset_at
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.report.build import corpus_summary
from flowlab.report.notebook import with_tables
from flowlab.sources.corpus import write_corpus
from flowlab.sources.flow_source import FlowSource, Sources, listed, names_apart
from flowlab.sources.frames import Frame
from flowlab.sources.opened import as_text
from flowlab.tables.options import ReadOptions
from flowlab.truth.label_map import read_label_map


@takes_options
def combine(
    sources: "Sources | Mapping[str, StrPath | Frame]",
    *,
    out: StrPath,
    labelling: RuleOptions,
    metering: FlowOptions,
    options: ReadOptions,
    resources: Threads,
    force: bool = False,
) -> Manifest:
    """Join sources of one meter into a dataset, and return its manifest.

    Each flow keeps its label and its rule, and `origin` names its source: by its key, if `sources` is a dict.
    `label_map` renames and merges classes. The options of `build` are for sources that are captures.
    """
    names = read_label_map(labelling.label_map, labelling.benign)
    for_captures = replace(labelling, label_map=None)
    given = _by_origin(sources)
    check_spares_inputs(
        out, [*(each for each in given.values() if isinstance(each, Path)), *labelling.paths()]
    )
    if names_a_file(out):
        from flowlab.exports.flat import through_a_dataset

        groups = {"labelling": labelling, "metering": metering, "options": options, "resources": resources}
        return through_a_dataset(out, partial(combine, given, **groups), force=force)
    if options.ignore and any(isinstance(each, Path) and dataset_at(each) for each in given.values()):
        raise FlowlabError("A dataset keeps its columns. Leave out --ignore-column.")
    with at_most(job_count(resources.jobs)), whole_folder(out, "dataset", force=force) as folder:
        origins = {
            name: open_source(each, _for(each, options), for_captures, metering, benign=labelling.benign)
            for name, each in given.items()
        }
        all_sources = FlowSource([member for each in origins.values() for member in each.members])
        check_needs_captures(all_sources, replace(for_captures, benign=()), metering)
        manifest = write_corpus(folder, origins, names, labelling.benign)
    return with_tables(manifest, corpus_summary)


def _for(source: Path | Frame, options: ReadOptions) -> ReadOptions:
    """--column is for the tables among the sources."""
    return replace(options, columns={}) if isinstance(source, Path) and dataset_at(source) else options


def _by_origin(sources: "Sources | Mapping[str, StrPath | Frame]") -> dict[str, Path | Frame]:
    """A source is called after its file or folder, and after the folders above if another has that name."""
    if isinstance(sources, Mapping):
        return dict(zip(map(str, sources), listed(sources.values()), strict=True))
    given = listed(sources.paths if isinstance(sources, FlowSource) else sources)
    paths = [
        (dataset_at(each) or each).resolve() if isinstance(each, Path) else Path(f"frame-{number}")
        for number, each in enumerate(given, 1)
    ]
    if len(set(paths)) < len(paths):
        raise FlowlabError(f"{Counter(paths).most_common(1)[0][0]} is given twice. Name it once.")
    return dict(zip(map(as_text, names_apart(paths)), given, strict=True))
