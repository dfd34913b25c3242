"""The commands that train, tune, test and run a detector."""

from collections import deque
from pathlib import Path

import click

from flowlab.base.options import Resources
from flowlab.base.progress import log
from flowlab.base.wording import counted
from flowlab.cli.console import fail_check, show
from flowlab.cli.options import FORCE, Argument, Call, command, option, out
from flowlab.cli.signals import stop_on_signals
from flowlab.labels.options import RuleOptions
from flowlab.learn.options import CostOptions, EvenCostOptions, TrainingLabels
from flowlab.meter.options import LiveFlowOptions
from flowlab.tables.options import ReadOptions

_MODEL = Argument("model", "MODEL", "A folder from 'flowlab train'.")
_LABELLED = Argument("sources", "SOURCE...", "Datasets, files or folders of labelled flows, or captures.")
_BENIGN_TRAFFIC = option(
    "--benign-traffic CAPTURE|DIR|SOURCE",
    "Ordinary traffic of your network, taken as benign. Repeatable.",
    multiple=True,
)
_RECIPE = option(
    "--recipe NAME|FILE",
    "default, multi-tier, cost, or a YAML file of your own.",
    type=str,
    default="default",
)
_MAX_ALERTS = option(
    "--max-alerts N", "Single alerts to write for each incident; 0 writes all.", type=int, default=10
)
_SPLITS = ("grouped", "time", "random")


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _whole_numbers(text: str) -> list[int]:
    try:
        return [int(word) for word in _words(text)]
    except ValueError:
        raise click.BadParameter(f"it is {text!r}; give whole numbers, as in 42,0.") from None


@command(
    _LABELLED,
    out("MODEL", "The model folder to write."),
    _RECIPE,
    option("--models A,B", "Train these, not the recipe's.", type=_words),
    option("--seeds 42,0", "Repeat with these seeds. The first one's model is saved.", type=_whole_numbers),
    option(f"--split {'|'.join(_SPLITS)}", "How to cut each class into parts.", type=click.Choice(_SPLITS)),
    option("--smote", "Oversample rare classes (zoo extra)."),
    _BENIGN_TRAFFIC,
    TrainingLabels,
    CostOptions,
    ReadOptions,
    FORCE,
)
def train(call: Call, out: Path) -> None:
    """Train a detector and tune its thresholds.

    \b
    Example:
      flowlab train week --out model
      flowlab train unsw-nb15.csv --recipe cost --out model
    """
    from flowlab.report.model import training_summary

    show(*training_summary(call()), f"Report: {out / 'report.html'}")


@command(
    _MODEL,
    Argument("sources", "[SOURCE]...", "Your own labelled flows or captures, to tune on from now on."),
    _BENIGN_TRAFFIC,
    option("--validation-rows", "Go back to tuning on the model's validation rows."),
    TrainingLabels,
    CostOptions,
    option("--dry-run", "Show the result, and change nothing."),
    ReadOptions,
)
def thresholds(call: Call, model: Path, dry_run: bool) -> None:
    """Tune a model's thresholds again, without training.

    With no cost option, the model keeps its costs. With no flows, it keeps those that tuned it last.

    \b
    Example:
      flowlab thresholds model --fn-cost 20
      flowlab thresholds model --benign-traffic quiet-days --max-false-alarms 0.001
    """
    from flowlab.report.model import thresholds_summary

    show(*thresholds_summary(call()), "Nothing was saved." if dry_run else f"Saved in {model}.")


@command(
    _MODEL,
    _LABELLED,
    out("DIR", "The folder for report.html and metrics.json."),
    option("--against OLD_MODEL", "Exit 1 if any class is worse than with this model."),
    option("--tolerance FALL", "A fall in a score that --against allows.", type=float, default=0),
    RuleOptions,
    ReadOptions,
    FORCE,
)
def evaluate(call: Call, out: Path) -> None:
    """Score a model on other labelled flows or captures, and measure their drift.

    \b
    Example:
      flowlab evaluate model next-week --against old-model --out evaluation
      flowlab evaluate model other-labs --rules by-folder --out evaluation
    """
    from flowlab.report.model import evaluation_summary

    metrics = call()
    show(*evaluation_summary(metrics), f"Report: {out / 'report.html'}")
    if metrics["against"] and metrics["against"]["worse"]:
        fail_check()


@command(
    _LABELLED,
    out("DIR", "The folder for the report."),
    _RECIPE,
    option("--model NAME", "Try this, not the recipe's first.", type=str),
    option("--seed N", "In place of the recipe's first.", type=int),
    TrainingLabels,
    EvenCostOptions,
    ReadOptions,
    FORCE,
)
def challenge(call: Call, out: Path) -> None:
    """Show what a score is worth, by harder tests and trivial baselines.

    \b
    Example:
      flowlab challenge week --max-false-alarms 0.01 --out challenge
      flowlab challenge week unsw-nb15.csv --label-map labels.yaml --out challenge
    """
    from flowlab.report.challenge import challenge_summary

    show(*challenge_summary(call()), f"Report: {out / 'report.html'}")


@command(
    _MODEL,
    Argument("sources", "SOURCE|CAPTURE...", "Flows or captures, or folders of them."),
    out("FILE", "Parquet or CSV, with a row for each flow; or .json, for EVE alerts."),
    option("--explain N", "Add each alert's top N SHAP features.", type=int, default=0),
    _MAX_ALERTS,
    ReadOptions,
    FORCE,
)
def predict(call: Call, out: Path) -> None:
    """Raise alerts on flows or captures, and name each one's family and class.

    \b
    Example:
      flowlab predict model today.pcap --explain 3 --out alerts.parquet
    """
    from flowlab.report.model import prediction_summary

    show(*prediction_summary(call()), f"Predictions: {out}")


@command(
    Argument("source", "[-|DIR]", "A capture on stdin, or a folder that captures rotate into."),
    option("--interface NAME", "Capture here, with tcpdump or dumpcap.", type=str),
    option("--filter EXPRESSION", "A capture filter for --interface.", type=str),
    option("--model MODEL", "Write this model's alerts, and not every flow."),
    option("--out FILE", "Append the events to this file; - is stdout.", type=str, default="-"),
    option("--keep DATASET", "Also keep the flows as a dataset."),
    LiveFlowOptions,
    option("--explain N", "Top features to name in each alert.", type=int, default=3),
    _MAX_ALERTS,
    option("--status-every SECONDS", "Between status events.", type=float, default=10),
    option("--state FILE", "Where to note how far it has come.  [default: beside --out]"),
    Resources,
)
def watch(call: Call, out: str, model: Path | None) -> None:
    """Turn live traffic into flows or alerts, as Suricata's EVE JSON lines.

    Flows are cut as for the model, if there is one. Ctrl-C and SIGTERM write out the open flows,
    and exit with 0.

    \b
    Example:
      flowlab watch --interface eth0 --model model --out eve.json
    """
    with stop_on_signals() as stop:
        last = deque(call(out=out, stop=stop, only_status=True), maxlen=1)
    if out != "-" and last:
        status = last[0]["status"]
        alerts = f" and {counted(status['alerts'], 'alert')}" if model else ""
        packets, flows = counted(status["packets"], "packet"), counted(status["flows"], "flow")
        log.info(f"Stopped after {packets}, {flows}{alerts}.")
