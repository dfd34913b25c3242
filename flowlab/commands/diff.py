"""`flowlab diff`: what changed between two sets of flows."""

import os
import tempfile
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Annotated

from flowlab.base.database import database
from flowlab.base.options import Without, takes_options
from flowlab.base.paths import StrPath
from flowlab.base.progress import progress
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.dataset.stored import dataset_at
from flowlab.diffing.changes import DiffTally, all_changes, compare_pairs, open_lines, save_lines
from flowlab.diffing.classes import DiffClasses, classes_of
from flowlab.diffing.match import match
from flowlab.diffing.sides import Sides, check_matchable, load_shard, store_sides
from flowlab.diffing.summary import Diff, summarise
from flowlab.labels.language.load import DEFAULT_PACK, shipped_packs
from flowlab.labels.options import AUTO, RuleOptions
from flowlab.report.diff import diff_report, diff_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import report_folder, write_data, write_report
from flowlab.schema.classes import Taxonomy
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import pack_for
from flowlab.truth.label_map import read_label_map
from flowlab.truth.packs import load_pack, stored_pack

_MEMORY = 800 * 10**6


@takes_options
def diff(
    old: Sources,
    new: Sources,
    *,
    out: StrPath | None = None,
    labelling: Annotated[RuleOptions, Without("attempted")],
    options: ReadOptions,
    force: bool = False,
) -> Diff:
    """Compare two sources, even of different meters, by 5-tuple and overlapping time.

    `out` receives report.html, diff.json and changes.csv. `rules` labels a side that is captures, and says
    which spellings of a class count as one; by default, that is the shipped pack that knows most of them.
    A name in `options.columns` or `options.ignore` that starts with `old:` or `new:` is for that side only.
    """
    names = read_label_map(labelling.label_map, labelling.benign)
    for_captures = replace(labelling, rules=labelling.rules or AUTO, label_map=None)
    old_flows = open_source(old, _for_side(options, "old:", old, new), for_captures)
    new_flows = open_source(new, _for_side(options, "new:", new, old), for_captures)
    with_captures = new_flows if new_flows.has_captures else old_flows
    check_needs_captures(with_captures, replace(for_captures, rules=AUTO, benign=()))
    taxonomies = _taxonomies(for_captures, with_captures, options)
    for source in (old_flows, new_flows):
        check_matchable(source)
    with (
        report_folder(out, "diff", [*old_flows.paths, *new_flows.paths], force=force) as folder,
        tempfile.TemporaryDirectory(prefix="flowlab-") as scratch,
    ):
        sides = store_sides(old_flows, new_flows, Path(scratch))
        names.check_against([*sides.old.labels, *sides.new.labels])
        old_labels, new_labels = ([*map(names.apply, side.labels)] for side in (sides.old, sides.new))
        compared = classes_of(old_labels, new_labels, taxonomies)
        tally, lines = _compare(sides, compared, Path(scratch))
        with progress("Listing the changes", None), database(_MEMORY, keep_order=False, jobs=1) as db:
            open_lines(db, lines)
            found = summarise(db, sides, compared, tally)
            if folder:
                write_data(folder, "diff", asdict(found), all_changes(db, sides))
                write_report(folder, diff_report(found))
    return with_tables(found, diff_summary)


def _compare(sides: Sides, classes: DiffClasses, scratch: Path) -> tuple[DiffTally, list[Path]]:
    """The counts, and for each shard a file of the pairs that changed."""
    tally, lines = DiffTally(), [scratch / f"lines-{shard}.parquet" for shard in range(len(sides.old.shards))]
    with progress("Comparing", len(lines)) as advance:
        for shard, path in enumerate(lines):
            with database(_MEMORY, keep_order=False) as db:
                load_shard(db, sides, shard)
                match(db, sides, classes)
                compare_pairs(db, classes)
                tally.add(db)
                save_lines(db, path)
            advance(1)
    return tally, lines


def _taxonomies(labelling: RuleOptions, source: FlowSource, options: ReadOptions) -> list[Taxonomy]:
    if labelling.rules == AUTO:
        return _shipped_taxonomies()
    if source.has_captures and source.manifest:  # it holds the pack that they were labelled with
        pack = stored_pack(source.datasets[0].folder, source.manifest)
    else:
        pack = pack_for(source, RuleOptions(labelling.rules), ReadOptions(timezone=options.timezone)).pack
    return [pack.taxonomy if pack else Taxonomy()]


@cache
def _shipped_taxonomies() -> list[Taxonomy]:
    return [load_pack(name).taxonomy for name in dict.fromkeys([DEFAULT_PACK, *shipped_packs()])]


def _for_side(options: ReadOptions, prefix: str, side: Sources, other: Sources) -> ReadOptions:
    """Between a table and a dataset, a name without a prefix is the table's."""
    shares = not _is_dataset(side) or _is_dataset(other)

    def applies(name: str) -> bool:
        return name.startswith(prefix) or (shares and not name.startswith(("old:", "new:")))

    columns = {ours.removeprefix(prefix): theirs for ours, theirs in options.columns.items() if applies(ours)}
    ignore = tuple(name.removeprefix(prefix) for name in options.ignore if applies(name))
    return replace(options, columns=columns, ignore=ignore)


def _is_dataset(side: Sources) -> bool:
    return isinstance(side, str | os.PathLike) and bool(dataset_at(Path(side)))
