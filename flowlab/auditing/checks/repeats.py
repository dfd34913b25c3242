"""Rows that a model cannot tell apart."""

from collections.abc import Iterator
from functools import partial

from flowlab.auditing.audited_flows import AuditedFlows, Selection
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.finding import Check, Finding, Row, counted
from flowlab.auditing.flow_store import IDENTITY
from flowlab.auditing.guide import finding

_MOST_PAIRS = 100


def repeats(audited: AuditedFlows) -> Iterator[Finding]:
    """The tables here give a flow its `twin`: the first flow that it equals."""
    if not audited.source.feature_names:
        return
    audited.query("""
        CREATE TABLE repeated_rows AS
        SELECT fingerprint, min(flow) AS first_flow, min(label) < max(label) AS is_mixed
        FROM flows GROUP BY fingerprint HAVING count(*) > 1""")
    if not Selection(audited, "repeated_rows"):
        return
    audited.query(f"""
        CREATE TABLE alike AS
        SELECT flow, stored, label, first_flow, is_mixed, hash({", ".join(IDENTITY)}) AS identity
        FROM flows JOIN repeated_rows USING (fingerprint);
        DROP TABLE repeated_rows""")
    yield from _conflicts(audited)
    if copies := audited.kept("copies", _later_rows("alike", "first_flow, label, identity")):
        title = f"{counted(copies.count, 'row is a copy', 'rows are copies')} of an earlier row"
        yield _finding(Check.DUPLICATE_ROWS, title, copies)
    originals = "(FROM alike ANTI JOIN copies USING (flow))" if copies else "alike"
    if others := audited.kept("repeated", _later_rows(originals, "first_flow, label")):
        title = f"{counted(others.count, 'flow has', 'flows have')} the features and label of an earlier flow"
        yield _finding(Check.REPEATED_FEATURES, title, others)
    audited.query("DROP TABLE alike; DROP TABLE copies; DROP TABLE repeated")


def _later_rows(table: str, keys: str) -> str:
    """The rows whose keys an earlier row has."""
    return f"""
        SELECT flow, stored, label, twin FROM {table}
        JOIN (SELECT {keys}, min(flow) AS twin FROM {table} GROUP BY ALL HAVING count(*) > 1) USING ({keys})
        WHERE flow != twin"""


def _finding(check: Check, title: str, flows: Selection) -> Finding:
    examples = flows.examples("stored", partial(_with_twin, flows))
    return finding(check, title, flows=flows.count, details=flows.shares_of_classes(), examples=examples)


def _conflicts(audited: AuditedFlows) -> Iterator[Finding]:
    labelled = f"(FROM alike WHERE is_mixed AND label != {NO_CLASS})"
    involved = audited.kept(
        "conflicts",
        f"""
        SELECT flow, stored, label, twin, twins_label FROM {labelled} JOIN (
            SELECT first_flow, min(flow) AS twin, arg_min(label, flow) AS twins_label FROM {labelled}
            GROUP BY ALL HAVING min(label) < max(label)
        ) USING (first_flow)""",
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
