"""Where a split cannot stand for its source, in words."""

from collections.abc import Iterator

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.splits import SMALL_GROUP, FlowIndex, Shares, Split, sizes_of


def unfairness(index: FlowIndex, split: Split, classes: Classes, method: str, shares: Shares) -> list[str]:
    """A sentence for each class whose test flows are no fair sample of it."""
    if method == "random":
        return []  # it says of itself that it flatters
    groups = index.connections if method == "time" else index.groups()
    found = []
    for code, name in enumerate(classes.names):
        parts = Split(*(flows[index.truth[flows] == code] for flows in split))
        if fault := next(_faults(groups[index.truth == code], groups, index.services, parts, shares), None):
            found.append(f"No fair split of {name} exists: {fault}.")
    return found


def _faults(own_groups: Array, groups: Array, services: Array, parts: Split, shares: Shares) -> Iterator[str]:
    total = len(own_groups)
    sizes = sizes_of(own_groups, len(groups))
    largest, count = int(sizes.max()), np.count_nonzero(sizes)
    if count < len(parts) <= total:
        yield (
            f"its {total:,} flows are {('one connection', 'two connections')[count - 1]} or copies, "
            f"so it is {'not tuned on' if len(parts.test) else 'not tested'}"
        )
    if largest > max(total / 2, SMALL_GROUP):
        group = sizes.argmax()
        homes = (name for name, flows in parts._asdict().items() if (groups[flows] == group).any())
        effect = {"train": "no test flow stands for those", "test": "those decide its test scores"}
        yield (
            f"{largest:,} of its {total:,} flows are one connection, or connections that begin alike, "
            f"and {effect.get(next(homes, 'train'), 'those decide its thresholds')}"
        )
    repeats, held_out = total - sum(map(len, parts)), len(parts.validation) + len(parts.test)
    if repeats > max(held_out, SMALL_GROUP):
        yield f"{repeats:,} held-out flows repeat an earlier part, and only the other {held_out:,} are scored"
    if total * (100 - shares[0]) / 100 - held_out > max(held_out, SMALL_GROUP):
        yield f"only {held_out:,} of its {total:,} flows are held out, as most are in a few connections"
    trained = sizes_of(services[parts.train], 1 << 16) > 0
    strangers = sizes_of(services[parts.test], 1 << 16) * ~trained
    if strangers.max() > max(len(parts.test) / 2, SMALL_GROUP):
        yield f"{strangers.max():,} of its {len(parts.test):,} test flows go to a port that training lacks"
