"""manifest.json: what a dataset holds and how it was made. It is checked against these types on loading."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NotRequired, Required, TypedDict, cast

import msgspec

from flowlab.base.errors import FlowlabError
from flowlab.base.version import __version__
from flowlab.dataset.card import CARD, data_card
from flowlab.dataset.parts import FLOWS, Part
from flowlab.meter.capture.gaps import Gap

FORMAT_VERSION = 2
MANIFEST = "manifest.json"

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


class Packets(TypedDict):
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


class StoredRules(TypedDict):
    name: str
    file: str
    xxh3_128: dict[str, str]
    covers: list[Annotated[list[str], msgspec.Meta(min_length=2, max_length=2)]]
    timeouts: dict[str, float]
    flows_by_rule: Counts
    silent: NotRequired[list[str]]
    language: NotRequired[int]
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


class Manifest(Labelling):
    format_version: int
    flowlab_version: str
    settings: Settings
    inputs: list[Input]
    parts: Annotated[list[Part], msgspec.Meta(min_length=1)]
    class_folders: NotRequired[dict[str, str]]  # by the names in `capture` or `source_file`
    packets: NotRequired[Packets]
    notes: NotRequired[Counts]
    passed_over: NotRequired[list[dict[str, Any]]]
    missing_slices: NotRequired[list[Gap]]
    user_features: NotRequired[dict[str, str]]
    source: NotRequired[Provenance]
    publication: NotRequired[Publication]


class _Capture(TypedDict):
    """What an `Input` must have in a dataset that was built from captures."""

    size: int
    xxh3_128: str
    packets: int
    stream: int
    tap: int


def is_dataset(path: Path) -> bool:
    """Other tools write a manifest.json too, and a damaged dataset may have lost its flows."""
    return (path / MANIFEST).is_file() and any((path / name).exists() for name in (FLOWS, CARD))


def write_manifest(folder: Path, contents: Mapping[str, Any]) -> Manifest:
    """Write it and the card. Entries that `contents` lacks are those of flows without labels or inputs."""
    versions = {"format_version": FORMAT_VERSION, "flowlab_version": __version__}
    blank: dict[str, Any] = {
        **{name: {} for name in ("settings", "labels", "attempted", "dropped")},
        "unlabelled": contents["flows"],
        "undecidable": 0,
        "attempt_unknown": 0,
        "rules": None,
        "inputs": [],
    }
    entries = {**versions, **contents, **versions}
    manifest = cast(Manifest, entries | {name: blank[name] for name in blank if name not in entries})
    (folder / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    (folder / CARD).write_bytes(data_card(manifest).encode())
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """Keys that this version does not know are kept."""
    path = folder / MANIFEST
    if not path.is_file():
        raise FlowlabError(f"{folder} is not a flowlab dataset: it has no {MANIFEST}.")
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise FlowlabError(
                f"{folder} has format version {manifest['format_version']}, and this flowlab reads up to "
                f"{FORMAT_VERSION}. Upgrade flowlab."
            )
        _check(manifest)
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise damaged(folder, f"it lacks {error}" if isinstance(error, KeyError) else str(error)) from error
    return manifest


def damaged(dataset: Path, reason: str) -> FlowlabError:
    return FlowlabError(f"{dataset / MANIFEST} is damaged ({reason}). Copy or build the dataset again.")


def _check(manifest: Manifest) -> None:
    msgspec.convert(manifest, Manifest)
    if "packets" in manifest:
        msgspec.convert(manifest["inputs"], list[_Capture])
    if (rules := manifest["rules"]) and rules["file"] not in rules["xxh3_128"]:
        raise ValueError(f"it has no hash of the pack {rules['file']!r}")
