"""A CSV of 5-tuples with time bounds and labels: ours, or UNSW-NB15's."""

from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.zones import parse_zone
from flowlab.kernels.compiled import Array
from flowlab.labels.language.times import Time, parse_time
from flowlab.labels.language.values import parse_attempted, parse_name, parse_port
from flowlab.labels.truth import argus
from flowlab.labels.truth.cells import parse_cells, parse_integers, parse_times
from flowlab.labels.truth.exact import Kind, TupleTable
from flowlab.labels.truth.join import Tuples
from flowlab.schema import addresses
from flowlab.schema.classes import folded
from flowlab.schema.protocols import WITH_PORTS, protocol_number
from flowlab.schema.settings import SECOND
from flowlab.tables.delimited import MISSING, BadRow, read_text_table
from flowlab.tables.files import TableFile

MAX_KINDS = 1000

# Our name for each column, then UNSW-NB15's and other usual ones. Case and punctuation do not count.
HEADERS = {
    "src_ip": ("source_ip", "src", "src_addr", "source_address"),
    "src_port": ("source_port", "sport"),
    "dst_ip": ("destination_ip", "dst", "dst_addr", "dest_ip", "destination_address"),
    "dst_port": ("destination_port", "dport", "dsport", "dest_port"),
    "protocol": ("proto",),
    "start_time": ("start", "stime"),
    "end_time": ("last_time", "end", "ltime"),
    "label": ("attack_category", "attack_cat"),
    "family": (),
    "attempted": (),
    "timezone": (),
}
_REQUIRED = tuple(HEADERS)[:7]
_NO_PORT = -1
_UNSW_LABELS = {"Backdoors": "Backdoor"}

Columns = dict[str, pa.ChunkedArray]


def read_ground_truth(path: Path, zone: tzinfo | None) -> TupleTable:
    """`zone` serves times that carry none."""
    text = read_text_table(path)
    columns = _under_our_names(text.columns, path)
    if not len(text.rows):
        raise FlowlabError(f"{path} has a header but no rows, so it would call every flow benign.")
    is_unsw = {"last_time", "attack_category"} <= text.columns.keys()
    try:
        tuples = _tuples(columns, argus.parse_protocol if is_unsw else protocol_number)
        starts, ends = _bounds(columns, _zone(columns, zone))
        kinds, kind_of_row = _kinds(columns, text.rows, _UNSW_LABELS if is_unsw else {})
    except BadRow as bad:
        raise bad.at(TableFile(path), text.rows[bad.index]) from None
    return TupleTable(path, tuples, starts, ends, kinds, kind_of_row, text.rows, has_argus_names=is_unsw)


def _under_our_names(written: Columns, path: Path) -> Columns:
    columns = {}
    for name, others in HEADERS.items():
        spellings = {spelling.replace("_", "") for spelling in (name, *others)}
        found = [header for header in written if header.replace("_", "") in spellings]
        if len(found) > 1:
            raise FlowlabError(f"{path} has both '{found[0]}' and '{found[1]}'. Keep the one that is {name}.")
        if found:
            columns[name] = written[found[0]]
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise FlowlabError(
            f"{path} has no column {', '.join(missing)}. Ground truth needs {', '.join(_REQUIRED)} and label."
        )
    return columns


def _refuse_first(faulty: Array, problem: Callable[[int], str]) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        raise BadRow(row, problem(row))


def _tuples(columns: Columns, protocol_of: Callable[[str], int]) -> Tuples:
    protocols = parse_integers(columns["protocol"], protocol_of)
    ports = [parse_integers(columns[name], _port) for name in ("src_port", "dst_port")]
    _refuse_first(
        (np.minimum(*ports) == _NO_PORT) & np.any([protocols == number for number in WITH_PORTS], axis=0),
        lambda _: "a port is missing. Rows match exactly; for 'any port', write a rule in a pack.",
    )
    return Tuples(_addresses(columns["src_ip"]), _addresses(columns["dst_ip"]), ports[0], ports[1], protocols)


