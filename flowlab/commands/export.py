"""`flowlab.export`: flows as one file for other tools, or as a dataset to publish."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from typing import TypedDict

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import takes_options
from flowlab.base.output import whole_file, whole_folder
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.dataset.labelled import stored_pack
from flowlab.dataset.stored import check_spares_inputs
from flowlab.exports.anonymity import Anonymizer, read_key, safe_columns, safe_settings
from flowlab.exports.layout import Convert
from flowlab.exports.layouts import LAYOUTS
from flowlab.exports.publishing import publication_of, publish
from flowlab.report.notebook import with_tables
from flowlab.sources.flow_source import Batch, FlowSource, Sources, open_flows
from flowlab.sources.frames import with_record
from flowlab.tables.options import ReadOptions
from flowlab.tables.write import writer_for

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
    title: str | None = None,
    authors: str | Sequence[str] = (),
    license: str | None = None,
    citation: str | None = None,
    url: str | None = None,
    date: str | None = None,
    options: ReadOptions,
    force: bool = False,
) -> Exported:
    """Write flows as the file that `out` names, such as x.csv, x.csv.gz or x.parquet.

    `format` chooses the columns: "csv" for the source's own, "cicflowmeter" or "cicflowmeter-2022". With
    "dataset", `out` is a folder to publish, whose card takes `title` to `date`.
    `anonymize` is a Crypto-PAn key of 32 bytes, or the path of a file that holds one.
    """
    if format not in FORMATS:
        raise FlowlabError(f"--as cannot be {format!r}. {did_you_mean(format, FORMATS)}")
    credit = publication_of(
        title=title, authors=authors, license=license, citation=citation, url=url, date=date
    )
    if credit and format != "dataset":
        raise FlowlabError(
            f"Only a dataset's card has a place for the {next(iter(credit))}. Add --as dataset."
        )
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
        source.announce(source.datasets[0].manifest["labels"])
    else:
        layout = LAYOUTS.get(format)
        write = writer_for(out, layout.lines if layout else None)
        if layout:
            convert = layout.convert_for(source.datasets[0])
            if layout.notice:
                log.info(layout.notice)
        else:
            convert = _own_columns(source, kept, anonymizer)
        with (
            whole_file(out, force=force) as draft,
            closing(_converted(source, kept, anonymizer, convert)) as tables,
        ):
            write(tables, draft)
    withheld = [name for name in source.column_names if name not in kept]
    return with_tables(Exported(flows=source.row_count(), withheld=withheld))


def _host_names(source: FlowSource) -> list[str]:
    packs = (stored_pack(each.folder, each.manifest) for each in source.datasets)
    return [name for pack in packs if pack for name in pack.hosts]


def _is_from_captures(source: FlowSource) -> bool:
    return sum("source" not in each.manifest for each in source.datasets) == len(source.members)


def _own_columns(source: FlowSource, kept: list[str], anonymizer: Anonymizer | None) -> Convert:
    record = source.meter_record(kept)
    if anonymizer:
        record["settings"] = safe_settings(record["settings"])
    return lambda table, _: with_record(table, record)


def _converted(
    source: FlowSource, columns: list[str], anonymizer: Anonymizer | None, layout: Convert
) -> Generator[pa.Table]:
    def convert(batch: Batch) -> pa.Table:
        return layout(anonymizer.apply(batch.table) if anonymizer else batch.table, batch.offset)

    return in_order(
        (partial(convert, batch) for batch in source.batches(columns, "Exporting")), job_count(None)
    )
