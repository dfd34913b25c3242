"""`flowlab.explain`: why a flow has its label."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Without, takes_options
from flowlab.commands.opening import open_with_pack
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.explain import Explanation, explain_flow
from flowlab.labels.options import RuleOptions
from flowlab.sources.flow_source import Batch, FlowSource, Sources
from flowlab.tables.options import ReadOptions

_SHOWN = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time", "label", "attempted", "rule")
_IDS = ("flow_id", "uid", "cic_flow_id", "lycos_flow_id")
_NAMED_PLACES = 3


class _Hit(NamedTuple):
    place: str  # FILE:ROW
    flow: Flows


@takes_options
def explain(
    source: Sources,
    flow_id: int | str,
    *,
    labelling: Annotated[RuleOptions, Without("attempted")],
    options: ReadOptions,
) -> Explanation:
    """The rule that decides a flow, and the condition on which each near miss failed.

    In another tool's files, `flow_id` is a row number, "FILE:ROW", or that tool's own id. Without `rules`,
    a dataset is explained by the pack that labelled it, and anything else by the shipped pack that fits.
    """
    opened, (pack, origin) = open_with_pack(source, labelling, options)
    if origin == "several":
        raise FlowlabError(
            f"{opened.name} joins several origins, each with its own rules. Name the flow's with --rules; "
            "their copies are in its folder rules/."
        )
    if pack is None:
        raise FlowlabError(
            f"{opened.name} has no pack of its own, and no shipped one fits. Name one with --rules."
        )
    hits: list[_Hit] = []
    count = 0
    for batch in opened.batches({*_IDS, *_SHOWN, *pack.columns}, "Looking for the flow"):
        rows = _rows_named(opened, batch, str(flow_id).strip())
        hits += _hits(opened, batch, rows[: _NAMED_PLACES - len(hits)])
        count += len(rows)
        if hits and opened.manifest and str(flow_id).isdecimal():  # a dataset's numbers are unique
            break
    if not hits:
        raise FlowlabError(
            f"{opened.name} has no flow {flow_id}. Give a flow_id, or the row number in another tool's file."
        )
    if count > 1:
        places = " or ".join(hit.place for hit in hits)
        raise FlowlabError(f"{count:,} flows of {opened.name} are {flow_id}. Name one, as in {places}.")
    return explain_flow(pack, hits[0].flow)


def _hits(source: FlowSource, batch: Batch, rows: Array) -> Iterator[_Hit]:
    for row in rows:
        place = f"{Path(source.files[batch.file]).name}:{batch.rows[row]}"
        yield _Hit(place, Flows(batch.table.slice(row, 1), batch.resolution_ns))


def _rows_named(source: FlowSource, batch: Batch, name: str) -> Array:
    file, _, number = name.rpartition(":")
    ids = {column: batch.table[column] for column in _IDS if column in batch.table.column_names}
    if number.isdecimal() and len(number) <= 19 and int(number) < 2**63:
        if not file and "flow_id" in ids and pa.types.is_integer(ids["flow_id"].type):
            numbers, known = Flows(batch.table).numbers("flow_id")
            return np.flatnonzero((numbers == int(number)) & (True if known is None else known))
        is_named = [not file or file in (each, Path(each).name) for each in source.files]
        if any(is_named):
            return np.flatnonzero((batch.rows == int(number)) & is_named[batch.file])
    by_text = (_rows_equal(column, name) for column in ids.values())
    return np.unique(np.concatenate([np.zeros(0, np.intp), *by_text]))


def _rows_equal(column: pa.ChunkedArray, text: str) -> Array:
    return np.flatnonzero(pc.equal(column.cast(pa.string()), text).fill_null(False).to_numpy())
