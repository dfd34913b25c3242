"""`flowlab evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_folder
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.data.intake import examples_for
from flowlab.learn.extras import require_train
from flowlab.learn.models.folder import METRICS, REPORT, load_model, write_json
from flowlab.learn.scoring.evaluation import comparison, evaluation
from flowlab.report.model_page import write_evaluation_page
from flowlab.tables.options import NO_OPTIONS, ReadOptions


def evaluate(
    model: StrPath,
    sources: Paths,
    out: StrPath,
    *,
    against: StrPath | None = None,
    tolerance: float = 0.0,
    options: ReadOptions = NO_OPTIONS,
    force: bool = False,
) -> dict[str, Any]:
    """Score a model on labelled flows and measure their drift. Returns the contents of `out/metrics.json`.

    With `against`, an older model, `result["against"]["worse"]` lists the classes whose scores fell by
    more than `tolerance`.
    """
    require_train()
    if not 0 <= tolerance <= 1:
        raise FlowlabError(f"--tolerance is {tolerance:g}; give a fall in F1 from 0 to 1, such as 0.005.")
    paths, new = path_list(sources), load_model(Path(model))
    old = None if against is None else replace(load_model(Path(against)), benign=new.benign)
    check_spares_inputs(out, (model, against or model, *paths))
    with whole_folder(out, "evaluation", force=force) as folder:
        # Both models are scored on the same flows and labels, whatever the old one did with attempted ones.
        results = [
            evaluation(each, examples_for(each, paths, options, attempted_apart=new.attempted_apart))
            for each in (new, old)
            if each is not None
        ]
        metrics = {"model": Path(model).name, "sources": [path.name for path in paths], **results[0]}
        metrics["against"] = None
        if against is not None:
            compared = comparison(results[1]["test"], results[0]["test"], tolerance)
            metrics["against"] = {"model": Path(against).name, **compared}
        write_json(folder / METRICS, metrics)
        write_evaluation_page(folder / REPORT, metrics)
    return metrics
