"""`flowlab evaluate`."""

from dataclasses import replace
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.commands.opening import check_class_names, check_needs_captures
from flowlab.dataset.stored import check_spares_inputs
from flowlab.labels.options import RuleOptions
from flowlab.learn.extras import require_train
from flowlab.learn.models.folder import METRICS, load_held_out, load_model, write_json
from flowlab.learn.scoring.evaluation import evaluated
from flowlab.learn.scoring.results import Evaluation
from flowlab.report.model import evaluation_report, evaluation_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import write_report
from flowlab.sources.flow_source import Sources
from flowlab.tables.options import ReadOptions


@takes_options
def evaluate(
    model: StrPath,
    sources: Sources,
    out: StrPath,
    *,
    against: StrPath | None = None,
    tolerance: float = 0.0,
    labelling: RuleOptions,
    options: ReadOptions,
    force: bool = False,
) -> Evaluation:
    """Score a model on labelled flows or captures, and measure their drift. Returns `out/metrics.json`.

    Flows that trained or tuned it are left out, and counted in `result["seen"]`. With `against`, an older
    model, `result["against"]["worse"]` lists the classes whose scores fell by more than `tolerance`.
    """
    require_train()
    if not 0 <= tolerance <= 1:
        raise FlowlabError(f"--tolerance is {tolerance:g}; give a fall in F1 from 0 to 1, such as 0.005.")
    folders = [Path(each) for each in (model, against) if each is not None]
    models = list(map(load_model, folders))
    source = models[0].open(sources, options, labelling)
    check_needs_captures(source, replace(labelling, benign=(), label_map=None))
    if not source.has_captures:  # whose labels were given their names as they were made
        check_class_names(source, labelling)
        models = [each.reading(labelling) for each in models]
    elif source.manifest and not source.manifest["rules"]:
        raise FlowlabError(
            f"Nothing labels the flows of {source.name}. To take each capture's class from its folder's "
            "name or its own, add --rules by-folder or --rules by-file."
        )
    check_spares_inputs(out, (*folders, *source.paths))
    with whole_folder(out, "evaluation", force=force) as folder:
        memories = [
            load_held_out(stored, each.classes).seen for stored, each in zip(folders, models, strict=True)
        ]
        metrics = evaluated([each.name for each in folders], models, memories, source, tolerance)
        write_json(folder / METRICS, metrics)
        write_report(folder, evaluation_report(metrics))
    return with_tables(metrics, evaluation_summary)
