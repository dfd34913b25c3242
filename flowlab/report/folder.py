"""The folder that an audit or a diff writes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.dataset.stored import check_spares_inputs
from flowlab.tables.files import CHANGES
from flowlab.tables.write import write_csv

PAGE = "report.html"


@contextmanager
def report_folder(
    out: StrPath | None, kind: str, sources: Iterable[Path], *, force: bool
) -> Iterator[Path | None]:
    """None when no report is asked for."""
    if out is None:
        yield None
        return
    check_spares_inputs(out, sources)
    with whole_folder(out, kind, force=force) as folder:
        yield folder


def write_data(folder: Path, name: str, summary: dict[str, Any], changes: Iterable[pa.Table]) -> None:
    write_csv(changes, folder / CHANGES)
    (folder / f"{name}.json").write_bytes(json.dumps(summary, indent=2).encode() + b"\n")
