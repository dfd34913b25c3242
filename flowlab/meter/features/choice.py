"""What `--features` asks for, and the code that measures it."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, Union

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.tap import Inspector
from flowlab.meter.features.spellings import parse_bytes, parse_sequence
from flowlab.schema.columns import FEATURE_SETS
from flowlab.schema.settings import FlowSettings

if TYPE_CHECKING:
    from flowlab.meter.features.logbook import Logbook, NoteKind
    from flowlab.meter.features.sets.user import UserFeature

FeatureChoice = Union[str, "UserFeature", Iterable[Union[str, "UserFeature"]]]
UserFeatures = tuple["UserFeature", ...]

_BYTES_AT_ONCE = 2**24  # of the `bytes` set, which a thread copies several times


class Extras(NamedTuple):
    """The chosen features, ready for one stream."""

    measure: Callable[[FlowBatch], dict[str, pa.Array]]
    inspect: Inspector | None
    most_flows: int | None  # to measure together, where rows are large
    logbooks: list["Logbook"]


class _Code(NamedTuple):
    """A set's `measure` takes a batch, and its notes if the set needs more than the packets' records."""

    measure: Callable[..., dict[str, pa.Array]]
    notes: "NoteKind | None" = None


def choose(asked: FeatureChoice, needed_columns: Collection[str]) -> tuple[tuple[str, ...], UserFeatures]:
    """The sets, in one spelling and order, and the user's own features.

    Text never leads to the user's code, because it may come from a manifest or a model.
    """
    items = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    words = (word.strip() for item in items if isinstance(item, str) for word in item.split(","))
    chosen: dict[str, str] = {}
    for name, spelling in map(_parse, filter(None, words)):
        if chosen.setdefault(name, spelling) != spelling:
            raise FlowlabError(f"--features has both {chosen[name]} and {spelling}. Keep one.")
    for name, features in FEATURE_SETS.items():
        if any(feature.name in needed_columns for feature in features):
            chosen.setdefault(*_parse(name))
    own = [item for item in items if not isinstance(item, str)]
    sets = tuple(chosen[name] for name in FEATURE_SETS if name in chosen)
    return sets, _module("user").checked(own) if own else ()


def extras_for(
    settings: FlowSettings, user_features: UserFeatures, storage: Storage | None = None, taps: int = 1
) -> Extras:
    codes = [*map(_code, settings.features)]
    if user_features:
        codes.append(_Code(partial(_module("user").measure, user_features), _module("headers").HEADERS))
    logbooks = {code.notes: _logbook(code.notes, storage or Storage(), taps) for code in codes if code.notes}

    def inspect(chunk: Chunk, decoded: Decoded) -> list[Callable[[], None]]:
        return [follow_up for logbook in logbooks.values() for follow_up in logbook.inspect(chunk, decoded)]

    def measure(batch: FlowBatch) -> dict[str, pa.Array]:
        claimed = {kind: logbook.claim(batch) for kind, logbook in logbooks.items()}
        columns: dict[str, pa.Array] = {}
        for code in codes:
            columns |= code.measure(batch, claimed[code.notes]) if code.notes else code.measure(batch)
        return columns

    sizes = [parse_bytes(spelling).size for spelling in settings.features if spelling.startswith("bytes")]
    most_flows = _BYTES_AT_ONCE // sizes[0] if sizes else None
    return Extras(measure, inspect if logbooks else None, most_flows, [*logbooks.values()])


def _code(spelling: str) -> _Code:
    match name := spelling.partition(":")[0]:
        case "ip" | "zeek" | "netflow":
            return _Code(_module(name).measure, _module("headers").HEADERS)
        case "mac" | "vlan":
            return _Code(getattr(_module("link"), f"measure_{name}"), _module("link").LINKS)
        case "app":
            return _Code(_module(name).measure, _module(name).messages())
        case "bytes":
            return _Code(*_module("packet_bytes").code_for(parse_bytes(spelling)))
        case "sequence":
            return _Code(partial(_module(name).measure, parse_sequence(spelling)))
        case "context":  # counted from the finished rows
            return _Code(lambda _batch: {})
    return _Code(_module(name).measure)


def _logbook(kind: "NoteKind", storage: Storage, taps: int) -> "Logbook":
    from flowlab.meter.features.logbook import Logbook

    return Logbook(kind, storage, taps)


def _module(name: str) -> ModuleType:
    """A set's code is loaded only when it is chosen."""
    return import_module(f"flowlab.meter.features.sets.{name.replace('-', '_')}")


def _parse(word: str) -> tuple[str, str]:
    """A set's name, and its spelling in the manifest."""
    tidy = word.lower().replace("_", "-").replace("=", ":")
    name = re.split("[:+]", tidy)[0].strip()
    if word.lower().endswith(".py"):
        raise FlowlabError(f"{word!r} is not a feature set. To run a file, pass flowlab.load_features(path).")
    if name == "sequence" and "+" not in tidy:
        return name, f"{name}:{parse_sequence(tidy)}"
    if name == "bytes":
        return name, str(parse_bytes(tidy))
    if tidy not in FEATURE_SETS:
        raise FlowlabError(f"--features has no set {word!r}. {did_you_mean(name, FEATURE_SETS)}")
    return name, name
