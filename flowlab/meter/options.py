"""What a user says about how packets become flows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from flowlab.base.options import Flag, Options, Without
from flowlab.schema.settings import FlowSettings

if TYPE_CHECKING:
    from flowlab.meter.features.choice import FeatureChoice

_USUAL = FlowSettings()


@dataclass(frozen=True)
class FlowOptions(Options):
    """None leaves the usual value, which for a model or another meter's layout is theirs."""

    idle_timeout: Annotated[
        float | None, Flag("SECONDS", f"A longer silence ends a flow.  [default: {_USUAL.idle_timeout:g}]")
    ] = None
    active_timeout: Annotated[
        float | None,
        Flag(
            "SECONDS", f"A flow is cut after this long; 0 never cuts.  [default: {_USUAL.active_timeout:g}]"
        ),
    ] = None
    features: Annotated[
        "FeatureChoice",
        Flag(
            "SET,...",
            "More columns: cic, ip, zeek, netflow, app, sequence[:N], bytes[:N], community-id, tcp-flags, "
            "mac, vlan, context, or your own FILE.py, which is run.",
            repeats=True,
        ),
    ] = ()
    tunnels: Annotated[
        bool | None,
        Flag(
            None, "Meter the packets inside tunnels, as by default, or the tunnels.", opposite="--no-tunnels"
        ),
    ] = None
    keep_duplicates: Annotated[
        bool | None,
        Flag(
            None,
            "Count the copies that a mirror port or a second tap made or, as by default, each packet once.",
            opposite="--drop-duplicates",
        ),
    ] = None
    merge: Annotated[
        bool, Flag(None, "Join all captures that overlap in time, even with no sign of one link.")
    ] = False
    salvage: Annotated[bool, Flag(None, "Pass over damage in a capture, and keep the rest.")] = False

    def settings(self, usual: FlowSettings = _USUAL) -> FlowSettings:
        """The feature sets stay those of `usual`, since a pack has a say in them too."""
        given: dict[str, Any] = {
            "idle_timeout": self.idle_timeout,
            "active_timeout": self.active_timeout,
            "tunnels": self.tunnels,
            "drop_duplicates": None if self.keep_duplicates is None else not self.keep_duplicates,
            "merge": self.merge or None,
            "salvage": self.salvage or None,
        }
        return replace(usual, **{name: value for name, value in given.items() if value is not None})


LiveFlowOptions = Annotated[FlowOptions, Without("merge", "salvage")]
