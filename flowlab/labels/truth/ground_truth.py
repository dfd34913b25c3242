"""A CSV of 5-tuples with times and labels: ours, UNSW-NB15's or ToN-IoT's."""

from collections.abc import Callable
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

import numpy as np

from flowlab.base import arrow
from flowlab.base.errors import FlowlabError
from flowlab.base.times import EARLIEST, SECOND
from flowlab.base.zones import parse_zone
from flowlab.kernels.compiled import Array
from flowlab.labels.language.values import parse_attempted, parse_name, parse_port
from flowlab.labels.truth import argus
from flowlab.labels.truth.exact import TupleTable
from flowlab.labels.truth.headers import TUPLE, find_columns
from flowlab.labels.truth.join import Tuples
from flowlab.labels.truth.rows import RowCollector
from flowlab.schema import addresses
from flowlab.schema.protocols import WITH_PORTS, protocol_number
from flowlab.tables.cells import MISSING, BadRow
from flowlab.tables.sheets import Sheet, sheet_batches, sheet_header

REQUIRED = (*TUPLE, "start_time", "end_time")

_NO_PORT = -1
_UNSW_LABELS = {"Backdoors": "Backdoor"}


def read_ground_truth(
    path: Path, zone: tzinfo | None, *, has_ends: bool = True, loosely: bool = True
) -> TupleTable:
    """`zone` serves times that carry none. A row without an end stands for the flow that runs at its time."""
    header = sheet_header(path)
    titles = find_columns(header, path, loosely=loosely)
    if missing := [name for name in REQUIRED[: None if has_ends else -1] if name not in titles]:
        raise FlowlabError(
            f"{path} has no column {', '.join(missing)}. Ground truth needs {', '.join(REQUIRED)} and label."
        )
    titles.setdefault("end_time", titles["start_time"])
    is_unsw = {"last_time", "attack_category"} <= {*header}
    rows, has_whole_seconds = RowCollector(path), True
    for written in sheet_batches(path, set(titles.values())):
        sheet = written._replace(columns={name: written.columns[title] for name, title in titles.items()})
        if not len(sheet.rows):
            continue
        with sheet.naming_rows():
            tuples = read_tuples(sheet, argus.parse_protocol if is_unsw else protocol_number)
            starts, written_ends, ends = _bounds(sheet, zone_of(sheet, zone))
        has_whole_seconds &= not (starts % SECOND).any() and not (written_ends % SECOND).any()
        rows.add(tuples, (starts, ends), _kinds(sheet, rows, _UNSW_LABELS if is_unsw else {}), sheet.rows)
    if not len(rows):
        raise FlowlabError(f"{path} has a header but no rows, so it would call every flow benign.")
    table = replace(rows.table(), has_argus_names=is_unsw, by_overlap=not has_ends)
    if has_whole_seconds:  # even if a writer added ".000"
        table = replace(table, ends=table.ends // SECOND * SECOND + (SECOND - 1), resolution_ns=SECOND)
    return table


def read_tuples(sheet: Sheet, protocol_of: Callable[[str], int]) -> Tuples:
    """From columns under our names. Raises BadRow."""
    protocols = _integers(sheet, "protocol", protocol_of)
    src_port, dst_port = (_integers(sheet, name, _port) for name in ("src_port", "dst_port"))
    _refuse_first(
        (np.minimum(src_port, dst_port) == _NO_PORT) & np.any([protocols == n for n in WITH_PORTS], axis=0),
        lambda _: "a port is missing. Rows match exactly; for 'any port', write a rule in a pack.",
    )
    return Tuples.of(_addresses(sheet, "src_ip"), _addresses(sheet, "dst_ip"), src_port, dst_port, protocols)


def zone_of(sheet: Sheet, zone: tzinfo | None) -> tzinfo | None:
    """That of the column `timezone`, if there is one. Raises BadRow."""
    if "timezone" not in sheet.columns:
        return zone
    zones, codes = sheet.parsed("timezone", lambda text: parse_zone(text) if text else None)
    named = next(filter(None, zones), zone)
    _refuse_first(
        np.array([each not in (None, named) for each in zones])[codes],
        lambda _: f"its timezone is not {named}, as above. Use one zone, or end each time with its offset.",
    )
    return named


def attempted_cell(text: str) -> str | None:
    """In a table, 0 and 1 are false and true, so categories go by name only."""
    if text.isdecimal() and text not in ("0", "1"):
        raise ValueError(f"attempted is {text!r}. Write true, false or a category such as no-payload.")
    return parse_attempted({"0": "false", "1": "true"}.get(text, text))


def _refuse_first(faulty: Array, problem: Callable[[int], str]) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        raise BadRow(row, problem(row))


def _integers(sheet: Sheet, name: str, parse: Callable[[str], int]) -> Array:
    values, codes = sheet.parsed(name, parse)
    return np.asarray(np.array(values, np.int64)[codes])


def _addresses(sheet: Sheet, name: str) -> Array:
    packed, valid = addresses.from_text(sheet.columns[name])
    if not valid.all():  # unusual white space is rare enough to be left to Python
        texts, codes = sheet.parsed(name, str)
        distinct, valid = addresses.from_text(arrow.from_codes(np.arange(len(texts)), texts).dictionary)
        _refuse_first(
            ~valid[codes],
            lambda row: f"{texts[codes[row]]!r} is not an address. Write one address, like 192.168.10.50.",
        )
        return np.take(distinct, codes, axis=0)
    return packed


def _port(text: str) -> int:
    return _NO_PORT if text in MISSING else parse_port(text)


def _bounds(sheet: Sheet, zone: tzinfo | None) -> tuple[Array, Array, Array]:
    """The starts, the ends as written, and the last instants of those."""
    starts = sheet.times("start_time", zone)[:, 0]
    written_ends, ends = sheet.times("end_time", zone).T
    _refuse_first(
        (starts == EARLIEST) | (written_ends == EARLIEST),
        lambda _: "a time is missing. Give every row a start and an end; a date alone is a whole day.",
    )
    _refuse_first(ends < starts, lambda _: "it ends before it starts. Check the dates and the 24-hour clock.")
    return starts, written_ends, ends


def _kinds(sheet: Sheet, rows: RowCollector, respelled: dict[str, str]) -> Array:
    parsers: dict[str, Callable[[str], str | None]] = {
        "label": lambda text: respelled.get(text, parse_name(text)) or None,
        "family": lambda text: parse_name(text) or None,
        "attempted": attempted_cell,
    }
    silent = [None], np.zeros(len(sheet.rows), np.intp)
    fields = (
        sheet.parsed(name, parse) if name in sheet.columns else silent for name, parse in parsers.items()
    )
    return rows.kinds_of(sheet.rows, *fields)
