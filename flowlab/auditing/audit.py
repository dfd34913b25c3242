"""Every check, run on one source."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows
from flowlab.auditing.changes import Cell, matrix_of
from flowlab.auditing.checks import agreement, claims, columns, contents, edges, repeats, silent
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.column_scan import scan_columns
from flowlab.auditing.comparison import Outcome, PackComparison
from flowlab.auditing.finding import Check, Finding
from flowlab.auditing.timeline import Timeline, timeline_of
from flowlab.labels.engine.decide import NO_RULE


@dataclass(frozen=True)
class Audit:
    """audit.json holds all of this but the timeline."""

    sources: list[str]
    meter: str
    pack: str | None
    pack_origin: str | None  # "named", "stored" in the dataset, or "recognised" from the flows
    flows: int
    features: int
    labels: dict[str, int]  # stored, by class
    outcomes: dict[str, int]  # with a pack, they add up to `flows`
    findings: list[Finding]  # the gravest first
    matrix: list[Cell]
    timeline: Timeline = field(repr=False)

    def failures(self, *fail_on: str) -> list[Finding]:
        """The findings of these checks, or of these severities and graver ones."""
        return [finding for finding in self.findings if any(map(finding.trips, fail_on))]


def run_checks(
    audited: AuditedFlows,
    comparison: PackComparison | None,
    features: Iterable[tuple[str, pa.ChunkedArray]],
    pack_origin: str | None,
) -> Audit:
    """Where the source has no labels, the checks of classes look at the pack's."""
    labels = comparison.given if comparison and not audited.is_labelled else audited.stored
    with ThreadPoolExecutor(1) as beside:  # the rules and the features have nothing to tell each other
        of_pack = beside.submit(lambda: list(_pack_findings(comparison, pack_origin)) if comparison else [])
        scan = scan_columns(features, labels)
        findings = [
            *(repeats.repeats(audited, scan.fingerprints, labels) if scan.profiles else ()),
            *columns.give_aways(audited, scan, labels),
            *columns.non_finite(audited, scan),
            *columns.constant_columns(scan),
            *contents.empty_attacks(audited, comparison, labels),
            *contents.small_classes(audited, labels),
            *contents.skipped_rows(audited),
        ]
        timeline = timeline_of(audited, comparison, labels)
        findings += of_pack.result()
    sizes = np.bincount(audited.stored[audited.stored != NO_CLASS])
    return Audit(
        sources=list(audited.source.files),
        meter=audited.source.meter,
        pack=comparison.pack.name if comparison else None,
        pack_origin=pack_origin,
        flows=len(audited),
        features=len(scan.profiles),
        labels={audited.classes.names[label]: int(sizes[label]) for label in np.flatnonzero(sizes)},
        outcomes={each.name.lower(): len(comparison.rows(each)) for each in Outcome} if comparison else {},
        findings=sorted(findings, key=lambda each: (each.severity.rank, list(Check).index(each.check))),
        matrix=matrix_of(comparison) if comparison else [],
        timeline=timeline,
    )


def _pack_findings(comparison: PackComparison, pack_origin: str | None) -> Iterator[Finding]:
    """An unclaimed flow is reported once, under the most telling of the checks that could name it."""
    overruns, misses = edges.overruns(comparison), claims.backwards_misses(comparison)
    yield from edges.window_edges(comparison, overruns)
    yield from silent.silent_rules(comparison, explained=overruns != NO_RULE)
    yield from claims.missed_backwards(comparison, misses)
    yield from claims.unclaimed_attackers(comparison, explained=(overruns != NO_RULE) | (misses != NO_RULE))
    yield from claims.two_classes(comparison)
    yield from claims.reversed_matches(comparison)
    yield from agreement.disagreements(comparison)
    yield from agreement.attempted_differences(comparison)
    yield from agreement.unchecked(comparison, pack_was_named=pack_origin == "named")
    yield from agreement.undecidable(comparison)
    yield from agreement.one_sided(comparison)
    yield from agreement.other_timeouts(comparison)
