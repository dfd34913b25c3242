"""`flowlab build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show

if TYPE_CHECKING:
    from flowlab.features.sets.user import UserFeature


@click.command()
@options.path("captures", "pcap or pcapng, compressed or not; - is stdin.", metavar="[CAPTURE...]", nargs=-1)
@options.out("DATASET", "The dataset folder to write.")
@options.pcap_dir("A folder to search for captures, subfolders included.")
@click.option("--rules", default="cicids2017", metavar="PACK", help=options.ANY_PACK)
@click.option(
    "--idle-timeout", type=float, default=30, metavar="SECONDS", help="A longer silence ends a flow."
)
@click.option(
    "--active-timeout",
    type=float,
    default=120,
    metavar="SECONDS",
    help="A flow is cut after this long; 0 never cuts.",
)
@click.option(
    "--features",
    multiple=True,
    metavar="SET,...",
    help="More columns: cic, sequence[:N], community-id, app, or your own FILE.py, which is run.",
)
@options.attempted
@click.option(
    "--tunnels/--no-tunnels",
    default=True,
    help="Meter the packets inside tunnels, or the tunnels themselves.",
)
@options.flag("--drop-duplicates", "Remove a mirror port's copies. Retransmissions stay.")
@options.flag("--merge", "Treat captures that overlap in time as taps of one link.")
@options.flag("--salvage", "Keep what precedes damage in a capture.")
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Build on the Dask cluster with this scheduler.")
@options.flag("--resume", "Keep what an interrupted build had finished.")
@options.force("an earlier dataset")
def build(out: Path, pcap_dir: tuple[Path, ...], features: tuple[str, ...], **arguments: Any) -> None:
    """Turn captures into a labelled flow dataset.

    \b
    Example:
      flowlab build --pcap-dir CIC-IDS-2017/PCAPs --out cicids2017
    """
    from flowlab.report.build import build_summary

    manifest = flowlab.build(out=out, pcap_dir=pcap_dir or None, features=_features(features), **arguments)
    show(*build_summary(manifest, out))


def _features(values: tuple[str, ...]) -> "list[str | UserFeature]":
    """Only here does a name lead to code: the user has typed it."""
    chosen: list[str | UserFeature] = []
    for value in values:
        for word in [value] if Path(value).is_file() else map(str.strip, value.split(",")):
            chosen += (
                flowlab.load_features(Path(word).expanduser()) if word.lower().endswith(".py") else [word]
            )
    return chosen
