"""`flowlab predict`."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.options import takes_options
from flowlab.base.output import whole_file
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.commands.benign_traffic import given_sources
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.extras import require_train
from flowlab.learn.models.folder import load_model
from flowlab.learn.models.model import KEPT_COLUMNS, Model, check_explainable, predictions
from flowlab.learn.scoring.results import PredictionCounts
from flowlab.live.alerts import SUFFIXES, Predicted, write_alerts
from flowlab.live.eve import ALERT_COLUMNS
from flowlab.live.incidents import SHOWN
from flowlab.report.notebook import with_tables
from flowlab.schema.classes import BENIGN
from flowlab.sources.flow_source import FlowSource, Sources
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
    check_spares_inputs(out, [each for each in given_sources(sources) if isinstance(each, Path)])
    families = Counter[str]()
    with whole_file(out, force=force) as draft:
        source = loaded.open(sources, options, more_sets=["community-id"] if as_events else [])
        check_spares_inputs(out, source.files)  # the files of a folder are known only now
        tables = _tables(loaded, source, KEPT_COLUMNS + (ALERT_COLUMNS if as_events else ()))

        def score(counted: pa.Table, flows: pa.Table) -> Predicted:
            return Predicted(flows, predictions(loaded, flows, counted, 0 if as_events else explain))

        scored = in_order((partial(score, *batch) for batch in tables), job_count(None))
        batches = (Predicted(flows, _tallied(rows, families)) for flows, rows in scored)
        if write:
            write((each.predictions for each in batches), draft)
        else:
            write_alerts(batches, loaded, draft, explain=explain, shown=max_alerts)
    total = families.total()
    del families[BENIGN]
    counts = PredictionCounts(flows=total, alerts=families.total(), families=dict(families.most_common()))
    return with_tables(counts)


def _tables(model: Model, source: FlowSource, others: Collection[str]) -> Iterator[tuple[pa.Table, pa.Table]]:
    """As read and as learnt. Unless the source is one dataset, each flow names its file and row."""
    is_placed = source.manifest or not {"source_file", "source_row"}.isdisjoint(source.column_names)
    for batch, learnt in model.batches(source, others):
        table = learnt
        if not is_placed:
            places = source.places(np.full(len(batch), batch.file), batch.rows)
            for name in places.column_names:
                table = table.append_column(f"source_{name}", places[name])
        yield batch.table, table


def _tallied(rows: pa.Table, families: Counter[str]) -> pa.Table:
    """The rows, with plain text in place of codes."""
    families.update(
        {each["values"]: each["counts"] for each in rows["predicted_family"].value_counts().to_pylist()}
    )
    plain = (
        each.with_type(pa.string()) if pa.types.is_dictionary(each.type) else each for each in rows.schema
    )
    return rows.cast(pa.schema(plain))
