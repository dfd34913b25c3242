"""`flowlab predict`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_file
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.commands.model_inputs import holds_captures, listed, measured_tables, source_tables
from flowlab.context.window import NAMES
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.extras import require_train
from flowlab.learn.models.detector import BATCH_ROWS
from flowlab.learn.models.folder import load_model
from flowlab.learn.models.model import KEPT_COLUMNS, Model, check_explainable, predictions
from flowlab.learn.scoring.results import PredictionCounts
from flowlab.live.alerts import SUFFIXES, Predicted, write_alerts
from flowlab.live.eve import ALERT_COLUMNS
from flowlab.live.incidents import SHOWN
from flowlab.report.notebook import with_tables
from flowlab.schema.classes import BENIGN
from flowlab.schema.columns import BASE_IDENTIFIERS, FEATURE_SETS, IDENTIFIERS
from flowlab.sources.flow_source import Sources
from flowlab.tables.options import ReadOptions
from flowlab.tables.write import writer_for


@takes_options
def predict(
    model: StrPath,
    sources: Sources,
    out: StrPath,
    *,
    explain: int = 0,
    max_alerts: int = SHOWN,
    options: ReadOptions,
    force: bool = False,
) -> PredictionCounts:
    """Write a row for each flow of some sources or captures, with `explain` SHAP features an alert.

    To a name that ends in .json, write the EVE events of `watch` instead, with `max_alerts` an incident.
    Returns the numbers of `flows` and `alerts`, and the alerts by family.
    """
    require_train()
    loaded = load_model(Path(model))
    as_events = Path(out).suffix.lower() in SUFFIXES
    write = None if as_events else writer_for(out)
    if max_alerts < 0:
        raise FlowlabError(f"--max-alerts is {max_alerts}; give 0 or more.")
    if explain < 0:
        raise FlowlabError(f"--explain is {explain}; give the number of features to name for each alert.")
    if explain:
        check_explainable(loaded)
    tables = _flow_tables(loaded, sources, options, out, as_events)
    families = Counter[str]()
    with whole_file(out, force=force) as draft:
        for_every_alert = 0 if as_events else explain
        tasks = (partial(_score, loaded, *batch, for_every_alert) for batch in _in_batches(tables, loaded))
        batches = (
            Predicted(flows, _counted(rows, families)) for flows, rows in in_order(tasks, job_count(None))
        )
        if write:
            write((each.predictions for each in batches), draft)
        else:
            write_alerts(batches, loaded, draft, explain=explain, shown=max_alerts)
    total = families.total()
    del families[BENIGN]
    counts = PredictionCounts(flows=total, alerts=families.total(), families=dict(families.most_common()))
    return with_tables(counts)


def _score(model: Model, counted: pa.Table, flows: pa.Table, explain: int) -> Predicted:
    return Predicted(flows, predictions(model, flows, counted, explain))


def _flow_tables(
    model: Model, sources: Sources, options: ReadOptions, out: StrPath, as_events: bool
) -> Iterator[tuple[pa.Table, pa.Table]]:
    given, encoder = listed(sources), model.detector.encoder
    paths = [each for each in given if isinstance(each, Path)]
    check_spares_inputs(out, paths)
    if captures := [path for path in paths if holds_captures(path)]:
        if len(captures) < len(given):
            raise FlowlabError(
                f"{captures[0]} holds packets, and not every input does. Give one kind at a time."
            )
        return measured_tables(captures, model.meaning, encoder, ["community-id"] if as_events else [])
    source = model.open(given, options)
    check_spares_inputs(out, source.files)  # the files of a folder are known only now
    return source_tables(source, model.batches(source, KEPT_COLUMNS + (ALERT_COLUMNS if as_events else ())))


def _in_batches(
    tables: Iterator[tuple[pa.Table, pa.Table]], model: Model
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """An empty table comes only if it is the only one: a reader can but guess its types."""
    empty, has_flows = (_no_flows(model), _no_flows(model)), False
    for counted, table in tables:
        for start in range(0, len(table), BATCH_ROWS):
            yield counted.slice(start, BATCH_ROWS), table.slice(start, BATCH_ROWS)
        empty, has_flows = (counted[:0], table[:0]), has_flows or len(table) > 0
    if not has_flows:
        yield empty


def _no_flows(model: Model) -> pa.Table:
    """A quiet capture's predictions must have the columns of any other's."""
    kinds = dict.fromkeys((*BASE_IDENTIFIERS, "src_port", "dst_port", "protocol", *NAMES), pa.int64())
    kinds |= dict.fromkeys(("src_ip", "dst_ip", "end_reason", "capture"), pa.string())
    kinds |= dict.fromkeys(("start_time", "end_time"), pa.timestamp("ns", "UTC"))
    for chosen in model.meaning.settings.get("features", ()):
        kinds |= {each.name: pa.string() for each in FEATURE_SETS.get(chosen, ()) if each.name in IDENTIFIERS}
    return pa.schema(dict.fromkeys(model.detector.encoder.features, pa.float64()) | kinds).empty_table()


def _counted(rows: pa.Table, families: Counter[str]) -> pa.Table:
    """The rows, with plain text in place of codes."""
    families.update(
        {each["values"]: each["counts"] for each in rows["predicted_family"].value_counts().to_pylist()}
    )
    plain = (
        each.with_type(pa.string()) if pa.types.is_dictionary(each.type) else each for each in rows.schema
    )
    return rows.cast(pa.schema(plain))
