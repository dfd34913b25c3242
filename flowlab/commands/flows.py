"""flowlab.flows"""

from collections.abc import Iterator
from contextlib import closing
from typing import Unpack

import pyarrow as pa

from flowlab.base.parallel import job_count
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import log
from flowlab.building.plan import BuildPlan, FlowOptions
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.streams import plan_streams
from flowlab.meter.capture.survey import read_to_end, survey
from flowlab.meter.features.choice import FeatureChoice
from flowlab.meter.meter import Measured, warn_of_flaws


def flows(
    captures: Paths,
    *,
    rules: StrPath | None = None,
    features: FeatureChoice = (),
    attempted: str = "keep",
    jobs: int | None = None,
    **options: Unpack[FlowOptions],
) -> Iterator[pa.RecordBatch]:
    """The rows that `build` would write, as record batches, without touching the disk.

    `features` and `options` are as for `build`. With no manifest to hold them, skipped packets and files are
    logged to the "flowlab" logger.
    """
    threads = job_count(jobs)
    plan = BuildPlan.of(rules, features, attempted, **options)
    files, passed_over = find_captures(path_list(captures))
    spans, repeats = survey(files)
    # Rows cannot be taken back, so here no file's end may be a guess.
    streams = plan_streams([span if span.reaches_end else read_to_end(span) for span in spans], plan.settings)
    for name, reason in passed_over + repeats:
        log.warning(f"Passed over {name}: {reason}.")

    def finish(measured: Measured) -> pa.Table:
        return _with_plain_text(plan.label(measured).table)

    def batches() -> Iterator[pa.RecordBatch]:
        for stream in streams:
            meter = plan.meter(stream)
            with closing(meter.run(finish, threads, lambda _bytes: None)) as tables:
                for table in tables:
                    yield from table.to_batches()
            for entry in meter.inputs:
                warn_of_flaws(entry)
            for reason, count in meter.skipped.items():
                tell = log.info if reason in ("not_ip", "duplicate") else log.warning
                tell(f"{stream.files[0].name}: skipped {count:,} packets ({reason}).")

    return batches()


def _with_plain_text(table: pa.Table) -> pa.Table:
    """The types that a stored dataset reads back with."""
    fields = (
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    )
    return table.cast(pa.schema(fields))
