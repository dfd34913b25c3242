"""What was learnt from the sample, held against every labelled flow."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows, Selection
from flowlab.auditing.classes import NO_CLASS
from flowlab.auditing.features.forest import RIVAL_VOTES, SecondOpinion
from flowlab.auditing.features.profile import matrix_pieces
from flowlab.auditing.features.sample import LabelledSample
from flowlab.auditing.flow_store import BlockFile, FlowBlock
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch

FEWEST_TO_SEPARATE = 30  # flows; a smaller class may fall into a narrow range by chance
MOST_CLASSES = 200  # the search takes time in the square of this
ERRORS_ALLOWED = 0.02  # of the class or of the rest, whichever is smaller: an F1 of about 0.99

_TAILS = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02])  # shares of a class that a range may cut off


class Range(NamedTuple):
    """Of one feature, for one class. NaN counts as the highest value."""

    label: int
    feature: int
    low: float
    high: float

    def flows_in(self, matrix: Array, labels: Array) -> tuple[int, int]:
        """The flows in it that are of the class, and those of other classes."""
        values = matrix[self.feature]
        is_inside = np.isnan(values) if np.isnan(self.low) else ~(values < self.low)
        if not np.isnan(self.high):
            is_inside &= values <= self.high
        caught = np.count_nonzero(is_inside & (labels == self.label))
        return int(caught), int(np.count_nonzero(is_inside & (labels != NO_CLASS)) - caught)


def _errors_allowed(label: int, sizes: Mapping[int, int]) -> float:
    return ERRORS_ALLOWED * min(sizes[label], sum(sizes.values()) - sizes[label])


def _promising_ranges(
    sample: LabelledSample, sizes: Mapping[int, int], names: Sequence[str]
) -> Iterator[Range]:
    """Those that pass in the sample, or nearly. Only a count of all flows can confirm them."""
    largest, total = sample.largest_classes(sizes, MOST_CLASSES), sum(sizes.values())
    examined = [label for label in largest if min(sizes[label], total - sizes[label]) >= FEWEST_TO_SEPARATE]
    if not examined:
        return
    groups = [np.flatnonzero(sample.labels == label) for label in examined]
    groups.append(np.flatnonzero(~np.isin(sample.labels, examined)))
    weights = np.array([sample.weights[sample.labels[rows]].sum() / max(len(rows), 1) for rows in groups])
    allowed = [_errors_allowed(label, sizes) * (1 if sample.is_whole else 2) for label in examined]
    for feature, (values, name) in enumerate(zip(sample.matrix, names, strict=True)):
        by_class = [np.sort(values[rows]) for rows in groups]
        lows, highs = np.array([_range_ends(each, name in sample.words) for each in by_class[:-1]]).swapaxes(
            0, 1
        )
        below = np.array([np.searchsorted(each, lows, "left") for each in by_class])
        up_to = np.array([np.searchsorted(each, highs, "right") for each in by_class])
        for index, label in enumerate(examined):
            # By class, low end and high end.
            inside = (up_to[:, index, None, :] - below[:, index, :, None]) * weights[:, None, None]
            errors = sizes[label] + inside.sum(axis=0) - 2 * inside[index]
            low, high = np.unravel_index(errors.argmin(), errors.shape)
            if errors[low, high] <= allowed[index]:
                yield Range(label, feature, lows[index, low], highs[index, high])


def _range_ends(ordered: Array, is_text: bool) -> tuple[Array, Array]:
    """Words have no order, so their only range is the one word that most of the class may have."""
    cuts = np.array([len(ordered) // 2]) if is_text else (_TAILS * len(ordered)).astype(np.intp)
    return ordered[cuts], ordered[cuts if is_text else -1 - cuts]


class Separation(NamedTuple):
    range: Range
    caught: int  # flows of the class in it
    others: int  # flows of other classes in it


class _Judge(NamedTuple):
    ranges: list[Range]
    opinion: SecondOpinion

    def __call__(self, flows: Array, labels: Array, matrix: Array) -> tuple[Array, pa.Table]:
        counts = np.array([each.flows_in(matrix, labels) for each in self.ranges], np.int64).reshape(-1, 2)
        return counts, self.opinion.suspects(flows, labels, matrix)


def judge_features(audited: AuditedFlows, sample: LabelledSample) -> tuple[list[Separation], Selection]:
    """Also the suspects. This reads the source again, unless the sample holds all of it."""
    sizes, database = audited.class_sizes, audited.database
    ranges = list(_promising_ranges(sample, sizes, audited.source.feature_names))
    counts = np.zeros((len(ranges), 2), np.int64)
    database.execute("CREATE TABLE doubts (flow BIGINT, label INTEGER, rival INTEGER, votes DOUBLE)")
    if len(np.unique(sample.labels)) > 1 and len(sample.matrix):
        judge = _Judge(ranges, SecondOpinion(sample, sizes))
        whole = [judge(sample.flows, sample.labels, sample.matrix)] if sample.is_whole else None
        for counted, suspects in whole or _read_again(audited, judge):
            counts += counted
            database.from_arrow(suspects).insert_into("doubts")
        _clear_common_lookalikes(audited)
    separations = [
        Separation(each, caught, others)
        for each, (caught, others) in zip(ranges, counts.tolist(), strict=True)
        if sizes[each.label] - caught + others <= _errors_allowed(each.label, sizes)
    ]
    listed = f"""
        SELECT flow, {", ".join(audited.naming_columns)}, doubts.label, rival, round(votes, 3) AS votes
        FROM doubts JOIN flows USING (flow)"""
    return separations, audited.kept("suspects", listed)


def _read_again(audited: AuditedFlows, judge: _Judge) -> Iterator[tuple[Array, pa.Table]]:
    source = audited.source

    def judge_batch(batch: Batch, file: BlockFile) -> tuple[Array, pa.Table]:
        flows, labels = batch.offset + np.arange(len(batch)), FlowBlock(file)["label"]
        pieces = matrix_pieces(batch.table, source.feature_names)
        counts, suspects = zip(
            *(judge(flows[rows], labels[rows], each) for rows, each in pieces), strict=True
        )
        return np.sum(counts, axis=0), pa.concat_tables(suspects)

    batches = filter(len, source.batches(source.feature_names, "Checking labels against features"))
    tasks = (partial(judge_batch, *pair) for pair in zip(batches, audited.store.files, strict=True))
    return in_order(tasks, job_count(None))


def _clear_common_lookalikes(audited: AuditedFlows) -> None:
    """A thin sample of a large class can miss its flows that resemble a rare one. Counted in full, they are
    too many for the rare class to have had the votes."""
    for label, rival, flows in Selection(audited, "doubts").groups("label, rival"):
        if flows > (1 - RIVAL_VOTES) * (flows + audited.sizes[rival]):
            audited.query(f"DELETE FROM doubts WHERE label = {label} AND rival = {rival}")
