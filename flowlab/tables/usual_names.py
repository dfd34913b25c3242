"""Columns that no format declares, found by their usual names and checked by their values."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import chain

from flowlab.base.times import read_written
from flowlab.schema.classes import is_benign
from flowlab.tables.roles import DESTINATION, SOURCE
from flowlab.tables.sample import Sample
from flowlab.tables.values import protocol_or_none


def _address(end: str) -> str:
    address = r"(ip|ipv[46]|addr|address|ip_?addr|ip_?address|host|h)"
    return rf"(id_|ip_|ipv[46]_)?{end}_?({address}|a)?|{address}_{end}"


def _port(end: str) -> str:
    return rf"(l4_|id_)?{end}_?(port|pt|p|port_?number)|port_{end}"


def _time(edge: str) -> str:
    return rf"((flow|date|time|timestamp)_?)?{edge}(_?(time|ts|timestamp|seen|date))?(_([mun]?s|\w*seconds))?"


# By our name: patterns, the surest first. A duration is taken only if its name or the data give its unit.
_NAMES = {
    "src_ip": [_address(SOURCE)],
    "dst_ip": [_address(DESTINATION)],
    "src_port": [_port(SOURCE)],
    "dst_port": [_port(DESTINATION)],
    "protocol": [r"(ip_|l4_|transport_)?(prot|proto|protocol)(_?(number|num|id|identifier))?|pr"],
    "start_time": [_time("(start|first|begin)") + "|stime", r"time_?stamp|ts|date_?time", "time|date"],
    "end_time": [_time("(end|last|stop)") + "|[le]time"],
    "duration": [r"(flow_?)?(dur|duration)(_([mun]?s|secs?|seconds))?"],
    "label": [
        r"labels|(attack|class|true)_?label",
        r"attack_?(type|class)",
        r"attack_?(cat|category)",
        r"attack_?name",
        "class",
        r"category|traffic_(type|category)",
        r"(is_)?(attack|malicious|anomaly)|target|binary_?label",
    ],
}
_CLOCKED = ("start_time", "end_time", "duration")
_HAS_DIGIT = re.compile(r"\d")


def usual_columns(lacking: Collection[str], free: Mapping[str, int], sample: Sample) -> dict[str, list[str]]:
    """For each of our columns that a table lacks, the free columns that are equally likely to be it."""
    fits: dict[str, Callable[[int], bool]] = {
        **dict.fromkeys(("src_ip", "dst_ip"), sample.holds_addresses),
        **dict.fromkeys(("src_port", "dst_port"), partial(sample.mostly, test=_is_port)),
        **dict.fromkeys(("start_time", "end_time"), partial(sample.mostly, test=read_written)),
        "protocol": partial(sample.mostly, test=lambda cell: protocol_or_none(cell) is not None),
        "duration": lambda position: sample.holds_numbers(position) or sample.holds_units(position),
        "label": lambda position: bool(sample.cells(position)),
    }
    found = {}
    for ours in filter(lacking.__contains__, _NAMES):
        by_name = [[name for name in free if re.fullmatch(pattern, name)] for pattern in _NAMES[ours]]
        ranks = [[name for name in rank if fits[ours](free[name])] for rank in by_name]
        if ours in _CLOCKED:  # if none fits, the plan says what is wrong with the likeliest
            ranks += ([name] for name in chain(*by_name) if sample.mostly(free[name], _HAS_DIGIT.search))
        if ours == "label":  # names of classes say more than 0 and 1, and 'Normal' shows them under any title
            worded = [name for name, position in free.items() if not sample.holds_numbers(position)]
            with_benign = [name for name in worded if any(map(_is_benign_word, sample.cells(free[name])))]
            with_benign = [name for name in with_benign if "pred" not in name]  # a verdict is no label
            named = [[name for name in rank if name in worded] for rank in ranks]
            ranks = [*named, [name for name in with_benign if name == "type"], *ranks, with_benign]
        if names := next(filter(None, ranks), None):
            found[ours] = names
    return found


def unit_in_name(name: str) -> str | None:
    found = re.search(r"_(?:([mun]?s)|secs?|seconds)$", name)
    return found and (found[1] or "s")


def _is_port(cell: str) -> bool:
    return float(cell).is_integer() and 0 <= float(cell) < 1 << 16


def _is_benign_word(cell: str) -> bool:
    return cell[0].isalpha() and cell.lower() != "false" and is_benign(cell)
