"""Attack classes that rest on one attacker, one stretch of time or one connection."""

from collections.abc import Iterator

import numpy as np

from flowlab.auditing.audited_flows import AuditedFlows, floored, one_of
from flowlab.auditing.finding import Check, Finding, Row
from flowlab.auditing.guide import finding
from flowlab.base.times import MINUTE
from flowlab.base.wording import counted

_NEARLY_ALL = 0.9  # of a class
_PAUSE = 10  # minutes without a flow that end a window
_CONNECTION = "hash(src_ip, src_port, dst_ip, dst_port, protocol)"


def narrow_classes(audited: AuditedFlows) -> Iterator[Finding]:
    attacks = one_of("label", audited.attacks)
    shares = {}
    if audited.has("src_ip"):
        shares["host"] = _largest_shares(audited, "hash(src_ip)", f"{attacks} AND src_ip NOT NULL")
    if audited.has("start_time"):
        shares["window"] = _window_shares(audited, attacks)
    if audited.has("src_ip", "src_port", "dst_ip", "dst_port"):
        # Only a class that rests on one host can rest on one connection.
        few = one_of("label", (label for label, share in shares["host"].items() if share >= _NEARLY_ALL))
        shares["connection"] = _largest_shares(audited, _CONNECTION, f"{few} AND src_port NOT NULL")
    narrow = {
        label: kinds
        for label in audited.attacks
        if (kinds := [kind for kind, each in shares.items() if each.get(label, 0) >= _NEARLY_ALL])
    }
    if narrow:
        details: list[Row] = [
            {
                "label": audited.classes.name(label),
                "flows": audited.sizes[label],
                "rests_on_one": ", ".join(kinds),
            }
            for label, kinds in narrow.items()
        ]
        yield finding(
            Check.NARROW_CLASSES,
            f"{counted(len(narrow), 'class rests', 'classes rest')} on one host, window or connection",
            flows=sum(audited.sizes[label] for label in narrow),
            details=details,
        )


def _largest_shares(audited: AuditedFlows, key: str, condition: str) -> dict[int, float]:
    sizes = f"SELECT label, count(*) AS size FROM flows WHERE {condition} GROUP BY label, {key}"
    largest = audited.query(f"SELECT label, max(size) FROM ({sizes}) GROUP BY ALL")
    return {label: size / audited.sizes[label] for label, size in largest}


def _window_shares(audited: AuditedFlows, attacks: str) -> dict[int, float]:
    """A window that lasts for most of the source does not count: there was no other time to choose."""
    busy = np.array([minute.first // MINUTE for minute in audited.busy_minutes])
    by_minute = f"""
        SELECT label, {floored(MINUTE)} AS minute, count(*) AS size FROM flows
        WHERE {attacks} AND start_time NOT NULL GROUP BY ALL"""
    shares = {}
    lists = "list(minute ORDER BY minute), list(size ORDER BY minute)"
    for label, minutes, sizes in audited.query(f"SELECT label, {lists} FROM ({by_minute}) GROUP BY ALL"):
        windows = np.cumsum(np.diff(minutes, prepend=minutes[0]) > _PAUSE)
        flows = np.bincount(windows, sizes)
        fullest = np.compress(windows == flows.argmax(), minutes)
        if 2 * np.count_nonzero((busy >= fullest[0]) & (busy <= fullest[-1])) < len(busy):
            shares[label] = flows.max() / audited.sizes[label]
    return shares
