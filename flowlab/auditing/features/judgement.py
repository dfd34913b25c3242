"""What was learnt from the sample, held against every labelled flow."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows, Selection
from flowlab.auditing.features.matrix import matrix_pieces
from flowlab.auditing.features.sample import Sample
from flowlab.auditing.features.second_opinion import RIVAL_VOTES, SUSPECT, SecondOpinion
from flowlab.auditing.features.separations import Range, errors_allowed, promising_ranges
from flowlab.auditing.flow_store import Block, BlockFile
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.sources.flow_source import Batch


class Separation(NamedTuple):
    range: Range
    caught: int  # flows of the class in it
    others: int  # flows of other classes in it


class Judgement(NamedTuple):
    separations: list[Separation]
    suspects: Selection  # with the naming columns and the fields of SUSPECT


class _Judge(NamedTuple):
    ranges: list[Range]
    opinion: SecondOpinion

    def __call__(self, flows: Array, labels: Array, matrix: Array) -> tuple[Array, Array]:
        counts = np.array([each.flows_in(matrix, labels) for each in self.ranges], np.int64).reshape(-1, 2)
        return counts, self.opinion.suspects(flows, labels, matrix)


def judge_features(audited: AuditedFlows, sample: Sample) -> Judgement:
    """This reads the source again, unless the sample holds all of it."""
    sizes, database = audited.class_sizes, audited.database
    ranges = list(promising_ranges(sample, sizes))
    counts = np.zeros((len(ranges), 2), np.int64)
    database.from_arrow(_as_table(np.zeros(0, SUSPECT))).create("doubts")
    if len(sizes) > 1 and len(sample.matrix):
        judge = _Judge(ranges, SecondOpinion(sample, sizes))
        whole = [judge(sample.flows, sample.labels, sample.matrix)] if sample.is_whole else None
        for counted, suspects in whole or _read_again(audited, judge):
            counts += counted
            database.from_arrow(_as_table(suspects)).insert_into("doubts")
        _clear_common_lookalikes(audited)
    separations = [
        Separation(each, caught, others)
        for each, (caught, others) in zip(ranges, counts.tolist(), strict=True)
        if sizes[each.label] - caught + others <= errors_allowed(each.label, sizes)
    ]
    listed = f"""
        SELECT flow, {", ".join(audited.naming_columns)}, doubts.label, rival,
               round(votes::DOUBLE, 3) AS votes
        FROM doubts JOIN flows USING (flow)"""
    return Judgement(separations, audited.kept("suspects", listed))


def _read_again(audited: AuditedFlows, judge: _Judge) -> Iterator[tuple[Array, Array]]:
    source, files = audited.source, {file.offset: file for file in audited.store.files}

    def judge_batch(batch: Batch, file: BlockFile | None) -> tuple[Array, Array]:
        if file is None or file.size != len(batch):
            raise FlowlabError(f"{source.files[batch.file]} changed while it was read. Audit it again.")
        flows, labels = batch.offset + np.arange(len(batch)), Block(file)["label"]
        pieces = matrix_pieces(batch.table, source.feature_names)
        counts, suspects = zip(
            *(judge(flows[rows], labels[rows], each) for rows, each in pieces), strict=True
        )
        return np.sum(counts, axis=0), np.concatenate(suspects)

    batches = filter(len, source.batches(source.feature_names, "Checking labels against features"))
    tasks = (partial(judge_batch, batch, files.get(batch.offset)) for batch in batches)
    return in_order(tasks, job_count(None))


def _clear_common_lookalikes(audited: AuditedFlows) -> None:
    """A thin sample of a large class can miss its flows that resemble a rare one. Counted in full, they are
    too many for the rare class to have had the votes."""
    for label, rival, flows in Selection(audited, "doubts").groups("label, rival"):
        if flows > (1 - RIVAL_VOTES) * (flows + audited.sizes[rival]):
            audited.query(f"DELETE FROM doubts WHERE label = {label} AND rival = {rival}")


def _as_table(suspects: Array) -> pa.Table:
    return pa.table({name: np.ascontiguousarray(suspects[name]) for name in SUSPECT.fields or ()})
