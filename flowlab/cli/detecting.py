"""The commands that raise alerts."""

from collections import deque
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowlab.base.options import Resources
from flowlab.base.progress import log
from flowlab.cli.console import show
from flowlab.cli.options import Call, Force
from flowlab.cli.signals import stop_on_signals
from flowlab.cli.training import Model
from flowlab.meter.options import LiveFlowOptions
from flowlab.tables.options import ReadOptions

MaxAlerts = Annotated[
    int, Option(metavar="N", help="Single alerts to write for each incident; 0 writes all.")
]


def predict(
    call: Call,
    *,
    model: Model,
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE|CAPTURE", help="Flows or captures, or folders of them.")
    ],
    out: Annotated[
        Path,
        Option(metavar="FILE", help="Parquet or CSV, with a row for each flow; or .json, for EVE alerts."),
    ],
    explain: Annotated[int, Option(metavar="N", help="Add each alert's top N SHAP features.")] = 0,
    max_alerts: MaxAlerts = 10,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Raise alerts on flows or captures, and name each one's family and class.

    \b
    Example:
      flowlab predict model today.pcap --explain 3 --out alerts.parquet
    """
    from flowlab.report.model import prediction_summary

    show(*prediction_summary(call()), f"Predictions: {out}")


def watch(
    call: Call,
    *,
    source: Annotated[
        Path | None,
        Argument(metavar="-|DIR", help="A capture on stdin, or a folder that captures rotate into."),
    ] = None,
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
    metering: LiveFlowOptions,
    explain: Annotated[int, Option(metavar="N", help="Top features to name in each alert.")] = 3,
    max_alerts: MaxAlerts = 10,
    status_every: Annotated[float, Option(metavar="SECONDS", help="Between status events.")] = 10,
    state: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where to note how far it has come.  [default: beside --out]"),
    ] = None,
    resources: Resources,
) -> None:
    """Turn live traffic into flows or alerts, as Suricata's EVE JSON lines.

    Flows are cut as for the model, if there is one. Ctrl-C and SIGTERM write out the open flows,
    and exit with 0.

    \b
    Example:
      flowlab watch --interface eth0 --model model --out eve.json
    """
    with stop_on_signals() as stop:
        last = deque(call(stop=stop, only_status=True), maxlen=1)
    if out != "-" and last:
        status = last[0]["status"]
        alerts = f" and {status['alerts']:,} alerts" if model else ""
        log.info(f"Stopped after {status['packets']:,} packets, {status['flows']:,} flows{alerts}.")
