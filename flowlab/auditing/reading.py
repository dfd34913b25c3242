"""The one reading of the source in which every column is looked at."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows
from flowlab.auditing.classes import StoredLabels, read_labels
from flowlab.auditing.comparison import PackComparison, RuleCounts, compare_batch
from flowlab.auditing.features.profile import Profile, profile_of
from flowlab.auditing.features.sample import LabelledSample, joined, sample_of, sampling_weights
from flowlab.auditing.flow_store import IDENTITY, BlockFile, FlowStore
from flowlab.base.database import database
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import at_most, in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.pack import Pack
from flowlab.schema.classes import Taxonomy
from flowlab.sources.flow_source import Batch, FlowSource

_MOST_JOBS = 4  # each holds a few batches of the source
_DATABASE_BYTES = 500 * 10**6
_OWN_COLUMNS = ("flow_id", "piece", "fwd_byte_count", "bwd_byte_count", "label", "is_attack", "attempted")


class FirstPass(NamedTuple):
    audited: AuditedFlows
    comparison: PackComparison | None
    profile: Profile
    sample: LabelledSample


class _ReadBatch(NamedTuple):
    file: BlockFile
    sample: LabelledSample
    rule_counts: RuleCounts
    profile: Profile


@contextmanager
def read_for_audit(
    source: FlowSource, pack: Pack | None, taxonomy: Taxonomy, attempted: str
) -> Iterator[FirstPass]:
    """Temporary files last until the context ends. `attempted` is what stored labels make of attempts."""
    with at_most(min(job_count(None), _MOST_JOBS)), TemporaryDirectory(prefix="flowlab-") as folder:
        tested = pack.columns if pack else frozenset()
        columns = {*IDENTITY, *_OWN_COLUMNS, *tested, *source.feature_names}
        labels = read_labels(source, taxonomy)
        store = FlowStore(Path(folder), tested)
        weights = sampling_weights(labels, source.row_count(), len(source.feature_names))
        read = partial(_read_batch, source, labels, pack, attempted, store, weights)
        tasks = (partial(read, batch) for batch in source.batches(columns) if len(batch))
        rule_counts, profile, samples = RuleCounts(), None, []
        for each in in_order(tasks, job_count(None)):
            store.files.append(each.file)
            samples.append(each.sample)
            rule_counts += each.rule_counts
            profile = profile.followed_by(each.profile) if profile else each.profile
        if profile is None:
            raise FlowlabError(f"{source.files[0]} holds no flows, so there is nothing to audit.")
        sample = joined(samples)
        samples.clear()
        pa.default_memory_pool().release_unused()
        with database(_DATABASE_BYTES, keep_order=False) as connection:
            audited = AuditedFlows(source, labels, pack, store, connection)
            yield FirstPass(
                audited, PackComparison(audited, pack, rule_counts) if pack else None, profile, sample
            )


def _read_batch(
    source: FlowSource,
    labels: StoredLabels,
    pack: Pack | None,
    mode: str,
    store: FlowStore,
    weights: Array,
    batch: Batch,
) -> _ReadBatch:
    table, stored = batch.table, labels.of(batch.table)
    marks = _numbers(table, "attempted", -1)
    added = {
        "stored": stored,
        "label": stored,
        "stored_attempted": marks > 0,
        "knows_stored_attempted": (marks >= 0) & labels.marks_attempts,
    }
    attempted, is_silent, rule_counts = marks > 0, _numbers(table, "fwd_byte_count", -1) == 0, RuleCounts()
    if pack:
        compared, rule_counts = compare_batch(
            pack, labels.classes, mode, Flows(table, batch.resolution_ns), added
        )
        added |= compared
        # Recorded backwards, a flow has the attacker's payload on its other side.
        is_silent &= ~added["is_reversed"] | (_numbers(table, "bwd_byte_count", -1) == 0)
        if not labels.sizes.any():
            added["label"], attempted = added["given"], added["attempted"]
    # A later piece of a connection may well be quiet.
    added["is_empty"] = is_silent & (_numbers(table, "piece", 0) == 0) & ~attempted
    profile, of_features = profile_of(table, source.feature_names)
    added |= of_features
    if "flow_id" in table.column_names:
        added["flow_id"] = table["flow_id"] if source.manifest else table["flow_id"].cast(pa.string())
    sample = sample_of(batch, added["label"], source.feature_names, weights)
    return _ReadBatch(store.write(batch, added), sample, rule_counts, profile)


def _numbers(table: pa.Table, column: str, missing: int) -> Array:
    """`missing` stands in where the source has no value."""
    if column not in table.column_names:
        return np.full(len(table), missing)
    numbers: Array = table[column].cast(pa.int64(), safe=False).fill_null(missing).to_numpy()
    return numbers
