"""Which form of truth a file holds, and its draft. Its content tells, since names are no guide."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from flowlab.base.errors import FlowlabError
from flowlab.labels.language.pack import Form, Pack
from flowlab.labels.rows.table import TupleTable
from flowlab.labels.traffic import Traffic
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.formats import is_capture
from flowlab.tables.cells import UnknownKind
from flowlab.tables.files import TableFile, table_files
from flowlab.tables.formats import OWN_TABLE, recognise
from flowlab.tables.names import by_name
from flowlab.tables.options import ReadOptions
from flowlab.tables.sheets import has_header, sheet_batches, sheet_header
from flowlab.truth.alerts import is_alert_log, of_alerts
from flowlab.truth.attack_log import of_attack_log
from flowlab.truth.headers import TUPLE, find_columns
from flowlab.truth.log_sheet import FORMS, short_sheet
from flowlab.truth.packets import read_comments, read_numbered
from flowlab.truth.packs import (
    TABLE_SUFFIXES,
    Changes,
    Draft,
    drafted_pack,
    load_pack,
    of_table,
    printable_name,
    suffix_of,
)
from flowlab.truth.rows import read_connections, read_flows
from flowlab.truth.upgrade import manifest_of
from flowlab.truth.verdicts import of_verdicts

# Beside the forms of packs: 5-tuples with one time each, and a capture with labels in its comments.
_FileForm = Form | Literal["moments", "comments"]

_KEY_OF_A_PACK = re.compile(rb"""(^|[{,])\s*["']?(covers|rules)["']?\s*:""", re.MULTILINE)
_PACK_SUFFIXES = (".yaml", ".yml")
_OPENING_BYTES = 1 << 16


def pack_from(path: Path, options: ReadOptions, changes: Changes, traffic: Traffic) -> Pack:
    if manifest_of(path):
        return load_pack(path, options, changes)
    options = options.about(titles_in(path)) if options.elsewhere else options
    form = _form_of(path, options)
    if form == "pack":
        return load_pack(path, options, changes)
    if form == "connections" and suffix_of(path) in TABLE_SUFFIXES:
        try:
            return load_pack(path, options, changes)
        except FlowlabError:
            # The headers are also those of an attack log, which allows networks, lists and wildcards.
            if short_sheet(path) is None:
                raise
    return drafted_pack(_draft(form, path, options, changes, traffic), changes)


def read_overlapping(path: Path, options: ReadOptions) -> TupleTable:
    """For a pack's `truth`: rows that match by overlap in time."""
    match _form_of(path, options):
        case "alerts":
            table = of_alerts(path, options).table
            assert table
            return table
        case "moments":
            return read_connections(path, options, has_ends=False)
        case "flows" | "connections":
            return read_flows(path, _with_log_words(path, options))
    raise FlowlabError(f"{path} cannot be read as labelled flows or alerts here. Give it as --rules.")


def _draft(form: _FileForm, path: Path, options: ReadOptions, changes: Changes, traffic: Traffic) -> Draft:
    name = printable_name(path)
    reason = f"{name} has its 5-tuple and some of its time."
    match form:
        case "flows" | "moments":
            return of_table("flows", read_overlapping(path, options), f"The labelled flows of {name}", reason)
        case "packets":
            table = read_numbered(path, traffic.captures or traffic.captures_in(path.parent))
            return of_table("packets", table, f"The labelled packets of {name}", reason)
        case "comments":
            table = read_comments(path, find_captures([path])[0])
            return of_table("packets", table, f"The labelled packets of {name}", reason)
        case "alerts":
            return of_alerts(path, options)
        case "verdicts":
            return of_verdicts(path)
    return of_attack_log(path, options, changes.names, traffic)


def _form_of(path: Path, options: ReadOptions) -> _FileForm:
    suffix = suffix_of(path)
    if suffix in _PACK_SUFFIXES:
        return "pack"
    if suffix != ".xlsx" and is_capture(path):
        return "comments"
    if path.is_dir() or suffix in (".parquet", ".zip"):
        return "flows"
    try:
        with TableFile(path).open() as file:
            opening = file.read(_OPENING_BYTES)
        if suffix not in TABLE_SUFFIXES and b'"event_type"' not in opening and _KEY_OF_A_PACK.search(opening):
            return "pack"
        return _form_of_table(path, options)
    except UnknownKind as error:
        raise FlowlabError(f"{str(error).partition('. ')[0].rstrip('.')}. {FORMS}") from error


def _form_of_table(path: Path, options: ReadOptions) -> _FileForm:
    header = sheet_header(path)
    if len(header) > 2 and not has_header(path):
        return "flows"  # some datasets are published without their header
    if is_alert_log(header):
        return "alerts"
    if recognise(header).meter != OWN_TABLE.meter:
        return "flows"
    titles = find_columns(header, path, options)
    named = titles.keys()
    if {"incident_id", "incident"} & {*header} and ("verdict" in header or "start_time" not in named):
        return "verdicts"
    if len(header) <= 2 and not {"src_ip", "dst_ip"} & named:
        return "packets"
    if not {*TUPLE, "start_time"} <= named or "date" in named:
        return "attack log"
    if "end_time" in named:
        return "connections"
    cells = next(sheet_batches(path, [titles["src_port"]])).columns[titles["src_port"]]
    ports = {port.strip().lower() for port in cells.to_pylist()}
    if ports & {"*", "any"} or not any(port[:1].isdecimal() for port in ports):
        return "attack log"
    if "duration" not in named:
        return "moments"
    is_measured = "duration" in options.columns or titles["duration"] in by_name(header).get("duration", ())
    return "flows" if is_measured else "attack log"


def _with_log_words(path: Path, options: ReadOptions) -> ReadOptions:
    """A table of flows that calls a column as a log would, such as attacker_ip, is read by that."""
    header = sheet_header(path) if suffix_of(path) in TABLE_SUFFIXES else []
    if recognise(header).meter != OWN_TABLE.meter or not header:
        return options
    usual, titles = by_name(header), find_columns(header, path, options)
    unusual = {name: titles[name] for name in (*TUPLE, "start_time") if name in titles and name not in usual}
    return replace(options, columns={**unusual, **options.columns})


def titles_in(truth: Path) -> frozenset[str]:
    """Those of its first table, if it has one. Reading it will say what is wrong with it."""
    with suppress(FlowlabError):
        if suffix_of(truth) not in _PACK_SUFFIXES:
            return frozenset(sheet_header(table_files([truth])[0]))
    return frozenset()
