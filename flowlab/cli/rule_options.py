"""The options of every command that labels flows."""

from typing import Annotated

from typer import Option

Rules = Annotated[
    str,
    Option(
        metavar="RULES",
        help="auto (a dataset's own pack, or the shipped one that fits), a shipped pack, a pack file, an "
        "attack log, another tool's flows or alerts, labels of packets, by-folder, by-file or none.",
    ),
]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="Zone of times that carry none: UTC, -03:00 or America/Halifax.")
]
Slack = Annotated[float, Option(metavar="SECONDS", help="Widen the windows of the rules at both ends.")]
ClockOffset = Annotated[
    str,
    Option(
        metavar="SECONDS|auto",
        help="Add this to the times of the rules. auto measures it from the connections that both sides saw.",
    ),
]
