"""`flowlab.export`: a dataset as CSV, for tools that read nothing else."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TypedDict

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.output import whole_file
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.base.progress import progress
from flowlab.dataset.labelled import stored_pack
from flowlab.dataset.manifest import Manifest
from flowlab.dataset.parts import Part
from flowlab.dataset.stored import check_spares_inputs, complete_parts, open_dataset, read_part
from flowlab.exports import anonymity
from flowlab.exports.cicflowmeter import MeterColumns
from flowlab.tables.write import write_csv

FORMATS = ("csv", "cicflowmeter", "cicflowmeter-2022")


class Exported(TypedDict):
    flows: int
    withheld: list[str]  # the columns that `anonymize` left out


def export(
    dataset: StrPath,
    *,
    out: StrPath,
    format: str = "csv",
    anonymize: bytes | StrPath | None = None,
    force: bool = False,
) -> Exported:
    """Write a dataset as one CSV file. `format` is "csv", "cicflowmeter" or "cicflowmeter-2022".

    `anonymize` is a Crypto-PAn key of 32 bytes, or the path of a file that holds one.
    """
    if format not in FORMATS:
        raise FlowlabError(f"--as cannot be {format!r}. {did_you_mean(format, FORMATS)}")
    folder, manifest = open_dataset(dataset)
    anonymizer = None if anonymize is None else _anonymizer(anonymize, folder, manifest)
    check_spares_inputs(
        out, [folder] if anonymize is None or isinstance(anonymize, bytes) else [folder, anonymize]
    )
    parts = complete_parts(folder, manifest)

    with whole_file(out, force=force) as draft:
        layout = (
            None if format == "csv" else MeterColumns(folder, manifest, as_published=format.endswith("2022"))
        )
        withheld = _unsafe_columns(folder, manifest) if anonymizer and not layout else []

        def convert(part: Part, rows_before: int) -> pa.Table:
            table = read_part(folder, part)
            if anonymizer:
                table = anonymizer.apply(table)
            return layout.convert(table, rows_before) if layout else table.drop_columns(withheld)

        write_csv(_converted(parts, convert), draft)
    return Exported(flows=sum(part["rows"] for part in parts), withheld=withheld)


def _anonymizer(key: bytes | StrPath, folder: Path, manifest: Manifest) -> anonymity.Anonymizer:
    pack = stored_pack(folder, manifest)
    return anonymity.Anonymizer(anonymity.read_key(key), pack.hosts if pack else ())


def _unsafe_columns(folder: Path, manifest: Manifest) -> list[str]:
    schema = read_part(folder, manifest["parts"][0]).schema
    safe = anonymity.safe_columns(schema, from_captures="source" not in manifest)
    return [name for name in schema.names if name not in safe]


def _converted(parts: list[Part], convert: Callable[[Part, int], pa.Table]) -> Iterator[pa.Table]:
    starts = [0, *accumulate(part["rows"] for part in parts)]
    tasks = (partial(convert, part, start) for part, start in zip(parts, starts, strict=False))
    with progress("Exporting", starts[-1]) as advance, closing(in_order(tasks, job_count(None))) as tables:
        for table in tables:
            yield table
            advance(len(table))
