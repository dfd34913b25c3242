"""flowlab.flows"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import pyarrow as pa

from flowlab.base.options import Resources, takes_options
from flowlab.base.paths import Paths, path_list
from flowlab.base.progress import log
from flowlab.base.wording import first_few
from flowlab.building.flaws import describe_gap, inputs_of, warn_of_flaws
from flowlab.building.plan import BuildPlan
from flowlab.labels.options import NO_RULES, RuleOptions
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.gaps import missing_slices
from flowlab.meter.capture.streams import Stream
from flowlab.meter.capture.survey import survey, with_known_end
from flowlab.meter.fed import FedMeter
from flowlab.meter.meter import Meter
from flowlab.meter.options import FlowOptions
from flowlab.meter.rows import Measured
from flowlab.schema.settings import END_OF_TIME
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack


@takes_options
def flows(
    captures: Paths,
    *,
    labelling: RuleOptions = NO_RULES,
    options: ReadOptions,
    metering: FlowOptions,
    resources: Resources,
) -> Iterator[pa.RecordBatch]:
    """The rows that `build` would write, as record batches. From a pipe, they come as soon as they are due.

    The arguments are as for `build`. With no manifest to hold them, skipped packets and files are logged
    to the "flowlab" logger. Only open flows that exceed `memory` touch the disk, under TMPDIR.
    """
    storage = Storage(resources.memory, resources.jobs)
    files, passed_over = find_captures(path_list(captures))
    choose = partial(choose_pack, labelling, options)
    plan = BuildPlan.of(files, metering, choose, labelling.attempted, storage)
    spans, repeats = survey(files, drops_repeats=not plan.labels_by_path)
    spans = [*map(with_known_end, spans)]  # rows cannot be taken back, so no file's end may be a guess
    groups = plan.groups(spans, storage.threads)
    for name, reason in passed_over + repeats:
        log.warning(f"Passed over {name}: {reason}.")
    for gap in missing_slices(spans, repeats):
        log.warning(f"{describe_gap(gap)}.")
    tables: Iterator[pa.Table] = (table for streams in groups for table in _tables(streams, plan, storage))
    if "context" in plan.settings.features:
        tables = _with_counts(tables, storage.memory)
    return (batch for table in tables if len(table) for batch in table.to_batches())


def _with_counts(tables: Iterator[pa.Table], memory: int) -> Iterator[pa.Table]:
    """They come once all flows are known. `watch` gives them as the flows arrive."""
    from flowlab.context.counting import Counting

    counting = Counting(memory)
    for table in tables:
        counting.add(table)
    yield from counting.ended_before(END_OF_TIME)


def _tables(streams: tuple[Stream, ...], plan: BuildPlan, storage: Storage) -> Iterator[pa.Table]:
    def finish(measured: Measured) -> pa.Table:
        return _with_plain_text(plan.label(measured).table)

    meter: Meter | FedMeter
    if plan.pipe:
        meter = FedMeter(plan.settings, plan.user_features, storage)
        with closing(plan.pipe.chunks()) as chunks:
            for chunk in chunks:
                yield from map(finish, meter.feed(chunk))
        meter.check_link_types()
        yield from map(finish, meter.finish())
        accounts = plan.pipe.accounts
    else:
        meter = plan.meter(streams, storage)
        with closing(meter.run(finish, storage.threads)) as tables:
            yield from tables
        accounts = meter.accounts
    warn_of_flaws(inputs_of(streams, accounts), meter.notes)
    where = first_few((account.file.name for account in accounts), 1)
    for reason, count in meter.skipped.items():
        tell = log.info if reason in ("not_ip", "duplicate") else log.warning
        tell(f"{where}: skipped {count:,} packets ({reason}).")


def _with_plain_text(table: pa.Table) -> pa.Table:
    """The types that a stored dataset reads back with."""
    fields = (
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    )
    return table.cast(pa.schema(fields))
