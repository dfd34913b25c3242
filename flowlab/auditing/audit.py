"""Every check, run on one source."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from flowlab.auditing.audited_flows import Selection
from flowlab.auditing.changes import MatrixCell, change_matrix
from flowlab.auditing.checks import agreement, claims, contents, repeats, wrong_labels
from flowlab.auditing.checks.edges import WindowEdges
from flowlab.auditing.checks.silent import SilentRules
from flowlab.auditing.comparison import Agreement, PackComparison
from flowlab.auditing.features.judgement import judge_features
from flowlab.auditing.finding import CHECKS, Finding, Timeline
from flowlab.auditing.mending.mended_pack import Correction
from flowlab.auditing.reading import FirstPass
from flowlab.base.progress import progress


@dataclass(frozen=True)
class Audit:
    """audit.json holds all of this but the timeline and the suspects."""

    sources: list[str]
    meter: str
    pack: str | None
    pack_origin: str | None  # "named", "stored", "recognised" from the flows, or a corpus's "several"
    flows: int
    features: int
    labels: dict[str, int]  # stored, by class
    outcomes: dict[str, int]  # with a pack, they add up to `flows`
    findings: list[Finding]  # the gravest first
    matrix: list[MatrixCell]
    timeline: Timeline = field(repr=False)
    suspects: pa.Table = field(repr=False)  # the first rows of suspects.csv
    form: str  # of the truth: a pack, an attack log, alerts and so on
    opinion: str  # the detector, if the pack's labels are its alerts
    corrections: int = 0  # in mended.yaml, if that was written

    def failures(self, *fail_on: str) -> list[Finding]:
        """The findings of these checks, or of these severities and graver ones."""
        return [finding for finding in self.findings if any(map(finding.trips, fail_on))]


def check_rules(comparison: PackComparison) -> tuple[list[Finding], list[Correction]]:
    """An unclaimed flow is reported once, under the most telling check. So the edges come first."""
    edges = WindowEdges(comparison)
    silent = SilentRules(comparison)
    corrections = [*silent.corrections(), *edges.corrections(), *claims.direction_corrections(comparison)]
    return [*edges.findings(), *silent.findings()], corrections


def run_checks(
    reading: FirstPass, findings: list[Finding], timeline: Timeline, pack_origin: str | None
) -> tuple[Audit, Selection]:
    """Add to the `findings` about rules. Also returns all the suspects."""
    audited, comparison, profile, sample = reading
    separations, suspects = judge_features(audited, sample)
    checks = [  # each does its work as it is asked for findings
        repeats.repeats(audited),
        contents.give_aways(audited, sample, separations),
        contents.non_finite(audited, profile),
        contents.constant_columns(audited, profile),
        wrong_labels.suspect_labels(audited, suspects),
        wrong_labels.protocol_misfits(audited),
        wrong_labels.background_services(audited),
        contents.narrow_classes(audited),
        contents.no_labels(audited, has_pack=comparison is not None),
        contents.empty_attacks(audited),
        contents.small_classes(audited),
        contents.skipped_rows(audited),
        *(_checks_of_labels(comparison, pack_origin) if comparison else ()),
    ]
    with progress("Running checks", len(checks)) as advance:
        for check in checks:
            findings += check
            advance(1)
    findings.sort(key=lambda each: (each.severity.rank, CHECKS.index(each.check)))
    sizes = audited.class_sizes if audited.is_labelled else {}
    audit = Audit(
        sources=list(audited.source.files),
        meter=audited.source.meter,
        pack=comparison.pack.name if comparison else None,
        pack_origin=pack_origin,
        flows=len(audited),
        features=len(audited.source.feature_names),
        labels={audited.classes.names[label]: size for label, size in sizes.items()},
        outcomes={each.name.lower(): comparison.outcomes[each] for each in Agreement} if comparison else {},
        findings=[each.worded(comparison.pack.form if comparison else "pack") for each in findings],
        matrix=change_matrix(comparison) if comparison else [],
        timeline=timeline,
        suspects=pa.concat_tables(wrong_labels.suspect_rows(suspects, wrong_labels.MOST_SUSPECTS_HELD)),
        form=comparison.pack.form if comparison else "",
        opinion=comparison.pack.opinion if comparison else "",
    )
    return audit, suspects


def _checks_of_labels(comparison: PackComparison, pack_origin: str | None) -> list[Iterator[Finding]]:
    return [
        claims.backward_flows(comparison),
        claims.unclaimed_attackers(comparison),
        claims.two_classes(comparison),
        agreement.disagreements(comparison),
        agreement.attempted_differences(comparison.audited),
        agreement.unchecked(comparison, pack_was_named=pack_origin == "named"),
        agreement.undecidable(comparison),
        agreement.one_sided(comparison),
        agreement.other_timeouts(comparison),
    ]
