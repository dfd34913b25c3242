"""A spreadsheet of who attacked whom and when. Each row becomes a rule."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, tzinfo
from functools import partial
from ipaddress import ip_address, summarize_address_range
from pathlib import Path
from typing import cast

from flowlab.base.errors import FlowlabError
from flowlab.base.times import LATEST, Time, format_time, parse_zone
from flowlab.base.wording import counted
from flowlab.labels.language.clauses import Network, plain_mac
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
    is_benign,
    is_doubtful,
    question_about,
    split_attempted,
)
from flowlab.schema.protocols import NUMBERS, WITH_PORTS, protocol_number
from flowlab.tables.options import ReadOptions
from flowlab.truth.headers import find_columns, remark_in
from flowlab.truth.log_sheet import (
    ADDRESS,
    WITH_REMARK,
    LogRow,
    log_columns,
    log_rows,
    refuse_unread,
    short_sheet,
    without_names,
)
from flowlab.truth.log_times import RowTimes, date_order, parse_duration
from flowlab.truth.packs import Draft, Entries, printable_name
from flowlab.truth.rows import attempted_cell, with_own_zone

_ANY_CELL = re.compile(r"(any|all|\*)( (host|ip|address|port|protocol)(e?s)?)?|", re.IGNORECASE)
_NO_ATTACKS_NAME = re.compile(
    r"victim|target|server|client|user( traffic)?|(web )?browsing|warm.?up|set.?up|break|pause"
    r"|maintenance|tbd|cancell?ed",
    re.IGNORECASE,
)


def of_attack_log(path: Path, options: ReadOptions, names: LabelMap, traffic: Traffic) -> Draft:
    if (sheet := short_sheet(path)) is None:
        raise FlowlabError(
            f"{path} passes the limit of {MAX_RULES:,} rows for an attack log. Join rows into longer "
            "windows, or give every row its 5-tuple, start and end, which has no limit."
        )
    titles = find_columns([*sheet.columns], path, options)
    columns, unread = log_columns(sheet, titles, path, options)
    zone_name = with_own_zone(sheet, titles, options).timezone
    zone, rows = parse_zone(zone_name) if zone_name else None, log_rows(columns, path)
    times = _times(rows, path, options)
    day_first = date_order([*times.values()], options.date_order, partial(_sample_times, traffic))
    spellings = [split_attempted(cells.get("label", ANY_ATTACK))[0] for cells in rows.values()]
    labels = dict(zip(rows, Taxonomy().renamed(names).classes_of(spellings), strict=True))
    unit = options.columns.get("duration", "").partition(":")[2] or remark_in(titles.get("duration", ""))
    bounds = {}
    for row, cells in rows.items():
        with _at_row(path, row):
            bounds[row] = _bounds(times[row], cells.get("duration", ""), zone, day_first, unit)
    attacks = [row for row, label in labels.items() if label not in (None, BENIGN)]
    refuse_unread(unread, attacks, path, has_clock=any(each.start for each in times.values()))
    rules, families, attack_starts = [], Taxonomy(), {bounds[row][0] for row in attacks}
    for row, cells in rows.items():
        start, end = bounds[row]
        if labels[row] == BENIGN and start and end and end != start and end in attack_starts:
            end = Time(end.first - 1, end.first - 1)  # "Normal until 10:00" leaves that minute to the attack
        edges = {"start": start and start.first, "end": end and end.last}
        window = {key: format_time(time, zone or UTC) for key, time in edges.items() if time is not None}
        with _at_row(path, row):
            if not (tests := window | _endpoints(cells)):
                raise ValueError("it names no host, port or time, so it would take every flow. Remove it.")
            rules.append({"id": f"row-{row}", **_effect(cells, labels[row], families, names), **tests})
    if titles.keys() <= {"src_ip", "label", "family"}:
        rules = _attackers_first(rules)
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
    return Draft("attack log", path, head, rules, originals={name: contents_of(path)}, spellings=spellings)


def _attackers_first(rules: list[Entries]) -> list[Entries]:
    """In a list of hosts, a benign one may be the victim. Only within an attacker's block is it excepted."""

    def networks(rule: Entries) -> list[Network]:
        return list(map(parse_network, cast(list[str], rule.get("src", []))))

    blocks = [block for rule in rules if rule["label"] != BENIGN for block in networks(rule)]

    def gives_way(rule: Entries) -> bool:
        return rule["label"] == BENIGN and not any(a.overlaps(b) for a in networks(rule) for b in blocks)

    return sorted(rules, key=gives_way)


