"""Columns whose values show that they give the answer away, whatever they are called.

A real measurement can also tell the classes apart, and must stay. So a column with a measurement's name
goes only on evidence that no measurement gives, and any other column on a likeness too.
"""

import ipaddress
import re
from functools import cached_property

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.matrix import coded, is_text, start_times
from flowlab.schema.classes import folded, is_benign
from flowlab.tables.roles import Role

WITNESSES = ("src_ip", "dst_ip", "src_port", "start_time")  # a copy of one of these is no input either

_ENOUGH_ROWS = 30
_ENOUGH_OF_A_CLASS = 10
_NEARLY_ALL = 0.98  # a copy of the label stays one when a few labels are corrected
_UNLIKELY_TO_MISS = 8  # where chance gives this many repeats, none at all shows that rows were numbered
_FEW_KINDS = 4  # such as protocols, of which a host may honestly use only one
_SELDOM = 0.1  # of the changes between neighbouring flows that chance would give
_MOST_WORDS = 1000
_UNIX_SECONDS = (9e8, 2.2e9)  # 1998 to 2039
_PRIVATE = [ipaddress.ip_network(each) for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
_FLAT = (1.4, 2.15)  # the kurtosis of evenly spread values is 1.8, of a bell curve 3, and of two peaks 1

_MEASUREMENT = re.compile(
    r"""(^|_)[sd]?(pkt|packet|byte|byt|len|length|size|count|cnt|ct|flag|flg|ttl|win|window|dur|duration|iat
    |gap|rate|load|loss|jit|jitter|rtt|mean|std|stddev|avg|min|max|sum|tot|total|var|variance|ratio|proto|protocol
    |service|state|history|header|hdr|payload|bulk|seg|active|idle|fragment|tos|icmp|tcp|udp|arp|dns|http|ssl
    |tls|ssh|ftp|syn|ack|fin|rst|psh|urg|dport|de?st(ination)?_port)s?(_|$)""",
    re.VERBOSE,
)
_SUSPECT = re.compile(
    r"attack|label|class|categ|malic|benign|(^|_)(id|idx|index|stream|time|start|addr)(_|$)"
)
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}|[0-9a-f]{1,4}:[0-9a-f:]*:[0-9a-f]|([0-9a-f]{2}-){5}", re.I)
_TIME = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{2}|\b\d\d?:\d\d\b|^(mon|tues|wednes|thurs|fri|satur|sun)day", re.I
)

_SPELLS_LABELS = Role("label", "its words are labels")
_SPLITS_LABEL = Role("label", "each of its values is only benign or only an attack, so it copies the label")
_MERGES_LABEL = Role("label", "it has one value for each class, so it copies the label")
_HOLDS_TIMES = Role("time", "its values are dates or times")
_HOLDS_ADDRESSES = Role("address", "its values are addresses")
_FOLLOWS_TIME = Role("time", "it seldom changes from one benign flow to the next in time")
_FOLLOWS_HOST = Role("address", "it never changes among one host's benign flows")
_CODES_HOSTS = Role("address", "it numbers many things, of which a few make most attacks, as hosts do")
_HOLDS_PORTS = Role("port", "its values are spread like source ports")
_NAMES_ROWS = Role("id", "it holds a different word for most rows, or over 1,000 words")
_NUMBERS_ROWS = Role("id", "it numbers the rows")
_TOO_LARGE = Role("id", "its values are too large for measurements, like addresses, times or ids")
_RISES = Role("id", "it follows the order of the rows, like a time or a row number")
_IN_STRETCHES = Role("id", "the classes fill stretches of it, as they would of a time or a row number")


def is_measurement(name: str) -> bool:
    return bool(_MEASUREMENT.search(name)) and not _SUSPECT.search(name)


