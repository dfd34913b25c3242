"""What people and tools usually call their columns. `formats.py` declares those of the meters that we know.

Each pattern is matched against a whole tidy name.
"""

import re
from collections.abc import Collection

_SOURCE = r"(src|source|orig|origin|client|cli|s)"
_DESTINATION = r"(dst|dest|destination|resp|respon|server|srv|d)"
_IP = r"ip|ipv[46]|addr|address|ip_?addr|ip_?address|host"


def _address(end: str) -> str:
    return rf"(id_|ip_|ipv[46]_)?{end}_?({_IP}|h|a)?|({_IP}|h)_{end}"


def _port(end: str) -> str:
    return rf"(l4_|id_)?{end}_?(port|pt|p|port_?number)|port_{end}"


def _time(edge: str) -> str:
    return rf"((flow|date|time|timestamp)_?)?{edge}(_?(time|ts|timestamp|seen|date))?(_([mun]?s|\w*seconds))?"


# By our name, the surest first.
USUAL = {
    "src_ip": [_address(_SOURCE)],
    "dst_ip": [_address(_DESTINATION)],
    "src_port": [_port(_SOURCE)],
    "dst_port": [_port(_DESTINATION)],
    "protocol": [r"(ip_|l4_|transport_)?(prot|proto|protocol)(_?(number|num|id|identifier))?|pr"],
    "start_time": [_time("(start|first|begin)") + "|stime", r"time_?stamp|ts|date_?time", "time|date"],
    "end_time": [_time("(end|last|stop)") + "|[le]time"],
    "duration": [r"(flow_?)?(dur|duration)(_([mun]?s|secs?|seconds))?"],
    "label": [
        r"labels?|(attack|class|true)_?label",
        r"attack_?(type|class)",
        r"attack_?(cat|category)",
        r"attack_?name",
        "class",
        r"category|traffic_(type|category)",
        r"(is_)?(attack|malicious|anomaly)|target|binary_?label",
    ],
}
# What people also write in their records of attacks. Columns claim their titles in this order, each by
# our own name, then by `USUAL`, then by these.
IN_LOGS = {
    "date": [r"day|(start|attack)_?date"],
    "end_date": [],
    "src_ip": [rf"attacker_?({_IP})", r"attacker(_?mac)?", rf"{_IP}|mac"],
    "dst_ip": [rf"(victim|target)_?({_IP})", r"victim(_?mac)?", "target"],
    "src_port": [r"attacker_?port"],
    "dst_port": [r"dsport|(victim|target|service)_?port", "port"],
    "protocol": ["transport"],
    "start_time": [r"(start(ed)?|began)(_?at|_?date_?time)?|attack_?start(_?time)?", "from"],
    "end_time": [
        r"(end(ed)?|stop(ped)?|finish(ed)?)(_?(at|time|date_?time))?|attack_?(end|finish)(_?time)?",
        "until|to",
    ],
    "duration": ["length"],
    "label": ["type", "technique", "scenario", "activity", "event", "name"],
    "family": [],
    "attempted": [],
    "timezone": [r"tz|time_zone"],
}

_END = f"({_SOURCE}|{_DESTINATION})"
_EDGE = "(start|begin|first|end|stop|last)"
_HOST = rf"({_IP}|mac|mac_addr|mac_address|oui)"
_RECODED = r"(_?(int|num|dec|decimal|enc|encoded|code|le|id|idx|hash|subnet|prefix|(oct|octet|part)_?\d))?"
# Columns that no model may learn, by their kind. Wider than `USUAL`, as they take in recoded copies.
TELLTALE = {
    "label": r"""\w*(label|attack|malici|benign|anomal|intrusion|threat|verdict|predict|ground_?truth)\w*
        |(\w+_)?(class|(sub)?category|pred|gt|alert(s|ed)?)(_\w+)?|target|traffic_(sub)?type
        |family|attempted(_category)?|rule""",
    "time": rf"""(\w+_)?(ts|date)|time|\w*(time_?stamp|date_?time|epoch)\w*|[sle]time
        |(time_?{_EDGE}|{_EDGE}_?(time|date|offset)|(\w+_)?(first|last)_?seen)(_[mun]?s)?
        |flow_(start|end)(_\w*seconds)?|frame_time(_relative)?
        |(rel|relative)_(time|start)|time_(rel|relative|bin|bucket|slot)
        |((start|flow|ts|time_?stamp)_)?(year|month|day|weekday|hour|minute|day_?of_?(week|month|year)
            |(hour|time)_?of_?day)(_sin|_cos)?""",
    "address": rf"""(id_|ip_|ipv[46]_)?{_END}_?{_HOST}{_RECODED}|{_HOST}_{_END}{_RECODED}
        |(?!\w*(per|count|cnt|num|same|distinct|unique))\w+_(ip|mac|addr|address)|\w*(host|device)_?name""",
    "port": rf"(l4_|tcp_|udp_)?{_SOURCE}_?(port|pt)|port_{_SOURCE}",
    "id": r"""(\w+_)?(id|idx|index|[gu]?uid)|level_0|unnamed(_\d+)+|no|(source_)?(row|file|origin)|file_?name
        |dataset|(row|record|flow|conn|connection|session|community)_?(id|no|number|key)""",
}


def tidy(name: str) -> str:
    """A column name without case, spaces or punctuation: ' Flow Bytes/s' is `flow_bytes_s`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def ranked(ours: str, names: Collection[str]) -> list[list[str]]:
    """For each usual spelling of our column, the names that have it."""
    return [[name for name in names if re.fullmatch(pattern, name)] for pattern in USUAL[ours]]


def by_name(names: Collection[str]) -> dict[str, list[str]]:
    """For each of our columns, the names that may be it, the surest first."""
    found = {ours: [name for rank in ranked(ours, names) for name in rank] for ours in USUAL}
    return {ours: theirs for ours, theirs in found.items() if theirs}


def unit_in_name(name: str) -> str | None:
    found = re.search(r"_(?:([mun]?s)|secs?|seconds)$", name)
    return found and (found[1] or "s")


def numbered_apart(header: list[str]) -> list[str]:
    """A second `Label` is called `Label.1`, as pandas has it."""
    taken, apart = set[str](), []
    for title in header:
        unique, number = title, 0
        while tidy(title) and tidy(unique) in taken:
            number += 1
            unique = f"{title}.{number}"
        taken.add(tidy(unique))
        apart.append(unique)
    return apart
