"""`flowlab.audit`: are these labels right, and what else would mislead a model?"""

from dataclasses import asdict, replace
from pathlib import Path

from flowlab.auditing.audit import Audit, Results, run_checks
from flowlab.auditing.changes import changed_rows
from flowlab.auditing.checks.wrong_labels import SUSPECTS, suspect_rows
from flowlab.auditing.mending.mended_pack import write_mended_pack
from flowlab.auditing.reading import FirstPass, read_for_audit
from flowlab.base.options import takes_options
from flowlab.base.paths import StrPath
from flowlab.commands.opening import open_with_pack
from flowlab.labels.engine.apply import check_attempted_mode
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import RuleOptions
from flowlab.report.audit import audit_report, audit_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import report_folder, write_data, write_report
from flowlab.schema.classes import Taxonomy
from flowlab.sources.flow_source import Sources
from flowlab.tables.options import ReadOptions
from flowlab.tables.write import write_csv
from flowlab.truth.choose import attempted_mode
from flowlab.truth.label_map import read_label_map


@takes_options
def audit(
    sources: Sources,
    *,
    labelling: RuleOptions,
    out: StrPath | None = None,
    attempted: str | None = None,
    options: ReadOptions,
    force: bool = False,
) -> Audit:
    """Compare the stored labels of `sources` with a pack, and look for faults in the pack and the flows.

    `rules` is any form of truth that `label` takes. Without it, a dataset is audited against its own pack,
    and other flows against the shipped pack that fits. `attempted` says what the stored labels make of
    attempts: by default what the dataset records, or else "keep". `out` receives report.html, audit.json,
    changes.csv, suspects.csv and, if the rules can be mended, mended.yaml.
    """
    check_attempted_mode(attempted or "keep")
    source, (pack, origin) = open_with_pack(sources, labelling, options)
    if pack and source.has_captures and source.manifest:
        origin = "stored"  # it has just made the labels, so that they agree is no news
    names = read_label_map(labelling.label_map, labelling.benign)
    taxonomy = pack.taxonomy if pack else Taxonomy().renamed(names)
    mode = attempted or (attempted_mode(source) if pack else "keep")
    with (
        report_folder(out, "audit", [*source.paths, *_files_of(pack)], force=force) as folder,
        read_for_audit(source, pack, taxonomy, mode) as reading,
    ):
        results = run_checks(reading, origin)
        found = _write_report(folder, reading, results) if folder else results.audit
    return with_tables(found, audit_summary)


def _files_of(pack: Pack | None) -> list[Path]:
    """A pack made from folders' names has no file."""
    return [pack.path] if pack and pack.path.is_file() else []


def _write_report(folder: Path, reading: FirstPass, results: Results) -> Audit:
    found = results.audit
    if reading.comparison:
        corrections = write_mended_pack(folder, reading.comparison.pack, results.corrections)
        found = replace(found, corrections=corrections)
    contents = {name: value for name, value in asdict(found).items() if name not in ("timeline", "suspects")}
    write_data(folder, "audit", contents, changed_rows(reading.audited, reading.comparison))
    write_csv(suspect_rows(results.suspects), folder / SUSPECTS)
    write_report(folder, audit_report(found))
    return found
