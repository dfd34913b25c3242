"""`flowlab.audit`: are these labels right, and what else would mislead a model?"""

from dataclasses import asdict
from tempfile import SpooledTemporaryFile

from flowlab.auditing.audit import Audit, run_checks
from flowlab.auditing.audit_input import FEATURE_BYTES, AuditInput, recorded_mode
from flowlab.auditing.changes import changed_rows
from flowlab.auditing.comparison import PackComparison
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.labels.engine.apply import check_attempted_mode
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
    with (
        report_folder(out, "audit", paths, force=force) as folder,
        SpooledTemporaryFile(FEATURE_BYTES) as scratch,
    ):
        reader = AuditInput(paths, options, Spool(scratch))
        audited, pack, origin = reader.open(rules)
        comparison = (
            PackComparison(audited, pack, attempted or recorded_mode(audited.source)) if pack else None
        )
        found = run_checks(audited, comparison, reader.features(audited), origin)
        if folder:
            contents = {name: value for name, value in asdict(found).items() if name != "timeline"}
            write_data(folder, "audit", contents, changed_rows(audited, comparison))
            write_audit_page(folder / PAGE, found)
    return found
