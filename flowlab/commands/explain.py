"""`flowlab.explain`: why a flow has its label."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.dataset.labelled import stored_pack
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.explain import Explanation, explain_flow
from flowlab.labels.language.load import DEFAULT_PACK, require_pack
from flowlab.labels.language.pack import Pack
from flowlab.sources.source import Source, open_source
from flowlab.tables.options import NO_OPTIONS, ReadOptions

_SHOWN = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time", "label", "attempted", "rule")


def explain(
    source: StrPath, flow_id: int | str, *, rules: StrPath | None = None, options: ReadOptions = NO_OPTIONS
) -> Explanation:
    """The rule that decides a flow, and the condition on which each near miss failed.

    In another tool's files, `flow_id` is a row number, "FILE:ROW", or that tool's own id. Without `rules`,
    a dataset is explained by the pack that labelled it, and anything else by the default pack.
    """
    outline = open_source(source, options, columns=()) if rules is None and Path(source).is_dir() else None
    pack = require_pack(rules) if rules is not None else _own_pack(outline)
    ids = ("flow_id", "uid", "cic_flow_id", "lycos_flow_id")
    opened = open_source(source, options, columns={*ids, *_SHOWN, *pack.columns})
    rows = _rows_named(opened, str(flow_id).strip(), [name for name in ids if name in opened.column_names])
    if not len(rows):
        raise FlowlabError(
            f"{source} has no flow {flow_id}. Give a flow_id, or the row number in another tool's file."
        )
    if len(rows) > 1:
        places = (f"{Path(each['file']).name}:{each['row']}" for each in opened.places(rows[:3]).to_pylist())
        raise FlowlabError(
            f"{len(rows):,} flows of {source} are {flow_id}. Name one, as in {' or '.join(places)}."
        )
    row = int(rows[0])
    return explain_flow(pack, Flows(opened.table.slice(row, 1), int(opened.row_resolutions_ns()[row])))


def _own_pack(outline: Source | None) -> Pack:
    own = outline and outline.manifest and stored_pack(Path(outline.files[0]), outline.manifest)
    return own or require_pack(DEFAULT_PACK)


def _rows_named(source: Source, name: str, id_columns: list[str]) -> Array:
    file, _, number = name.rpartition(":")
    is_number = number.isdecimal() and len(number) <= 19 and int(number) < 2**63
    if (
        is_number
        and not file
        and "flow_id" in id_columns
        and pa.types.is_integer(source.table["flow_id"].type)
    ):
        return _rows_equal(source.table["flow_id"], int(number))
    in_file = np.array([not file or file in (each, Path(each).name) for each in source.files])
    if is_number and in_file.any():
        return np.flatnonzero(np.repeat(in_file, source.file_sizes) & (source.row_numbers == int(number)))
    by_text = (_rows_equal(source.table[column].cast(pa.string()), name) for column in id_columns)
    return np.unique(np.concatenate([np.zeros(0, np.intp), *by_text]))


def _rows_equal(column: pa.ChunkedArray, value: int | str) -> Array:
    return np.flatnonzero(pc.equal(column, value).fill_null(False).to_numpy())
