"""A trained model: a detector, its thresholds, what it assumes of flows, and what it says of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.arrow import from_codes
from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.context.stage import SIGNS, Stage, evidence
from flowlab.context.window import NAMES, has_counts
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import NO_RULES, ClassOptions, RuleOptions
from flowlab.labels.traffic import Traffic
from flowlab.learn.data.classes import UNLABELLED, Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.intake import connection_columns, connections
from flowlab.learn.data.labels import read_labels
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.data.seen import Seen
from flowlab.learn.models.detector import BATCH_ROWS, Detector
from flowlab.learn.models.scores import Scored, Scores
from flowlab.learn.scoring.drift import Profile
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import CLASS, FAMILY, QUIET, UNNAMED, AlertRule, Policy, named
from flowlab.schema.classes import UNKNOWN_FAMILY, LabelMap
from flowlab.schema.columns import IDENTIFIERS
from flowlab.sources.counted import contact_columns, with_counts
from flowlab.sources.flow_source import Batch, FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack
from flowlab.truth.label_map import read_label_map

KEPT_COLUMNS = ("source_file", "source_row", "id", "uid", *IDENTIFIERS, "src_port", "dst_port", "protocol")


@dataclass(frozen=True, kw_only=True)
class Model:
    detector: Detector
    policy: Policy
    costs: Costs
    min_confidence: float
    meaning: Meaning
    benign: tuple[str, ...]  # the training source's own words for benign
    label_map: dict[str, str]  # and the new names that its labels were given
    attempted_apart: bool
    profiles: dict[str, Profile]  # of all training flows, and of the benign ones
    stage: Stage | None

    @property
    def classes(self) -> Classes:
        return self.detector.classes

    def reading(self, classes: ClassOptions) -> "Model":
        """With a command's further names for labels."""
        renames = read_label_map(classes.label_map).then(LabelMap(self.label_map)).renames
        return replace(self, benign=(*self.benign, *classes.benign), label_map=dict(renames))

    def open(
        self,
        sources: Sources,
        options: ReadOptions,
        labelling: RuleOptions = NO_RULES,
        more_sets: Collection[str] = (),
    ) -> FlowSource:
        """Captures are measured as the training flows were, and labelled as by `build`."""
        metering = self.meaning.metering(more_sets)

        def choose(traffic: Traffic) -> Pack | None:
            return metering.choose(traffic) or choose_pack(labelling, options, traffic)

        return open_flows(
            sources,
            self.meaning.read_options(options, self.detector.encoder),
            replace(metering, choose=choose, attempted=labelling.attempted),
            benign=self.benign,
        )

    def batches(self, source: FlowSource, others: Collection[str]) -> Iterator[tuple[Batch, pa.Table]]:
        """Each as it was read, with its counts if the stage needs them, and as the model learnt it."""
        if self.stage:
            source = with_counts(source)
            others = [*others, *stage_columns(source)]
            if not has_counts(source.column_names):
                log.warning(f"The stage is off, as {source.name} lacks addresses or readable times.")
        return _in_pieces(self.meaning.batches(source, self.detector.encoder, others))

    def scores(self, matrix: Matrix, counted: pa.Table, least_suspicion: float = 0.0) -> Scores:
        """`counted` has the same flows as they were read, for the stage."""
        scores = self.detector.score(matrix, self.policy.floor, least_suspicion)
        if self.stage and has_counts(counted.column_names):
            return scores.with_signs(self.stage, self.stage.signs(counted))
        return scores

    @property
    def rule(self) -> AlertRule:
        return AlertRule(self.policy, self.min_confidence, self.detector.rare_classes)


def stage_columns(counted: FlowSource) -> list[str]:
    return [*contact_columns(counted), *NAMES]


def _in_pieces(batches: Iterator[tuple[Batch, pa.Table]]) -> Iterator[tuple[Batch, pa.Table]]:
    """Small enough for a thread to score in little memory."""
    for batch, table in batches:
        for start in range(0, max(len(batch), 1), BATCH_ROWS):
            piece = slice(start, start + BATCH_ROWS)
            rows, offset = batch.rows[piece], batch.offset + start
            yield replace(batch, table=batch.table[piece], rows=rows, offset=offset), table[piece]


class HeldOut(NamedTuple):
    """What a model keeps of its flows, so that tuning again needs neither the data nor training."""

    validation: Scored
    test: Scored
    attempted: Scored
    seen: Seen
    own: Scored | None = None  # what the thresholds are tuned on, if not the validation rows

    @property
    def remembers_rows(self) -> bool:
        return len(self.seen.train) > 0


