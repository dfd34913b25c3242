"""What a column is for, as far as its name and its format tell. Leaks that only values show are learn's."""

import re
from typing import Literal, NamedTuple

from flowlab.schema import columns as catalogue
from flowlab.tables.formats import Format

OUR_NAMES = catalogue.COLUMN_NAMES
OUR_FEATURES = {
    feature.name: feature
    for features in (catalogue.FEATURES, *catalogue.FEATURE_SETS.values())
    for feature in features
    if feature.type in ("int64", "double")
}
NOT_INPUTS = OUR_NAMES - set(OUR_FEATURES)


class Role(NamedTuple):
    kind: Literal["input", "label", "time", "address", "port", "id", "added", "text", "unused"]
    reason: str

    @property
    def is_measured(self) -> bool:
        """The source port is a feature of the flow, though no model should learn it."""
        return self.kind in ("input", "port")


INPUT = Role("input", "measured from the flow")
LABEL = Role("label", "the label, or a finer or coarser copy of it")
TIME = Role("time", "tells when the flow was seen")
ADDRESS = Role("address", "tells which host it was")
SOURCE_PORT = Role("port", "the source port is chosen by the host, not by the attack")
ID = Role("id", "numbers or names a row, a file or a connection")
ADDED = Role("added", "added afterwards by the dataset's makers")
TEXT = Role("text", "words that the meter does not write")
WORKED_OUT = Role("added", "worked out from other columns")

SOURCE, DESTINATION = (
    r"(src|source|orig|origin|client|cli|s)",
    r"(dst|dest|destination|resp|respon|server|srv|d)",
)
_END = f"({SOURCE}|{DESTINATION})"
_ADDRESS = r"(ip|ipv[46]|addr|address|ip_?addr|ip_?address|host|mac|mac_addr|mac_address|oui)"
_RECODED = r"(_?(int|num|dec|decimal|enc|encoded|code|le|id|idx|hash|subnet|prefix|(oct|octet|part)_?\d))?"
_USUAL_NAMES = {
    LABEL: r"""((attack|binary|class|det|detailed|multi|multiclass|sub|true)_?)?labels?
        |label_?(\d|bin|binary|code|enc|encoded|id|multi|multiclass|name|num)
        |class|target|(is_)?(attack|malicious|anomaly|benign)|(sub_?)?category|traffic_(sub)?(type|category)
        |(attack|threat)_?(sub_?)?(type|cat|category|class|name|id|number|code|family|tool|description)
        |family|attempted(_category)?|rule""",
    TIME: r"""ts|date|time|(\w+_)?(time_?stamp|date_?time)(_first|_last|_[mun]?s)?|[sle]time
        |(start|end|last)_?time|(\w+_)?(first|last)_?seen(_[mun]?s)?|flow_(start|end)(_\w*seconds)?
        |frame_time(_epoch|_relative)?|(rel|relative)_(time|start)|time_(rel|relative|bin|bucket|slot)
        |((start|flow|ts|time_?stamp)_)?(year|month|day|weekday|hour|minute|day_?of_?(week|month|year)
            |(hour|time)_?of_?day)(_sin|_cos)?""",
    ADDRESS: rf"(id_|ip_|ipv[46]_)?{_END}_?{_ADDRESS}{_RECODED}|{_ADDRESS}_{_END}{_RECODED}",
    SOURCE_PORT: rf"(l4_|tcp_|udp_)?{SOURCE}_?(port|pt)|port_{SOURCE}",
    ID: r"""id|idx|index|level_0|unnamed(_\d+)+|uu?id|no|(source_)?(row|file)|file_?name|dataset
        |\w+_flow_id|(row|record|flow|conn|connection|session|community)_?(id|no|number|key)""",
}
_PATTERNS = {role: re.compile(pattern, re.VERBOSE) for role, pattern in _USUAL_NAMES.items()}


def role_of(name: str, format: Format) -> Role:
    """`name` is the column's name in flowlab, which may have been given the format's prefix."""
    if name in OUR_FEATURES:
        return SOURCE_PORT if name == "src_port" else INPUT
    written = name.removeprefix(f"{format.prefix}_")
    for role, declared in ((LABEL, format.labels), (ADDED, format.additions), (TIME, format.times)):
        if written in declared.split():
            return role
    usual = next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(written)), None)
    return usual or (ID if written in NOT_INPUTS or written in format.identifiers.split() else INPUT)
