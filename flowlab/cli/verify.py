"""`flowlab verify`."""

from pathlib import Path

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import fail_check, show


@click.command()
@options.dataset
@options.pcap_dir("Also check the captures, which are in this folder.")
def verify(dataset: Path, pcap_dir: tuple[Path, ...]) -> None:
    """Check a dataset against its manifest. Exits with 1 if it differs.

    \b
    Example:
      flowlab verify cicids2017 --pcap-dir CIC-IDS-2017/PCAPs
    """
    from flowlab.report.verify import verify_summary

    verdict = flowlab.verify(dataset, pcap_dir=pcap_dir or None)
    show(*verify_summary(verdict["problems"]))
    if not verdict["ok"]:
        fail_check()
