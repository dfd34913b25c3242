"""`flowlab.audit`: are these labels right, and what else would mislead a model?"""

from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import cast

from flowlab.auditing.audit import Audit, check_rules, run_checks
from flowlab.auditing.changes import changed_rows
from flowlab.auditing.checks.wrong_labels import SUSPECTS, suspect_rows
from flowlab.auditing.mending.mended_pack import write_mended_pack
from flowlab.auditing.reading import read_for_audit
from flowlab.auditing.timeline import timeline_of
from flowlab.base.options import takes_options
from flowlab.base.paths import StrPath
from flowlab.commands.opening import open_with_pack
from flowlab.labels.options import AttemptedMode, RuleOptions
from flowlab.report.audit import audit_report, audit_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.figures import drawing_aside
from flowlab.report.render.files import report_folder, write_data, write_report
from flowlab.report.timeline import day_charts
from flowlab.schema.classes import Taxonomy
from flowlab.sources.flow_source import Sources
from flowlab.tables.options import ReadOptions
from flowlab.tables.write import write_csv
from flowlab.truth.choose import attempted_mode
from flowlab.truth.label_map import read_label_map

_NOT_IN_JSON = ("timeline", "suspects")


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
    labelling = replace(labelling, attempted=cast(AttemptedMode, attempted or "keep"))
    with ExitStack() as stack:
        hand_over = stack.enter_context(drawing_aside(is_wanted=out is not None))
        source, (pack, origin) = open_with_pack(sources, labelling, options)
        names = read_label_map(labelling.label_map, labelling.benign)
        taxonomy = pack.taxonomy if pack else Taxonomy().renamed(names)
        mode = attempted or (attempted_mode(source) if pack else "keep")
        inputs = [*source.paths, *labelling.paths()]
        folder = stack.enter_context(report_folder(out, "audit", inputs, force=force))
        reading = stack.enter_context(read_for_audit(source, pack, taxonomy, mode))

        audited, comparison = reading.audited, reading.comparison
        of_rules, corrections = check_rules(comparison) if comparison else ([], [])
        timeline = timeline_of(audited, comparison)
        draw = hand_over(day_charts(timeline))
        found, suspects = run_checks(reading, of_rules, timeline, origin)
        if folder:
            if pack:
                found = replace(found, corrections=write_mended_pack(folder, pack, corrections))
            data = {name: value for name, value in asdict(found).items() if name not in _NOT_IN_JSON}
            write_data(folder, "audit", data, changed_rows(audited, comparison))
            write_csv(suspect_rows(suspects), folder / SUSPECTS)
            write_report(folder, audit_report(found), draw)
    return with_tables(found, audit_summary)