@contextmanager
def _at_row(path: Path, row: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FlowlabError(f"{path}, row {row}: {error}") from error


def _sample_times(traffic: Traffic) -> list[int]:
    return [time for _, flows in traffic.samples(()) if flows.span[1] < LATEST for time in flows.span]


def _times(rows: dict[int, LogRow], path: Path, options: ReadOptions) -> dict[int, RowTimes]:
    times, above = {}, RowTimes()
    for row, cells in rows.items():
        texts = (cells.get(name, "") for name in ("start_time", "end_time", "date", "end_date"))
        own = RowTimes._make("" if _ANY_CELL.fullmatch(text) else text for text in texts)
        with _at_row(path, row):
            own.written()
            if not options.clock and own.turns_back_from(above):
                raise ValueError(
                    f"it starts at {own.start}, under a row of that date at {above.start}. If that is the "
                    "afternoon, give --clock daytime. If it is the next day, change its date. Otherwise give "
                    "--clock 24h."
                )
        times[row] = above = own.in_daytime() if options.clock == "daytime" else own
    return times


def _bounds(
    times: RowTimes, duration: str, zone: tzinfo | None, day_first: bool | None, unit: str
) -> tuple[Time | None, Time | None]:
    start, end = times.bounds(zone, day_first)
    if start and not end and not _ANY_CELL.fullmatch(duration):
        end = Time._make(time + parse_duration(duration, unit) for time in start)
    return start, end


def _effect(cells: LogRow, label: str | None, families: Taxonomy, names: LabelMap) -> Entries:
    written, is_marked = split_attempted(cells.get("label", ANY_ATTACK))
    if not written:
        raise ValueError("it has no label. Name the attack, or write BENIGN or unknown.")
    if re.match(r"#\D", written):
        raise ValueError(f"{written!r} looks like a comment. Remove the row, or its #.")
    if label is None:
        return {"label": "unknown"}
    if NOT_A_CLASS.fullmatch(label := parse_name(label)):
        raise ValueError(unnamed_class(written))
    is_unclear = is_doubtful(names.apply(written)) or _NO_ATTACKS_NAME.fullmatch(label)
    if is_unclear and (label == BENIGN or not cells.get("family")):
        raise ValueError(question_about(names.apply(written)).replace("The", "the", 1))
    if label != BENIGN and is_benign(cells.get("family", "")):
        raise ValueError(f"its family is benign, and {written!r} is not. Write {BENIGN} as its attack.")
    if label != BENIGN and (cells.get("family") or label not in families.families):
        families.add(label, parse_name(cells.get("family") or label))
    attempted = attempted_cell(cells.get("attempted", "")) or ("unspecified" if is_marked else None)
    if not attempted or (label == BENIGN and names.get(written)):
        return {"label": label}
    if label == BENIGN:
        raise ValueError(f"only an attack can be attempted, and this is {BENIGN}.")
    return {"label": label, "attempted": attempted}


def _endpoints(cells: LogRow) -> Entries:
    tests: dict[str, list[str]] = {}
    for side in ("src", "dst"):
        hosts = _words(without_names(cells.get(f"{side}_ip", "")), "")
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


def _named_hosts(rows: Iterable[LogRow]) -> dict[str, list[str]]:
    """The pack keeps the names, so that --anonymize knows them when it meets them in a label."""
    hosts = {}
    for cell in (cells.get(column, "") for cells in rows for column in ("src_ip", "dst_ip")):
        for parts in WITH_REMARK.findall(cell):
            name, address = sorted(map(str.strip, parts), key=lambda part: bool(ADDRESS.search(part)))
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
