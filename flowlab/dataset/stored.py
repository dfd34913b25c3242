"""A dataset's parts, read one at a time and checked against the manifest."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import INVENTORY, file_hash
from flowlab.base.paths import StrPath
from flowlab.dataset.card import CARD
from flowlab.dataset.labelled import RULES
from flowlab.dataset.manifest import MANIFEST, Manifest, read_manifest
from flowlab.dataset.parts import FLOWS, Part

_CURE = "Copy or build the dataset again."
_PART_NAME = re.compile(r"part-(\d+)-(\d+)\.parquet")


def dataset_at(path: Path) -> Path | None:
    """The dataset that `path` names, or is the flows/ of."""
    folder = path.resolve().parent if path.resolve().name == FLOWS else path
    return next((each for each in (path, folder) if _is_ours(each)), None)


def _is_ours(folder: Path) -> bool:
    """Other tools write a manifest.json too, and a damaged dataset may have lost its flows."""
    return (folder / MANIFEST).is_file() and any((folder / name).exists() for name in (FLOWS, CARD))


def open_dataset(path: StrPath) -> tuple[Path, Manifest]:
    folder = dataset_at(Path(path)) or Path(path)
    manifest = read_manifest(folder)
    with trusting_manifest(folder):
        if not manifest["parts"] or any(Part.__required_keys__ - each.keys() for each in manifest["parts"]):
            raise ValueError("its list of parts is incomplete")
    return folder, manifest


def complete_parts(dataset: Path, manifest: Manifest) -> list[Part]:
    """The parts of an opened dataset, for a command that must not pass on fewer rows than it has."""
    parts: list[Part] = manifest["parts"]
    with trusting_manifest(dataset):
        if (rows := sum(part["rows"] for part in parts)) != manifest["flows"]:
            raise ValueError(f"its parts hold {rows:,} of {manifest['flows']:,} flows")
    return parts


def part_place(dataset: Path, part: Part) -> tuple[int, int]:
    """The part's stream, and its number there."""
    with trusting_manifest(dataset):
        if not (name := _PART_NAME.fullmatch(part["name"])):
            raise ValueError(f"it lists {part['name']!r}, which is not a part's name")
    return int(name[1]), int(name[2])


def time_resolution_ns(dataset: Path, manifest: Manifest, part: Part) -> int:
    """In a dataset made from tables, each input is a stream, and keeps its own clock."""
    if not manifest.get("source"):
        return 1
    stream, _ = part_place(dataset, part)
    with trusting_manifest(dataset):
        return int({**manifest["source"], **manifest["inputs"][stream]}["time_resolution_ns"])


@contextmanager
def trusting_manifest(dataset: Path) -> Iterator[None]:
    """Blames the manifest for an entry that is absent or of the wrong kind."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise FlowlabError(
            f"{dataset / MANIFEST} is damaged ({error!r}). Copy or build the dataset again."
        ) from error


def check_spares_inputs(out: StrPath, inputs: Iterable[StrPath]) -> None:
    """Not even --force may replace an input, or write among a dataset's own files."""
    target = Path(out).resolve()
    for path in (Path(each).resolve() for each in inputs):
        dataset = dataset_at(path)
        own = [dataset / name for name in (FLOWS, RULES, MANIFEST, CARD, INVENTORY)] if dataset else []
        if path.is_relative_to(target) or any(map(target.is_relative_to, own)):
            raise FlowlabError(f"--out {out} would write over {path}, which is read. Choose another.")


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


class PartReader:
    """Checks each part's hash the first time that it is read. Threads may share it."""

    def __init__(self, dataset: Path) -> None:
        self._dataset = dataset
        self._checked: set[str] = set()

    def schema(self, part: Part) -> pa.Schema:
        with self._open(part) as parquet:
            return parquet.schema_arrow

    def read(self, part: Part, columns: Collection[str] | None = None) -> pa.Table:
        """Those of the columns that the part has, or all."""
        with self._open(part) as parquet:
            names = [name for name in parquet.schema_arrow.names if columns is None or name in columns]
            return parquet.read(names, use_threads=False)

    @contextmanager
    def _open(self, part: Part) -> Iterator[pq.ParquetFile]:
        path = self._dataset / FLOWS / Path(part["name"]).name
        if not path.is_file():
            raise FlowlabError(f"{path} is missing. {_CURE}")
        if part["name"] not in self._checked:
            if (path.stat().st_size, file_hash(path)) != (part["size"], part["xxh3_128"]):
                raise FlowlabError(f"{path} is damaged: it is not the file that the manifest lists. {_CURE}")
            self._checked.add(part["name"])
        try:
            with pa.OSFile(os.fsencode(path)) as file:
                parquet = pq.ParquetFile(file)
                if parquet.metadata.num_rows != part["rows"]:
                    raise FlowlabError(
                        f"{self._dataset / MANIFEST} miscounts the rows of {path.name}. {_CURE}"
                    )
                yield parquet
        except pa.ArrowInvalid as error:  # the file is the one listed, so a lack of memory is not its fault
            raise FlowlabError(f"{path} is not a Parquet file ({error}). {_CURE}") from error
