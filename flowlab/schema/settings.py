"""Everything that decides which flows a capture gives."""

from dataclasses import dataclass

from flowlab.base.errors import FlowlabError

SECOND = 1_000_000_000
LONGEST_TIMEOUT = 1e9  # seconds; keeps sums of times inside 64-bit nanoseconds

# Packets, and consecutive files, may be this far out of order and still give the sorted capture's rows.
REORDER_WINDOW = 5 * SECOND
# A live TCP connection is remembered through a silence this long.
CONNECTION_MEMORY = 15 * 60 * SECOND


@dataclass(frozen=True)
class FlowSettings:
    """Timeouts are in seconds. An active timeout of 0 leaves long flows uncut."""

    idle_timeout: float = 30.0
    active_timeout: float = 120.0
    features: tuple[str, ...] = ()
    tunnels: bool = True
    drop_duplicates: bool = False
    merge: bool = False
    salvage: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.idle_timeout <= LONGEST_TIMEOUT:
            raise FlowlabError(f"--idle-timeout is {self.idle_timeout}; give seconds above 0, up to 1e9.")
        if not 0 <= self.active_timeout <= LONGEST_TIMEOUT:
            raise FlowlabError(
                f"--active-timeout is {self.active_timeout}; give seconds up to 1e9, or 0 to switch it off."
            )
        for name in ("idle_timeout", "active_timeout"):  # 30 and 30.0 must give the same manifest
            object.__setattr__(self, name, float(getattr(self, name)))

    @property
    def idle_ns(self) -> int:
        return round(self.idle_timeout * SECOND)

    @property
    def active_ns(self) -> int:
        return round((self.active_timeout or LONGEST_TIMEOUT) * SECOND)
