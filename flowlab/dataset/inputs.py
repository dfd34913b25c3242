"""Finds a dataset's captures again. They may have been moved, renamed or compressed since."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import PACKED_ENDINGS, StrPath
from flowlab.dataset.entries import Input, Manifest
from flowlab.meter.capture.files import CaptureFile, find_captures
from flowlab.meter.capture.survey import read_through


def inputs_of(dataset: Path, manifest: Manifest) -> list[Input]:
    if "packets" not in manifest:
        raise FlowlabError(
            f"{dataset} was labelled from flow tables, so it records no captures. "
            "Use a dataset from 'flowlab build'."
        )
    if manifest.get("publication", {}).get("anonymized"):
        raise FlowlabError(
            f"{dataset} is anonymized, so it does not name its captures. Use the original dataset."
        )
    return manifest["inputs"]


class CaptureFinder:
    """The captures under some paths. Only their contents decide; names and sizes say where to look first."""

    def __init__(self, paths: list[Path]) -> None:
        self._where = ", ".join(map(str, paths))
        self._files: dict[str | int | None, list[CaptureFile]] = defaultdict(list)
        self._hashes: dict[CaptureFile, str] = {}
        for file in find_captures(paths)[0]:
            if file.size is None:
                raise FlowlabError(
                    f"{file.name} is a pipe, which can be read only once. Save the capture first."
                )
            self._files[_bare_name(file.name)].append(file)
            self._files[file.size].append(file)

    def likeliest(self, entry: Input) -> CaptureFile:
        """A sole candidate is not read. The caller must hand its hash to `check`."""
        candidates = self._candidates(entry)
        return candidates[0] if len(candidates) == 1 else self.find(entry)

    def find(self, entry: Input) -> CaptureFile:
        candidates = self._candidates(entry)
        for file in candidates:
            if file not in self._hashes:
                self._hashes[file] = read_through(file).xxh3_128
            if self._hashes[file] == entry["xxh3_128"]:
                return file
        raise self._not_found(entry, candidates)

    def check(self, entry: Input, file: CaptureFile, xxh3_128: str) -> None:
        if xxh3_128 != entry["xxh3_128"]:
            raise self._not_found(entry, [file])

    def holds_one_of(self, inputs: list[Input], path: StrPath) -> bool:
        """Whether this path may be one of the inputs, by its name or size."""
        suspects = {file.on_disk for entry in inputs for file in self._candidates(entry)}
        return Path(path).exists() and any(map(Path(path).samefile, suspects))

    def _candidates(self, entry: Input) -> list[CaptureFile]:
        files = dict.fromkeys(
            [*self._files.get(_bare_name(entry["name"]), ()), *self._files.get(entry["size"], ())]
        )
        return sorted(files, key=lambda file: (file.name != entry["name"], file.size != entry["size"]))

    def _not_found(self, entry: Input, candidates: list[CaptureFile]) -> FlowlabError:
        for file in candidates:
            if file.name == entry["name"] or file.path.as_posix().endswith(f"/{entry['name']}"):
                return FlowlabError(
                    f"{file.path} is not the capture that the dataset was built from: its hash differs. "
                    "Use the original, or build the dataset again."
                )
        return FlowlabError(
            f"The capture {entry['name']!r} is not in {self._where}. Add its folder with --pcap-dir."
        )


def _bare_name(name: str) -> str:
    path = PurePosixPath(name)
    return path.stem if path.suffix in PACKED_ENDINGS else path.name
