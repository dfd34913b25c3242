"""What `--features` asks for, and the code that measures it."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, Protocol, Union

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
    from flowlab.meter.features.logbook import Logbook
    from flowlab.meter.features.sets.user import UserFeature

FeatureChoice = Union[str, "UserFeature", Iterable[Union[str, "UserFeature"]]]
UserFeatures = tuple["UserFeature", ...]
Columns = dict[str, pa.Array]

_FROM_HEADERS = ("ip", "zeek", "netflow")  # they share one note on each packet
_BYTES_AT_ONCE = 2**24  # of the `bytes` set, which a thread copies several times


class Extras(NamedTuple):
    """The chosen features, ready for one stream."""

    measures: list[Callable[[FlowBatch], Columns]]
    inspect: Inspector | None
    most_flows: int | None  # to measure together, where rows are large
    logbooks: list["Logbook"]


class _NoteTaker(Protocol):
    """A set that needs more of a packet than its record holds."""

    logbooks: list["Logbook"]

    def inspect(self, chunk: Chunk, decoded: Decoded) -> Callable[[], None] | None: ...
    def measure(self, batch: FlowBatch) -> Columns: ...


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
    return tuple(chosen[name] for name in FEATURE_SETS if name in chosen), _checked(own) if own else ()


def extras_for(
    settings: FlowSettings, user_features: UserFeatures, storage: Storage | None = None, taps: int = 1
) -> Extras:
    storage, most_flows = storage or Storage(), None
    measures: list[Callable[[FlowBatch], Columns]] = []
    takers: list[_NoteTaker] = []
    from_headers = [_module(name).measure for name in settings.features if name in _FROM_HEADERS]
    if user_features:
        from_headers.append(partial(_module("user").measure, user_features))

    def add(taker: _NoteTaker) -> None:
        takers.append(taker)
        measures.append(taker.measure)

    for spelling in settings.features:
        match name := spelling.partition(":")[0]:
            case "cic" | "community-id" | "tcp-flags":
                measures.append(_module(name).measure)
            case "sequence":
                measures.append(partial(_module(name).measure, parse_sequence(spelling)))
            case "app":
                add(_module(name).Applications(storage, taps))
            case "mac":
                add(_module(name).MacAddresses(storage, taps))
            case "vlan":
                add(_module(name).VlanTags(storage, taps))
            case "bytes":
                add(_module("packet_bytes").PacketBytes(parse_bytes(spelling), storage, taps))
                most_flows = _BYTES_AT_ONCE // parse_bytes(spelling).size
    if from_headers:
        add(_module("headers").PacketHeaders(from_headers, storage, taps))

    def inspect(chunk: Chunk, decoded: Decoded) -> list[Callable[[], None]]:
        return [follow_up for taker in takers if (follow_up := taker.inspect(chunk, decoded))]

    logbooks = [logbook for taker in takers for logbook in taker.logbooks]
    return Extras(measures, inspect if takers else None, most_flows, logbooks)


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


def _checked(own: Iterable[object]) -> UserFeatures:
    from flowlab.meter.features.sets.user import checked

    return checked(own)
