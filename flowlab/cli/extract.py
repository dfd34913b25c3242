"""`flowlab extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show


def extract(
    dataset: shared.Dataset,
    pcap_dir: Annotated[
        list[Path], Option(metavar="DIR", help="A folder with the dataset's captures, or one of them.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE.pcapng|DIR", help="The capture to write, or with --per-flow the folder.")
    ],
    label: Annotated[list[str] | None, Option(metavar="NAME", help="Take the flows with this label.")] = None,
    rule: Annotated[
        list[str] | None, Option(metavar="ID", help="Take the flows that this rule labelled.")
    ] = None,
    flow_id: Annotated[
        list[int] | None, Option("--flow", "--flow-id", metavar="FLOW_ID", help="Take this flow.")
    ] = None,
    per_flow: Annotated[
        bool, Option("--per-flow", help="Write a pcap for each flow, in a folder for each class.")
    ] = False,
    jobs: shared.Jobs = None,
    force: shared.Force = False,
) -> None:
    """Write the packets behind flows, with labels as comments, for Wireshark.

    --label, --rule and --flow may be repeated and mixed; each adds flows. With --per-flow and none of them,
    all flows are written.

    \b
    Example:
      flowlab extract cicids2017 --pcap-dir PCAPs --label Heartbleed --out heartbleed.pcapng
    """
    from flowlab.kernels.start import start_without_blas

    start_without_blas()
    extracted = flowlab.extract(
        dataset,
        pcap_dir=pcap_dir,
        out=out,
        label=label or (),
        rule=rule or (),
        flow_id=flow_id or (),
        per_flow=per_flow,
        jobs=jobs,
        force=force,
    )
    show(f"Wrote {extracted['packets']:,} packets of {extracted['flows']:,} flows to {out}")
