"""`flowlab build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.rule_options import ClockOffset, Rules, Slack, Timezone

if TYPE_CHECKING:
    from flowlab.meter.features.sets.user import UserFeature


def build(
    captures: Annotated[
        list[Path] | None,
        Argument(metavar="CAPTURE", help="pcap or pcapng, compressed or in an archive; - is stdin."),
    ] = None,
    *,
    out: Annotated[Path, Option(metavar="DATASET", help="The dataset folder to write.")],
    pcap_dir: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A folder to search for captures, subfolders included.")
    ] = None,
    rules: Rules = "auto",
    timezone: Timezone = None,
    slack: Slack = 0,
    clock_offset: ClockOffset = "0",
    idle_timeout: Annotated[float, Option(metavar="SECONDS", help="A longer silence ends a flow.")] = 30,
    active_timeout: Annotated[
        float, Option(metavar="SECONDS", help="A flow is cut after this long; 0 never cuts.")
    ] = 120,
    features: Annotated[
        list[str] | None,
        Option(
            metavar="SET,...",
            help="More columns: cic, sequence[:N], community-id, tcp-flags, app, mac, bytes[:N], or "
            "your own FILE.py, which is run.",
        ),
    ] = None,
    attempted: shared.Attempted = "keep",
    tunnels: Annotated[
        bool, Option(help="Meter the packets inside tunnels, or the tunnels themselves.")
    ] = True,
    keep_duplicates: Annotated[
        bool,
        Option(
            "--keep-duplicates/--drop-duplicates",
            help="Count the copies that a mirror port or a second tap made, or each packet once.",
        ),
    ] = False,
    merge: Annotated[
        bool, Option("--merge", help="Join all captures that overlap in time, even with no sign of one link.")
    ] = False,
    salvage: Annotated[
        bool, Option("--salvage", help="Pass over damage in a capture, and keep the rest.")
    ] = False,
    jobs: shared.Jobs = None,
    memory: Annotated[
        str, Option(metavar="SIZE", help="Memory to stay within. The rest waits on disk, beside --out.")
    ] = "2GB",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Build on the Dask cluster with this scheduler.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Keep what an interrupted build had finished.")] = False,
    force: shared.Force = False,
) -> None:
    """Turn captures into a labelled flow dataset.

    \b
    Example:
      flowlab build --pcap-dir CIC-IDS-2017/PCAPs --out cicids2017
    """
    from flowlab.kernels.start import start_without_blas
    from flowlab.report.build import build_summary

    chosen = _features(features or [])
    if all(isinstance(each, str) for each in chosen):
        start_without_blas()
    manifest = flowlab.build(
        captures or (),
        out=out,
        pcap_dir=pcap_dir,
        rules=rules,
        timezone=timezone,
        slack=slack,
        clock_offset=clock_offset,
        features=chosen,
        attempted=attempted,
        jobs=jobs,
        memory=memory,
        scheduler=scheduler,
        resume=resume,
        force=force,
        idle_timeout=idle_timeout,
        active_timeout=active_timeout,
        tunnels=tunnels,
        keep_duplicates=keep_duplicates,
        merge=merge,
        salvage=salvage,
    )
    show(*build_summary(manifest, out))


def _features(values: list[str]) -> "list[str | UserFeature]":
    """Only here does a name lead to code: the user has typed it."""
    chosen: list[str | UserFeature] = []
    for value in values:
        for word in [value] if Path(value).is_file() else map(str.strip, value.split(",")):
            chosen += (
                flowlab.load_features(Path(word).expanduser()) if word.lower().endswith(".py") else [word]
            )
    return chosen
