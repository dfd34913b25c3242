"""Packs around rows of truth: what becomes of the flows that no row holds."""

from flowlab.base.times import MINUTE, format_time
from flowlab.labels.drafts.draft import Draft, Entries, left_unknown, name_of, printable_name
from flowlab.labels.truth.alerts import Alerts
from flowlab.labels.truth.exact import TupleTable

_DAY = 24 * 60 * MINUTE


def of_rows(table: TupleTable, what: str) -> Draft:
    """The rows say what is benign too, so of any other flow nothing is known."""
    name = printable_name(table.path)
    rules = [
        _rule(table, f"{name} has its 5-tuple and some of its time."),
        left_unknown(f"{name} does not mention it."),
    ]
    return Draft(
        table.path, {"title": f"The labelled {what} of {name}", "source": name}, rules, tables={name: table}
    )


def of_alerts(alerts: Alerts) -> Draft:
    """A detector says nothing of what it finds harmless, so near the time of its alerts that is benign."""
    table, name = alerts.table, printable_name(alerts.table.path)
    first, last = int(table.starts.min()) - _DAY, int(table.ends.max()) + _DAY
    head: Entries = {
        "title": f"The opinion of {table.opinion}, from {len(table):,} alerts",
        "source": name,
        "covers": {"start": format_time(first), "end": format_time(last)},
    }
    rules = [_rule(table, f"{table.opinion} raised an alert on it. That is an opinion, and may be wrong.")]
    if alerts.hosts:
        reason = "An alert blames this host, and does not say for which connections."
        rules.append({"id": "blamed-host", "label": "unknown", "src": alerts.hosts, "reason": reason})
    return Draft(table.path, head, rules, tables={name: table})


def _rule(table: TupleTable, reason: str) -> Entries:
    return {"id": name_of(table.path), "truth": printable_name(table.path), "reason": reason}
