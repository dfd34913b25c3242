"""`flowlab predict`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.parallel import in_order, job_count
from flowlab.base.paths import StrPath
from flowlab.commands.model_inputs import holds_captures, listed, measured_tables, source_tables
from flowlab.dataset.stored import check_spares_inputs
from flowlab.learn.extras import require_train
from flowlab.learn.models.alerts import KEPT_COLUMNS, check_explainable, predictions
from flowlab.learn.models.detector import BATCH_ROWS
from flowlab.learn.models.folder import load_model
from flowlab.learn.models.model import Model
from flowlab.learn.scoring.results import PredictionCounts
from flowlab.report.notebook import with_tables
from flowlab.schema.classes import BENIGN
from flowlab.schema.columns import BASE_IDENTIFIERS, FEATURE_SETS, IDENTIFIERS
from flowlab.sources.flow_source import Sources
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.tables.write import writer_for


def predict(
    model: StrPath,
    sources: Sources,
    out: StrPath,
    *,
    explain: int = 0,
    options: ReadOptions = NO_OPTIONS,
    force: bool = False,
) -> PredictionCounts:
    """Write a row for each flow of some sources or captures, with `explain` SHAP features an alert.

    Returns the numbers of `flows` and `alerts`, and the alerts by family.
    """
    require_train()
    loaded = load_model(Path(model))
    write = writer_for(out)
    if explain < 0:
        raise FlowlabError(f"--explain is {explain}; give the number of features to name for each alert.")
    if explain:
        check_explainable(loaded)
    tables = _flow_tables(loaded, sources, options, out)
    families = Counter[str]()
    with whole_file(out, force=force) as draft:
        tasks = (partial(predictions, loaded, flows, explain) for flows in _in_batches(tables, loaded))
        write((_counted(rows, families) for rows in in_order(tasks, job_count(None))), draft)
    total = families.total()
    del families[BENIGN]
    counts = PredictionCounts(flows=total, alerts=families.total(), families=dict(families.most_common()))
    return with_tables(counts)


def _flow_tables(model: Model, sources: Sources, options: ReadOptions, out: StrPath) -> Iterator[pa.Table]:
    given, encoder = listed(sources), model.detector.encoder
    paths = [each for each in given if isinstance(each, Path)]
    check_spares_inputs(out, paths)
    if captures := [path for path in paths if holds_captures(path)]:
        if len(captures) < len(given):
            raise FlowlabError(
                f"{captures[0]} holds packets, and not every input does. Give one kind at a time."
            )
        return measured_tables(captures, model.meaning, encoder)
    source = model.open(given, options)
    check_spares_inputs(out, source.files)  # the files of a folder are known only now
    return source_tables(source, model.meaning, encoder, KEPT_COLUMNS)


def _in_batches(tables: Iterator[pa.Table], model: Model) -> Iterator[pa.Table]:
    """An empty table comes only if it is the only one: a reader can but guess its types."""
    empty, has_flows = _no_flows(model), False
    for table in tables:
        yield from (table.slice(start, BATCH_ROWS) for start in range(0, len(table), BATCH_ROWS))
        empty, has_flows = table.schema.empty_table(), has_flows or len(table) > 0
    if not has_flows:
        yield empty


def _no_flows(model: Model) -> pa.Table:
    """A quiet capture's predictions must have the columns of any other's."""
    kinds = dict.fromkeys((*BASE_IDENTIFIERS, "src_port", "dst_port", "protocol"), pa.int64())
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
