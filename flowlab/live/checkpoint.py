"""What a watcher keeps between runs, so that a restart loses nothing and gives no two flows one id."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.version import __version__
from flowlab.dataset.parts import Part
from flowlab.live.folder import Progress
from flowlab.live.incidents import Incident
from flowlab.meter import array_files
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.fed import FedState
from flowlab.schema.settings import FlowSettings


@dataclass
class Place:
    """Where a watcher had come to."""

    settings: FlowSettings
    version: str = __version__
    first_id: int = 0  # added to each flow's id, so that it follows those of earlier runs on a pipe
    files: dict[str, Progress] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    kept: list[Part] | None = None


class Checkpoint(NamedTuple):
    place: Place
    meter: FedState | None = None  # its open flows; only a folder can be read on from there


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    with whole_file(path, force=True) as draft, draft.open("wb") as file:
        file.write(msgspec.json.encode(checkpoint.place) + b"\n")
        if checkpoint.meter:
            array_files.save(checkpoint.meter, file)
        file.flush()
        os.fsync(file.fileno())


def load_checkpoint(path: Path | None, settings: FlowSettings, storage: Storage) -> Checkpoint:
    if path is None or not path.exists():
        return Checkpoint(Place(settings))
    afresh = "Delete it to start from the beginning."
    try:
        with path.open("rb") as file:
            place, has_flows = msgspec.json.decode(file.readline(), type=Place), bool(file.peek(1))
            if (has_flows or place.kept) and place.settings != settings:
                raise FlowlabError(
                    f"{path} is the state of a watcher with other timeouts or features. {afresh}"
                )
            if has_flows and place.version != __version__:
                raise FlowlabError(f"{path} holds the open flows of flowlab {place.version}. {afresh}")
            meter = array_files.load(FedState, file, storage) if has_flows else None
    except (ValueError, SyntaxError, EOFError, TypeError, msgspec.DecodeError) as error:
        raise FlowlabError(f"{path} is not the state of a watcher, or is damaged. {afresh}") from error
    place.settings, place.version = settings, __version__
    return Checkpoint(place, meter)


def beside(output: Path) -> Path:
    return output.resolve().with_name(f".{output.resolve().name}.state")


def in_home(*purpose: object) -> Path:
    """For a watcher that writes no file of its own."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "flowlab" / f"watch-{xxhash.xxh3_64_hexdigest(ascii(purpose).encode())}.state"
