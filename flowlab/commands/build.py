"""flowlab build"""

from functools import partial

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources, takes_options
from flowlab.base.parallel import at_most, job_count
from flowlab.base.paths import Paths, StrPath, names_a_file, path_list
from flowlab.building.captures import build_dataset
from flowlab.dataset.entries import Manifest
from flowlab.dataset.stored import check_spares_inputs
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.report.notebook import with_tables
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack


@takes_options
def build(
    captures: Paths = (),
    *,
    out: StrPath,
    pcap_dir: Paths | None = None,
    labelling: RuleOptions,
    options: ReadOptions,
    metering: FlowOptions,
    resources: Resources,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
) -> Manifest:
    """Turn captures, or folders of them, into a labelled dataset. Returns its manifest.

    If `out` is a table's name, such as x.csv or x.parquet, only that table is kept.
    `rules=None` leaves the flows unlabelled. `features` lists names of sets, and functions under
    `flowlab.feature`. `memory` is bytes, or text such as "800MB".
    """
    paths = path_list(captures) + path_list(pcap_dir or ())
    build_in = partial(
        build_dataset,
        paths,
        metering=metering,
        resources=resources,
        choose=partial(choose_pack, labelling, options),
        attempted=labelling.attempted,
    )
    if not names_a_file(out):
        return with_tables(build_in(out=out, scheduler=scheduler, resume=resume, force=force))
    if scheduler or resume:
        raise FlowlabError(
            f"{'--scheduler' if scheduler else '--resume'} needs a dataset. Give --out a folder, and then "
            f"run 'flowlab export FOLDER --out {out}'."
        )
    from flowlab.exports.flat import through_a_dataset  # a plain build has no use for it

    check_spares_inputs(out, [*paths, *labelling.paths()])
    with at_most(job_count(resources.jobs)):
        return with_tables(through_a_dataset(out, partial(build_in, is_temporary=True), force=force))
