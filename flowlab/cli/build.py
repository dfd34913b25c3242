"""flowlab build"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import flowlab

if TYPE_CHECKING:
    from flowlab.features.sets.user import UserFeature


def build(
    out: Annotated[Path, Option(metavar="DATASET", help="The dataset folder to write.")],
    captures: Annotated[
        list[Path] | None,
        Argument(metavar="[CAPTURE]...", help="pcap or pcapng, compressed or not; - is stdin."),
    ] = None,
    pcap_dir: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A folder to search for captures, subfolders included.")
    ] = None,
    rules: Annotated[
        str, Option(metavar="PACK", help="A pack's name, a pack file, a ground-truth CSV, or none.")
    ] = "cicids2017",
    idle_timeout: Annotated[float, Option(metavar="SECONDS", help="A longer silence ends a flow.")] = 30,
    active_timeout: Annotated[
        float, Option(metavar="SECONDS", help="A flow is cut after this long; 0 never cuts.")
    ] = 120,
    features: Annotated[
        list[str] | None,
        Option(
            metavar="SET,...",
            help="More columns: cic, sequence[:N], community-id, app, or your own FILE.py, which is run.",
        ),
    ] = None,
    attempted: Annotated[
        str, Option(metavar="keep|benign|drop", help="What becomes of attack flows that carry no attack.")
    ] = "keep",
    tunnels: Annotated[
        bool, Option(help="Meter the packets inside tunnels, or the tunnels themselves.")
    ] = True,
    drop_duplicates: Annotated[
        bool, Option("--drop-duplicates", help="Remove a mirror port's copies. Retransmissions stay.")
    ] = False,
    merge: Annotated[
        bool, Option("--merge", help="Treat captures that overlap in time as taps of one link.")
    ] = False,
    salvage: Annotated[bool, Option("--salvage", help="Keep what precedes damage in a capture.")] = False,
    jobs: Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all cores]")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Build on the Dask cluster with this scheduler.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Keep what an interrupted build had finished.")] = False,
    force: Annotated[bool, Option("--force", help="Replace an earlier dataset.")] = False,
) -> None:
    """Turn captures into a labelled flow dataset.

    \b
    Example:
      flowlab build --pcap-dir CIC-IDS-2017/PCAPs --out cicids2017
    """
    from flowlab.report.build import build_summary

    manifest = flowlab.build(
        captures or (),
        pcap_dir=pcap_dir,
        out=out,
        rules=rules,
        idle_timeout=idle_timeout,
        active_timeout=active_timeout,
        features=_features(features or []),
        attempted=attempted,
        tunnels=tunnels,
        drop_duplicates=drop_duplicates,
        merge=merge,
        salvage=salvage,
        jobs=jobs,
        scheduler=scheduler,
        resume=resume,
        force=force,
    )
    print("\n".join(build_summary(manifest, out)))


def _features(values: list[str]) -> "list[str | UserFeature]":
    """Only here does a name lead to code: the user has typed it."""
    chosen: list[str | UserFeature] = []
    for value in values:
        for word in [value] if Path(value).is_file() else map(str.strip, value.split(",")):
            chosen += (
                flowlab.load_features(Path(word).expanduser()) if word.lower().endswith(".py") else [word]
            )
    return chosen
