"""`flowlab.export`: flows as one file for other tools, or as a dataset to publish."""

from typing import TypedDict

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import takes_options
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.dataset.stored import check_spares_inputs
from flowlab.exports.anonymity import Anonymizer, read_key, safe_columns
from flowlab.exports.flat import flat_file
from flowlab.exports.layouts import LAYOUTS
from flowlab.exports.options import Credit
from flowlab.exports.publishing import publish
from flowlab.report.notebook import with_tables
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions
from flowlab.truth.packs import stored_pack

FORMATS = ("csv", *LAYOUTS, "dataset")


class Exported(TypedDict):
    flows: int
    withheld: list[str]  # the columns that `anonymize` left out


@takes_options
def export(
    dataset: Sources,
    *,
    out: StrPath,
    format: str = "csv",
    anonymize: bytes | StrPath | None = None,
    credit: Credit,
    options: ReadOptions,
    force: bool = False,
) -> Exported:
    """Write flows as the file that `out` names, such as x.csv, x.csv.gz or x.parquet; "-" is stdout.

    `format` chooses the columns: "csv" for the source's own, or a layout such as "cicflowmeter". With
    "dataset", `out` is a folder to publish, whose card takes `title` to `date`.
    `anonymize` is a Crypto-PAn key of 32 bytes, or the path of a file that holds one.
    """
    if format not in FORMATS:
        raise FlowlabError(f"--as cannot be {format!r}. {did_you_mean(format, FORMATS)}")
    if credit.given() and format != "dataset":
        raise FlowlabError(f"Only a dataset's card has a place for {credit.given()[0]}. Add --as dataset.")
    source = open_flows(dataset, options, only_copies=True)
    if format != "csv" and (not source.manifest or options.ignore):
        raise FlowlabError(
            f"--as {format} takes one whole dataset, which {source.name} is not. Make one with "
            "'flowlab build' or 'flowlab label', and leave out --ignore-column."
        )
    anonymizer = None if anonymize is None else Anonymizer(read_key(anonymize), _host_names(source))
    key_files = [] if anonymize is None or isinstance(anonymize, bytes) else [anonymize]
    check_spares_inputs(out, [*source.paths, *key_files])

    kept = list(source.column_names)
    if anonymizer and format in ("csv", "dataset"):  # CICFlowMeter's columns are all safe
        kept = safe_columns(source.schema(), from_captures=_is_from_captures(source))
    if format == "dataset":
        with whole_folder(out, "published dataset", force=force) as folder:
            publish(source.datasets[0], folder, credit, anonymizer, kept)
    else:
        with flat_file(out, LAYOUTS.get(format), force=force) as write_flows:
            write_flows(source, kept, anonymizer)
    withheld = [name for name in source.column_names if name not in kept]
    return with_tables(Exported(flows=source.row_count(), withheld=withheld))


def _host_names(source: FlowSource) -> list[str]:
    packs = (stored_pack(each.folder, each.manifest) for each in source.datasets)
    return [name for pack in packs if pack for name in pack.hosts]


def _is_from_captures(source: FlowSource) -> bool:
    return sum("source" not in each.manifest for each in source.datasets) == len(source.members)
