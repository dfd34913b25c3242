"""Rows of truth, from a list that people keep or from another tool's flows, become one kind of table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow, arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import EARLIEST, SECOND, parse_zone
from flowlab.base.wording import counted
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.values import parse_attempted, parse_name, parse_port
from flowlab.labels.rows.index import Tuples
from flowlab.labels.rows.table import (
    ARGUS_PROTOCOLS,
    END_COLUMNS,
    KEY_COLUMNS,
    PROTOCOL_NAME,
    RowLabel,
    TupleTable,
    five_tuples,
    named_protocols,
)
from flowlab.schema import addresses
from flowlab.schema.classes import folded
from flowlab.schema.protocols import WITH_PORTS, protocol_number
from flowlab.tables.cells import MISSING
from flowlab.tables.formats import UNSW_NB15_RAW, ZEEK
from flowlab.tables.options import ReadOptions
from flowlab.tables.sheets import Sheet, sheet_batches, sheet_header
from flowlab.truth.headers import TUPLE, find_columns, remark_in

MAX_KINDS = 1000

Coded = tuple[Sequence[Any], Array]  # a column's distinct values, and each row's place among them

_NO_PORT = -1
# IoT-23's `label` says only "Malicious". Its class is in one of these, which are empty for benign rows.
_FINER_LABELS = ZEEK.labels.split()
_OF_FLOWS = {*KEY_COLUMNS, *END_COLUMNS, *_FINER_LABELS, PROTOCOL_NAME, "label", "family", "attempted"}


class RowBatch(NamedTuple):
    tuples: Tuples
    starts: Array
    ends: Array
    numbers: Array  # in the file
    said: Sequence[Coded]  # the first fields of a `RowLabel`


def table_of(path: Path, batches: Iterable[RowBatch]) -> TupleTable:
    """Its columns grow in place, since joining a list of batches would need the memory twice."""
    types = (np.uint16, np.uint16, np.uint16, np.uint32, np.int64, np.int64, np.int16, np.uint32)
    columns: list[Array] = [np.empty((0, 2), np.uint64) for _ in range(2)]
    columns += [np.empty(0, dtype) for dtype in types]
    kinds: dict[RowLabel, tuple[int, RowLabel]] = {}
    for batch in batches:
        count, its_kinds = len(columns[0]), _kinds_of(batch, kinds, path)
        added = (*batch.tuples, batch.starts, batch.ends, its_kinds, batch.numbers)
        for column, values in zip(columns, added, strict=True):
            column.resize((count + len(its_kinds), *column.shape[1:]), refcheck=False)
            column[count:] = values
    if not kinds:
        raise FlowlabError(f"{path} has no rows that name a connection, so it labels nothing.")
    *tuples, starts, ends, kind_of_row, numbers = columns
    labels = tuple(label for _, label in kinds.values())
    return TupleTable(path, Tuples._make(tuples), starts, ends, labels, kind_of_row, numbers)


def _kinds_of(batch: RowBatch, kinds: dict[RowLabel, tuple[int, RowLabel]], path: Path) -> Array:
    """Adds to `kinds`, which holds the number and the first spelling of each thing that rows say."""
    combined = np.zeros(len(batch.numbers), np.int64)
    for values, codes in batch.said:
        combined = combined * len(values) + codes
    _, firsts, places = np.unique(combined, return_index=True, return_inverse=True)
    numbers = np.empty(len(firsts), np.int16)
    for place in np.argsort(firsts):
        said = RowLabel(*(values[codes[firsts[place]]] for values, codes in batch.said))
        key = said._replace(label=said.label and folded(said.label), family=folded(said.family or ""))
        row = int(batch.numbers[firsts[place]])
        numbers[place] = kinds.setdefault(key, (len(kinds), said._replace(first_row=row)))[0]
        if len(kinds) > MAX_KINDS:
            raise FlowlabError(
                f"{path}, row {row}: the file passes the limit of {MAX_KINDS:,} different labels. "
                "If another column has the classes, give --column label=NAME."
            )
    return np.asarray(numbers[places])


def read_connections(
    path: Path, options: ReadOptions, *, has_ends: bool = True, has_label: bool = True
) -> TupleTable:
    """A list of 5-tuples with times. A row without an end stands for the flow that runs at its time."""
    header = sheet_header(path)
    titles = find_columns(header, path, options)
    if "date" in titles:
        titles.setdefault("start_time", titles["date"])
    required = (*TUPLE, "start_time", "end_time") if has_ends else (*TUPLE, "start_time")
    if missing := [name for name in required if name not in titles]:
        raise FlowlabError(
            f"{path} has no column {', '.join(missing)}. A list of connections needs {', '.join(required)} "
            "and label."
        )
    titles.setdefault("end_time", titles["start_time"])
    if not has_label:
        titles.pop("label", None)
    is_unsw = {"last_time", "attack_category"} <= {*header}
    has_fractions = False

    def batches() -> Iterator[RowBatch]:
        nonlocal has_fractions
        for written in sheet_batches(path, set(titles.values())):
            sheet = written._replace(columns={name: written.columns[title] for name, title in titles.items()})
            if len(sheet.rows):
                tuples = read_tuples(sheet, _unsw_protocol if is_unsw else protocol_number)
                starts, written_ends, ends = _bounds(sheet, with_own_zone(written, titles, options))
                has_fractions |= bool((starts % SECOND).any() or (written_ends % SECOND).any())
                said = _said(sheet, UNSW_NB15_RAW.spellings if is_unsw else {})
                yield RowBatch(tuples, starts, ends, sheet.rows, said)

    table = replace(table_of(path, batches()), has_argus_names=is_unsw, by_overlap=not has_ends)
    if has_fractions:
        return table
    # Whole seconds, even if a writer added ".000".
    return replace(table, ends=table.ends // SECOND * SECOND + (SECOND - 1), resolution_ns=SECOND)


def read_flows(path: Path, options: ReadOptions) -> TupleTable:
    """Any labelled SOURCE."""
    from flowlab.sources.flow_source import open_flows  # slow to import, and most builds have no use for it

    source = open_flows(path, options)
    if missing := sorted({*KEY_COLUMNS, "label"} - {*source.column_names}):
        raise FlowlabError(
            f"{path} has no column {', '.join(missing)}, so it cannot be the truth for flows. "
            f"If it goes by another name, give --column {missing[0]}=NAME."
        )
    total, resolution, has_names = 0, 1, False

    def batches() -> Iterator[RowBatch]:
        nonlocal total, resolution, has_names
        for batch in source.batches(_OF_FLOWS, "Reading the truth"):
            flows = Flows(batch.table, batch.resolution_ns)
            total, resolution = total + len(flows), max(resolution, batch.resolution_ns)
            if len(usable := np.flatnonzero(_is_whole(flows))):
                has_names |= named_protocols(flows).known is not flows.numbers("protocol").known
                flows = Flows(batch.table.take(usable), batch.resolution_ns)
                times = flows.numbers("start_time").values, flows.end_times + flows.blur_ns
                tuples = five_tuples(flows, named_protocols(flows))
                yield RowBatch(tuples, *times, batch.rows[usable], _said_of_flows(flows, path))

    table = table_of(path, batches())
    if lacking := total - len(table):
        log.warning(
            f"{counted(lacking, 'row')} of {path.name} without a 5-tuple or a time can label nothing."
        )
    if not any(kind.label for kind in table.kinds):
        raise FlowlabError(f"No row of {path} has a label, so it cannot be the truth for flows.")
    return replace(table, by_overlap=True, resolution_ns=resolution, has_argus_names=has_names)


def read_tuples(sheet: Sheet, protocol_of: Callable[[str], int] = protocol_number) -> Tuples:
    """From columns under our names."""
    protocols = integers(sheet, "protocol", protocol_of)
    src_port, dst_port = (integers(sheet, name, _port) for name in ("src_port", "dst_port"))
    lacks_port = (np.minimum(src_port, dst_port) == _NO_PORT) & np.isin(protocols, WITH_PORTS)
    sheet.refuse(lacks_port, "a port is missing. Rows match exactly; for 'any port', write a rule in a pack.")
    return Tuples.of(_addresses(sheet, "src_ip"), _addresses(sheet, "dst_ip"), src_port, dst_port, protocols)


def integers(sheet: Sheet, name: str, parse: Callable[[str], int]) -> Array:
    values, codes = sheet.parsed(name, parse)
    return np.asarray(np.array(values, np.int64)[codes])


def with_own_zone(sheet: Sheet, titles: dict[str, str], options: ReadOptions) -> ReadOptions:
    """The zone in the column `timezone` comes first, and then that of a title such as "Start (UTC)"."""
    if remark_in(titles.get("start_time", "")) in ("utc", "gmt"):
        options = replace(options, timezone="UTC")
    if "timezone" not in titles:
        return options
    zones, codes = sheet.parsed(titles["timezone"], lambda text: (parse_zone(text), text) if text else None)
    zone, name = next(filter(None, zones), (None, options.timezone))
    differs = np.array([each is not None and each[0] != zone for each in zones])[codes]
    cure = "Use one zone, or end each time with its offset."
    sheet.refuse(differs, f"its timezone is not {name}, as above. {cure}")
    return replace(options, timezone=name)


def attempted_cell(text: str) -> str | None:
    """In a table, 0 and 1 are false and true, so categories go by name only."""
    if text.isdecimal() and text not in ("0", "1"):
        raise ValueError(f"attempted is {text!r}. Write true, false or a category such as no-payload.")
    return parse_attempted({"0": "false", "1": "true"}.get(text, text))


def _addresses(sheet: Sheet, name: str) -> Array:
    packed, valid = addresses.from_text(sheet.columns[name])
    if valid.all():
        return packed
    texts, codes = sheet.parsed(name, str)  # unusual white space is rare enough to be left to Python
    distinct, valid = addresses.from_text(arrow.from_codes(np.arange(len(texts)), texts).dictionary)
    problem = f"{texts[valid.argmin()]!r} is not an address. Write one address, like 192.168.10.50."
    sheet.refuse(~valid[codes], problem)
    return np.take(distinct, codes, axis=0)


def _port(text: str) -> int:
    return _NO_PORT if text in MISSING else parse_port(text)


def _unsw_protocol(text: str) -> int:
    return ARGUS_PROTOCOLS[text.lower()] if text.lower() in ARGUS_PROTOCOLS else protocol_number(text)


def _bounds(sheet: Sheet, options: ReadOptions) -> tuple[Array, Array, Array]:
    """The starts, the ends as written, and the last instants of those."""
    starts = sheet.times("start_time", options)[:, 0]
    written_ends, ends = sheet.times("end_time", options).T
    is_untimed = (starts == EARLIEST) | (written_ends == EARLIEST)
    cure = "Give every row a start and an end; a date alone is a whole day."
    sheet.refuse(is_untimed, f"a time is missing. {cure}")
    sheet.refuse(ends < starts, "it ends before it starts. Check the dates and the 24-hour clock.")
    return starts, written_ends, ends


def _said(sheet: Sheet, respelled: Mapping[str, str]) -> list[Coded]:
    parsers: dict[str, Callable[[str], str | None]] = {
        "label": lambda text: respelled.get(text, parse_name(text)) or None,
        "family": lambda text: parse_name(text) or None,
        "attempted": attempted_cell,
    }
    silent = [None], np.zeros(len(sheet.rows), np.intp)
    return [sheet.parsed(name, parse) if name in sheet.columns else silent for name, parse in parsers.items()]


def _is_whole(flows: Flows) -> Array:
    def known(mask: Array | None) -> Array:
        return np.ones(len(flows), np.bool_) if mask is None else mask

    protocols = named_protocols(flows)
    has_ports = known(flows.numbers("src_port").known) & known(flows.numbers("dst_port").known)
    others = (protocols, flows.numbers("start_time"), flows.addresses("src_ip"), flows.addresses("dst_ip"))
    masks = [has_ports | ~np.isin(protocols.values, WITH_PORTS), *(known(each.known) for each in others)]
    return np.asarray(np.logical_and.reduce(masks))


def _said_of_flows(flows: Flows, path: Path) -> list[Coded]:
    def texts(column: str) -> Coded:
        if column not in flows:
            return [None], np.zeros(len(flows), np.int32)
        coded = flows.array(column).cast(pa.string()).fill_null("").dictionary_encode()
        try:
            names = [parse_name(text) or None for text in coded.dictionary.to_pylist()]
        except ValueError as error:
            raise FlowlabError(f"{path}: {error}") from error
        return names, arrow_views.values(coded.indices)

    labels, label_codes = texts("label")
    finer, finer_codes = texts(next((name for name in _FINER_LABELS if name in flows), ""))
    is_finer = np.array([text not in (None, "-") for text in finer])[finer_codes]
    classes = [*labels, *finer], np.where(is_finer, len(labels) + finer_codes, label_codes)
    attempts, attempt_codes = texts("attempted")
    attempted = ["unspecified" if text == "true" else None for text in attempts], attempt_codes
    return [classes, texts("family"), attempted]
