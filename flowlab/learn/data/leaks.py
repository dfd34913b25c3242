"""Whether a column that no known meter measured gives the answer away.

It does if its values show it to be a label, a time, an address or an id, if it counts the rows, or if it
alone all but tells the label. Mere size or spread is no evidence. A name can condemn a column
(`tables/names.py`), but never excuse it.
"""

import ipaddress
import re
from functools import cached_property

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples, sample, some
from flowlab.learn.data.matrix import coded, is_text, start_times
from flowlab.schema.classes import is_benign
from flowlab.tables.roles import Role

WITNESSES = ("src_ip", "dst_ip", "src_port", "start_time")  # a copy of one of these is no input either

_ENOUGH_ROWS = 30
_ENOUGH_OF_A_CLASS = 10
_FEW_VALUES = 16
# Of benign flows and of attacks. A code that is this often right is somebody's verdict, though it errs
# now and then. An honest measurement may get that far, so a column of many values must be surer.
_CODE_TELLS, _QUANTITY_TELLS = 0.93, 0.97
_NEARLY_ALL = 0.98  # a copy of the label stays one when a few labels are corrected
_TELLS_A_LITTLE = 0.15  # a word for benign must be so much commoner among benign flows than among attacks
_UNLIKELY_TO_MISS = 8  # where chance gives this many repeats, none at all shows that rows were numbered
_FEW_KINDS = 4  # such as protocols, of which a host may honestly use only one
_SELDOM = 0.1  # of the changes between neighbouring flows that chance would give
_MOST_WORDS = 1000
_ROWS_OF_A_CLASS, _PAIRS = 2000, 200
_NETWORKS = 4  # of 256 addresses, in which a testbed's hosts crowd
_PRIVATE = [ipaddress.ip_network(each) for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]

_DAY = 86_400
_UNIX_SECONDS = (0.88e9, 2.2e9)  # from 1998, the year of the oldest dataset, to 2039
# Each clock's seconds to a tick, and its seconds before 1970: Unix's four, spreadsheets' and Windows'.
_CLOCKS = ((1, 0), (1e-3, 0), (1e-6, 0), (1e-9, 0), (_DAY, 25_569 * _DAY), (1e-7, 134_774 * _DAY))

_DIGITS_OF_A_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(T?\d{4}|T?\d{6})?Z?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHOWN_BY_WORDS = {
    Role("address", "its values are addresses"): r"""\d{1,3}(\.\d{1,3}){3}|[0-9a-f]{1,4}:[0-9a-f:]*:[0-9a-f]
        |([0-9a-f]{2}-){5}|^([0-9a-f]{4}\.){2}[0-9a-f]{4}$""",
    Role("time", "its values are dates or times"): rf"""\d{{1,4}}[-/.]\d\d?[-/.]\d\d|\b\d\d?:\d\d\b
        |^{_DIGITS_OF_A_DATE}$|\d\W?{_MONTH}\W?\d\d|\b{_MONTH}\W\d\d?\W+\d{{4}}
        |^(mon|tue|wed|thu|fri|sat|sun)((|s|nes|rs|ur)day|\b)""",
    Role("id", "its values are names of captures or tables"): r"\.(p?cap(ng)?|csv|binetflow)(\.gz)?$",
}
_HOLDS_ADDRESSES, _HOLDS_TIMES, _ = _SHOWN_BY_WORDS

_SPELLS_LABELS = Role("label", "its words are labels")
_FOLLOWS_CLASS = Role("label", "it has one code for each class, so it copies the label")
_FOLLOWS_TIME = Role("time", "it seldom changes from one benign flow to the next in time")
_FOLLOWS_HOST = Role("address", "it never changes among one host's benign flows")
_CODES_HOSTS = Role("address", "it numbers many things, of which a few make most attacks, as hosts do")
_NAMES_ROWS = Role("id", "it holds a different word for most rows, or over 1,000 words")
_NUMBERS_ROWS = Role("id", "it numbers the rows")
_FOLLOWS_ROWS = Role("id", "it follows the order of the rows, like a time or a row number")


