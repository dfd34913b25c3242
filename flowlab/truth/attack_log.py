"""A spreadsheet of who attacked whom and when. Each row becomes a rule."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, tzinfo
from functools import partial
from ipaddress import ip_address, summarize_address_range
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import LATEST, Time, format_time, parse_zone
from flowlab.base.wording import counted, first_few
from flowlab.labels.language.clauses import plain_mac
from flowlab.labels.language.rule_reader import MAX_RULES, unnamed_class
from flowlab.labels.language.values import NAME, parse_name, parse_network, parse_port_range
from flowlab.labels.rows.stored import contents_of
from flowlab.labels.traffic import Traffic
from flowlab.schema.classes import (
    ANY_ATTACK,
    BENIGN,
    NOT_A_CLASS,
    LabelMap,
    Taxonomy,
    is_doubtful,
    question_about,
    split_attempted,
)
from flowlab.schema.protocols import NUMBERS, WITH_PORTS, protocol_number
from flowlab.tables.names import tidy
from flowlab.tables.options import ReadOptions
from flowlab.tables.sheets import Sheet, sheet_batches, sheet_header
from flowlab.truth.draft import Draft, Entries, printable_name
from flowlab.truth.headers import find_columns, remark_in
from flowlab.truth.log_times import RowTimes, date_order, parse_duration
from flowlab.truth.rows import attempted_cell, with_own_zone

FORMS = (
    "--rules reads an attack log headed attacker, victim, start, end and attack (CSV or .xlsx), a list of "
    "connections, another tool's labelled flows, Suricata's eve.json, Zeek's notice.log, labels of packets, "
    "or a YAML pack."
)

_MAIN_COLUMNS = {
    "src_ip": "attacker",
    "dst_ip": "victim",
    "start_time": "start",
    "end_time": "end",
    "label": "attack",
}
_ANY_CELL = re.compile(r"(any|all|\*)( (host|ip|address|port|protocol)(e?s)?)?|", re.IGNORECASE)
_BLANKS = ("-", "\u2013", "\u2014", "n/a")
_NARROWING = re.compile(r"(^|_)(ports?|proto(cols?)?)(_|$)")
_ADDRESS = re.compile(r"\d\.\d+\.[\d*x]+\.|:.*:|(-[0-9a-fA-F]{2}){5}")
_TIME_OF_DAY = re.compile(r":|\d{9}|\d ?[ap]\.?m", re.IGNORECASE)
_WITH_REMARK = re.compile(r"([^,;\n()]*)\(([^()]*)\)")
_Cells = dict[str, str]  # one row, under our names


def short_sheet(path: Path) -> Sheet | None:
    """The whole file, unless it has more rows than a pack has rules."""
    batches = sheet_batches(path)
    sheet = next(batches)
    return sheet if len(sheet.rows) < MAX_RULES and next(batches, None) is None else None


def of_attack_log(path: Path, options: ReadOptions, names: LabelMap, traffic: Traffic) -> Draft:
    titles = _titles(path, options)
    if (sheet := short_sheet(path)) is None:
        raise FlowlabError(
            f"{path} passes the limit of {MAX_RULES:,} rows for an attack log. Join rows into longer "
            "windows, or give every row its 5-tuple, start and end, which has no limit."
        )
    sheet = sheet._replace(columns={name: sheet.columns[title] for name, title in titles.items()})
    if remark_in(titles.get("start_time", "")) in ("utc", "gmt"):
        options = replace(options, timezone="UTC")
    zone_name = with_own_zone(sheet, options).timezone
    zone, rows = parse_zone(zone_name) if zone_name else None, _rows(sheet, path)
    for row, cells in rows.items():
        with _at_row(path, row):
            _times(cells).written()
    times = [_times(cells) for cells in rows.values()]
    day_first = date_order(times, options.date_order, partial(_sample_times, traffic))
    spellings = [split_attempted(cells.get("label", ANY_ATTACK))[0] for cells in rows.values()]
    labels = Taxonomy().renamed(names).classes_of(spellings)
    unit = options.columns.get("duration", "").partition(":")[2] or remark_in(titles.get("duration", ""))
    rules, families, is_timed = [], Taxonomy(), any(map(any, times))
    for (row, cells), label in zip(rows.items(), labels, strict=True):
        with _at_row(path, row):
            tests = _window(cells, zone, day_first, unit) | _endpoints(cells)
            if not tests:
                raise ValueError("it names no host, port or time, so it would take every flow. Remove it.")
            rules.append({"id": f"row-{row}", **_effect(cells, label, families, names), **tests})
        if is_timed and (open_ends := [key for key in ("start", "end") if key not in tests]):
            log.warning(f"{path.name}, row {row} has no {' or '.join(open_ends)}, so any will do.")
    name = printable_name(path)
    head: Entries = {
        "title": f"Attack log of {counted(len(rules), 'row')}",
        "source": name,
        "timezone": str(zone or UTC),
    }
    if "family" in titles:
        head["classes"] = families.families
    if hosts := _named_hosts(rows.values()):
        head["hosts"] = hosts
    return Draft("attack log", path, head, rules, originals={name: contents_of(path)})


def _titles(path: Path, options: ReadOptions) -> dict[str, str]:
    """A column that goes unread would match everything, so the main ones must be found."""
    header = sheet_header(path)
    titles = find_columns(header, path, options)
    found = {*titles, "end_time"} if "duration" in titles else {*titles}
    if "date" in found and not {"start_time", "end_time"} & found:
        found |= {"start_time", "end_time"}
    unread = [title for title in header if title not in {*titles.values(), *map(tidy, options.ignore)}]
    if unread or len({"start_time", "end_time"} & found) == 1:
        missing = [name for name in _MAIN_COLUMNS if name not in found]
        if missing:
            words = ", ".join(_MAIN_COLUMNS[name] for name in missing)
            raise FlowlabError(
                f"{path} has no column {words} among {first_few(header, 8)}. Give --column {missing[0]}=NAME "
                f"if it has another name, or add one of * for 'any'. {FORMS}"
            )
    for title in filter(_NARROWING.search, unread):
        log.warning(f"{path.name}: the column '{title}' is not read. Call it port or protocol if it is one.")
    return titles


def _rows(sheet: Sheet, path: Path) -> dict[int, _Cells]:
    """By their numbers, without blank rows and headings."""
    columns = [[cell.strip() for cell in column.to_pylist()] for column in sheet.columns.values()]
    rows: dict[int, _Cells] = {}
    filled: set[str] = set()
    for row, *texts in zip(sheet.rows.tolist(), *columns, strict=True):
        texts = ["" if text.lower() in _BLANKS else text for text in texts]
        cells = dict(zip(sheet.columns, texts, strict=True))
        if not any(texts):
            continue
        if _is_heading(cells):
            text = cells.get("label") or next(filter(None, texts))
            log.warning(f"{path.name}, row {row} ({text!r}) names no host or time, so it labels nothing.")
            continue
        stated = {word for name, word in _MAIN_COLUMNS.items() if cells.get(name) and name != "label"}
        stated |= {"end"} if cells.get("duration") else set()
        if blank := [word for word in _MAIN_COLUMNS.values() if word in filled - stated]:
            raise FlowlabError(
                f"{path}, row {row} has no {blank[0]}, under a row that has. That may mean "
                "the same as above, as merged cells leave it, or any. Fill it in, or write * for any."
            )
        filled |= stated
        rows[row] = cells
    if not rows:
        raise FlowlabError(
            f"{path} has no rows that name a host or a time, so it labels nothing. Write * for any host."
        )
    return rows


def _is_heading(cells: _Cells) -> bool:
    """It has a date and a name at most, or one text in any cells."""
    texts = set(filter(None, cells.values()))
    if len(texts) == 1 and not _ADDRESS.search(min(texts)):
        return True
    tests = ("src_ip", "dst_ip", "src_port", "dst_port", "protocol", "end_time", "end_date", "duration")
    has_time = any(_TIME_OF_DAY.search(cells.get(name, "")) for name in ("date", "start_time"))
    return not (has_time or any(map(cells.get, tests)))


@contextmanager
def _at_row(path: Path, row: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FlowlabError(f"{path}, row {row}: {error}") from error


def _sample_times(traffic: Traffic) -> list[int]:
    return [time for _, flows in traffic.samples(()) if flows.span[1] < LATEST for time in flows.span]


def _times(cells: _Cells) -> RowTimes:
    texts = (cells.get(name, "") for name in ("start_time", "end_time", "date", "end_date"))
    return RowTimes._make("" if _ANY_CELL.fullmatch(text) else text for text in texts)


def _window(cells: _Cells, zone: tzinfo | None, day_first: bool | None, unit: str) -> Entries:
    start, end = _times(cells).bounds(zone, day_first)
    if start and not end and not _ANY_CELL.fullmatch(cells.get("duration", "")):
        end = Time._make(time + parse_duration(cells["duration"], unit) for time in start)
    bounds = {"start": start and start.first, "end": end and end.last}
    return {key: format_time(time, zone or UTC) for key, time in bounds.items() if time is not None}


def _effect(cells: _Cells, label: str | None, families: Taxonomy, names: LabelMap) -> Entries:
    written, is_marked = split_attempted(cells.get("label", ANY_ATTACK))
    if not written:
        raise ValueError("it has no label. Name the attack, or write BENIGN or unknown.")
    if label is None:
        return {"label": "unknown"}
    if NOT_A_CLASS.fullmatch(label := parse_name(label)):
        raise ValueError(unnamed_class(written))
    if is_doubtful(names.apply(written)) and (label == BENIGN or not cells.get("family")):
        raise ValueError(question_about(names.apply(written)).replace("The", "the", 1))
    if label != BENIGN and (cells.get("family") or label not in families.families):
        families.add(label, parse_name(cells.get("family") or label))
    attempted = attempted_cell(cells.get("attempted", "")) or ("unspecified" if is_marked else None)
    if not attempted or (label == BENIGN and names.get(written)):
        return {"label": label}
    if label == BENIGN:
        raise ValueError(f"only an attack can be attempted, and this is {BENIGN}.")
    return {"label": label, "attempted": attempted}


def _endpoints(cells: _Cells) -> Entries:
    tests: dict[str, list[str]] = {}
    for side in ("src", "dst"):
        hosts = _words(_without_names(cells.get(f"{side}_ip", "")), "")
        if macs := [mac for host in hosts if (mac := plain_mac(host))]:
            if len(macs) < len(hosts):
                raise ValueError("a cell has both MAC and IP addresses. Give each kind a row.")
            tests[f"{side}_mac"] = macs
        else:
            tests[side] = [str(network) for host in hosts for network in _networks(host)]
        tests[f"{side}_port"] = _checked(_words(cells.get(f"{side}_port", ""), "/"), parse_port_range)
    tests["protocol"] = _checked(_words(cells.get("protocol", ""), "/+"), protocol_number)
    numbers = set(map(protocol_number, tests["protocol"]))
    if numbers - {*WITH_PORTS} and (tests["src_port"] or tests["dst_port"]):
        if numbers & {*WITH_PORTS}:
            raise ValueError("it has ports, and a protocol that has none. Give that protocol its own row.")
        tests["src_port"] = tests["dst_port"] = []
    if NUMBERS["icmp"] in numbers and ":" in "".join(tests.get("src", []) + tests.get("dst", [])):
        tests["protocol"].append("icmpv6")
    return {key: values for key, values in tests.items() if values}


def _words(cell: str, marks: str) -> list[str]:
    """The items of a list, or none for 'any'. Neither 'all but 22' nor a ditto mark is any."""
    if _ANY_CELL.fullmatch(cell := re.sub(r"\s*[-\u2013]\s*", "-", cell.strip())):
        return []
    words = re.split(rf"[\s,;|&\[\]'\"{marks}]+", cell)
    return [word for word in words if word.lower() not in ("", "and", "or")] or [cell]


def _without_names(cell: str) -> str:
    """Of 'Kali (10.0.0.5)' or '10.0.0.5 (Kali)', the address. Other words beside addresses stay, and fail."""

    def kept(item: re.Match[str]) -> str:
        before, inside = item.groups()
        if not _ADDRESS.search(inside):
            return before
        return f" {before} {inside}" if _ADDRESS.search(before) else f" {inside}"

    return _WITH_REMARK.sub(kept, cell).strip() or cell


def _named_hosts(rows: Iterable[_Cells]) -> dict[str, list[str]]:
    """The pack keeps the names, so that --anonymize knows them when it meets them in a label."""
    hosts = {}
    for cell in (cells.get(column, "") for cells in rows for column in ("src_ip", "dst_ip")):
        for parts in _WITH_REMARK.findall(cell):
            name, address = sorted(map(str.strip, parts), key=lambda part: bool(_ADDRESS.search(part)))
            if re.fullmatch(NAME, name := "-".join(name.split())) and name != "any":
                with suppress(ValueError):
                    hosts[name] = _networks(address)
    return hosts


def _networks(host: str) -> list[str]:
    """An address, a block, 10.0.0.* or a range such as 10.0.0.5-9."""
    if stars := re.fullmatch(r"((?:\d+\.){1,3})((?:[*x]\.?){1,3})", host):
        count = stars[1].count(".")
        host = f"{stars[1]}{'.'.join('0' * (4 - count))}/{8 * count}"
    if span := re.fullmatch(r"((\d+\.\d+\.\d+\.)\d+)-([\d.]+)", host):
        last = span[3] if "." in span[3] else span[2] + span[3]
        return list(map(str, summarize_address_range(ip_address(span[1]), ip_address(last))))
    parse_network(host)
    return [host]


def _checked(words: list[str], parse: Callable[[str], object]) -> list[str]:
    # A spreadsheet adds ".0" to the numbers in a column with gaps.
    words = [word.removesuffix(".0") for word in words]
    for word in words:
        parse(word)
    return words
