"""flowlab extract"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab


def extract(
    dataset: Annotated[Path, Argument(metavar="DATASET")],
    pcap_dir: Annotated[
        list[Path], Option(metavar="DIR", help="A folder with the dataset's captures, or one of them.")
    ],
    out: Annotated[Path, Option(metavar="FILE.pcapng", help="The capture to write.")],
    label: Annotated[list[str] | None, Option(metavar="NAME", help="Take the flows with this label.")] = None,
    rule: Annotated[
        list[str] | None, Option(metavar="ID", help="Take the flows that this rule labelled.")
    ] = None,
    flow: Annotated[
        list[int] | None, Option("--flow", "--flow-id", metavar="FLOW_ID", help="Take this flow.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all cores]")] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write the packets behind flows, with labels as comments, for Wireshark.

    --label, --rule and --flow may be repeated and mixed; each adds flows.

    \b
    Example:
      flowlab extract cicids2017 --pcap-dir PCAPs --label Heartbleed --out heartbleed.pcapng
    """
    extracted = flowlab.extract(
        dataset,
        pcap_dir=pcap_dir,
        out=out,
        label=label or (),
        rule=rule or (),
        flow_id=flow or (),
        jobs=jobs,
        force=force,
    )
    print(f"Wrote {extracted['packets']:,} packets of {extracted['flows']:,} flows to {out}")
