"""`flowlab thresholds`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import amended_folder
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.commands.benign_traffic import read_benign_traffic
from flowlab.commands.model_inputs import listed
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.intake import example_batches
from flowlab.learn.extras import require_train
from flowlab.learn.models import folder as stored
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.models.scores import Gathering, Scored
from flowlab.learn.models.seen import Sketches
from flowlab.learn.options import CostOptions
from flowlab.learn.scoring.assessment import assess, describe_tuning, losses
from flowlab.learn.scoring.results import Metrics
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.learn.thresholds.own_flows import VALIDATION_ROWS, OwnFlows, tune_on
from flowlab.report.model_page import write_model_page
from flowlab.report.model_text import thresholds_tables
from flowlab.report.notebook import with_tables
from flowlab.sources.flow_source import Sources
from flowlab.sources.frames import Frame
from flowlab.tables.options import ReadOptions


@takes_options
def thresholds(
    model: StrPath,
    sources: Sources = (),
    *,
    benign_traffic: Sources = (),
    validation_rows: bool = False,
    costing: CostOptions,
    dry_run: bool = False,
    options: ReadOptions,
) -> Metrics:
    """Tune a model's thresholds again, and save them in it. Returns the new contents of `metrics.json`.

    They are tuned on the flows that tuned them last, unless labelled `sources`, `benign_traffic` or the
    model's `validation_rows` replace those. With no cost given, the model's own costs hold. With any, the
    call states them all, and the defaults are 10 for a miss and 1 for a false alarm.
    """
    require_train()
    folder, labelled, benign = Path(model), listed(sources), listed(benign_traffic)
    if validation_rows and (labelled or benign):
        raise FlowlabError("--validation-rows tunes on no flows of yours. Give either it or the flows.")
    current = stored.load_model(folder)
    held_out, metrics = stored.load_held_out(folder, current.classes), stored.load_metrics(folder)
    own: OwnFlows | None
    seen = 0
    if labelled or benign:
        held_out = held_out._replace(own=None)  # lets go of them, as they may be many
        own, seen = _own_flows(current, held_out, labelled, benign, options)
    else:
        own = None if validation_rows else _last_tuned_on(folder, held_out, metrics)

    given: dict[str, Any] = {
        "fn_cost": costing.fn_cost,
        "fp_cost": costing.fp_cost,
        "max_false_alarms": costing.max_false_alarms,
    }
    given["by_class"] = (
        None if costing.costs is None else read_class_costs(Path(costing.costs), (own or current).classes)
    )
    given = {name: value for name, value in given.items() if value is not None}
    prices = Costs(**given) if given else current.costs
    if own and labelled and not benign:
        _check_tunable(own.flows, prices)

    tuned = tune_on(held_out.validation, current.classes, own, prices)
    changed = replace(current, policy=tuned.tuning.policy, costs=prices)
    known = Scored.joined([held_out.validation, held_out.test, *([own.flows] if own else ())])
    metrics["tuning"] = describe_tuning(tuned, prices)
    metrics["tuning"]["seen"] = seen
    metrics["tuning"]["may_hold_test_rows"] = own is not None and held_out.seen is None
    metrics["tuning"]["lost"] = losses(current.policy, changed.policy, known, tuned.classes)
    metrics["test"] = assess(changed.rule, held_out.test, held_out.attempted, changed.classes, prices)
    if not dry_run:
        with amended_folder(folder) as draft:
            stored.save_retuned(draft, folder, changed, own)
            stored.write_json(draft / stored.METRICS, metrics)
            write_model_page(draft, metrics)
    return with_tables(metrics, thresholds_tables)


def _last_tuned_on(folder: Path, held_out: HeldOut, metrics: Metrics) -> OwnFlows | None:
    name = metrics["tuning"].get("tuned_on", VALIDATION_ROWS)
    if held_out.own is None and name != VALIDATION_ROWS:
        raise FlowlabError(
            f"{folder} was tuned on {name} by flowlab 0.1.0, which kept no scores of those flows. Give them "
            "again, or pass --validation-rows to tune on the model's own."
        )
    return held_out.own


def _own_flows(
    model: Model,
    held_out: HeldOut,
    labelled: list[Path | Frame],
    benign: list[Path | Frame],
    options: ReadOptions,
) -> tuple[OwnFlows, int]:
    """Also returns how many were left out. Validation rows are there to be tuned on, and so may stay."""
    names, batches, classes = [], list[Iterator[Examples]](), model.classes
    if benign:
        traffic = read_benign_traffic(benign, model.meaning, model.detector.encoder, options)
        names.append(traffic.name)
        batches.append(iter([traffic.examples(classes)]))
    if labelled:
        source = model.open(labelled, options)
        names += [path.name for path in source.paths] or source.files
        batches.append(example_batches(model, source, options, attempted_apart=model.attempted_apart))
    if (memory := held_out.seen) is None:
        log.warning("A model of flowlab 0.1.0 remembers no rows. Give it none from its training source.")
    gathering, noted, seen = Gathering(), Sketches(), 0
    for batch in chain(*batches):
        fresh = np.arange(len(batch))
        if memory:
            fresh = fresh[~memory.sketcher.among(batch.matrix, [memory.train, memory.test])]
            noted.add(memory.sketcher.sketches(batch.matrix)[fresh])
        gathering.add(batch.scored(model.detector, fresh))
        seen, classes = seen + len(batch) - len(fresh), batch.classes
    own = OwnFlows(", ".join(names), gathering.flows(), classes, noted.sorted())
    if own.flows.truth.all():
        unseen = f" besides {seen:,} flows that the model was fitted or tested on" * bool(seen)
        raise FlowlabError(
            f"{own.name} holds no benign flow{unseen}, so false alarms cannot be counted. Add some."
        )
    return own, seen


def _check_tunable(flows: Scored, costs: Costs) -> None:
    if not flows.truth.any() and costs.max_false_alarms is None:
        raise FlowlabError(
            "The source holds no attack, so the cheapest threshold would never alert. "
            "Add labelled attacks, or set a budget with --max-false-alarms."
        )
