"""The entries of a manifest, as types. It is checked against them on loading."""

from typing import Annotated, Any, NotRequired, Required, TypedDict

import msgspec

from flowlab.dataset.parts import Part
from flowlab.labels.language.pack import Form
from flowlab.meter.capture.gaps import Gap

Counts = dict[str, int]


class Settings(TypedDict, total=False):
    """A dataset that was labelled from tables may have only `attempted`."""

    idle_timeout: float
    active_timeout: float
    features: list[str]
    tunnels: bool
    drop_duplicates: bool
    merge: bool
    salvage: bool
    definitions: int
    attempted: str


class PacketCounts(TypedDict):
    read: int
    in_flows: int
    skipped: Counts


class Input(TypedDict, total=False):
    """A capture, or in a dataset that has a `source`, a table."""

    name: Required[str]
    size: int
    xxh3_128: str
    packets: int
    stream: int
    tap: int
    cut_short: bool
    damage: str
    lost_bytes: int
    rows: int
    time_resolution_ns: int


class StoredTimeouts(TypedDict):
    idle: float | None
    active: float | None


class Provenance(TypedDict):
    """The meter of flows that came from tables."""

    meter: str
    timeouts: StoredTimeouts | None
    time_resolution_ns: int
    feature_names: list[str]
    skipped_rows: Counts


class Unmatched(TypedDict):
    """The rows of a table of truth that hold no flow."""

    file: str
    rows: int
    count: int
    first: list[int]  # their numbers


class StoredRules(TypedDict):
    name: str
    file: str
    xxh3_128: dict[str, str]
    covers: list[Annotated[list[str], msgspec.Meta(min_length=2, max_length=2)]]
    timeouts: dict[str, float]
    flows_by_rule: Counts
    silent: NotRequired[list[str]]
    language: NotRequired[int]
    form: NotRequired[Form]
    source: NotRequired[str]  # the file that the pack was made from
    unmentioned: NotRequired[Counts]
    unmatched: NotRequired[list[Unmatched]]
    unknown: NotRequired[int]
    contested: NotRequired[int]
    lacking: NotRequired[Counts]
    opinion: NotRequired[str]
    keep_duplicates: NotRequired[bool | None]
    slack: NotRequired[float]
    clock_offset: NotRequired[float]
    timezone: NotRequired[str | None]
    foreign_files: NotRequired[list[str]]


class Labelling(TypedDict):
    flows: int
    labels: Counts
    unlabelled: int
    undecidable: int
    attempted: Counts
    attempt_unknown: int
    dropped: Counts
    rules: StoredRules | None


class Publication(TypedDict, total=False):
    title: str
    authors: list[str]
    license: str
    citation: str
    url: str
    date: str
    anonymized: bool
    opinion: str  # as in the rules, which an anonymized dataset lacks


class OriginEntry(TypedDict):
    """One of the sources that were combined."""

    name: str
    flows: int
    pack: NotRequired[str]
    rule_files: NotRequired[dict[str, str]]  # their hashes, by their names under rules/
    opinion: NotRequired[str]
    publication: NotRequired[Publication]


class Manifest(Labelling):
    format_version: int
    flowlab_version: str
    settings: Settings
    inputs: list[Input]
    parts: Annotated[list[Part], msgspec.Meta(min_length=1)]
    class_folders: NotRequired[dict[str, str]]  # by the names in `capture` or `source_file`
    packets: NotRequired[PacketCounts]
    notes: NotRequired[Counts]
    passed_over: NotRequired[list[dict[str, Any]]]
    missing_slices: NotRequired[list[Gap]]
    user_features: NotRequired[dict[str, str]]
    source: NotRequired[Provenance]
    publication: NotRequired[Publication]
    origins: NotRequired[list[OriginEntry]]
    flows_by_rule: NotRequired[Counts]  # where the rules are those of the origins
    label_map: NotRequired[dict[str, str]]
