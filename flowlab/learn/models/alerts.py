"""The table that `predict` writes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from flowlab.base.arrow import from_codes
from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.model import Model
from flowlab.learn.thresholds.rule import CLASS, FAMILY, QUIET, UNNAMED, named
from flowlab.schema.columns import IDENTIFIERS

KEPT_COLUMNS = ("source_file", "source_row", "id", "uid", *IDENTIFIERS, "src_port", "dst_port", "protocol")
UNKNOWN_FAMILY = "UNKNOWN"


def predictions(model: Model, flows: pa.Table, explain: int = 0) -> pa.Table:
    """One row for each flow. Family and class follow one route, so they agree. Threads may share a model."""
    matrix = Matrix.of(flows, model.detector.encoder.features)
    scores = model.detector.score(
        matrix, np.arange(len(matrix)), model.policy.floor, model.policy.suspicion or 0
    )
    outcomes, families = model.rule.outcomes(scores), model.classes.tier("family")
    alerts, family = outcomes != QUIET, named(outcomes, families.of_class[scores.route], FAMILY)
    family[family == UNNAMED] = len(families.names)
    columns: dict[str, Any] = {name: flows[name] for name in KEPT_COLUMNS if name in flows.column_names}
    columns |= {
        "alert": alerts,
        "attack_probability": scores.attack,
        "predicted_family": from_codes(family, (*families.names, UNKNOWN_FAMILY)),
        "predicted_label": from_codes(named(outcomes, scores.route, CLASS), model.classes.names),
        "confidence": np.where(alerts, scores.confidence, 1 - scores.attack),
    }
    if scores.suspicion is not None:
        columns["suspicion"] = pa.array(scores.suspicion, mask=~alerts)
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
        by_target, target = booster.contributions(detector.encoder.encode(matrix, rows)), np.ones_like(rows)
        if detector.gate is None:
            target = np.searchsorted(
                decider.targets[:-1], replace(detector, novelty=None).score(matrix, rows).route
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