class LeakFinder:
    """Looks at a sample of labelled flows, in the order of a source of `source_rows` flows."""

    def __init__(self, sample: pa.Table, truth: Array, classes: Classes, source_rows: int) -> None:
        self._sample, self._truth, self._source_rows = sample, truth, source_rows
        self._label_words = set(map(folded, (*classes.names, *classes.families)))
        self._is_large = len(truth) >= _ENOUGH_ROWS

    def role(self, name: str, *, is_measured: bool) -> Role | None:
        """None if the column is an honest input."""
        column = self._sample[name]
        if is_text(column.type):
            values, words = coded(column)
            certain = self._certain_of_words(values, words)
        else:
            values = np.nan_to_num(column.cast(pa.float64(), safe=False).to_numpy(), posinf=0, neginf=0)
            certain = self._certain_of_numbers(values)
        if certain or is_measured:
            return certain
        likely = self._copy_of_label(values) or self._copy_of_address(values) or self._coarse_copy(values)
        return likely or (None if is_text(column.type) else self._likely_of_numbers(values))

    def _certain_of_words(self, codes: Array, words: list[str]) -> Role | None:
        counts = np.bincount(codes) * np.array([bool(word.strip("- ")) for word in words])
        for role, pattern in ((_HOLDS_ADDRESSES, _ADDRESS), (_HOLDS_TIMES, _TIME)):
            if 2 * counts[[bool(pattern.search(word)) for word in words]].sum() > counts.sum():
                return role
        says_benign = np.array([is_benign(word) and word.isalpha() and word != "false" for word in words])
        spelt = says_benign | [folded(word) in self._label_words and not word.isdigit() for word in words]
        if says_benign.any() and 2 * counts[spelt].sum() > counts.sum() and len(words) > 1:
            return _SPELLS_LABELS
        is_varied = len(words) > min(len(codes) / 2, _MOST_WORDS)
        return _NAMES_ROWS if self._is_large and is_varied else None

    def _certain_of_numbers(self, values: Array) -> Role | None:
        given, distinct = values[values != 0], np.unique(values)
        if len(distinct) < 2:
            return None
        for per_second in (1, 1e3, 1e6, 1e9):
            if _mostly((given > _UNIX_SECONDS[0] * per_second) & (given < _UNIX_SECONDS[1] * per_second)):
                return _HOLDS_TIMES
        if not _are_whole(values):
            return None
        if _are_addresses(given):
            return _HOLDS_ADDRESSES
        if self._is_large and len(distinct) == len(values) and np.ptp(values) <= self._source_rows:
            return _NUMBERS_ROWS
        are_codes = distinct[0] >= -1 and distinct[-1] <= len(distinct)
        if are_codes and len(np.unique(values[self._truth == 0])) == 1 and self._tells_attacks(values, 1):
            return _SPLITS_LABEL
        return None

    def _copy_of_label(self, values: Array) -> Role | None:
        if self._tells_attacks(values, _NEARLY_ALL):
            return _SPLITS_LABEL
        usual = np.empty_like(values)
        for code in np.unique(self._truth):
            members = self._truth == code
            found, counts = np.unique(values[members], return_counts=True)
            if counts.max() < _NEARLY_ALL * counts.sum() - 1:
                return None
            usual[members] = found[counts.argmax()]
        differing = len(usual) - np.unique(usual, return_counts=True)[1].max()
        return (
            _MERGES_LABEL
            if differing >= _ENOUGH_OF_A_CLASS and _mostly(values == usual, _NEARLY_ALL)
            else None
        )

    def _tells_attacks(self, values: Array, share: float) -> bool:
        """Whether values that recur settle this share of the benign flows, and of the attacks."""
        distinct, places = np.unique(values, return_inverse=True)
        benign, attacks = (np.bincount(places[side], minlength=len(distinct)) for side in self._sides())
        if min(benign.sum(), attacks.sum()) < _ENOUGH_OF_A_CLASS:
            return False
        recurs = 4 * np.count_nonzero(benign) <= benign.sum() and 2 * len(distinct) <= len(values)
        means_attack = attacks / attacks.sum() > benign / benign.sum()
        right = attacks[means_attack].sum() / attacks.sum(), benign[~means_attack].sum() / benign.sum()
        return bool(recurs and min(right) >= share)

    def _sides(self) -> tuple[Array, Array]:
        return self._truth == 0, self._truth > 0

    def _copy_of_address(self, values: Array) -> Role | None:
        distinct, places = np.unique(values, return_inverse=True)
        for name in {"src_ip", "dst_ip"}.intersection(self._sample.column_names):
            hosts, known = coded(self._sample[name])
            pairs = len(np.unique(places * len(known) + hosts))
            if 2 < pairs == len(known) == len(distinct) <= len(values) / 2:
                return Role("address", "it has one value for each address")
        return None

    def _coarse_copy(self, values: Array) -> Role | None:
        """Such as an hour or a subnet. Only benign flows can show it, as an attack's are alike anyway."""
        values = values[self._truth == 0]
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
        """Pairs of benign flows that are adjacent in the source, in time, or of one host."""
        benign = self._sample.filter(self._truth == 0)
        rows = np.arange(len(benign))
        found = [(_RISES, (rows[:-1], rows[1:]), _SELDOM)]
        if (times := start_times(benign)) is not None:
            order = np.argsort(times, kind="stable")
            found.append((_FOLLOWS_TIME, (order[:-1], order[1:]), _SELDOM))
        for name in {"src_ip", "dst_ip"}.intersection(benign.column_names):
            hosts = coded(benign[name])[0]
            order = np.argsort(hosts, kind="stable")
            same = np.diff(hosts[order]) == 0
            found.append((_FOLLOWS_HOST, (order[:-1][same], order[1:][same]), 0))
        return found

    def _likely_of_numbers(self, values: Array) -> Role | None:
        distinct = len(np.unique(values))
        if distinct > 1 and _are_whole(values) and _mostly(np.abs(values) >= 2**24, 0.95):
            return _TOO_LARGE
        if not self._is_large or distinct < _ENOUGH_ROWS / 2:
            return None
        for name, role in (("start_time", _HOLDS_TIMES), ("src_port", _HOLDS_PORTS)):
            if name in self._sample.column_names and _is_rescaled(values, self._sample[name]):
                return role._replace(reason=f"it follows {name}")
        chance_repeats = len(values) ** 2 / (2 * np.ptp(values))
        if _are_whole(values) and distinct == len(values) and chance_repeats > _UNLIKELY_TO_MISS:
            return _NUMBERS_ROWS
        rises = np.diff(values)[np.diff(values) != 0] > 0
        if _mostly(rises) or _mostly(~rises):
            return _RISES
        are_ports = _are_whole(values) and values.min() >= 0 and 2**15 <= values.max() < 2**16
        if are_ports and _mostly(values >= 1024, 0.7) and distinct >= min(len(values) / 4, 500):
            return _HOLDS_PORTS
        if self._codes_hosts(values):
            return _CODES_HOSTS
        return _IN_STRETCHES if self._lies_in_stretches(values) else None

    def _codes_hosts(self, values: Array) -> bool:
        """Numbers from 0 or 1 with hardly a gap, where most attacks have a few that stand out alone.

        A count has gaps in its tail, and neighbouring counts are about as common.
        """
        if not (_are_whole(values) and values.min() in (0, 1) and values.max() < len(values)):
            return False
        codes = (values - values.min()).astype(np.intp)
        benign, attacks = (np.bincount(codes[side], minlength=codes.max() + 1) for side in self._sides())
        flows = benign + attacks
        stands_out = attacks > np.maximum(5 * benign, max(_ENOUGH_OF_A_CLASS, 5 * np.median(flows)))
        stands_out[: len(flows) // 10 + 1] = False  # where a count's values crowd
        return _mostly(flows > 0, 0.95) and bool(2 * attacks[stands_out].sum() > attacks.sum())

    def _lies_in_stretches(self, values: Array) -> bool:
        """Neighbouring values share a class, and come evenly or in bursts. A measurement has humps."""
        order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
        values, truth = values[order], self._truth[order]
        changes = truth[1:] != truth[:-1]
        changes_by_chance = 1 - ((np.bincount(truth) / len(truth)) ** 2).sum()
        if changes.mean() >= 0.7 * changes_by_chance:
            return False
        return (
            _is_flat(values, truth)
            or _is_flat(values, np.append(0, np.cumsum(changes)))
            or _has_bursts(values)
        )


def _mostly(holds: Array, share: float = 0.9) -> bool:
    return bool(len(holds) and holds.mean() >= share)


def _are_whole(values: Array) -> bool:
    return not (values % 1).any()


def _are_addresses(values: Array) -> bool:
    """IPv4 addresses as integers, signed or not, of which half are private."""
    if not _mostly((np.abs(values) >= 2**24) & (np.abs(values) < 2**32)):
        return False
    unsigned = values % 2**32
    return _mostly(
        np.any([(unsigned >= int(net[0])) & (unsigned <= int(net[-1])) for net in _PRIVATE], 0), 0.5
    )


def _is_rescaled(values: Array, other: pa.ChunkedArray) -> bool:
    if other.null_count or is_text(other.type):
        return False
    numbers = other.cast(pa.int64(), safe=False).to_numpy()
    return bool(np.ptp(numbers) and abs(np.corrcoef(values, numbers - numbers.min())[0, 1]) > 0.999)


def _is_flat(values: Array, groups: Array) -> bool:
    """Whether most values are in groups of some size that are spread evenly."""
    members = (values[groups == group] for group in np.flatnonzero(np.bincount(groups) >= _ENOUGH_OF_A_CLASS))
    flat = [len(each) for each in members if np.ptp(each) and _FLAT[0] < _moment(each, 4) < _FLAT[1]]
    return 2 * sum(flat) > len(values)


def _has_bursts(values: Array) -> bool:
    """Hardly a value recurs, yet many crowd together, and there is no long tail as of a size or a rate."""
    widths = np.diff(np.quantile(values, np.linspace(0, 1, 21)))
    is_crowded = np.median(widths) > 100 * widths.min()
    return bool(is_crowded and len(np.unique(values)) > 0.95 * len(values) and abs(_moment(values, 3)) < 1)


def _moment(values: Array, order: int) -> float:
    """The skewness for 3, and the kurtosis for 4."""
    return float(np.mean(((values - values.mean()) / values.std()) ** order))
