"""Rows that a model cannot tell apart."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows, Selection
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.finding import Check, Finding, Row, finding
from flowlab.auditing.flow_store import IDENTITY

_MOST_PAIRS = 100
_SORTED_AT_ONCE = 1 << 24


def repeats(audited: AuditedFlows) -> Iterator[Finding]:
    """The tables here give a flow its `twin`: the first flow that it equals."""
    if not audited.source.feature_names or not _repeated_fingerprints(audited):
        return
    audited.query(f"""
        CREATE TABLE alike AS SELECT flow, stored, label, fingerprint, hash({", ".join(IDENTITY)}) AS identity
        FROM flows SEMI JOIN fingerprints USING (fingerprint);
        DROP TABLE fingerprints""")
    yield from _conflicts(audited)
    copies = audited.kept("copies", _later_rows("alike", "fingerprint, label, identity"))
    yield from _finding(Check.DUPLICATE_ROWS, "[row is a copy|rows are copies] of an earlier row", copies)
    originals = "(FROM alike ANTI JOIN copies USING (flow))" if copies else "alike"
    others = audited.kept("repeated", _later_rows(originals, "fingerprint, label"))
    title = "[flow has|flows have] the features and label of an earlier flow"
    yield from _finding(Check.REPEATED_FEATURES, title, others)
    audited.query("DROP TABLE alike; DROP TABLE copies; DROP TABLE repeated")


def _repeated_fingerprints(audited: AuditedFlows) -> Selection:
    """Sorting bare numbers is much quicker than grouping them in SQL, which soon has to spill."""
    audited.query("CREATE TABLE fingerprints (fingerprint UBIGINT)")
    shares = len(audited) // _SORTED_AT_ONCE + 1
    for share in range(shares):
        some = f"SELECT fingerprint FROM flows WHERE fingerprint % {shares} = {share}"
        ordered = np.sort(audited.database.execute(some).fetchnumpy()["fingerprint"])
        repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        audited.database.from_arrow(pa.table({"fingerprint": repeated})).insert_into("fingerprints")
    return Selection(audited, "fingerprints")


def _later_rows(table: str, keys: str) -> str:
    """The rows whose keys an earlier row has."""
    return f"""
        SELECT flow, stored, label, twin FROM {table}
        JOIN (SELECT {keys}, min(flow) AS twin FROM {table} GROUP BY ALL HAVING count(*) > 1) USING ({keys})
        WHERE flow != twin"""


def _finding(check: Check, title: str, flows: Selection) -> Iterator[Finding]:
    return flows.finding(check, title, flows.details(label="label"), "stored", partial(_with_twin, flows))


def _conflicts(audited: AuditedFlows) -> Iterator[Finding]:
    labelled = f"(FROM alike WHERE label != {NO_CLASS})"
    involved = audited.kept(
        "conflicts",
        f"""
        SELECT flow, stored, label, twin, twins_label FROM {labelled} JOIN (
            SELECT fingerprint, min(flow) AS twin, arg_min(label, flow) AS twins_label FROM {labelled}
            GROUP BY ALL HAVING min(label) < max(label)
        ) USING (fingerprint)""",
    )
    if not involved:
        return
    differing = Selection(audited, "(FROM conflicts WHERE label != twins_label)")
    pairs = differing.groups(
        "least(label, twins_label), greatest(label, twins_label)", "count(DISTINCT twin)"
    )
    name = audited.classes.name
    yield finding(
        Check.CONFLICTING_LABELS,
        f"{involved.count:,} flows have the same features as a flow with another label",
        flows=involved.count,
        details=[
            {"label": name(one), "other_label": name(other), "shared_feature_rows": rows}
            for one, other, rows in pairs[:_MOST_PAIRS]
        ],
        examples=differing.examples("stored", partial(_with_twin, differing)),
    )


def _with_twin(flows: Selection, flow: int) -> Row:
    audited = flows.audited
    twin = audited.describe(audited.query(f"SELECT twin FROM {flows.table} WHERE flow = {flow}")[0][0])
    return audited.describe(flow) | {"same_as": twin["flow"], "its_label": twin["stored_label"]}