def screened_places(truth: Array) -> Array:
    """A sample of each class, and the next row after some of those, which shows a counter however short."""
    places, _ = sample(truth, _ROWS_OF_A_CLASS, 0)
    return np.union1d(places, some(places[:-1], _PAIRS) + 1)


class LeakFinder:
    """Looks at the flows of `screened_places`, in the source's order."""

    def __init__(self, sample: Examples[pa.Table], roles: dict[str, Role]) -> None:
        """The sample also holds columns that are no inputs, by their `roles`, as witnesses."""
        self._sample, self._table = sample, sample.data
        self._is_large = len(sample) >= _ENOUGH_ROWS
        self._witnesses = {
            name: roles[name].kind
            for name in self._table.column_names
            if roles[name].kind in ("label", "address", "port", "time")
        }

    def role(self, name: str) -> Role | None:
        """None if the column is an honest input."""
        column = self._table[name]
        if is_text(column.type):
            values, words = coded(column)
            shown = self._shown_by_words(values, words)
        else:
            values = np.nan_to_num(column.cast(pa.float64(), safe=False).to_numpy(), posinf=0, neginf=0)
            shown = self._shown_by_numbers(values)
        return (
            shown
            or self._tells_label(values, has_order=not is_text(column.type))
            or self._copy_of_witness(values)
            or self._coarse_copy(values)
        )

    def _shown_by_words(self, codes: Array, words: list[str]) -> Role | None:
        counts = np.where([bool(word.strip("- ")) for word in words], np.bincount(codes), 0)
        for role, pattern in _SHOWN_BY_WORDS.items():
            fits = [bool(re.search(pattern, word, re.IGNORECASE | re.VERBOSE)) for word in words]
            if 2 * counts[fits].sum() > counts.sum():
                return role
        says_benign = [is_benign(word) and word.isalpha() and word != "false" for word in words]
        of_benign, of_attacks = (side[says_benign].sum() / side.sum() for side in self._by_side(codes))
        if of_benign > max(0.5, of_attacks + _TELLS_A_LITTLE):
            return _SPELLS_LABELS
        is_varied = len(words) > min(len(codes) / 2, _MOST_WORDS)
        return _NAMES_ROWS if self._is_large and is_varied else None

    def _shown_by_numbers(self, values: Array) -> Role | None:
        distinct = len(np.unique(values))
        if distinct < 2:
            return None
        are_whole = not (values % 1).any()
        if _are_times(values[values > 0]):
            return _HOLDS_TIMES
        if are_whole and 2 * distinct <= len(values) and _are_addresses(values[values != 0]):
            return _HOLDS_ADDRESSES
        if not self._is_large or distinct < _FEW_VALUES:
            return None
        to_the_next_row = np.diff(values)[np.diff(self._sample.rows) == 1]
        counts_up = len(to_the_next_row) >= _ENOUGH_ROWS and _mostly(to_the_next_row > 0)
        if counts_up or _only_goes_one_way(values) or _drifts(values[~self._sample.is_attack]):
            return _FOLLOWS_ROWS
        if are_whole and distinct == len(values):
            chance_repeats = len(values) ** 2 / (2 * np.ptp(values))
            spans_the_rows = np.isclose(np.ptp(values), np.ptp(self._sample.rows), rtol=0.05)
            if spans_the_rows or chance_repeats > _UNLIKELY_TO_MISS:
                return _NUMBERS_ROWS
        for name in ("start_time", "src_port"):
            if name in self._witnesses and _is_rescaled(values, self._table[name]):
                return Role(self._witnesses[name], f"it follows {name}")
        return _CODES_HOSTS if are_whole and self._codes_hosts(values) else None

    def _codes_hosts(self, values: Array) -> bool:
        """Numbers from 0 or 1 with hardly a gap, where most attacks have a few that stand out alone.

        A count has gaps in its tail, and neighbouring counts are about as common.
        """
        if values.min() not in (0, 1) or values.max() >= len(values):
            return False
        benign, attacks = self._by_side((values - values.min()).astype(np.intp))
        flows = benign + attacks
        stands_out = attacks > np.maximum(5 * benign, max(_ENOUGH_OF_A_CLASS, 5 * np.median(flows)))
        stands_out[: len(flows) // 10 + 1] = False  # where a count's values crowd
        return _mostly(flows > 0, 0.95) and bool(2 * attacks[stands_out].sum() > attacks.sum())

    def _by_side(self, codes: Array) -> tuple[Array, Array]:
        """The benign flows and the attacks that have each code."""
        is_attack, count = self._sample.is_attack, codes.max() + 1
        return np.bincount(codes[~is_attack], minlength=count), np.bincount(codes[is_attack], minlength=count)

    def _tells_label(self, values: Array, *, has_order: bool) -> Role | None:
        """Each flow is judged by the others with its value, or if there is none, with the nearest values."""
        is_attack = self._sample.is_attack
        distinct, places = np.unique(values, return_inverse=True)
        benign, attacks = self._by_side(places)
        if min(benign.sum(), attacks.sum()) < _ENOUGH_OF_A_CLASS:
            return None
        # Both sides weigh the same. A vote above 0 is for an attack.
        votes = attacks * benign.sum() - benign * attacks.sum()
        of_others = votes[places] - np.where(is_attack, benign.sum(), -attacks.sum())
        if has_order:
            nearby = np.convolve(votes, [1, 1, 1, 0, 1, 1, 1])[3:-3]
            of_others = np.where((benign + attacks)[places] > 1, of_others, nearby[places])
        right = ((of_others[is_attack] > 0).mean() + (of_others[~is_attack] < 0).mean()) / 2
        if right >= (_CODE_TELLS if len(distinct) <= _FEW_VALUES else _QUANTITY_TELLS):
            return Role("label", f"it alone tells attacks from benign flows {right:.0%} of the time")
        are_codes = has_order and np.isin(distinct, range(-1, len(self._sample.classes) + 1)).all()
        return _FOLLOWS_CLASS if are_codes and self._follows_class(places) else None

    def _follows_class(self, codes: Array) -> bool:
        truth, usual = self._sample.truth, np.empty_like(codes)
        for code in np.unique(truth):
            counts = np.bincount(codes[truth == code])
            if counts.max() < _NEARLY_ALL * counts.sum() - 1:
                return False
            usual[truth == code] = counts.argmax()
        differing = len(usual) - np.bincount(usual).max()
        return bool(differing >= _ENOUGH_OF_A_CLASS) and _mostly(codes == usual, _NEARLY_ALL)

    def _copy_of_witness(self, values: Array) -> Role | None:
        """One value for each of an address's, or of another label's."""
        distinct, places = np.unique(values, return_inverse=True)
        for name, (codes, count) in self._coded_witnesses.items():
            kind = self._witnesses[name]
            is_enough = count > (_FEW_KINDS if kind == "address" else 1) and self._is_large
            if (
                is_enough
                and count == len(distinct) == len(np.unique(places * count + codes)) <= len(values) / 2
            ):
                return Role(kind, f"it is {name} under another name")
        return None

    @cached_property
    def _coded_witnesses(self) -> dict[str, tuple[Array, int]]:
        named = (name for name, kind in self._witnesses.items() if kind in ("label", "address"))
        return {name: (codes, len(words)) for name in named for codes, words in [coded(self._table[name])]}

    def _coarse_copy(self, values: Array) -> Role | None:
        """Such as an hour or a subnet. Only benign flows can show it, as an attack's are alike anyway."""
        values = values[~self._sample.is_attack]
        counts = np.unique(values, return_counts=True)[1]
        chance = 1 - ((counts / len(values)) ** 2).sum()
        for role, (earlier, later), tolerance in self._neighbours:
            if role == _FOLLOWS_HOST and len(counts) <= _FEW_KINDS:
                continue
            expected = chance * len(earlier)
            if expected >= _ENOUGH_ROWS and (values[earlier] != values[later]).sum() <= tolerance * expected:
                return role
        return None

    @cached_property
    def _neighbours(self) -> list[tuple[Role, tuple[Array, Array], float]]:
        """Pairs of benign flows that are adjacent in the source, in time, or of one client."""
        benign = self._table.filter(~self._sample.is_attack)
        rows = np.arange(len(benign))
        found = [(_FOLLOWS_ROWS, (rows[:-1], rows[1:]), _SELDOM)]
        if (times := start_times(benign)) is not None:
            order = np.argsort(times, kind="stable")
            found.append((_FOLLOWS_TIME, (order[:-1], order[1:]), _SELDOM))
        if "src_ip" in benign.column_names:
            hosts = coded(benign["src_ip"])[0]
            order = np.argsort(hosts, kind="stable")
            same = np.diff(hosts[order]) == 0
            found.append((_FOLLOWS_HOST, (order[:-1][same], order[1:][same]), 0))
        return found


def _mostly(holds: Array, share: float = 0.9) -> bool:
    return bool(len(holds) and holds.mean() >= share)


def _only_goes_one_way(values: Array) -> bool:
    """As a counter does, though it may start again now and then."""
    steps = np.diff(values)
    return _mostly(steps[steps != 0] > 0) or _mostly(steps[steps != 0] < 0)


def _drifts(values: Array) -> bool:
    """As start times do in a file that is ordered by end, or several hosts' counters in turns."""
    if len(values) < _ENOUGH_ROWS or not np.ptp(values):
        return False
    ranks = np.searchsorted(np.sort(values), values)
    return bool(abs(np.corrcoef(ranks, np.arange(len(values)))[0, 1]) > 0.9)


def _are_times(values: Array) -> bool:
    """By some clock, they lie within two years of one plausible day. A rate or a size is not so steady."""
    if len(np.unique(values)) < 2:
        return False
    middle = np.median(values)
    for tick, before_1970 in _CLOCKS:
        if tick == _DAY and not (values % 1).any():
            continue  # whole numbers of that size are more likely TCP windows
        is_plausible = _UNIX_SECONDS[0] < middle * tick - before_1970 < _UNIX_SECONDS[1]
        if is_plausible and _mostly(abs(values - middle) * tick < 2 * 365 * _DAY, _NEARLY_ALL):
            return True
    return all(re.fullmatch(_DIGITS_OF_A_DATE, f"{value:.15g}") for value in values)


def _are_addresses(values: Array) -> bool:
    """IPv4 addresses as integers, signed or not: half are private, or are many hosts of a few networks."""
    if not _mostly((np.abs(values) >= 2**24) & (np.abs(values) < 2**32)):
        return False
    unsigned = values % 2**32
    is_private = np.any([(unsigned >= int(net[0])) & (unsigned <= int(net[-1])) for net in _PRIVATE], 0)
    networks, hosts = np.unique(np.unique(unsigned) // 256, return_counts=True)
    crowded = networks[hosts >= _FEW_KINDS]
    is_crowded = np.isin(unsigned // 256, crowded) & (len(crowded) <= _NETWORKS)
    return _mostly(is_private | is_crowded, 0.5)


def _is_rescaled(values: Array, other: pa.ChunkedArray) -> bool:
    if other.null_count or is_text(other.type):
        return False
    numbers = other.cast(pa.int64(), safe=False).to_numpy()
    return bool(np.ptp(numbers) and abs(np.corrcoef(values, numbers - numbers.min())[0, 1]) > 0.999)
