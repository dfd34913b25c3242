"""`flowlab predict`."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.parallel import in_order
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import progress
from flowlab.dataset.manifest import is_dataset
from flowlab.dataset.parts import Part
from flowlab.dataset.stored import check_spares_inputs, dataset_at, open_dataset, read_part
from flowlab.learn.data.intake import source_for
from flowlab.learn.data.meaning import conformed
from flowlab.learn.extras import require_train
from flowlab.learn.models.alerts import KEPT_COLUMNS, check_explainable, predictions
from flowlab.learn.models.detector import BATCH_ROWS
from flowlab.learn.models.folder import load_model
from flowlab.learn.models.model import Model
from flowlab.meter.capture.files import STDIN
from flowlab.meter.capture.formats import is_capture
from flowlab.schema.classes import BENIGN
from flowlab.schema.columns import BASE_IDENTIFIERS, FEATURE_SETS, IDENTIFIERS
from flowlab.sources.source import Source, open_source
from flowlab.tables.options import NO_OPTIONS, ReadOptions

Batch = Callable[[], pa.Table]  # called on the thread that scores it


def predict(
    model: StrPath,
    sources: Paths,
    out: StrPath,
    *,
    explain: int = 0,
    options: ReadOptions = NO_OPTIONS,
    force: bool = False,
) -> dict[str, Any]:
    """Write a Parquet row for each flow of some sources or captures, with `explain` SHAP features an alert.

    Returns the numbers of `flows` and `alerts`, and the alerts by family.
    """
    require_train()
    paths, loaded = path_list(sources), load_model(Path(model))
    if Path(out).suffix.lower() != ".parquet":
        raise FlowlabError(f"--out {out} must end in .parquet, as predictions are written as Parquet.")
    check_spares_inputs(out, paths)
    if explain < 0:
        raise FlowlabError(f"--explain is {explain}; give the number of features to name for each alert.")
    if explain:
        check_explainable(loaded)
    with whole_file(out, force=force) as draft:
        tasks = (partial(_predict, loaded, read, explain) for read in _batches(loaded, paths, options, out))
        families = _write(in_order(tasks, pa.cpu_count(), ahead=1), draft)
    total = families.total()
    del families[BENIGN]
    return {"flows": total, "alerts": families.total(), "families": dict(families.most_common())}


def _predict(model: Model, read: Batch, explain: int) -> pa.Table:
    return predictions(model, read(), explain)


def _batches(model: Model, paths: list[Path], options: ReadOptions, out: StrPath) -> Iterator[Batch]:
    if _are_captures(paths):
        return (partial(pa.table, table) for table in _from_captures(model, paths))
    if len(paths) == 1 and dataset_at(paths[0]):
        return _from_dataset(model, paths[0], options)
    source = source_for(model, paths, options, KEPT_COLUMNS)
    check_spares_inputs(out, source.files)  # the files of a folder are known only now
    return (partial(pa.table, table) for table in _from_source(source))


def _are_captures(paths: list[Path]) -> bool:
    kinds = {_holds_captures(path): path for path in paths}
    if len(kinds) > 1:
        raise FlowlabError(
            f"{kinds[True]} holds packets and {kinds[False]} does not. Give one kind at a time."
        )
    return True in kinds


def _holds_captures(path: Path) -> bool:
    if path.is_dir():
        return not is_dataset(path) and any(map(is_capture, path.rglob("*")))
    return path == STDIN or path.is_fifo() or is_capture(path)


def _from_captures(model: Model, paths: list[Path]) -> Iterator[pa.Table]:
    from flowlab.commands.flows import flows  # slow to load, and tables do not need it

    is_empty = True
    with progress("Scoring flows", None) as advance:
        for batch in flows(paths, **model.meaning.build_options()):
            yield conformed(pa.table(batch), model.detector.encoder, f"What flowlab measures in {paths[0]}")
            advance(len(batch))
            is_empty = False
    if is_empty:
        yield _no_flows(model)


def _no_flows(model: Model) -> pa.Table:
    """A quiet capture's predictions must have the columns of any other's."""
    kinds = dict.fromkeys((*BASE_IDENTIFIERS, "src_port", "dst_port", "protocol"), pa.int64())
    kinds |= dict.fromkeys(("src_ip", "dst_ip", "end_reason", "capture"), pa.string())
    kinds |= dict.fromkeys(("start_time", "end_time"), pa.timestamp("ns", "UTC"))
    for chosen in model.meaning.settings.get("features", ()):
        kinds |= {each.name: pa.string() for each in FEATURE_SETS.get(chosen, ()) if each.name in IDENTIFIERS}
    return pa.schema(dict.fromkeys(model.detector.encoder.features, pa.float64()) | kinds).empty_table()


def _from_source(source: Source) -> Iterator[pa.Table]:
    """Flows that already name the file and row that they came from keep those."""
    is_placed = not {"source_file", "source_row"}.isdisjoint(source.table.column_names)
    total = len(source.table)
    with progress("Scoring flows", total) as advance:
        for start in range(0, max(total, 1), BATCH_ROWS):
            batch = source.table.slice(start, BATCH_ROWS)
            if not is_placed:
                places = source.places(np.arange(start, start + len(batch)))
                for name in places.column_names:
                    batch = batch.append_column(f"source_{name}", places[name])
            yield batch
            advance(len(batch))


def _from_dataset(model: Model, path: Path, options: ReadOptions) -> Iterator[Batch]:
    """A part at a time, so that memory does not grow with the dataset."""
    folder, manifest = open_dataset(path)
    outline, encoder = open_source(folder, options, columns=()), model.detector.encoder
    model.meaning.check(outline)
    columns = {*encoder.features, *KEPT_COLUMNS}.intersection(outline.column_names)

    def read(part: Part) -> pa.Table:
        return conformed(read_part(folder, part, columns), encoder, str(path))

    with progress("Scoring flows", sum(part["rows"] for part in manifest["parts"])) as advance:
        for part in manifest["parts"]:
            yield partial(read, part)
            advance(part["rows"])


def _write(tables: Iterator[pa.Table], path: Path) -> Counter[str]:
    """Returns the flows by predicted family."""
    families: Counter[str] = Counter()
    first = next(tables)
    coded = [field.name for field in first.schema if pa.types.is_dictionary(field.type)]
    with pq.ParquetWriter(
        path, first.schema, compression="lz4", use_dictionary=coded, store_schema=False
    ) as file:
        for table in chain([first], tables):
            file.write_table(table)
            counted = table["predicted_family"].value_counts().to_pylist()
            families.update({each["values"]: each["counts"] for each in counted})
    return families
