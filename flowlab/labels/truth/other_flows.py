"""Another tool's labelled flows as rows of truth."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base import arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.values import parse_name
from flowlab.labels.traffic import SourceReader
from flowlab.labels.truth import argus
from flowlab.labels.truth.exact import END_COLUMNS, KEY_COLUMNS, TupleTable
from flowlab.labels.truth.join import Tuples
from flowlab.labels.truth.rows import RowCollector
from flowlab.schema.protocols import WITH_PORTS

# IoT-23's `label` says only "Malicious". Its class is in one of these, which are empty for benign rows.
_FINER_LABELS = ("detailed_label", "det_label")
_COLUMNS = {*KEY_COLUMNS, *END_COLUMNS, *_FINER_LABELS, argus.NAME_COLUMN, "label", "family", "attempted"}


def read_flows(path: Path, timezone: str | None, read_source: SourceReader) -> TupleTable:
    rows, total, resolution, has_names = RowCollector(path), 0, 1, False
    for table, numbers, its_resolution in read_source(path, timezone, _COLUMNS):
        if missing := sorted({*KEY_COLUMNS, "label"} - {*table.column_names}):
            raise FlowlabError(
                f"{path} has no column {', '.join(missing)}, so it cannot be the truth for flows."
            )
        flows = Flows(table, its_resolution)
        total, resolution = total + len(flows), max(resolution, its_resolution)
        if len(usable := np.flatnonzero(_is_whole(flows))):
            has_names |= argus.protocols(flows).known is not flows.numbers("protocol").known
            _add(rows, Flows(table.take(usable), its_resolution), numbers[usable], path)
    if total > len(rows):
        log.warning(f"{total - len(rows):,} rows of {path.name} lack a 5-tuple or a time, and label nothing.")
    table = replace(rows.table(), by_overlap=True, resolution_ns=resolution, has_argus_names=has_names)
    if not any(kind.label for kind in table.kinds):
        raise FlowlabError(f"No row of {path} has a label, so it cannot be the truth for flows.")
    return table


def _is_whole(flows: Flows) -> Array:
    def known(mask: Array | None) -> Array:
        return np.ones(len(flows), np.bool_) if mask is None else mask

    protocols = argus.protocols(flows)
    has_ports = known(flows.numbers("src_port").known) & known(flows.numbers("dst_port").known)
    others = (protocols, flows.numbers("start_time"), flows.addresses("src_ip"), flows.addresses("dst_ip"))
    masks = [has_ports | ~np.isin(protocols.values, WITH_PORTS), *(known(each.known) for each in others)]
    return np.asarray(np.logical_and.reduce(masks))


def _add(rows: RowCollector, flows: Flows, numbers: Array, path: Path) -> None:
    src, dst = (flows.addresses(name).packed for name in ("src_ip", "dst_ip"))
    src_port, dst_port = (flows.numbers(name).values for name in ("src_port", "dst_port"))
    tuples = Tuples.of(src, dst, src_port, dst_port, argus.protocols(flows).values)
    try:
        labels, label_codes = _texts(flows, "label")
        finer, finer_codes = _texts(flows, next((name for name in _FINER_LABELS if name in flows), ""))
        families = _texts(flows, "family")
    except ValueError as error:
        raise FlowlabError(f"{path}: {error}") from error
    is_finer = np.array([text not in (None, "-") for text in finer])[finer_codes]
    classes = [*labels, *finer], np.where(is_finer, len(labels) + finer_codes, label_codes)
    attempts, attempt_codes = _texts(flows, "attempted")
    attempted = ["unspecified" if text == "true" else None for text in attempts], attempt_codes
    times = flows.numbers("start_time").values, flows.end_times + flows.blur_ns
    rows.add(tuples, times, rows.kinds_of(numbers, classes, families, attempted), numbers)


def _texts(flows: Flows, column: str) -> tuple[list[str | None], Array]:
    """The distinct values, and each row's code. An absent column is null."""
    if column not in flows:
        return [None], np.zeros(len(flows), np.int32)
    coded = flows.array(column).cast(pa.string()).fill_null("").dictionary_encode()
    texts = [parse_name(text) or None for text in coded.dictionary.to_pylist()]
    return texts, arrow_views.values(coded.indices)
