"""What a watcher keeps between runs, so that a restart loses nothing and gives no two flows one id."""

import os
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.version import __version__
from flowlab.dataset.parts import Part
from flowlab.kernels.compiled import Array
from flowlab.live.folder import Progress
from flowlab.live.incidents import Incident
from flowlab.schema.settings import FlowSettings

_PLACE = "place"  # the one entry of the file that is not the meter's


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
    meter: dict[str, Array]  # its open flows; only a folder can be read on from there


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    place = np.frombuffer(msgspec.json.encode(checkpoint.place), np.uint8)
    with whole_file(path, force=True) as draft, draft.open("wb") as file:
        np.savez(file, **checkpoint.meter, **{_PLACE: place})  # type: ignore[arg-type]
        file.flush()
        os.fsync(file.fileno())


def load_checkpoint(path: Path | None, settings: FlowSettings) -> Checkpoint:
    if path is None or not path.exists():
        return Checkpoint(Place(settings), {})
    afresh = "Delete it to start from the beginning."
    try:
        with np.load(path, allow_pickle=False) as stored:
            meter = dict(stored)
        place = msgspec.json.decode(meter.pop(_PLACE).tobytes(), type=Place)
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise FlowlabError(f"{path} is not the state of a watcher, or is damaged. {afresh}") from error
    if (meter or place.kept) and place.settings != settings:
        raise FlowlabError(f"{path} is the state of a watcher with other timeouts or features. {afresh}")
    if meter and place.version != __version__:
        raise FlowlabError(f"{path} holds the open flows of flowlab {place.version}. {afresh}")
    place.settings, place.version = settings, __version__
    return Checkpoint(place, meter)


def beside(output: Path) -> Path:
    return output.resolve().with_name(f".{output.resolve().name}.state")


def in_home(*purpose: object) -> Path:
    """For a watcher that writes no file of its own."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "flowlab" / f"watch-{xxhash.xxh3_64_hexdigest(ascii(purpose).encode())}.state"
