"""`flowlab.audit`: are these labels right, and what else would mislead a model?"""

from dataclasses import asdict
from tempfile import SpooledTemporaryFile

from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.findings.audit import Audit, run_checks
from flowlab.findings.audit_input import FEATURE_BYTES, AuditInput, recorded_mode
from flowlab.findings.changes import changed_rows
from flowlab.findings.comparison import Comparison
from flowlab.labels.apply import check_attempted_mode
from flowlab.report.audit_page import write_audit_page
from flowlab.report.folder import PAGE, report_folder, write_data
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.tables.spool import Spool


def audit(
    sources: Paths,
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
    paths = path_list(sources)
    with report_folder(out, paths, force=force) as folder, SpooledTemporaryFile(FEATURE_BYTES) as scratch:
        reader = AuditInput(paths, options, Spool(scratch))
        subject, pack, origin = reader.open(rules)
        comparison = Comparison(subject, pack, attempted or recorded_mode(subject.source)) if pack else None
        found = run_checks(subject, comparison, reader.features(subject), origin)
        if folder:
            contents = {name: value for name, value in asdict(found).items() if name != "timeline"}
            write_data(folder, "audit", contents, changed_rows(subject, comparison))
            write_audit_page(folder / PAGE, found)
    return found