def _addresses(column: pa.ChunkedArray) -> Array:
    packed, valid = addresses.from_text(column)
    if not valid.all():  # unusual white space is rare enough to be left to Python
        texts, codes = parse_cells(column, str)
        distinct, valid = addresses.from_text(pa.array(texts, pa.string()))
        _refuse_first(
            ~valid[codes],
            lambda row: f"{texts[codes[row]]!r} is not an address. Write one address, like 192.168.10.50.",
        )
        return np.take(distinct, codes, axis=0)
    return packed


def _port(text: str) -> int:
    return _NO_PORT if text in MISSING else parse_port(text)


def _zone(columns: Columns, zone: tzinfo | None) -> tzinfo | None:
    if "timezone" not in columns:
        return zone
    zones, codes = parse_cells(columns["timezone"], lambda text: parse_zone(text) if text else None)
    named = next(filter(None, zones), zone)
    _refuse_first(
        np.array([each not in (None, named) for each in zones])[codes],
        lambda _: f"its timezone is not {named}, as above. Use one zone, or end each time with its offset.",
    )
    return named


def _bounds(columns: Columns, zone: tzinfo | None) -> tuple[Array, Array]:
    parse = partial(_bound, zone=zone)
    starts = parse_times(columns["start_time"], parse)[:, 0].copy()
    written_ends, ends = parse_times(columns["end_time"], parse).T.copy()
    if not (starts % SECOND).any() and not (written_ends % SECOND).any():
        ends = np.maximum(ends, written_ends + SECOND - 1)  # whole seconds, even if a writer added ".000"
    _refuse_first(ends < starts, lambda _: "it ends before it starts. Check the dates and the 24-hour clock.")
    return starts, ends


def _bound(text: str, zone: tzinfo | None) -> Time:
    if not text:
        raise ValueError("a time is missing. Give every row a start and an end; a date alone is a whole day.")
    return parse_time(text, zone)


def _kinds(columns: Columns, rows: Array, respelled: dict[str, str]) -> tuple[tuple[Kind, ...], Array]:
    """The distinct (label, family, attempted), in the order that they first appear."""
    parsers: dict[str, Callable[[str], str | None]] = {
        "label": lambda text: respelled.get(text, parse_name(text)) or None,
        "family": lambda text: parse_name(text) or None,
        "attempted": _attempted,
    }
    combined = np.zeros(len(rows), np.int64)
    parsed = []
    for name, parse in parsers.items():
        silent = [None], np.zeros(len(rows), np.intp)
        values, codes = parse_cells(columns[name], parse) if name in columns else silent
        combined = combined * len(values) + codes
        parsed.append((values, codes))
    _, firsts, sorted_kind = np.unique(combined, return_index=True, return_inverse=True)
    if len(firsts) > MAX_KINDS:
        problem = f"the file passes the limit of {MAX_KINDS:,} different labels. Is 'label' the right column?"
        raise BadRow(int(np.sort(firsts)[MAX_KINDS]), problem)
    kinds: dict[tuple[str | None, ...], Kind] = {}
    renumbered = np.empty(len(firsts), np.int16)
    for index in np.argsort(firsts):
        label, family, attempted = (values[codes[firsts[index]]] for values, codes in parsed)
        said = (label and folded(label), family and folded(family), attempted)
        kinds.setdefault(said, Kind(label, family, attempted, int(rows[firsts[index]])))
        renumbered[index] = list(kinds).index(said)
    return tuple(kinds.values()), renumbered[sorted_kind]


def _attempted(text: str) -> str | None:
    """In a table, 0 and 1 are false and true, so categories go by name only."""
    if text.isdecimal() and text not in ("0", "1"):
        raise ValueError(f"attempted is {text!r}. Write true, false or a category such as no-payload.")
    return parse_attempted({"0": "false", "1": "true"}.get(text, text))
