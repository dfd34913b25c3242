"""Our flows as Zeek's conn.log."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.exports.layout import Convert, Layout, class_names
from flowlab.meter.options import FlowOptions
from flowlab.sources.opened import Dataset
from flowlab.tables.write import FORMULA_START

_TYPES = {
    "ts": "time",
    "uid": "string",
    "id.orig_h": "addr",
    "id.orig_p": "port",
    "id.resp_h": "addr",
    "id.resp_p": "port",
    "proto": "enum",
    "service": "string",
    "duration": "interval",
    "orig_bytes": "count",
    "resp_bytes": "count",
    "conn_state": "string",
    "local_orig": "bool",
    "local_resp": "bool",
    "missed_bytes": "count",
    "history": "string",
    "orig_pkts": "count",
    "orig_ip_bytes": "count",
    "resp_pkts": "count",
    "resp_ip_bytes": "count",
    "tunnel_parents": "set[string]",
    "ip_proto": "count",
    "label": "string",
}
_TRANSPORTS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}
_PROTOS = [_TRANSPORTS.get(number, "unknown_transport") for number in range(256)]
_PREAMBLE = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n"


def _converter(dataset: Dataset) -> Convert:
    return partial(_convert, is_labelled=bool(dataset.manifest["rules"]))


def _convert(table: pa.Table, _rows_before: int, *, is_labelled: bool) -> pa.Table:
    """What needs Zeek's analysers, or its list of local networks, is null."""
    is_turned, protocols = pc.equal(table["orig_direction"], 1), table["protocol"]
    has_ports = pc.is_in(protocols, pa.array(_TRANSPORTS))
    has_lasted = pc.greater(table["conn_duration"], 0)
    cells = {name: table[name] for name in _TYPES if name in table.column_names}
    for end, ours, other in (("orig", "src", "dst"), ("resp", "dst", "src")):
        cells[f"id.{end}_h"] = pc.if_else(is_turned, table[f"{other}_ip"], table[f"{ours}_ip"])
        ports = pc.if_else(is_turned, table[f"{other}_port"], table[f"{ours}_port"])
        cells[f"id.{end}_p"] = pc.if_else(has_ports, ports, 0)
        cells[f"{end}_bytes"] = pc.if_else(has_lasted, table[f"{end}_bytes"], None)
    cells |= {
        "ts": table["start_time"].cast(pa.int64()).to_numpy() // 1000 / 1e6,
        "uid": pc.binary_join_element_wise("C", table["flow_id"].cast(pa.string()), ""),
        "proto": pa.array(_PROTOS).take(protocols),
        "duration": pc.if_else(has_lasted, table["conn_duration"], None),
        "ip_proto": protocols,
    }
    columns = {name: cells.get(name, pa.nulls(len(table), pa.string())) for name in _TYPES if name != "label"}
    if is_labelled:
        columns["label"] = pc.if_else(table["label"].is_valid(), class_names(table, ""), None)
    return pa.table(columns)


def _lines(table: pa.Table, is_first: bool) -> bytes:
    """Zeek's `#open` and `#close` are left out: they would make two exports of one dataset differ."""
    names = table.column_names
    cells = [_text(table[name], name).fill_null("-") for name in names]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    lines = pc.binary_join_element_wise(*cells, "\t").combine_chunks()
    rows = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
    fields, types = "\t".join(names), "\t".join(_TYPES[name] for name in names)
    return b"".join([f"{_PREAMBLE}#fields\t{fields}\n#types\t{types}\n".encode() if is_first else b"", rows])


def _text(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if name == "label":
        coded = column.combine_chunks().dictionary_encode()
        return pa.array(map(_escaped, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    if _TYPES[name] in ("time", "interval"):  # with six decimals, and never an exponent
        microseconds = pc.round(pc.multiply(column, 1e6)).cast(pa.int64()).cast(pa.string())
        return pc.utf8_replace_slice(pc.utf8_lpad(microseconds, 7, "0"), -6, -6, ".")
    return column.cast(pa.string())


def _escaped(text: str) -> str:
    """Zeek's escape, for what would end a field, read as unset, or start a spreadsheet's formula."""
    special = rf"^(?={FORMULA_START}|\(empty\)$).|[\\\x00-\x1f]"
    return re.sub(special, lambda found: "".join(f"\\x{byte:02x}" for byte in found[0].encode()), text)


# Zeek never cuts a connection that is alive, and gives up a silent TCP connection after five minutes.
_METERING = FlowOptions(idle_timeout=300, active_timeout=0, keep_duplicates=True)
LAYOUTS = (Layout("zeek", _converter, ("zeek",), _METERING, _lines),)
