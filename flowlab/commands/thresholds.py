"""`flowlab thresholds`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import amended_folder
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.commands.benign_traffic import given_sources, read_benign_traffic
from flowlab.commands.opening import check_needs_captures
from flowlab.context.stage import SIGNS, Stage
from flowlab.context.window import has_counts
from flowlab.kernels.compiled import Array
from flowlab.labels.options import RuleOptions
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.seen import NO_SKETCHES, Sketches
from flowlab.learn.extras import require_train
from flowlab.learn.models import folder as stored
from flowlab.learn.models.model import HeldOut, Model, labelled_batches
from flowlab.learn.models.scores import Gathering, Scored
from flowlab.learn.options import CostOptions, TrainingLabels
from flowlab.learn.scoring.assessment import assess, describe_tuning, losses
from flowlab.learn.scoring.results import Metrics
from flowlab.learn.thresholds.costs import Costs, read_class_costs
from flowlab.learn.thresholds.tuning import VALIDATION_ROWS, tune_on
from flowlab.report.model import model_report, thresholds_summary
from flowlab.report.notebook import with_tables
from flowlab.report.render.files import write_report
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.sources.frames import Frame
from flowlab.tables.options import ReadOptions


@takes_options
def thresholds(
    model: StrPath,
    sources: Sources = (),
    *,
    benign_traffic: Sources = (),
    validation_rows: bool = False,
    labelling: TrainingLabels,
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
    folder, labelled, benign = Path(model), given_sources(sources), given_sources(benign_traffic)
    if validation_rows and (labelled or benign):
        raise FlowlabError("--validation-rows tunes on no flows of yours. Give either it or the flows.")
    current = stored.load_model(folder).reading(labelling)
    held_out, metrics = stored.load_held_out(folder, current.classes), stored.load_metrics(folder)
    seen, usual = 0, Stage()
    if labelled or benign or validation_rows:
        held_out = held_out._replace(own=None, seen=held_out.seen._replace(own=NO_SKETCHES))
        if not validation_rows:
            held_out, seen, usual = _with_own_flows(current, held_out, labelled, benign, labelling, options)
        current = replace(current, stage=current.stage and current.stage.tuned_like(usual))
    elif held_out.own is None and metrics["tuning"]["tuned_on"] != VALIDATION_ROWS:
        raise FlowlabError(
            f"{folder} was tuned on {metrics['tuning']['tuned_on']}, and kept no scores of those flows. "
            "Give them again, or pass --validation-rows to tune on the model's own."
        )

    own = held_out.own
    prices = _costs(costing, current.classes if own is None else own.classes) or current.costs
    if own is not None and labelled and not (benign or own.truth.any()) and prices.max_false_alarms is None:
        raise FlowlabError(
            "The source holds no attack, so the cheapest threshold would never alert. "
            "Add labelled attacks, or set a budget with --max-false-alarms."
        )

    tuning = tune_on(held_out.validation, own, prices)
    changed = replace(current, policy=tuning.policy, costs=prices)
    known = Examples.joined([each for each in (held_out.validation, held_out.test, own) if each is not None])
    metrics["tuning"] = describe_tuning(tuning, prices)
    metrics["tuning"]["seen"] = seen
    metrics["tuning"]["may_hold_test_rows"] = own is not None and not held_out.remembers_rows
    metrics["tuning"]["lost"] = losses(current.policy, changed.policy, known)
    test, attempted = (_at_worst(flows, changed.stage) for flows in (held_out.test, held_out.attempted))
    metrics["test"] = assess(changed.rule, test, attempted, prices)
    if not dry_run:
        with amended_folder(folder) as draft:
            stored.save_retuned(draft, folder, changed, held_out)
            stored.write_json(draft / stored.METRICS, metrics)
            write_report(draft, model_report(metrics))
    return with_tables(metrics, thresholds_summary)


def _costs(costing: CostOptions, classes: Classes) -> Costs | None:
    """None if the user states none."""
    stated: dict[str, Any] = {name: value for name, value in vars(costing).items() if value is not None}
    if "costs" in stated:
        stated["by_class"] = read_class_costs(Path(stated.pop("costs")), classes)
    return Costs(**stated) if stated else None


def _with_own_flows(
    model: Model,
    held_out: HeldOut,
    labelled: list[Path | Frame],
    benign: list[Path | Frame],
    labelling: RuleOptions,
    options: ReadOptions,
) -> tuple[HeldOut, int, Stage]:
    """Also returns how many were left out, and the limits that they need. Validation rows may stay."""
    if not held_out.remembers_rows:
        log.warning("This model remembers no rows. Give it none from its training source.")
    gathering, noted, memory = Gathering(), Sketches(), held_out.seen
    names, seen, usual = [], 0, Stage()

    def take(flows: Examples[Matrix]) -> None:
        nonlocal seen
        fresh = flows.only(~memory.sketcher.among(flows.data, [memory.train, memory.test]))
        if held_out.remembers_rows:
            noted.add(memory.sketcher.sketches(fresh.data))
        gathering.add(model.detector.scored(fresh))
        seen += len(flows) - len(fresh)

    def take_all(source: FlowSource) -> Iterator[tuple[pa.Table, Array]]:
        """Yields what the stage learns from. It needs all batches to know who was caught up in an attack."""
        for each in labelled_batches(model, source, attempted_apart=model.attempted_apart):
            take(each.flows)
            if has_counts(each.batch.table.column_names):
                yield each.counted(each.flows), each.flows.truth

    if benign:
        traffic, usual = read_benign_traffic(
            benign, model.meaning, model.detector.encoder, model.classes, options
        )
        names.append(traffic.name)
        take(replace(traffic, groups=traffic.data.fingerprints().view(np.int64)))
    if labelled:
        for_captures = replace(labelling, label_map=None)  # the model renames what it reads
        source = model.open(labelled, options, for_captures)
        check_needs_captures(source, replace(for_captures, benign=()))
        names += [path.name for path in source.paths] or source.files
        usual = usual.raised_like(Stage.learnt(take_all(source)))
    own = replace(gathering.flows(), name=", ".join(names))
    if own.is_attack.all():
        unseen = f" besides {seen:,} flows that the model was fitted or tested on" if seen else ""
        raise FlowlabError(
            f"{own.name} holds no benign flow{unseen}, so false alarms cannot be counted. Add some."
        )
    return held_out._replace(own=own, seen=memory._replace(own=noted.sorted())), seen, usual


def _at_worst(flows: Scored, stage: Stage | None) -> Scored:
    """Held-out flows keep no counts. So a sign with a tuned limit loses its attacks, and no false alarm."""
    if stage is None or (signs := flows.data.sign) is None:
        return flows
    is_tuned = np.array([False, *(sign.key in stage.tuned for sign in SIGNS)])
    return flows.having(flows.data.with_signs(stage, np.where(is_tuned[signs] & flows.is_attack, 0, signs)))
