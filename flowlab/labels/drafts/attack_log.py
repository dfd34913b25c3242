"""A spreadsheet of who attacked whom and when. Each row becomes a rule."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, tzinfo
from functools import partial
from ipaddress import ip_address, summarize_address_range
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import LATEST, Time, format_time
from flowlab.base.zones import parse_zone
from flowlab.labels.drafts.draft import Draft, Entries, printable_name
from flowlab.labels.drafts.log_times import RowTimes, date_order, parse_duration
from flowlab.labels.drafts.wording import is_doubtful
from flowlab.labels.language.clauses import plain_mac
from flowlab.labels.language.rule_reader import MAX_RULES, split_attempted
from flowlab.labels.language.values import NAME, parse_name, parse_network, parse_port_range
from flowlab.labels.traffic import Traffic
from flowlab.labels.truth.ground_truth import attempted_cell, zone_of
from flowlab.labels.truth.headers import find_columns, remark_in
from flowlab.labels.truth.stored import contents_of
from flowlab.schema.classes import ANY_ATTACK, BENIGN, NOT_A_CLASS, Taxonomy
from flowlab.schema.protocols import NUMBERS, WITH_PORTS, protocol_number
from flowlab.tables.sheets import Sheet, sheet_batches

_ANY_CELL = re.compile(r"(any|all|\*)( (host|ip|address|port|protocol)(e?s)?)?|-|n/a|", re.IGNORECASE)
_NARROWING = re.compile(r"(^|_)(ports?|proto(cols?)?)(_|$)")
_ADDRESS = re.compile(r"\d\.\d+\.[\d*x]+\.|:.*:|(-[0-9a-fA-F]{2}){5}")
_WITH_REMARK = re.compile(r"([^,;\n()]*)\(([^()]*)\)")
_Cells = dict[str, str]  # one row, under our names


def short_sheet(path: Path) -> Sheet | None:
    """The whole file, unless it has more rows than a pack has rules."""
    batches = sheet_batches(path)
    sheet = next(batches)
    return sheet if len(sheet.rows) <= MAX_RULES and next(batches, None) is None else None


def of_attack_log(path: Path, timezone: str | None, traffic: Traffic) -> Draft:
    if (sheet := short_sheet(path)) is None:
        raise FlowlabError(
            f"{path} passes the limit of {MAX_RULES:,} rows for an attack log. Join rows into longer "
            "windows, or give every row its 5-tuple, start and end, which has no limit."
        )
    titles = _titles(sheet, path)
    sheet = sheet._replace(columns={name: sheet.columns[title] for name, title in titles.items()})
    with sheet.naming_rows():
        zone = zone_of(
            sheet, _zone_in(titles.get("start_time", "")) or (parse_zone(timezone) if timezone else None)
        )
    columns = [[cell.strip() for cell in column.to_pylist()] for column in sheet.columns.values()]
    rows = {
        int(row): dict(zip(titles, cells, strict=True))
        for row, *cells in zip(sheet.rows, *columns, strict=True)
    }
    if not (rows := {row: cells for row, cells in rows.items() if any(cells.values())}):
        raise FlowlabError(f"{path} has a header but no rows, so it would call every flow benign.")
    for row, cells in rows.items():
        with _at_row(path, row):
            _times(cells).written()
    day_first = date_order([_times(cells) for cells in rows.values()], partial(_sample_times, traffic))
    spellings = [split_attempted(cells.get("label", ANY_ATTACK))[0] for cells in rows.values()]
    rules, families, is_timed = [], Taxonomy(), any(any(_times(cells)) for cells in rows.values())
    for (row, cells), label in zip(rows.items(), Taxonomy().classes_of(spellings), strict=True):
        with _at_row(path, row):
            tests = _window(cells, zone, day_first, remark_in(titles.get("duration", ""))) | _endpoints(cells)
            if not tests:
                raise ValueError("it names no host, port or time, so it would take every flow. Remove it.")
            rules.append({"id": f"row-{row}", **_effect(cells, label, families), **tests})
        if is_timed and (open_ends := [key for key in ("start", "end") if key not in tests]):
            log.warning(f"{path.name}, row {row} has no {' or '.join(open_ends)}, so any will do.")
    head: Entries = {
        "title": f"Attack log of {len(rules):,} rows",
        "source": printable_name(path),
        "timezone": str(zone or UTC),
    }
    head |= {"classes": families.families} if "family" in titles else {}
    head |= {"hosts": hosts} if (hosts := _named_hosts(rows.values())) else {}
    lines = {f"row-{row}": row for row in rows}
    return Draft(path, head, rules, lines, originals={printable_name(path): contents_of(path)})


def _titles(sheet: Sheet, path: Path) -> dict[str, str]:
    """A column that goes unread would match everything, so the main ones must be found."""
    titles = find_columns(list(sheet.columns), path)
    found = {*titles, *(["end_time"] if "duration" in titles else [])}
    if "date" in found and not {"start_time", "end_time"} & found:
        found |= {"start_time", "end_time"}
    usual = {
        "src_ip": "attacker",
        "dst_ip": "victim",
        "start_time": "start",
        "end_time": "end",
        "label": "attack",
    }
    has_others = len(titles) < len(sheet.columns)
    needed = usual if has_others or len({"start_time", "end_time"} & found) == 1 else {}
    if missing := [word for name, word in needed.items() if name not in found]:
        raise FlowlabError(
            f"{path} has no column {', '.join(missing)}. An attack log has attacker, victim, start, end and "
            f"attack, and this has {', '.join(list(sheet.columns)[:12])}. Rename one, or add an empty "
            "one for 'any'."
        )
    for title in sheet.columns:
        if title not in titles.values() and _NARROWING.search(title):
            log.warning(
                f"{path.name}: the column '{title}' is not read. Call it port or protocol if it is one."
            )
    return titles


@contextmanager
def _at_row(path: Path, row: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FlowlabError(f"{path}, row {row}: {error}") from error


def _zone_in(title: str) -> tzinfo | None:
    return UTC if remark_in(title) in ("utc", "gmt") else None


def _sample_times(traffic: Traffic) -> list[int]:
    return [time for _, flows in traffic.samples() if flows.span[1] < LATEST for time in flows.span]


def _times(cells: _Cells) -> RowTimes:
    texts = (cells.get(name, "") for name in ("start_time", "end_time", "date", "end_date"))
    return RowTimes._make("" if _ANY_CELL.fullmatch(text) else text for text in texts)


def _window(cells: _Cells, zone: tzinfo | None, day_first: bool | None, unit: str) -> Entries:
    start, end = _times(cells).bounds(zone, day_first)
    if start and not end and not _ANY_CELL.fullmatch(cells.get("duration", "")):
        end = Time._make(time + parse_duration(cells["duration"], unit) for time in start)
    bounds = {"start": start and start.first, "end": end and end.last}
    return {key: format_time(time, zone or UTC) for key, time in bounds.items() if time is not None}


def _effect(cells: _Cells, label: str | None, families: Taxonomy) -> Entries:
    if not cells.get("label", ANY_ATTACK):
        raise ValueError("it has no label. Name the attack, or write BENIGN or unknown.")
    if label is None:
        return {"label": "unknown"}
    written, label = cells.get("label", label), parse_name(label)
    if NOT_A_CLASS.fullmatch(label) or is_doubtful(written, label):
        raise ValueError(
            f"the label {written!r} does not say if it is an attack. Write BENIGN, or the attack's name."
        )
    if label != BENIGN and (cells.get("family") or label not in families.families):
        families.add(label, parse_name(cells.get("family") or label))
    attempted = attempted_cell(cells.get("attempted", "")) or split_attempted(cells.get("label", ""))[1]
    if attempted and label == BENIGN:
        raise ValueError(f"only an attack can be attempted, and this is {BENIGN}.")
    return {"label": label, **({"attempted": attempted} if attempted else {})}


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
    """The items of a list, or none for 'any'. That must fill the cell: 'all but 22' is not all."""
    if _ANY_CELL.fullmatch(cell := re.sub(r"\s*[-\u2013]\s*", "-", cell.strip())):
        return []
    words = re.split(rf"[\s,;|&\[\]'\"{marks}]+", cell)
    return [word for word in words if word.lower() not in ("", "and", "or")]


def _without_names(cell: str) -> str:
    """Of 'Kali (10.0.0.5)' or '10.0.0.5 (Kali)', the address. Other words beside addresses stay, and fail."""

    def kept(item: re.Match[str]) -> str:
        before, inside = item.groups()
        if not _ADDRESS.search(inside):
            return before
        return f" {before} {inside}" if _ADDRESS.search(before) else f" {inside}"

    return _WITH_REMARK.sub(kept, cell)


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
