"""What `--features` asks for, and the code that measures it."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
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

_BYTES_AT_ONCE = 2**24  # of the `bytes` set, which a thread copies several times


class Extras(NamedTuple):
    """The chosen features, ready for one stream."""

    measures: list[Callable[[FlowBatch], Columns]]
    inspect: Inspector | None
    most_flows: int | None  # to measure together, where rows are large
    logbooks: list["Logbook"]


class _NoteTaker(Protocol):
    """A set that needs more of a packet than its record holds."""

    logbook: "Logbook"

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None: ...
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
    measures: list[Callable[[FlowBatch], Columns]] = []
    takers: list[_NoteTaker] = []
    most_flows = None
    for spelling in settings.features:
        name = spelling.partition(":")[0]
        if name == "cic":
            from flowlab.meter.features.sets import cic

            measures.append(cic.measure)
        elif name == "sequence":
            from flowlab.meter.features.sets import sequence

            measures.append(partial(sequence.measure, parse_sequence(spelling)))
        elif name == "community-id":
            from flowlab.meter.features.sets import community_id

            measures.append(community_id.measure)
        elif name == "tcp-flags":
            from flowlab.meter.features.sets import tcp_flags

            measures.append(tcp_flags.measure)
        else:
            takers.append(_note_taker(spelling, storage or Storage(), taps))
            measures.append(takers[-1].measure)
        if name == "bytes":
            most_flows = _BYTES_AT_ONCE // parse_bytes(spelling).size
    if user_features:
        from flowlab.meter.features.sets import user

        measures.append(partial(user.measure, user_features))

    def inspect(chunk: Chunk, decoded: Decoded) -> None:
        for taker in takers:
            taker.inspect(chunk, decoded)

    return Extras(measures, inspect if takers else None, most_flows, [taker.logbook for taker in takers])


def _note_taker(spelling: str, storage: Storage, taps: int) -> _NoteTaker:
    from flowlab.meter.features.sets import app, mac, packet_bytes

    if spelling == "app":
        return app.Applications(storage, taps)
    if spelling == "mac":
        return mac.MacAddresses(storage, taps)
    return packet_bytes.PacketBytes(parse_bytes(spelling), storage, taps)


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
