"""Training, validation and test rows, and where they cannot stand for their source."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import sizes_of

SPLITS = ("grouped", "time", "random")
PARTS = ("train", "validation", "test")
SMALL_GROUP = 50  # flows. A group up to this size is never too large for a part.
_TRAIN, _VALIDATION, _TEST = range(3)
_UNDEALT = -1
_LEAD = 1 << 30
_SLICE_ROWS = 1 << 21  # sorted at once
_COMMON_SERVICE = 0.01  # of a class's flows

Shares = tuple[float, ...]  # of the three parts, in percent


@dataclass(frozen=True, kw_only=True)
class FlowIndex:
    """The few bytes of each labelled flow that splitting needs. A flow's number is its place here."""

    rows: Array  # its place in the source
    truth: Array  # its class code
    connections: Array  # the first flow of its connection
    twins: Array  # the first flow with its features
    services: Array  # a hash of its protocol and destination port
    times: Array | None = None
    windows: Array | None = None  # the first flow of its minute, where flows share counts across flows

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, flows: Array) -> "FlowIndex":
        return FlowIndex(
            rows=self.rows[flows],
            truth=self.truth[flows],
            connections=first_of_kind(self.connections[flows]),
            twins=first_of_kind(self.twins[flows]),
            services=self.services[flows],
            windows=None if self.windows is None else first_of_kind(self.windows[flows]),
        )

    def groups(self, flows: Array | slice = slice(None)) -> Array:
        """Windows if there are any, and else connections that begin with the same feature row.

        Joining connections on any shared row would fuse whole classes through their lone last packets.
        """
        groups: Array = self.twins[self.connections[flows]] if self.windows is None else self.windows[flows]
        return groups

    @property
    def in_time(self) -> Array:
        """What a split by time keeps whole."""
        return self.connections if self.windows is None else self.windows


class Split(NamedTuple):
    """Flow numbers."""

    train: Array
    validation: Array
    test: Array


def split_rows(index: FlowIndex, method: str, shares: Shares, seed: int, spellings: list[str]) -> Split:
    """Each class is cut on its own, so that a rare one reaches every part if it can.

    But for `random`, no connection and no feature row is in two parts. Connections stay whole, and a
    held-out row that still repeats a row of an earlier part is in none.
    """
    if method == "random":
        # scikit-learn draws class by class in the order of the labels, so sort the source's spellings.
        return _random(np.argsort(np.argsort(spellings)).astype(np.uint8)[index.truth], shares, seed)
    if method == "time":
        part = _deal(index.in_time, _time_ranks(index), index.truth, shares)
    else:
        part = _deal(index.groups(), _random_ranks(len(index), seed), index.truth, shares, index.services)
    is_fresh = _is_earliest(part, index.twins)
    if index.windows is not None:  # a long connection lies in several
        is_fresh &= _is_earliest(part, index.connections)
    return Split(*(numbers_of(is_fresh & (part == each)) for each in range(len(PARTS))))


def _time_ranks(index: FlowIndex) -> Array:
    """Each group's, by its earliest flow."""
    assert index.times is not None
    of_flow = np.empty(len(index), np.uint32)
    of_flow[np.argsort(index.times, kind="stable")] = np.arange(len(index), dtype=np.uint32)
    ranks = of_flow.copy()
    np.minimum.at(ranks, index.in_time, of_flow)
    return ranks


def _random_ranks(count: int, seed: int) -> Array:
    """Above `3 * _LEAD`, which leaves room to move a group to the front."""
    draws = np.random.default_rng(seed).random(count)
    draws *= _LEAD
    return draws.astype(np.uint32) + np.uint32(3 * _LEAD)


def _is_earliest(part: Array, kinds: Array) -> Array:
    """Whether no flow of each one's kind is in an earlier part."""
    earliest = np.full(len(part), _TEST, part.dtype)
    np.minimum.at(earliest, kinds, part)
    return np.asarray(part == earliest[kinds])


def first_of_kind(hashes: Array) -> Array:
    """For each row, the first row with its hash. A slice of the hashes at a time, to spare memory."""
    firsts = np.empty(len(hashes), np.uint32)
    count = len(hashes) // _SLICE_ROWS + 1
    slices = hashes.astype(np.uint16) % count
    for number in range(count):
        rows = np.flatnonzero(slices == number)
        _, first, kind = np.unique(hashes[rows], return_index=True, return_inverse=True)
        firsts[rows] = rows[first][kind]
    return firsts


def numbers_of(chosen: Array) -> Array:
    return np.arange(len(chosen), dtype=np.uint32)[chosen]


def _deal(groups: Array, rank: Array, truth: Array, shares: Shares, services: Array | None = None) -> Array:
    """Each row's part, by its group's rank. A group of several classes is dealt with the rarest of them.

    An oversized group counts as one flow, or it would use up a part and keep the class's other flows out.
    With `services` the order is free: oversized groups train, and so does a group of each common service.
    """
    part_of_group = np.full(len(groups), _UNDEALT, np.int8)
    for in_class in _classes(truth):
        sizes = sizes_of(groups[in_class], len(groups))
        sizes[part_of_group != _UNDEALT] = 0
        members = numbers_of(sizes > 0)
        oversized = np.flatnonzero(sizes > _largest_fitting(sizes, shares))
        sizes[oversized] = 1
        if services is not None:
            rank[oversized] %= _LEAD
            leaders = _one_of_each_service(members, sizes[members], rank, services)
            rank[leaders] = np.minimum(rank[leaders], rank[leaders] % _LEAD + _LEAD)
        _sort_by(rank, members)
        part_of_group[members] = _cut(sizes[members], shares)
    parts: Array = part_of_group[groups]
    return parts


