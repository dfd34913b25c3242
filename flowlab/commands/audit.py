"""`flowlab.audit`: are these labels right, and what else would mislead a model?"""

from dataclasses import asdict

from flowlab.auditing.audit import Audit, run_checks
from flowlab.auditing.changes import changed_rows
from flowlab.auditing.checks.wrong_labels import suspect_rows
from flowlab.auditing.reading import read_for_audit
from flowlab.base.paths import StrPath
from flowlab.labels.engine.apply import check_attempted_mode
from flowlab.report.audit_page import write_audit_page
from flowlab.report.audit_text import audit_tables
from flowlab.report.folder import PAGE, report_folder, write_data
from flowlab.report.notebook import with_tables
from flowlab.sources.flow_source import Sources, open_flows
from flowlab.sources.packs import attempted_mode, pack_for
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.tables.write import write_csv


def audit(
    sources: Sources,
    *,
    rules: StrPath | None = None,
    out: StrPath | None = None,
    attempted: str | None = None,
    options: ReadOptions = NO_OPTIONS,
    force: bool = False,
) -> Audit:
    """Compare the stored labels of `sources` with a pack, and look for faults in the pack and the flows.

    Without `rules`, a dataset is audited against its own pack, and flows of CIC-IDS2017 or CSE-CIC-IDS2018
    against the shipped one. `attempted` says what the stored labels make of attempted flows: by default
    what the dataset records, or else "keep". `out` receives report.html, audit.json and changes.csv.
    """
    check_attempted_mode(attempted or "keep")
    source = open_flows(sources, options)
    pack, origin = pack_for(source, rules)
    mode = attempted or (attempted_mode(source) if pack else "keep")
    inputs = [*source.paths, *([pack.path] if pack else [])]
    with (
        report_folder(out, "audit", inputs, force=force) as folder,
        read_for_audit(source, pack, mode) as reading,
    ):
        found, suspects, _ = run_checks(reading, origin)
        if folder:
            contents = {name: value for name, value in asdict(found).items() if name != "timeline"}
            write_data(folder, "audit", contents, changed_rows(reading.audited, reading.comparison))
            write_csv(suspect_rows(reading.audited, suspects), folder / "suspects.csv")
            write_audit_page(folder / PAGE, found)
    return with_tables(found, audit_tables)
