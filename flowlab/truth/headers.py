"""Which column of a table that people keep is which."""

import re
from collections.abc import Sequence
from pathlib import Path

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.schema.columns import COLUMN_NAMES
from flowlab.tables.names import IN_LOGS, USUAL, tidy
from flowlab.tables.options import NO_OPTIONS, ReadOptions, title_in

TUPLE = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
}
# A title may be plural, and may end in a remark on its zone or unit.
_PLURAL = r"(_?(s|es|address(es)?))*"
_REMARKS = {
    "duration": "|".join(f"(in_?)?{unit}s?" for unit in SECONDS_IN),
    **dict.fromkeys(("src_port", "dst_port"), "numbers?|no|range"),
    **dict.fromkeys(("start_time", "end_time"), r"utc(_?\d+)?|gmt(_?\d+)?|local(_?time)?|[a-z]{1,3}[esd]t"),
}


def find_columns(header: Sequence[str], path: Path, options: ReadOptions = NO_OPTIONS) -> dict[str, str]:
    """The file's title for each of our columns that it has. `header` is tidy."""
    titles = {ours: title_in(theirs) for ours, theirs in options.columns.items()}
    for ours, title in titles.items():
        if ours not in IN_LOGS and ours not in COLUMN_NAMES:
            raise FlowlabError(f"--column: flowlab has no column {ours!r}. {did_you_mean(ours, IN_LOGS)}")
        if title not in header:
            raise FlowlabError(f"{path} has no column {title!r}. {did_you_mean(title, header)}")
    free = [title for title in header if title not in {*titles.values(), *map(tidy, options.ignore)}]
    for ours in (name for name in IN_LOGS if name not in titles):
        for pattern in (ours, *USUAL.get(ours, ()), *IN_LOGS[ours]):
            spelling = f"(?:{pattern}){_PLURAL}(_?({_REMARKS.get(ours, '')}))?"
            found = [title for title in free if re.fullmatch(spelling, title)]
            if len(found) > 1:
                raise FlowlabError(
                    f"{path} has both '{found[0]}' and '{found[1]}'. "
                    f"Say which with --column {ours}={found[0]}."
                )
            if found:
                titles[ours] = free.pop(free.index(found[0]))
                break
    return titles


def remark_in(title: str) -> str:
    """Such as the 'utc' of "Start (UTC)" or the 'min' of "Duration (min)"."""
    return title.rpartition("_")[2] if "_" in title else ""
