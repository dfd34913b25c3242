"""`flowlab diff`: what changed between two sets of flows."""

from dataclasses import asdict, replace
from pathlib import Path

from flowlab.base.paths import StrPath
from flowlab.dataset.stored import dataset_at
from flowlab.diffing.changes import pairs_of
from flowlab.diffing.classes import classes_of
from flowlab.diffing.match import match
from flowlab.diffing.sides import Sides, open_side
from flowlab.diffing.summary import Diff, summarise
from flowlab.labels.language.load import DEFAULT_PACK, load_pack, require_pack, shipped_packs
from flowlab.report.diff import write_diff_page
from flowlab.report.folder import PAGE, report_folder, write_data
from flowlab.schema.classes import Taxonomy
from flowlab.tables.options import NO_OPTIONS, ReadOptions


def diff(
    old: StrPath,
    new: StrPath,
    *,
    out: StrPath | None = None,
    rules: StrPath | None = None,
    options: ReadOptions = NO_OPTIONS,
    force: bool = False,
) -> Diff:
    """Compare two sources, even of different meters, by 5-tuple and overlapping time.

    `out` receives report.html, diff.json and changes.csv. `rules` is the pack whose spellings of a class
    count as one; by default, the shipped pack that knows most of them. A name in `options.columns` or
    `options.ignore` that starts with `old:` or `new:` holds for that side only.
    """
    taxonomies = _taxonomies(rules)
    with report_folder(out, "diff", [Path(old), Path(new)], force=force) as folder:
        sides = Sides(
            open_side(old, _for_side(options, "old:", old, new)),
            open_side(new, _for_side(options, "new:", new, old)),
        )
        classes = classes_of(sides, taxonomies)
        matching = match(sides, classes.likenesses())
        pairs = pairs_of(sides, matching, classes)
        found = summarise((str(old), str(new)), pairs, matching, classes)
        if folder:
            write_data(folder, "diff", asdict(found), pairs.changes())
            write_diff_page(folder / PAGE, found)
    return found


def _taxonomies(rules: StrPath | None) -> list[Taxonomy]:
    if rules is None:
        return [require_pack(name).taxonomy for name in dict.fromkeys([DEFAULT_PACK, *shipped_packs()])]
    pack = load_pack(rules)
    return [pack.taxonomy if pack else Taxonomy()]


def _for_side(options: ReadOptions, prefix: str, side: StrPath, other: StrPath) -> ReadOptions:
    """Between a table and a dataset, a name without a prefix is the table's."""
    shares = not dataset_at(Path(side)) or bool(dataset_at(Path(other)))

    def applies(name: str) -> bool:
        return name.startswith(prefix) or (shares and not name.startswith(("old:", "new:")))

    columns = {ours.removeprefix(prefix): theirs for ours, theirs in options.columns.items() if applies(ours)}
    ignore = tuple(name.removeprefix(prefix) for name in options.ignore if applies(name))
    return replace(options, columns=columns, ignore=ignore)
