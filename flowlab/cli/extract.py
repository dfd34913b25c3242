"""`flowlab extract`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show


@click.command(short_help="Write the packets behind flows, for Wireshark.")
@options.dataset
@options.pcap_dir("A folder with the dataset's captures, or one of them.", required=True)
@options.out("FILE.pcapng", "The capture to write.")
@click.option("--label", multiple=True, metavar="NAME", help="Take the flows with this label.")
@click.option("--rule", multiple=True, metavar="ID", help="Take the flows that this rule labelled.")
@click.option(
    "--flow", "--flow-id", "flow_id", type=int, multiple=True, metavar="FLOW_ID", help="Take this flow."
)
@options.jobs
@options.force("an existing file")
def extract(out: Path, **arguments: Any) -> None:
    """Write the packets behind flows, with labels as comments, for Wireshark.

    --label, --rule and --flow may be repeated and mixed; each adds flows.

    \b
    Example:
      flowlab extract cicids2017 --pcap-dir PCAPs --label Heartbleed --out heartbleed.pcapng
    """
    extracted = flowlab.extract(out=out, **arguments)
    show(f"Wrote {extracted['packets']:,} packets of {extracted['flows']:,} flows to {out}")
