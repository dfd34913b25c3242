"""A dataset's parts, read one at a time and checked against the manifest."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import INVENTORY, file_hash
from flowlab.base.paths import StrPath, is_stdout
from flowlab.dataset.card import CARD
from flowlab.dataset.entries import Manifest
from flowlab.dataset.labelled import RULES
from flowlab.dataset.manifest import MANIFEST, damaged, is_dataset, read_manifest
from flowlab.dataset.parts import FLOWS, Part

_CURE = "Copy or build the dataset again."
_PART_NAME = re.compile(r"part-(\d+)-(\d+)\.parquet")


def dataset_at(path: Path) -> Path | None:
    """The dataset that `path` names, or is the flows/ of."""
    folder = path.resolve().parent if path.resolve().name == FLOWS else path
    return next(filter(is_dataset, (path, folder)), None)


def open_dataset(path: StrPath) -> tuple[Path, Manifest]:
    folder = dataset_at(Path(path)) or Path(path)
    return folder, read_manifest(folder)


def part_place(dataset: Path, part: Part) -> tuple[int, int]:
    """The part's stream, and its number there."""
    if not (name := _PART_NAME.fullmatch(part["name"])):
        raise damaged(dataset, f"it lists {part['name']!r}, which is not a part's name")
    return int(name[1]), int(name[2])


def time_resolution_ns(dataset: Path, manifest: Manifest, part: Part) -> int:
    """In a dataset made from tables, each input is a stream, and keeps its own clock."""
    if "source" not in manifest:
        return 1
    stream, _ = part_place(dataset, part)
    if stream >= len(manifest["inputs"]):
        raise damaged(dataset, f"it lists no input for {part['name']}")
    return manifest["inputs"][stream].get("time_resolution_ns", manifest["source"]["time_resolution_ns"])


def check_spares_inputs(out: StrPath, inputs: Iterable[StrPath]) -> None:
    """Not even --force may replace an input, or write among a dataset's own files."""
    if is_stdout(out):
        return
    target = Path(out).resolve()
    for path in (Path(each).resolve() for each in inputs):
        dataset = dataset_at(path)
        own = [dataset / name for name in (FLOWS, RULES, MANIFEST, CARD, INVENTORY)] if dataset else []
        if path.is_relative_to(target) or any(map(target.is_relative_to, own)):
            raise FlowlabError(f"--out {out} would write over {path}, which is read. Choose another.")


def checked_part(dataset: Path, part: Part) -> Path:
    """The part's file, if it has the size and the hash that the manifest lists."""
    path = _path_of(dataset, part)
    if not path.is_file():
        raise FlowlabError(f"{path} is missing. {_CURE}")
    if (path.stat().st_size, file_hash(path)) != (part["size"], part["xxh3_128"]):
        raise FlowlabError(f"{path} is not the file that the manifest lists, so it is damaged. {_CURE}")
    return path


def read_part(dataset: Path, part: Part, columns: Collection[str] | None = None) -> pa.Table:
    """For a part that is read only once."""
    return PartReader(dataset).read(part, columns)


class PartReader:
    """Checks each part's hash the first time that it is read. Threads may share it."""

    def __init__(self, dataset: Path, *, is_fresh: bool = False) -> None:
        self._dataset, self._is_fresh = dataset, is_fresh  # what this process has just written needs no check
        self._checked: set[str] = set()

    def schema(self, part: Part) -> pa.Schema:
        with self._open(part) as file:
            return pq.read_schema(file)

    def read(self, part: Part, columns: Collection[str] | None = None, *, coded: bool = False) -> pa.Table:
        """Those of the columns that the part has, or all.

        With `coded`, text that is stored as codes is read as codes, and so can be stored that way again.
        """
        with self._open(part) as file:
            metadata = pq.read_metadata(file)
            if metadata.num_rows != part["rows"]:
                raise damaged(self._dataset, f"it miscounts the rows of {part['name']}")
            parquet = pq.ParquetFile(
                file, metadata=metadata, read_dictionary=_coded(metadata) if coded else []
            )
            names = [name for name in parquet.schema_arrow.names if columns is None or name in columns]
            return parquet.read(names, use_threads=False)

    @contextmanager
    def _open(self, part: Part) -> Iterator[pa.NativeFile]:
        """Only a wrong hash is damage. Any other failure, such as a lack of memory, keeps its name."""
        if not self._is_fresh and part["name"] not in self._checked:
            checked_part(self._dataset, part)
            self._checked.add(part["name"])
        with pa.OSFile(os.fsencode(_path_of(self._dataset, part))) as file:
            yield file


def _path_of(dataset: Path, part: Part) -> Path:
    return dataset / FLOWS / Path(part["name"]).name


def _coded(metadata: pq.FileMetaData) -> list[str]:
    columns = (metadata.row_group(0).column(index) for index in range(metadata.num_columns))
    return [each.path_in_schema for each in columns if each.has_dictionary_page] if metadata.num_rows else []
