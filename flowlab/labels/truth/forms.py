"""Which form of truth a file holds. Its content tells, since names are no guide."""

from enum import Enum, auto
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.zones import parse_zone
from flowlab.labels.traffic import SourceReader
from flowlab.labels.truth.alerts import is_alert_log, read_alerts
from flowlab.labels.truth.exact import TupleTable
from flowlab.labels.truth.ground_truth import read_ground_truth
from flowlab.labels.truth.headers import TUPLE, find_columns
from flowlab.labels.truth.other_flows import read_flows
from flowlab.meter.capture.formats import is_capture
from flowlab.tables.files import TableFile, refuse_workbook
from flowlab.tables.formats import OWN_TABLE, recognise
from flowlab.tables.readers import open_reader
from flowlab.tables.sheets import sheet_batches, sheet_header

_TABLES = (".csv", ".tsv", ".txt", ".log", ".labeled", ".binetflow", ".jsonl", ".ndjson")
_OPENING_BYTES = 1 << 12


class Form(Enum):
    PACK = auto()
    CONNECTIONS = auto()  # 5-tuples with a start and an end
    MOMENTS = auto()  # 5-tuples with one time
    ATTACK_LOG = auto()
    FLOWS = auto()
    ALERTS = auto()
    PACKET_NUMBERS = auto()
    PACKET_COMMENTS = auto()
    VERDICTS = auto()


def form_of(path: Path) -> Form:
    refuse_workbook(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".yaml", ".yml"):
        return Form.PACK
    if is_capture(path):
        return Form.PACKET_COMMENTS
    if path.is_dir() or suffix in (".parquet", ".zip"):
        return Form.FLOWS
    with TableFile(path).open() as file:
        opening = file.read(_OPENING_BYTES)
    is_log = any(mark in opening for mark in (b"#fields\t", b'"event_type"', b'"ts"'))
    return _form_of_table(path) if is_log or suffix in _TABLES else Form.PACK


def read_truth(path: Path, timezone: str | None, read_source: SourceReader | None) -> TupleTable:
    """Rows that match by overlap in time."""
    form, zone = form_of(path), parse_zone(timezone) if timezone else None
    if form is Form.ALERTS:
        return read_alerts(path, zone).table
    if form is Form.MOMENTS:
        return read_ground_truth(path, zone, has_ends=False)
    if form not in (Form.FLOWS, Form.CONNECTIONS) or read_source is None:
        raise FlowlabError(f"{path} cannot be read as labelled flows or alerts here. Give it as --rules.")
    return read_flows(path, timezone, read_source)


def _form_of_table(path: Path) -> Form:
    cells = open_reader(TableFile(path), only_flows=False).header
    if len(cells) > 2 and not any(cells):
        return Form.FLOWS  # some datasets are published without their header
    header = sheet_header(path)
    if is_alert_log(header):
        return Form.ALERTS
    if recognise(header).meter != OWN_TABLE.meter:
        return Form.FLOWS
    titles = find_columns(header, path)
    named = titles.keys()
    if {"incident_id", "incident"} & {*header} and ("verdict" in header or "start_time" not in named):
        return Form.VERDICTS
    if len(header) <= 2 and not {"src_ip", "dst_ip"} & named:
        return Form.PACKET_NUMBERS
    if not {*TUPLE, "start_time"} <= named:
        return Form.ATTACK_LOG
    if "end_time" in named:
        return Form.CONNECTIONS
    src_ports = next(sheet_batches(path, [titles["src_port"]])).columns[titles["src_port"]].unique()
    has_ports = any(port.strip()[:1].isdecimal() for port in src_ports.to_pylist())
    if "date" in named or not has_ports or any(title.startswith("attacker") for title in header):
        return Form.ATTACK_LOG
    return Form.FLOWS if "duration" in named else Form.MOMENTS
