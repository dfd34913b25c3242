"""A dataset's parts, read one at a time and checked against the manifest."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.output import INVENTORY
from flowlab.base.paths import StrPath
from flowlab.dataset.card import CARD
from flowlab.dataset.labelled import RULES
from flowlab.dataset.manifest import MANIFEST, Manifest, is_dataset, read_manifest
from flowlab.dataset.parts import FLOWS, Part


def open_dataset(path: StrPath) -> tuple[Path, Manifest]:
    """A dataset's folder, which `path` names or is the flows/ of, and its manifest."""
    folder = Path(path)
    if folder.name == FLOWS and is_dataset(folder.parent):
        folder = folder.parent
    manifest = read_manifest(folder)
    with trusting_manifest(folder):
        if not manifest["parts"] or any(each.keys() < Part.__required_keys__ for each in manifest["parts"]):
            raise ValueError("its list of parts is incomplete")
    return folder, manifest


@contextmanager
def trusting_manifest(dataset: Path) -> Iterator[None]:
    """Blames the manifest for an entry that is absent or of the wrong kind."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise FlowlabError(
            f"{dataset / MANIFEST} is damaged ({error!r}). Copy or build the dataset again."
        ) from error


def check_outside(out: StrPath, dataset: Path, other_inputs: Iterable[StrPath]) -> None:
    """Not even --force may write over what a command reads."""
    target, folder = Path(out).resolve(), dataset.resolve()
    inputs = [
        *(folder / name for name in (FLOWS, RULES, MANIFEST, CARD, INVENTORY)),
        *map(Path, other_inputs),
    ]
    if any(target.is_relative_to(each.resolve()) for each in inputs):
        raise FlowlabError(f"{out} is part of the input. Choose another --out.")


def part_contents(dataset: Path, part: Part) -> pa.Buffer:
    path = dataset / FLOWS / Path(part["name"]).name
    if not path.is_file():
        raise FlowlabError(f"{path} is missing. Copy or build the dataset again.")
    with pa.OSFile(str(path)) as file:
        contents = file.read_buffer()
    if (len(contents), xxhash.xxh3_128_hexdigest(contents)) != (part["size"], part["xxh3_128"]):
        raise FlowlabError(
            f"{path} is not the file that the manifest lists. Copy or build the dataset again."
        )
    return contents


def read_part(dataset: Path, part: Part, columns: Collection[str] | None = None) -> pa.Table:
    """Those of the columns that the part has, or all."""
    parquet = pq.ParquetFile(pa.BufferReader(part_contents(dataset, part)))
    if parquet.metadata.num_rows != part["rows"]:
        raise FlowlabError(
            f"{dataset / MANIFEST} miscounts the rows of {part['name']}. Copy or build the dataset again."
        )
    names = [name for name in parquet.schema_arrow.names if columns is None or name in columns]
    return parquet.read(names, use_threads=False)
