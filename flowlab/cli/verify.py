"""`flowlab verify`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import fail_check, show


def verify(
    dataset: shared.Dataset,
    pcap_dir: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Also check the captures, which are in this folder.")
    ] = None,
) -> None:
    """Check a dataset against its manifest. Exits with 1 if it differs.

    \b
    Example:
      flowlab verify cicids2017 --pcap-dir CIC-IDS-2017/PCAPs
    """
    from flowlab.report.verify import verify_summary

    verdict = flowlab.verify(dataset, pcap_dir=pcap_dir)
    show(*verify_summary(verdict["problems"]))
    if not verdict["ok"]:
        fail_check()
