"""The commands that make, convert and check datasets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowlab.base.options import Resources, Threads
from flowlab.base.wording import counted
from flowlab.cli.console import fail_check, out_name, show
from flowlab.cli.options import Call, Dataset, Force, Sources, prepare_kernels
from flowlab.exports.options import Credit
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.tables.options import ReadOptions


def build(
    call: Call,
    *,
    captures: Annotated[
        list[Path] | None,
        Argument(metavar="CAPTURE", help="pcap or pcapng, compressed or in an archive; - is stdin."),
    ] = None,
    out: Annotated[
        Path,
        Option(
            metavar="DATASET|FILE",
            help="The dataset folder to write. A name such as x.csv or x.parquet "
            "gives that table, and - is CSV on stdout.",
        ),
    ],
    pcap_dir: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A folder to search for captures, subfolders included.")
    ] = None,
    labelling: RuleOptions,
    metering: FlowOptions,
    resources: Resources,
    options: ReadOptions,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Build on the Dask cluster with this scheduler.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Keep what an interrupted build had finished.")] = False,
    force: Force = False,
) -> None:
    """Turn captures into a labelled flow dataset.

    \b
    Example:
      flowlab build --pcap-dir CIC-IDS-2017/PCAPs --out cicids2017
      flowlab build monday.pcap --out monday.csv
    """
    from flowlab.report.build import build_summary

    prepare_kernels(metering)
    show(*build_summary(call(), out_name(out)))


def label(
    call: Call,
    *,
    sources: Sources,
    out: Annotated[
        Path, Option(metavar="DATASET", help="The folder to write. With --force, it may be the source.")
    ],
    labelling: RuleOptions,
    resources: Threads,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Label flows again, without reading packets.

    \b
    Example:
      flowlab label my-dataset --rules cicids2017-liu --out liu-dataset
    """
    from flowlab.report.labels import coverage_notice, label_summary

    prepare_kernels()
    manifest = call()
    show(coverage_notice(manifest), f"Wrote {manifest['flows']:,} flows to {out}", *label_summary(manifest))


def combine(
    call: Call,
    *,
    sources: Sources,
    out: Annotated[Path, Option(metavar="DATASET", help="The folder to write.")],
    labelling: RuleOptions,
    metering: FlowOptions,
    resources: Threads,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Join sources of one meter into one dataset, with each flow's origin.

    Flows keep their labels. The rules and the meter's options are for sources that are captures.

    \b
    Example:
      flowlab combine cicids2017 cicddos2019 my-lab --label-map classes.csv --out corpus
    """
    from flowlab.report.corpus import corpus_summary

    manifest = call()
    show(f"Wrote {manifest['flows']:,} flows to {out}", *corpus_summary(manifest))


def export(
    call: Call,
    *,
    dataset: Sources,
    out: Annotated[
        Path,
        Option(
            metavar="FILE|DIR",
            help="What to write: x.csv, x.csv.gz, x.tsv, x.parquet, - (stdout) or a folder.",
        ),
    ],
    format: Annotated[
        str,
        Option(
            "--as",
            metavar="FORMAT",
            help="csv has our columns, and dataset writes a folder to publish. Other tools' columns: "
            "cicflowmeter (the corrected one), cicflowmeter-2022 (the improved CIC-IDS2017 files), "
            "cicflowmeter-4 (the original), cicids2017 (the published files), zeek (a conn.log), "
            "netflow-v3 and netflow-v2 (the University of Queensland's).",
        ),
    ] = "csv",
    anonymize: Annotated[
        str | None,
        Option(
            metavar="KEY_FILE", help="Replace addresses by Crypto-PAn with this file's key, and drop names."
        ),
    ] = None,
    credit: Credit,
    labelling: RuleOptions,
    metering: FlowOptions,
    resources: Resources,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Write captures or flows as CSV or Parquet, in our columns or another tool's, or to publish.

    \b
    Example:
      flowlab export monday.pcap --as cicflowmeter --out monday.csv
      flowlab export cicids2017 --out -
    """
    from flowlab.sources.captures import holds_captures

    if any(map(holds_captures, dataset)):
        prepare_kernels(metering)
    exported = call()
    if "built" in exported:
        from flowlab.report.build import build_summary

        show(*build_summary(exported["built"], out_name(out)))
    else:
        show(f"Wrote {counted(exported['flows'], 'flow')} to {out_name(out)}")
    if exported["withheld"]:
        show(f"Left out, to keep addresses and names secret: {', '.join(map(repr, exported['withheld']))}")


def extract(
    call: Call,
    *,
    dataset: Dataset,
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
    resources: Threads,
    force: Force = False,
) -> None:
    """Write the packets behind flows, with labels as comments, for Wireshark.

    --label, --rule and --flow may be repeated and mixed; each adds flows. With --per-flow and none of them,
    all flows are written.

    \b
    Example:
      flowlab extract cicids2017 --pcap-dir PCAPs --label Heartbleed --out heartbleed.pcapng
    """
    prepare_kernels()
    extracted = call()
    show(f"Wrote {extracted['packets']:,} packets of {extracted['flows']:,} flows to {out}")


def verify(
    call: Call,
    *,
    dataset: Dataset,
    pcap_dir: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Also check the captures, which are in this folder.")
    ] = None,
) -> None:
    """Check a dataset against its manifest. Exits with 1 if it differs.

    \b
    Example:
      flowlab verify cicids2017 --pcap-dir CIC-IDS-2017/PCAPs
    """
    from flowlab.report.build import verify_summary

    verdict = call()
    show(*verify_summary(verdict["problems"]))
    if not verdict["ok"]:
        fail_check()
