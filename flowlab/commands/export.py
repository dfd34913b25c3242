"""`flowlab.export`: flows as one file for other tools, or as a dataset to publish."""

import os
from collections.abc import Iterable
from typing import NotRequired, TypedDict

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import Resources, takes_options
from flowlab.base.parallel import at_most, job_count
from flowlab.base.paths import StrPath
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.dataset.entries import Manifest
from flowlab.dataset.stored import check_spares_inputs
from flowlab.exports import cicflowmeter, cicflowmeter_4, netflow, zeek
from flowlab.exports.anonymity import Anonymizer, read_key, safe_columns
from flowlab.exports.flat import flat_file
from flowlab.exports.options import Credit
from flowlab.exports.publishing import published
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.report.notebook import with_tables
from flowlab.sources.captures import MeasuredCaptures
from flowlab.sources.flow_source import FlowSource, listed
from flowlab.sources.frames import Frame
from flowlab.tables.options import ReadOptions
from flowlab.truth.packs import stored_pack

LAYOUTS = {each.name: each for tool in (cicflowmeter, cicflowmeter_4, zeek, netflow) for each in tool.LAYOUTS}
FORMATS = ("csv", *LAYOUTS, "dataset")


class Exported(TypedDict):
    flows: int
    withheld: list[str]  # the columns that `anonymize` left out
    built: NotRequired[Manifest]  # of captures, with the account of their packets


@takes_options
def export(
    dataset: StrPath | Frame | Iterable[StrPath | Frame],
    *,
    out: StrPath,
    format: str = "csv",
    anonymize: bytes | StrPath | None = None,
    credit: Credit,
    labelling: RuleOptions,
    metering: FlowOptions,
    options: ReadOptions,
    resources: Resources,
    force: bool = False,
) -> Exported:
    """Write captures or flows as the file that `out` names, such as x.csv or x.parquet; "-" is stdout.

    `format` chooses the columns: "csv" for the source's own, or a layout such as "cicflowmeter". With
    "dataset", `out` is a folder to publish, whose card takes `title` to `date`. Captures are measured and
    labelled as by `build`. `anonymize` is a Crypto-PAn key of 32 bytes, or the path of a file that holds one.
    """
    if format not in FORMATS:
        raise FlowlabError(f"--as cannot be {format!r}. {did_you_mean(format, FORMATS)}")
    if credit.given() and format != "dataset":
        raise FlowlabError(f"Only a dataset's card has a place for {credit.given()[0]}. Add --as dataset.")
    if format != "csv" and options.ignore:
        raise FlowlabError(f"--as {format} has fixed columns. Leave out --ignore-column.")
    layout, key = LAYOUTS.get(format), None if anonymize is None else read_key(anonymize)
    given = listed(dataset)
    inputs = [each for each in (*given, anonymize) if isinstance(each, str | os.PathLike)]
    check_spares_inputs(out, [*inputs, *labelling.paths()])

    if format == "dataset":
        output = published(out, credit, force=force)
    else:
        output = flat_file(out, layout, options.timezone or "UTC", force=force)
    with at_most(job_count(resources.jobs)), output as write:
        for_layout = layout.metering_with(metering) if layout else metering
        source = open_source(given, options, labelling, for_layout, resources=resources, only_copies=True)
        check_needs_captures(source, labelling, metering)
        if format != "csv" and not source.manifest:
            cure = "Give its captures" if layout else "Make one with 'flowlab combine'"
            raise FlowlabError(
                f"--as {format} takes captures or one dataset, which {source.name} is not. {cure}."
            )
        anonymizer = None if key is None else Anonymizer(key, _host_names(source))
        kept = list(source.column_names)
        if anonymizer and not layout:  # a layout has no column that tells of a host, beside its addresses
            kept = safe_columns(source.schema(), from_captures=_is_from_captures(source))
        write(source, kept, anonymizer)

    withheld = [name for name in source.column_names if name not in kept]
    exported = Exported(flows=source.row_count(), withheld=withheld)
    for member in source.members:
        if isinstance(member, MeasuredCaptures):
            exported["built"] = member.manifest
    return with_tables(exported)


def _host_names(source: FlowSource) -> list[str]:
    packs = (stored_pack(each.folder, each.manifest) for each in source.datasets)
    return [name for pack in packs if pack for name in pack.hosts]


def _is_from_captures(source: FlowSource) -> bool:
    return sum("source" not in each.manifest for each in source.datasets) == len(source.members)
