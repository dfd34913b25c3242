"""What a watcher keeps between runs, so that a restart loses nothing and gives no two flows one id."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_file
from flowlab.base.version import __version__
from flowlab.context.counting import CountingState
from flowlab.dataset.parts import Part
from flowlab.live.folder import Progress
from flowlab.live.incidents import CLOSES_AFTER, Incident
from flowlab.meter import array_files
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.fed import FedState
from flowlab.schema.classes import UNKNOWN_FAMILY
from flowlab.schema.settings import FlowSettings


@dataclass
class Bookmark:
    """Where a watcher had come to."""

    settings: FlowSettings
    version: str = __version__
    first_id: int = 0  # added to each flow's id, so that it follows those of earlier runs on a pipe
    files: dict[str, Progress] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    kept: list[Part] | None = None


@dataclass
class OpenFlows:
    meter: FedState
    counting: CountingState | None


class Checkpoint(NamedTuple):
    place: Bookmark
    flows: OpenFlows | None = None  # only a folder can be read on from there


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    with whole_file(path, force=True) as draft, draft.open("wb") as file:
        file.write(msgspec.json.encode(checkpoint.place) + b"\n")
        if checkpoint.flows:
            array_files.save(checkpoint.flows, file)
        file.flush()
        os.fsync(file.fileno())


def load_checkpoint(path: Path | None, settings: FlowSettings, storage: Storage) -> Checkpoint:
    if path is None or not path.exists():
        return Checkpoint(Bookmark(settings))
    afresh = "Delete it to start from the beginning."
    try:
        with path.open("rb") as file:
            place, has_flows = msgspec.json.decode(file.readline(), type=Bookmark), bool(file.peek(1))
            if (has_flows or place.kept) and place.settings != settings:
                raise FlowlabError(
                    f"{path} is the state of a watcher with other timeouts or features. {afresh}"
                )
            if has_flows and place.version != __version__:
                raise FlowlabError(f"{path} holds the open flows of flowlab {place.version}. {afresh}")
            flows = array_files.load(OpenFlows, file, storage) if has_flows else None
    except (ValueError, SyntaxError, EOFError, TypeError, msgspec.DecodeError) as error:
        raise FlowlabError(f"{path} is not the state of a watcher, or is damaged. {afresh}") from error
    place.settings, place.version = settings, __version__
    return Checkpoint(place, flows)


def beside(output: Path) -> Path:
    return output.resolve().with_name(f".{output.resolve().name}.state")


def in_home(*purpose: object) -> Path:
    """For a watcher that writes no file of its own."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "flowlab" / f"watch-{xxhash.xxh3_64_hexdigest(ascii(purpose).encode())}.state"


class _Opening(NamedTuple):
    id: int
    family: str
    attacker: str
    victim: str
    end: int  # of its first alert

    def matches(self, other: "_Opening") -> bool:
        shares_host = self.victim == other.victim or self.attacker == other.attacker
        is_alike = self.family == other.family or UNKNOWN_FAMILY in (self.family, other.family)
        return shares_host and is_alike and abs(self.end - other.end) <= CLOSES_AFTER


class IncidentIds:
    """Gives an incident that comes again after a restart the id that it had.

    An id is that of the first alert, and which alert is first depends on when flows were swept. So each
    incident is noted in a file as it opens, until a checkpoint holds it.
    """

    def __init__(self, state: Path, *, is_resumed: bool) -> None:
        self._path = state.with_name(f"{state.name}.incidents")
        self._expected: list[_Opening] = []
        # A power cut may leave half a line at the end.
        with suppress(FileNotFoundError, msgspec.DecodeError):
            for line in self._path.read_bytes().splitlines() if is_resumed else ():
                self._expected.append(msgspec.json.decode(line, type=_Opening))

    def id_of(self, new: Incident) -> int:
        opening = _Opening(new.id, new.family, new.attacker, new.victim, new.end)
        if earlier := next(filter(opening.matches, self._expected), None):
            self._expected.remove(earlier)
            return earlier.id
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(opening) + b"\n")
        return new.id

    def after_checkpoint(self, scored_until: int) -> None:
        """Keeps only the incidents that may still come again."""
        self._expected = [each for each in self._expected if each.end + CLOSES_AFTER >= scored_until]
        if self._expected:
            with whole_file(self._path, force=True) as draft:
                draft.write_bytes(msgspec.json.Encoder().encode_lines(self._expected))
        else:
            self._path.unlink(missing_ok=True)
