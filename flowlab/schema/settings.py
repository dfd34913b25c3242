"""Everything that decides which flows a capture gives."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from flowlab.base.errors import FlowlabError
from flowlab.base.times import SECOND as SECOND

LONGEST_TIMEOUT = 1e9  # seconds; keeps sums of times inside 64-bit nanoseconds

END_OF_TIME = 2**63 - 1

# Packets from a pipe may be this far out of order, and consecutive slices may overlap by as much.
REORDER_WINDOW = 5 * SECOND
# A live TCP connection is remembered through a silence this long.
CONNECTION_MEMORY = 15 * 60 * SECOND

# Counts the changes to which packets a flow has.
DEFINITIONS = 3


@dataclass(frozen=True)
class FlowSettings:
    """Timeouts are in seconds. An active timeout of 0 leaves long flows uncut."""

    idle_timeout: float = 30.0
    active_timeout: float = 120.0
    features: tuple[str, ...] = ()
    tunnels: bool = True
    drop_duplicates: bool = True
    merge: bool = False
    salvage: bool = False
    definitions: int = DEFINITIONS

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> Self:
        """The settings that give a dataset's rows again, from its manifest's `settings`."""
        known = {field.name: settings[field.name] for field in fields(cls) if field.name in settings}
        known["features"] = tuple(known.get("features", ()))
        return cls(**known)

    def __post_init__(self) -> None:
        if not 0 < self.idle_timeout <= LONGEST_TIMEOUT:
            raise FlowlabError(f"--idle-timeout is {self.idle_timeout}; give seconds above 0, up to 1e9.")
        if not 0 <= self.active_timeout <= LONGEST_TIMEOUT:
            raise FlowlabError(
                f"--active-timeout is {self.active_timeout}; give seconds up to 1e9, or 0 to switch it off."
            )
        if self.definitions > DEFINITIONS:
            raise FlowlabError("These flows were built by a newer flowlab. Upgrade to find their packets.")
        for name in ("idle_timeout", "active_timeout"):  # 30 and 30.0 must give the same manifest
            object.__setattr__(self, name, float(getattr(self, name)))

    @property
    def idle_ns(self) -> int:
        return round(self.idle_timeout * SECOND)

    @property
    def active_ns(self) -> int:
        return round((self.active_timeout or LONGEST_TIMEOUT) * SECOND)
