"""`flowlab watch`."""

from collections import deque
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.base.progress import log
from flowlab.cli import options as shared
from flowlab.cli.signals import stop_on_signals


def watch(
    source: Annotated[
        Path | None,
        Argument(metavar="-|DIR", help="A capture on stdin, or a folder that captures rotate into."),
    ] = None,
    *,
    interface: Annotated[
        str | None, Option(metavar="NAME", help="Capture here, with tcpdump or dumpcap.")
    ] = None,
    filter: Annotated[
        str | None, Option(metavar="EXPRESSION", help="A capture filter for --interface.")
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Write this model's alerts, and not every flow.")
    ] = None,
    out: Annotated[str, Option(metavar="FILE", help="Append the events to this file; - is stdout.")] = "-",
    keep: Annotated[Path | None, Option(metavar="DATASET", help="Also keep the flows as a dataset.")] = None,
    idle_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="As for build.  [default: the model's, or 30]")
    ] = None,
    active_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="As for build.  [default: the model's, or 120]")
    ] = None,
    features: Annotated[
        list[str] | None, Option(metavar="SET,...", help="More columns, as for build.")
    ] = None,
    keep_duplicates: Annotated[bool, Option("--keep-duplicates", help="As for build.")] = False,
    explain: Annotated[int, Option(metavar="N", help="Top features to name in each alert.")] = 3,
    max_alerts: shared.MaxAlerts = 10,
    status_every: Annotated[float, Option(metavar="SECONDS", help="Between status events.")] = 10,
    state: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where to note how far it has come.  [default: beside --out]"),
    ] = None,
    memory: Annotated[str, Option(metavar="SIZE", help="Open flows beyond this wait on disk.")] = "2GB",
    jobs: shared.Jobs = None,
) -> None:
    """Turn live traffic into flows or alerts, as Suricata's EVE JSON lines.

    Ctrl-C and SIGTERM write out the open flows, and exit with 0.

    \b
    Example:
      flowlab watch --interface eth0 --model model --out eve.json
    """
    with stop_on_signals() as stop:
        events = flowlab.watch(
            source,
            interface=interface,
            filter=filter,
            model=model,
            out=out,
            keep=keep,
            idle_timeout=idle_timeout,
            active_timeout=active_timeout,
            features=features or (),
            keep_duplicates=keep_duplicates or None,
            explain=explain,
            max_alerts=max_alerts,
            status_every=status_every,
            state=state,
            memory=memory,
            jobs=jobs,
            stop=stop,
        )
        last = deque(events, maxlen=1)  # they are written already
    if out != "-" and last and (status := last[0].get("status")):
        alerts = f" and {status['alerts']:,} alerts" if model else ""
        log.info(f"Stopped after {status['packets']:,} packets, {status['flows']:,} flows{alerts}.")
