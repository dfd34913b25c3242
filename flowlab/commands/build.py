"""flowlab build"""

from functools import partial

from flowlab.base.options import Resources, takes_options
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.building.captures import build_dataset
from flowlab.dataset.entries import Manifest
from flowlab.labels.choose import choose_pack
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.report.notebook import with_tables
from flowlab.sources.truth import read_source
from flowlab.tables.options import ReadOptions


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

    `rules=None` leaves the flows unlabelled. `features` lists names of sets, and functions under
    `flowlab.feature`. `memory` is bytes, or text such as "800MB".
    """
    choose = partial(choose_pack, labelling, options, read_source=partial(read_source, options))
    manifest = build_dataset(
        path_list(captures) + path_list(pcap_dir or ()),
        out,
        metering,
        resources,
        choose=choose,
        attempted=labelling.attempted,
        scheduler=scheduler,
        resume=resume,
        force=force,
    )
    return with_tables(manifest)
