"""What a column is for, as far as its name and its format tell. Leaks that only values show are learn's."""

import re
from typing import Literal, NamedTuple

from flowlab.schema import columns as catalogue
from flowlab.tables.formats import Format
from flowlab.tables.names import TELLTALE

OUR_NAMES = catalogue.COLUMN_NAMES
OUR_FEATURES = {
    feature.name: feature
    for features in (catalogue.FEATURES, *catalogue.FEATURE_SETS.values())
    for feature in features
    if feature.type in ("int64", "double") and feature.name in OUR_NAMES
}
NOT_INPUTS = OUR_NAMES - {name for name, each in OUR_FEATURES.items() if each.is_model_input}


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
HOST_TRAIT = Role("id", "tells where in the network the host is")
ADDED = Role("added", "added afterwards by the dataset's makers")
TEXT = Role("text", "words that the meter does not write")
WORKED_OUT = Role("added", "worked out from other columns")

_PATTERNS = {
    role: re.compile(TELLTALE[role.kind], re.VERBOSE) for role in (LABEL, TIME, ADDRESS, SOURCE_PORT, ID)
}


def role_of(name: str, format: Format) -> Role:
    """`name` is the column's name in flowlab, which may have been given the format's prefix."""
    if name in OUR_FEATURES:
        if name == "src_port":
            return SOURCE_PORT
        return HOST_TRAIT if name in NOT_INPUTS else INPUT
    written = name.removeprefix(f"{format.prefix}_")
    declared = {LABEL: format.labels, ADDED: format.additions, TIME: format.times, INPUT: format.categories}
    for role, names in declared.items():
        if written in names.split():
            return role
    usual = next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(written)), None)
    return usual or (ID if written in NOT_INPUTS or written in format.identifiers.split() else INPUT)