def _sort_by(rank: Array, members: Array) -> None:
    """In place. Both go into one number, which needs half the memory of `np.argsort` and is faster."""
    keys = np.empty(len(members), np.uint64)
    keys[:] = rank[members]
    keys <<= np.uint64(32)
    keys |= members
    keys.sort()
    members[:] = keys


def _classes(truth: Array) -> Iterator[Array]:
    """The rows of each, rarest first."""
    for code in np.argsort(sizes_of(truth), kind="stable"):
        yield truth == code


def _largest_fitting(sizes: Array, shares: Shares) -> int:
    """The size of the largest group that leaves room in a held-out part, once all larger ones are gone."""
    rest = int(sizes.sum(dtype=np.int64))
    for size in np.sort(sizes[sizes > SMALL_GROUP])[::-1].tolist():
        if size <= rest * min(shares) / 100:
            return int(size)
        rest -= size
    return SMALL_GROUP


def _one_of_each_service(members: Array, sizes: Array, rank: Array, services: Array) -> Array:
    """The first group of each service that is common among these groups' flows."""
    service, flows = services[members], np.zeros(1 << 16, np.uint32)
    np.add.at(flows, service, sizes)
    common = np.flatnonzero(flows >= max(_COMMON_SERVICE * flows.sum(), SMALL_GROUP / 10))
    candidates = (members[service == each] for each in common)
    return np.array([groups[rank[groups].argmin()] for groups in candidates], np.intp)


def _cut(sizes: Array, shares: Shares) -> Array:
    """The part of each group in a row of groups. Two groups go to training and test, and one to training."""
    if len(sizes) < len(PARTS):
        return np.array([_TRAIN, _TEST])[: len(sizes)]
    ends = np.cumsum(sizes, dtype=np.uint32)
    borders = np.cumsum(shares[:2]) * int(ends[-1]) / 100
    across = np.searchsorted(ends, borders.astype(np.uint32), side="right").clip(max=len(sizes) - 1)
    first, second = across + (ends[across] - sizes[across] / 2 < borders)  # a group goes where its middle is
    first = np.clip(first, 1, len(sizes) - 2)
    second = np.clip(second, first + 1, len(sizes) - 1)
    return np.repeat(np.arange(len(PARTS), dtype=np.int8), [first, second - first, len(sizes) - second])


def _random(truth: Array, shares: Shares, seed: int) -> Split:
    """The threshold paper's two calls of `train_test_split`. Classes too small for them are dealt apart."""
    from sklearn.model_selection import train_test_split

    is_rare = (np.bincount(truth) * min(shares) < 2 * 100)[truth]
    rare, common = numbers_of(is_rare), numbers_of(~is_rare)
    part = _deal(np.arange(len(rare)), _random_ranks(len(rare), seed), truth[rare], shares)
    parts = [common] * 3
    if len(common):
        held_out = shares[_VALIDATION] + shares[_TEST]
        train, rest = train_test_split(
            common, test_size=held_out / 100, stratify=truth[common], random_state=seed
        )
        test_size = shares[_TEST] / held_out
        parts = [train, *train_test_split(rest, test_size=test_size, stratify=truth[rest], random_state=seed)]
    return Split(*(np.concatenate([rows, rare[part == each]]) for each, rows in enumerate(parts)))


def unfairness(index: FlowIndex, split: Split, classes: Classes, method: str, shares: Shares) -> list[str]:
    """A sentence for each class whose test flows are no fair sample of it."""
    if method == "random":
        return []  # it says of itself that it flatters
    groups = index.in_time if method == "time" else index.groups()
    found, unit = [], "connection" if index.windows is None else "minute"
    for code, name in enumerate(classes.names):
        parts = Split(*(flows[index.truth[flows] == code] for flows in split))
        if fault := next(
            _faults(groups[index.truth == code], groups, index.services, parts, shares, unit), None
        ):
            found.append(f"No fair split of {name} exists: {fault}.")
    return found


def _faults(
    own_groups: Array, groups: Array, services: Array, parts: Split, shares: Shares, unit: str
) -> Iterator[str]:
    total = len(own_groups)
    sizes = sizes_of(own_groups, len(groups))
    largest, count = int(sizes.max()), np.count_nonzero(sizes)
    if count < len(parts) <= total:
        yield (
            f"its {total:,} flows are {f'one {unit}' if count == 1 else f'two {unit}s'} or copies, "
            f"so it is {'not tuned on' if len(parts.test) else 'not tested'}"
        )
    if largest > max(total / 2, SMALL_GROUP):
        group = sizes.argmax()
        homes = (name for name, flows in parts._asdict().items() if (groups[flows] == group).any())
        effect = {"train": "no test flow stands for those", "test": "those decide its test scores"}
        yield (
            f"{largest:,} of its {total:,} flows are one {unit}, or {unit}s that begin alike, "
            f"and {effect.get(next(homes, 'train'), 'those decide its thresholds')}"
        )
    repeats, held_out = total - sum(map(len, parts)), len(parts.validation) + len(parts.test)
    if repeats > max(held_out, SMALL_GROUP):
        yield f"{repeats:,} held-out flows repeat an earlier part, and only the other {held_out:,} are scored"
    if total * (100 - shares[0]) / 100 - held_out > max(held_out, SMALL_GROUP):
        yield f"only {held_out:,} of its {total:,} flows are held out, as most are in a few {unit}s"
    trained = sizes_of(services[parts.train], 1 << 16) > 0
    strangers = np.where(trained, 0, sizes_of(services[parts.test], 1 << 16))
    if strangers.max() > max(len(parts.test) / 2, SMALL_GROUP):
        yield f"{strangers.max():,} of its {len(parts.test):,} test flows go to a port that training lacks"
