"""Live flows, kept as a dataset that grows by a part at a time and is whole at every moment."""

from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.output import amended_folder, whole_folder
from flowlab.dataset.manifest import read_manifest, write_manifest
from flowlab.dataset.parts import FLOWS, Part, write_part
from flowlab.labels.engine.apply import label_table
from flowlab.schema.settings import FlowSettings

PART_ROWS = 2**17


class KeptFlows:
    """`parts` are those of the last checkpoint. With `repeats`, the flows of later ones come again."""

    def __init__(
        self, folder: Path, settings: FlowSettings, parts: list[Part] | None, *, repeats: bool
    ) -> None:
        self._folder, self._settings = folder, settings
        self._waiting: list[pa.Table] = []
        self.parts: list[Part] = []
        self._superseded: set[str] = set()
        if folder.exists() and any(folder.iterdir()):
            if parts is None:
                raise FlowlabError(f"{folder} exists, and is not this watcher's. Give --keep a new folder.")
            manifest = read_manifest(folder)
            if manifest["rules"]:
                raise FlowlabError(
                    f"{folder} has been labelled, so no flows can be added. Give --keep a new folder."
                )
            self.parts = [part for part in manifest["parts"] if not repeats or part in parts]
            self._superseded = {Path(part["name"]).name for part in manifest["parts"]}

    def add(self, flows: pa.Table) -> None:
        self._waiting.append(flows)
        if sum(map(len, self._waiting)) >= PART_ROWS:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        flows = label_table(pa.concat_tables(self._waiting).combine_chunks(), None).table
        if is_new := not (self._folder / FLOWS).exists():  # the first part, or the dataset was moved away
            self.parts = []
        with whole_folder(self._folder, "dataset") if is_new else amended_folder(self._folder) as draft:
            parts = [*self.parts, write_part(draft, flows, 0, len(self.parts))]
            settings = {**asdict(self._settings), "attempted": "keep"}
            write_manifest(
                draft, {"settings": settings, "flows": sum(part["rows"] for part in parts), "parts": parts}
            )
        self.parts, self._waiting = parts, []
        for name in self._superseded - {part["name"] for part in parts}:
            (self._folder / FLOWS / name).unlink(missing_ok=True)
        self._superseded = set()
