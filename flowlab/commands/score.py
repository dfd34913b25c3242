"""`flowlab.score`."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.data.parts import Parts
from flowlab.learn.models.folder import METRICS, write_json
from flowlab.learn.options import CostOptions
from flowlab.learn.own import Probabilities, ScoreResult, scored_beside_ours
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.report.model import score_report, score_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import write_report


@takes_options
def score(
    parts: Parts,
    *,
    validation: Any,
    test: Any,
    out: StrPath | None = None,
    classes: Sequence[object] | None = None,
    name: str = "your model",
    compare: bool = True,
    costing: CostOptions,
    force: bool = False,
) -> ScoreResult:
    """Score your own model's probabilities for the `validation` and `test` parts of a `flowlab.split`.

    Give P(attack), or what `predict_proba` returns. Thresholds are tuned on the validation part alone. With
    `compare`, flowlab's default model is trained and scored on the same rows. `out` is a folder for a report.
    """
    if not isinstance(parts, Parts):
        raise FlowlabError("The first argument of flowlab.score is what flowlab.split returned.")
    if parts.validation.is_attack.nunique() < 2:
        raise FlowlabError(
            "The validation part lacks benign flows or attacks, so no threshold can be tuned. "
            "That needs at least three distinct benign connections, and three of one attack class."
        )
    plan = parts.recipe.changed(fn_cost=costing.fn_cost, fp_cost=costing.fp_cost)
    by_class = {} if costing.costs is None else read_class_costs(Path(costing.costs), parts.intake.classes)
    prices = Costs(plan.fn_cost, plan.fp_cost, by_class, costing.max_false_alarms)
    probabilities = Probabilities.of(parts, validation, test, classes)
    if out is not None:
        check_spares_inputs(out, parts.intake.source.paths)
    with nullcontext() if out is None else whole_folder(out, "score report", force=force) as folder:
        result = scored_beside_ours(name, parts, probabilities, prices, compare=compare)
        if folder:
            write_json(folder / METRICS, result.metrics)
            write_report(folder, score_report(result.metrics))
    return with_tables(result, score_summary)
