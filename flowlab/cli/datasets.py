"""The commands that make, convert and check datasets."""

from pathlib import Path

from flowlab.base.options import Resources, Threads
from flowlab.base.wording import counted
from flowlab.cli.console import fail_check, out_name, show
from flowlab.cli.options import (
    ANY_SOURCE,
    FORCE,
    SOURCES,
    Argument,
    Call,
    command,
    option,
    out,
    prepare_kernels,
)
from flowlab.exports.options import Credit
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.tables.options import ReadOptions

_FOR_CAPTURES = (RuleOptions, FlowOptions, Resources, ReadOptions)


@command(
    Argument("captures", "[CAPTURE]...", "pcap or pcapng, compressed or in an archive; - is stdin."),
    out("DATASET|FILE", "The folder to write. x.csv or x.parquet gives that table, and - is CSV on stdout."),
    option("--pcap-dir DIR", "A folder to search for captures, subfolders included.", multiple=True),
    *_FOR_CAPTURES,
    option("--scheduler ADDRESS", "Build on the Dask cluster with this scheduler.", type=str),
    option("--resume", "Keep what an interrupted build had finished."),
    FORCE,
)
def build(call: Call, out: Path, features: tuple[object, ...]) -> None:
    """Turn captures into a labelled flow dataset.

    \b
    Example:
      flowlab build --pcap-dir CIC-IDS-2017/PCAPs --out cicids2017
      flowlab build monday.pcap --out monday.csv
    """
    prepare_kernels(features)
    from flowlab.report.build import build_summary

    show(*build_summary(call(), out_name(out)))


@command(
    Argument("dataset", "SOURCE...", ANY_SOURCE),
    out("FILE|DIR", "What to write: x.csv, x.csv.gz, x.tsv, x.parquet, - (stdout) or a folder."),
    option(
        "--as FORMAT",
        "csv has our columns, and dataset writes a folder to publish. Other tools' columns: "
        "cicflowmeter (the corrected one), cicflowmeter-2022 (the improved CIC-IDS2017 files), "
        "cicflowmeter-4 (the original), cicids2017 (the published files), zeek (a conn.log), "
        "netflow-v3 and netflow-v2 (the University of Queensland's).",
        "format",
        type=str,
        default="csv",
    ),
    option("--anonymize KEY_FILE", "Replace addresses by Crypto-PAn with this file's key, and drop names."),
    Credit,
    *_FOR_CAPTURES,
    FORCE,
)
def export(call: Call, dataset: tuple[Path, ...], out: Path, features: tuple[object, ...]) -> None:
    """Write captures or flows as CSV or Parquet, in our columns or another tool's, or to publish.

    \b
    Example:
      flowlab export monday.pcap --as cicflowmeter --out monday.csv
      flowlab export cicids2017 --out -
    """
    from flowlab.report.build import build_summary
    from flowlab.sources.captures import holds_captures

    if any(map(holds_captures, dataset)):
        prepare_kernels(features)
    exported = call()
    built = exported.get("built")
    if built and built["flows"] == exported["flows"]:
        show(*build_summary(built, out_name(out)))
    else:
        of_captures = build_summary(built, "the captures") if built else ()
        show(*of_captures, f"Wrote {counted(exported['flows'], 'flow')} to {out_name(out)}")
    if exported["withheld"]:
        show(f"Left out, to keep addresses and names secret: {', '.join(map(repr, exported['withheld']))}")


@command(
    SOURCES,
    out("DATASET|FILE", "The folder to write; or a table, as x.csv."),
    RuleOptions,
    FlowOptions,
    Threads,
    ReadOptions,
    FORCE,
)
def combine(call: Call, out: Path) -> None:
    """Join sources of one meter into one dataset, with each flow's origin.

    Flows keep their labels. The rules and the meter's options are for sources that are captures.

    \b
    Example:
      flowlab combine cicids2017 cicddos2019 my-lab --label-map classes.csv --out corpus
    """
    from flowlab.report.build import corpus_summary

    manifest = call()
    show(f"Wrote {counted(manifest['flows'], 'flow')} to {out_name(out)}", *corpus_summary(manifest))


@command(
    Argument("dataset", "DATASET|CAPTURE", "A dataset, or captures to measure and label now."),
    option("--pcap-dir DIR", "A folder with the dataset's captures, or one of them.", multiple=True),
    out("FILE.pcapng|DIR", "The capture to write, or with --per-flow the folder."),
    option("--label NAME", "Take the flows with this label.", type=str, multiple=True),
    option("--rule ID", "Take the flows that this rule labelled.", type=str, multiple=True),
    option("--flow FLOW_ID", "Take this flow.", "--flow-id", "flow_id", type=int, multiple=True),
    option("--per-flow", "Write a pcap for each flow, in a folder for each class."),
    RuleOptions,
    FlowOptions,
    Threads,
    ReadOptions,
    FORCE,
)
def extract(call: Call, out: Path, features: tuple[object, ...]) -> None:
    """Write the packets behind flows, with labels as comments, for Wireshark.

    --label, --rule and --flow may be repeated and mixed; each adds flows. With --per-flow and none of them,
    all flows are written.

    \b
    Example:
      flowlab extract cicids2017 --pcap-dir PCAPs --label Heartbleed --out heartbleed.pcapng
    """
    prepare_kernels(features)
    extracted = call()
    show(f"Wrote {counted(extracted['packets'], 'packet')} of {counted(extracted['flows'], 'flow')} to {out}")


@command(
    Argument("dataset", "DATASET", "A folder from 'flowlab build' or 'flowlab label'."),
    option("--pcap-dir DIR", "Also check the captures, which are in this folder.", multiple=True),
)
def verify(call: Call) -> None:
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
