"""One pass over the features, a column at a time: what each holds, and a fingerprint of every row."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.auditing.audited_flows import EXAMPLES
from flowlab.auditing.classes import NO_CLASS
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array, kernel

FEWEST_TO_SEPARATE = 30  # flows; a smaller class may fall into a narrow range by chance
MOST_CLASSES = 200  # the search takes time in the square of this
ERRORS_ALLOWED = 0.02  # of the class or of the rest, whichever is smaller: an F1 of about 0.99

_TAILS = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02])  # shares of a class that a range may cut off
_MOST_JOBS = 4  # each holds three copies of a column
_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's
_GOLDEN, _NAN = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x7FF8 << 48)


class Separation(NamedTuple):
    """A test of one column that picks out a class."""

    label: int
    test: str
    caught: int  # flows of the class that pass it
    others: int  # flows of other classes that pass it


class Profile(NamedTuple):
    name: str
    constant: str | None  # its only value
    non_finite: int
    non_finite_rows: Array  # the first few
    separations: list[Separation]


@dataclass(frozen=True)
class Scan:
    profiles: list[Profile]
    fingerprints: Array  # 64 bits a row, equal where all features are
    non_finite_flows: int


class _Grouping(NamedTuple):
    """Puts a column's values in order of class: those to examine, other classes, then unlabelled flows."""

    labels: Array  # the classes to examine
    places: Array  # where each row goes
    bounds: Array


def scan_columns(columns: Iterable[tuple[str, pa.ChunkedArray]], labels: Array) -> Scan:
    grouping, profiles = _grouping(labels), []
    fingerprints, is_broken = np.zeros(len(labels), np.uint64), np.zeros(len(labels), np.bool_)
    tasks = (partial(_profile, name, column, grouping, salt) for salt, (name, column) in enumerate(columns))
    for profile, hashes, broken in in_order(tasks, min(job_count(None), _MOST_JOBS)):
        profiles.append(profile)
        fingerprints += hashes
        is_broken[broken] = True
    return Scan(profiles, fingerprints, int(is_broken.sum()))


def _grouping(labels: Array) -> _Grouping:
    sizes = np.bincount(labels[labels != NO_CLASS])
    largest = np.argsort(-sizes, kind="stable")[:MOST_CLASSES]
    examined = largest[np.minimum(sizes[largest], sizes.sum() - sizes[largest]) >= FEWEST_TO_SEPARATE]
    group_of = np.full(len(sizes) + 1, len(examined), np.int16)
    group_of[examined], group_of[NO_CLASS] = np.arange(len(examined)), len(examined) + 1
    groups, places = group_of[labels], np.empty(len(labels), np.intp)
    places[np.argsort(groups, kind="stable")] = np.arange(len(labels))
    return _Grouping(examined, places, np.cumsum(np.bincount(groups, minlength=len(examined) + 2))[:-1])


def _profile(
    name: str, column: pa.ChunkedArray, grouping: _Grouping, salt: int
) -> tuple[Profile, Array, Array]:
    """Also each value's hash, and the rows whose value is not finite."""
    values, words = _as_numbers(column)
    grouped, hashes = np.empty(len(values)), np.empty(len(values), np.uint64)
    _hash_and_group(values, grouping.places, np.uint64(salt + 1), grouped, hashes)
    *by_class, _unlabelled = np.split(grouped, grouping.bounds)
    for each in by_class:
        each.sort()
    broken = np.flatnonzero(~np.isfinite(values))
    is_constant = len(values) > 1 and not len(broken) and values.min() == values.max()
    constant = _value_text(values[0], words) if is_constant else None
    separations = _separations(by_class, grouping.labels, words)
    return Profile(name, constant, len(broken), broken[:EXAMPLES].copy(), separations), hashes, broken


def _as_numbers(column: pa.ChunkedArray) -> tuple[Array, pa.Array | None]:
    """A missing number is NaN. Text becomes places in a list of its words, of which null may be one."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
        return np.concatenate(chunks, dtype=np.float64, casting="unsafe"), None
    coded = pc.dictionary_encode(column.cast(pa.string()), "encode").combine_chunks()
    return coded.indices.to_numpy().astype(np.float64), coded.dictionary


@kernel
def _hash_and_group(values: Array, places: Array, salt: np.uint64, grouped: Array, hashes: Array) -> None:
    for row in range(len(values)):
        value = values[row] + 0.0  # turns -0.0 into 0.0
        grouped[places[row]] = value
        bits = (np.float64(value).view(np.uint64) if value == value else _NAN) + salt * _GOLDEN
        bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
        bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
        hashes[row] = bits ^ (bits >> np.uint64(31))


def _separations(by_class: list[Array], labels: Array, words: pa.Array | None) -> list[Separation]:
    """Try ranges that hold nearly all of a class, and count every flow in them. Each array is sorted."""
    if not len(labels):
        return []
    lows, highs = np.array([_range_ends(each, words is not None) for each in by_class[:-1]]).swapaxes(0, 1)
    below = np.array([np.searchsorted(each, lows, "left") for each in by_class])
    up_to = np.array([np.searchsorted(each, highs, "right") for each in by_class])
    found, labelled = [], sum(map(len, by_class))
    for index, label in enumerate(labels):
        inside = up_to[:, index, None, :] - below[:, index, :, None]  # by class, low end and high end
        caught, size = inside[index], len(by_class[index])
        others = inside.sum(axis=0) - caught
        errors = size - caught + others
        best = low, high = np.unravel_index(errors.argmin(), errors.shape)
        if errors[best] <= ERRORS_ALLOWED * min(size, labelled - size):
            ends = dict.fromkeys(_value_text(end, words) for end in (lows[index, low], highs[index, high]))
            found.append(Separation(int(label), " to ".join(ends), int(caught[best]), int(others[best])))
    return found


def _range_ends(ordered: Array, is_text: bool) -> tuple[Array, Array]:
    """Words have no order, so their only range is the one word that most of the class may have."""
    cuts = np.array([len(ordered) // 2]) if is_text else (_TAILS * len(ordered)).astype(np.intp)
    return ordered[cuts], ordered[cuts if is_text else -1 - cuts]


def _value_text(value: float, words: pa.Array | None) -> str:
    if words is not None:
        return str(words[int(value)].as_py() or "missing")
    return "missing" if np.isnan(value) else f"{value:.10g}"
