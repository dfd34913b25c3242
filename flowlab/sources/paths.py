"""The names and folders of a SOURCE's files, which some truths label by."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from flowlab.base.errors import FlowlabError
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import BY_FILE
from flowlab.labels.traffic import folders_of, folders_to_record

if TYPE_CHECKING:
    from flowlab.sources.flow_source import FlowSource


def recorded_folders(source: FlowSource, pack: Pack | None) -> dict[str, str]:
    """`class_folders` for a dataset that is made of the source. It is empty if any of them is in doubt."""
    with suppress(FlowlabError):
        return folders_to_record(_folders_of_tables(source), pack) | _folders_of_datasets(source, BY_FILE)
    return {}


def _table_paths(source: FlowSource) -> dict[str, Path]:
    members = zip(source.short_names, source.members, strict=True)
    return {name: each.path for name, each in members if each.path and each not in source.datasets}


def file_names(source: FlowSource) -> list[str]:
    recorded = (entry["name"] for each in source.datasets for entry in each.manifest["inputs"])
    return [*_table_paths(source), *recorded]


def class_folders(source: FlowSource, rules: str) -> dict[str, str]:
    return _folders_of_tables(source) | _folders_of_datasets(source, rules)


def _folders_of_tables(source: FlowSource) -> dict[str, str]:
    given = {path.absolute() for path in source.paths}

    def with_given(path: Path) -> tuple[Path, Path]:
        return path, next((each for each in path.absolute().parents if each in given), path)

    return folders_of({name: with_given(path) for name, path in _table_paths(source).items()})


def _folders_of_datasets(source: FlowSource, rules: str) -> dict[str, str]:
    cure = f"Give --rules {rules} to the command that made it, or write a pack whose rules test 'capture'."
    folders: dict[str, str] = {}
    for dataset in source.datasets:
        own = dataset.manifest.get("class_folders")
        if not own or (rules != BY_FILE and not any(own.values())):
            raise FlowlabError(
                f"{dataset.name} does not record the folders that its files lay in, so their classes cannot "
                f"be known. {cure}"
            )
        for name, folder in own.items():
            if folders.setdefault(name, folder) != folder:
                raise FlowlabError(
                    f"{dataset.name} and another dataset each have a file {name}, from different folders. "
                    "Label each dataset alone."
                )
    return folders
