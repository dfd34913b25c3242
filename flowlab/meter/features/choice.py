"""What `--features` asks for, and the code that measures it."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Union

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.decode.tap import Inspector
from flowlab.schema.columns import FEATURE_SETS
from flowlab.schema.settings import FlowSettings

if TYPE_CHECKING:
    from flowlab.meter.features.sets.user import UserFeature

FeatureChoice = Union[str, "UserFeature", Iterable[Union[str, "UserFeature"]]]
UserFeatures = tuple["UserFeature", ...]
Columns = dict[str, pa.Array]

DEFAULT_SEQUENCE, LONGEST_SEQUENCE = 20, 10_000


class Extras(NamedTuple):
    """The chosen features, ready for one stream."""

    measures: list[Callable[[FlowBatch], Columns]]
    inspect: Inspector | None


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


def extras_for(settings: FlowSettings, user_features: UserFeatures) -> Extras:
    measures: list[Callable[[FlowBatch], Columns]] = []
    inspect = None
    for name, _, packets in (spelling.partition(":") for spelling in settings.features):
        if name == "cic":
            from flowlab.meter.features.sets import cic

            measures.append(cic.measure)
        elif name == "sequence":
            from flowlab.meter.features.sets import sequence

            measures.append(partial(sequence.measure, int(packets)))
        elif name == "community-id":
            from flowlab.meter.features.sets import community_id

            measures.append(community_id.measure)
        else:
            from flowlab.meter.features.sets.app import Logbook

            logbook = Logbook(drops_duplicates=settings.drop_duplicates)
            measures.append(logbook.measure)
            inspect = logbook.inspect
    if user_features:
        from flowlab.meter.features.sets import user

        measures.append(partial(user.measure, user_features))
    return Extras(measures, inspect)


def _parse(word: str) -> tuple[str, str]:
    """A set's name, and its spelling in the manifest."""
    name, has_number, number = word.lower().replace("_", "-").replace("=", ":").partition(":")
    if word.lower().endswith(".py"):
        raise FlowlabError(f"{word!r} is not a feature set. To run a file, pass flowlab.load_features(path).")
    if name not in FEATURE_SETS or (has_number and name != "sequence"):
        raise FlowlabError(f"--features has no set {word!r}. {did_you_mean(name, FEATURE_SETS)}")
    if name != "sequence":
        return name, name
    number = number.strip() if has_number else str(DEFAULT_SEQUENCE)
    if not (number.isdecimal() and len(number) < 9 and 1 <= int(number) <= LONGEST_SEQUENCE):
        raise FlowlabError(f"--features {word}: give 1 to {LONGEST_SEQUENCE} packets, as in sequence:32.")
    return name, f"{name}:{int(number)}"


def _checked(own: Iterable[object]) -> UserFeatures:
    from flowlab.meter.features.sets.user import checked

    return checked(own)
