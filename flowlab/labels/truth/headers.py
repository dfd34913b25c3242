"""The headers that people give the columns of a ground truth or an attack log."""

import re
from collections.abc import Sequence
from pathlib import Path

from flowlab.base.errors import FlowlabError

TUPLE = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")

# Our name for each column, then UNSW-NB15's and other usual ones. A file has one of each row at most.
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
# Where a file has none of the above, the first of these that it has.
LOOSER_HEADERS = {
    "src_ip": (
        "attacker_ip",
        "attacker_address",
        "attacker",
        "attacker_host",
        "attacker_mac",
        "saddr",
        "source",
    ),
    "src_port": ("attacker_port",),
    "dst_ip": (
        *("victim_ip", "victim_address", "target_ip", "target_address", "victim", "target"),
        *("victim_host", "target_host", "victim_mac", "daddr", "destination", "dest"),
    ),
    "dst_port": ("victim_port", "target_port", "service_port", "port"),
    "protocol": ("transport", "transport_protocol", "l4_protocol", "ip_protocol"),
    "start_time": (
        *(
            "started",
            "started_at",
            "start_at",
            "start_date_time",
            "start_timestamp",
            "time_start",
            "attack_start",
        ),
        *("attack_start_time", "begin", "begin_time", "from", "first_seen", "ts", "timestamp", "time"),
    ),
    "end_time": (
        *("ended", "ended_at", "end_at", "end_date_time", "end_timestamp", "time_end", "attack_end"),
        *("attack_end_time", "attack_finish_time", "stop", "stopped", "stop_time", "finish", "finished"),
        *("finish_time", "until", "to", "last_seen"),
    ),
    "label": (
        *("attack", "attack_name", "attack_type", "class", "type", "category", "technique", "scenario"),
        *("activity", "event", "name"),
    ),
    "date": ("date", "day", "start_date", "attack_date"),
    "end_date": ("end_date",),
    "duration": ("duration", "length"),
    "timezone": ("tz",),
}
SECONDS_IN = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
}
_REMARKS = {
    "duration": "|".join(f"(in)?{unit}s?" for unit in SECONDS_IN),
    **dict.fromkeys(("src_port", "dst_port"), "numbers?|no|range"),
    **dict.fromkeys(("start_time", "end_time"), r"utc\d*|gmt\d*|local(time)?|[a-z]{1,3}[esd]t"),
}


def find_columns(header: Sequence[str], path: Path, *, loosely: bool = True) -> dict[str, str]:
    """The file's title for each column that it has. `header` is tidy; case and punctuation do not count."""
    titles: dict[str, str] = {}
    for name, others in HEADERS.items():
        spellings = {spelling.replace("_", "") for spelling in (name, *others)}
        found = [title for title in header if title.replace("_", "") in spellings]
        if len(found) > 1:
            raise FlowlabError(f"{path} has both '{found[0]}' and '{found[1]}'. Keep the one that is {name}.")
        titles |= {name: found[0]} if found else {}
    for name, others in LOOSER_HEADERS.items() if loosely else ():
        for spelling in (name, *HEADERS.get(name, ()), *others):
            found = [title for title in header if _is_spelling(title, spelling, name)]
            if name not in titles and found and found[0] not in titles.values():
                titles[name] = found[0]
    return titles


def remark_in(title: str) -> str:
    """Such as the 'utc' of "Start (UTC)" or the 'min' of "Duration (min)"."""
    return title.rpartition("_")[2] if "_" in title else ""


def _is_spelling(title: str, spelling: str, name: str) -> bool:
    """A title may be plural, and may end in a remark on its zone or unit."""
    plain, stem = title.replace("_", ""), spelling.replace("_", "")
    if not plain.startswith(stem):
        return False
    return re.fullmatch(f"(s|es|address(es)?)?({_REMARKS.get(name, '')})?", plain[len(stem) :]) is not None
