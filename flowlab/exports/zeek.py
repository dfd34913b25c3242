"""Our flows as Zeek's conn.log."""

import re
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow, arrow_views
from flowlab.base.times import EPOCH
from flowlab.exports.layout import Cells, Convert, Layout, class_names, endpoints, numbers, table_of
from flowlab.meter.options import FlowOptions
from flowlab.sources.opened import Dataset
from flowlab.tables.write import FORMULA_START

_TYPES = {"ts": "time", "id.orig_h": "addr", "id.orig_p": "port", "id.resp_h": "addr", "id.resp_p": "port"}
_TYPES |= {"proto": "enum", "duration": "interval", "tunnel_parents": "set[string]"}
_TYPES |= {"local_orig": "bool", "local_resp": "bool"}  # the others are `count` or `string`
_TRANSPORTS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}
_PROTOS = arrow.from_strings([_TRANSPORTS.get(number, "unknown_transport") for number in range(256)])
_PREAMBLE = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n"
_NOTHING, _UNSET, _TAB, _NEWLINE, _UID_PREFIX = arrow.from_strings(["", "-", "\t", "\n", "C"])


def _converter(dataset: Dataset, _zone: str | None) -> Convert:
    # A corpus and an anonymized dataset have labels and no pack.
    is_labelled = bool(dataset.manifest["rules"] or dataset.manifest["labels"])
    return lambda table, _rows_before: table_of(_cells(table, is_labelled))


def _cells(table: pa.Table, is_labelled: bool) -> Cells:
    """What needs Zeek's analysers, or its list of local networks, is null."""
    unset, has_lasted = pa.nulls(len(table), pa.string()), numbers(table, "conn_duration") > 0
    yield "ts", numbers(table, "start_time") // 1000 / 1e6
    yield "uid", pc.binary_join_element_wise(_UID_PREFIX, table["flow_id"].cast(pa.string()), _NOTHING)
    ends = ("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
    yield from endpoints(table, "orig_direction", _TRANSPORTS, ends)
    yield "proto", _PROTOS.take(table["protocol"])
    yield "service", unset
    for name in ("conn_duration", "orig_bytes", "resp_bytes"):
        yield name.removeprefix("conn_"), arrow.from_numpy(numbers(table, name), valid=has_lasted)
    yield "conn_state", table["conn_state"]
    yield "local_orig", unset
    yield "local_resp", unset
    for name in ("missed_bytes", "history", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"):
        yield name, table[name]
    yield "tunnel_parents", unset
    yield "ip_proto", table["protocol"]
    if is_labelled:
        yield "label", class_names(table)


def _lines(table: pa.Table, is_first: bool) -> bytes:
    cells = [_text(table[name].combine_chunks(), name).fill_null(_UNSET) for name in table.column_names]
    cells[-1] = pc.binary_join_element_wise(cells[-1], _NEWLINE, _NOTHING)
    bounds, text = arrow_views.text(pc.binary_join_element_wise(*cells, _TAB))
    return b"".join([_header(table).encode() if is_first else b"", text[: bounds[-1]].data])


def _header(table: pa.Table) -> str:
    """Scripts count on its eight lines. It opens at the first row's time, so that two exports are alike."""
    opened = EPOCH + timedelta(seconds=numbers(table, "ts")[0] if len(table) else 0)
    types = [_TYPES.get(each.name, "count" if each.type == pa.int64() else "string") for each in table.schema]
    lines = ["#open", f"{opened:%Y-%m-%d-%H-%M-%S}"], ["#fields", *table.column_names], ["#types", *types]
    return _PREAMBLE + "".join("\t".join(line) + "\n" for line in lines)


def _text(column: pa.Array, name: str) -> pa.Array:
    if name == "label":
        coded = column.dictionary_encode()
        return arrow.from_strings([*map(_escaped, coded.dictionary.to_pylist())]).take(coded.indices)
    if name in ("ts", "duration"):  # with six decimals, and never an exponent
        microseconds = (arrow_views.values(column) * 1e6).round().astype("i8")
        digits = arrow.from_numpy(microseconds, valid=arrow_views.present(column)).cast(pa.string())
        return pc.binary_replace_slice(pc.ascii_lpad(digits, 7, "0"), -6, -6, ".")
    return column.cast(pa.string())


def _escaped(text: str) -> str:
    """Zeek's escape, for what would end a field, read as unset, or start a spreadsheet's formula."""
    special = rf"^(?={FORMULA_START}|\(empty\)$).|[\\\x00-\x1f]"
    return re.sub(special, lambda found: "".join(f"\\x{byte:02x}" for byte in found[0].encode()), text)


# Zeek never cuts a connection that is alive, and gives up a silent TCP connection after five minutes.
_METERING = FlowOptions(idle_timeout=300, active_timeout=0, keep_duplicates=True)
LAYOUTS = (Layout("zeek", _converter, "zeek", _METERING, lines=_lines),)
