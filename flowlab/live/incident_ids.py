"""Gives an incident that comes again after a restart the id that it had.

An id is that of the first alert, and which alert is first depends on when flows were swept. So each
incident is noted in a file as it opens, until a checkpoint holds it.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from flowlab.base.output import whole_file
from flowlab.live.incidents import CLOSES_AFTER, Incident


class _Opening(NamedTuple):
    id: int
    family: str
    attacker: str
    victim: str
    end: int  # of its first alert

    def matches(self, other: "_Opening") -> bool:
        shares_host = self.victim == other.victim or self.attacker == other.attacker
        return shares_host and self.family == other.family and abs(self.end - other.end) <= CLOSES_AFTER


class IncidentIds:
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
