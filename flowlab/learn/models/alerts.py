"""The table that `predict` writes."""

from typing import Any

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.arrow import from_codes
from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.model import Model
from flowlab.schema.columns import IDENTIFIERS

KEPT_COLUMNS = ("source_file", "source_row", "id", "uid", *IDENTIFIERS, "src_port", "dst_port", "protocol")


def predictions(model: Model, flows: pa.Table, explain: int) -> pa.Table:
    """One row for each flow. The gate decides, and family and class follow one route, so they agree."""
    matrix = Matrix.of(flows, model.detector.encoder.features)
    scores = model.detector.score(matrix, np.arange(len(matrix)), model.policy.floor)
    alerts = model.policy.alerts(scores)
    predicted, families = scores.route * alerts, model.classes.tier("family")
    confidence = np.where(alerts, scores.confidence, 1 - scores.attack)
    named = ~alerts | (confidence >= model.min_confidence)
    columns: dict[str, Any] = {name: flows[name] for name in KEPT_COLUMNS if name in flows.column_names}
    columns |= {
        "alert": alerts,
        "attack_probability": scores.attack,
        "predicted_family": from_codes(families.of_class[predicted], families.names),
        "predicted_label": from_codes(np.where(named, predicted, -1), model.classes.names),
        "confidence": confidence,
    }
    if explain:
        columns |= _reasons(model, matrix, predicted, explain)
    return pa.table(columns)


def check_explainable(model: Model) -> None:
    decider = model.detector.gate or model.detector.namer
    if decider.booster() is None:
        raise FlowlabError(
            f"--explain takes SHAP values from a booster, and this model is {decider.kind}. "
            "Train with --models xgboost or --models lightgbm."
        )


def _reasons(model: Model, matrix: Matrix, predicted: Array, count: int) -> dict[str, pa.Array]:
    """For each alert, the inputs that most raise the log-odds of attack over benign."""
    detector, rows = model.detector, np.flatnonzero(predicted)
    decider = detector.gate or detector.namer
    booster, count = decider.booster(), min(count, len(detector.encoder.inputs))
    assert booster is not None
    shap = np.zeros((0, len(detector.encoder.inputs)), np.float32)
    if len(rows):
        by_target = booster.contributions(detector.encoder.encode(matrix, rows))
        target = 1 if detector.gate else np.searchsorted(decider.targets[:-1], predicted[rows])
        shap = (by_target[np.arange(len(rows)), target] - by_target[:, 0]).astype(np.float32)
    top = np.argsort(-shap, axis=1, kind="stable")[:, :count]
    offsets = pa.array(np.append(0, np.cumsum(predicted > 0) * count), pa.int32())
    lists = {
        "top_features": pa.array(detector.encoder.inputs).take(top.ravel()),
        "top_shap": pa.array(np.take_along_axis(shap, top, axis=1).ravel()),
    }
    quiet = pa.array(predicted == 0)
    return {name: pa.ListArray.from_arrays(offsets, values, mask=quiet) for name, values in lists.items()}