class LabelledBatch(NamedTuple):
    flows: Examples[Matrix]
    attempts: Examples[Matrix]  # if those are kept apart
    batch: Batch  # all the rows, labelled or not, with the stage's columns

    def counted(self, flows: Examples[Any]) -> pa.Table:
        return self.batch.table.take(flows.rows - self.batch.offset)


def labelled_batches(model: Model, source: FlowSource, *, attempted_apart: bool) -> Iterator[LabelledBatch]:
    """Either may be empty. Their classes are the model's, and then the source's others."""
    encoder = model.detector.encoder
    batches = model.batches(source, connection_columns(source))
    labels = read_labels(
        source, model.classes, model.benign, model.label_map, attempted_apart=attempted_apart
    )
    for batch, table in batches:
        rows = batch.offset + np.arange(len(batch))
        matrix, groups = Matrix.of(table, encoder.features), connections(source, batch).view(np.int64)
        flows = Examples.of(matrix, labels.codes[rows], labels.classes, groups=groups, rows=rows)
        is_apart, kept = labels.is_apart[rows], set(stage_columns(source)) & set(batch.table.column_names)
        batch = replace(batch, table=batch.table.select(list(kept)))
        yield LabelledBatch(flows.only((flows.truth != UNLABELLED) & ~is_apart), flows.only(is_apart), batch)


def predictions(model: Model, flows: pa.Table, counted: pa.Table, explain: int = 0) -> pa.Table:
    """One row for each flow. Family and class follow one route, so they agree. Threads may share a model."""
    matrix = Matrix.of(flows, model.detector.encoder.features)
    scores = model.scores(matrix, counted, model.policy.suspicion or 0)
    outcomes, families = model.rule.outcomes(scores), model.classes.tier("family")
    alerts, family = outcomes != QUIET, named(outcomes, families.of_class[scores.route], FAMILY)
    by_sign = [UNKNOWN_FAMILY, *(sign.family or UNKNOWN_FAMILY for sign in SIGNS)]
    names = list(dict.fromkeys([*families.names, *by_sign]))
    codes = np.array([*map(names.index, by_sign)])
    family = np.where(family == UNNAMED, codes[0 if scores.sign is None else scores.sign], family)
    columns: dict[str, Any] = {name: flows[name] for name in KEPT_COLUMNS if name in flows.column_names}
    columns |= {
        "alert": alerts,
        "attack_probability": scores.attack,
        "predicted_family": from_codes(family, names),
        "predicted_label": from_codes(named(outcomes, scores.route, CLASS), model.classes.names),
        "confidence": np.where(alerts, scores.confidence, 1 - scores.attack),
    }
    if scores.suspicion is not None:
        columns["suspicion"] = pa.array(scores.suspicion, mask=~alerts)
    if scores.sign is not None:
        columns["evidence"] = evidence(counted, scores.sign)
    if explain:
        columns |= top_features(model, flows, alerts, explain)
    return pa.table(columns)


def check_explainable(model: Model) -> None:
    decider = model.detector.gate or model.detector.namer
    if decider.booster() is None:
        raise FlowlabError(
            f"--explain takes SHAP values from a booster, and this model is {decider.kind}. "
            "Train with --models xgboost or --models lightgbm."
        )


def top_features(model: Model, flows: pa.Table, chosen: Array, count: int) -> dict[str, pa.Array]:
    """The columns `top_features` and `top_shap`: the inputs that most raise the log-odds of attack.

    They are dear, so they are null where the mask `chosen` is false.
    """
    detector = model.detector
    decider = detector.gate or detector.namer
    matrix = Matrix.of(flows.filter(chosen), detector.encoder.features)
    booster, count, rows = decider.booster(), min(count, len(detector.encoder.inputs)), np.arange(len(matrix))
    assert booster is not None
    shap = np.zeros((0, len(detector.encoder.inputs)), np.float32)
    if len(rows):
        by_target, target = booster.contributions(detector.encoder.encode(matrix)), np.ones_like(rows)
        if detector.gate is None:
            target = np.searchsorted(
                decider.targets[:-1], replace(detector, novelty=None).score(matrix).route
            )
        shap = (by_target[rows, target] - by_target[:, 0]).astype(np.float32)
    top = np.argsort(-shap, axis=1, kind="stable")[:, :count]
    offsets = pa.array(np.append(0, np.cumsum(chosen) * count), pa.int32())
    lists = {
        "top_features": pa.array(detector.encoder.inputs).take(top.ravel()),
        "top_shap": pa.array(np.take_along_axis(shap, top, axis=1).ravel()),
    }
    passed_over = pa.array(~chosen)
    return {name: pa.ListArray.from_arrays(offsets, each, mask=passed_over) for name, each in lists.items()}
