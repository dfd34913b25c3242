"""What `train`, `thresholds`, `evaluate` and `predict` print, and show in a notebook."""

from collections.abc import Iterator

from flowlab.learn.scoring.results import Assessment, Evaluation, Metrics, PredictionCounts
from flowlab.report import model_tables as tables
from flowlab.report import model_verdict as verdicts
from flowlab.report.cost_tables import cost_sections
from flowlab.report.data_tables import data_warnings, split_text
from flowlab.report.notebook import Table
from flowlab.report.sections import Section, as_notebook_tables, as_text


def training_text(metrics: Metrics) -> str:
    return as_text(_training(metrics))


def training_tables(metrics: Metrics) -> Iterator[Table]:
    return as_notebook_tables(_training(metrics))


def thresholds_text(metrics: Metrics) -> str:
    return as_text(_thresholds(metrics))


def thresholds_tables(metrics: Metrics) -> Iterator[Table]:
    return as_notebook_tables(_thresholds(metrics))


def evaluation_text(metrics: Evaluation) -> str:
    return as_text(_evaluation(metrics))


def evaluation_tables(metrics: Evaluation) -> Iterator[Table]:
    return as_notebook_tables(_evaluation(metrics))


def prediction_text(counts: PredictionCounts) -> str:
    total = f"{counts['alerts']:,} of {counts['flows']:,} flows alert."
    return as_text([Section("Alerts", ("Family", "Flows"), list(counts["families"].items())), total])


def score_sections(test: Assessment) -> list[Section]:
    return [
        tables.detection_section(test),
        tables.unseen_section(test),
        tables.tiers_section(test),
        tables.classes_section(test),
        tables.attempted_section(test),
    ]


def _training(metrics: Metrics) -> list[Section | str]:
    test = metrics["test"]
    return [
        *data_warnings(metrics),
        split_text(metrics),
        *score_sections(test),
        tables.thresholds_section(metrics["tuning"]),
        tables.models_section(metrics),
        tables.failures_section(metrics),
        tables.ablation_section(metrics),
        *cost_sections(metrics),
        *verdicts.caveats(test),
        *verdicts.training_notes(test),
        f"The saved {metrics['model']} was tested on {_outcome(test)}",
    ]


def _thresholds(metrics: Metrics) -> list[Section | str]:
    tuning = metrics["tuning"]
    return [
        tables.thresholds_section(tuning),
        f"It was tuned on {verdicts.headline(tuning)}",
        f"The model's test part has {_outcome(metrics['test'])}",
        *verdicts.tuning_notes(tuning),
    ]


def _evaluation(metrics: Evaluation) -> list[Section | str]:
    test, against = metrics["test"], metrics["against"]
    return [
        *score_sections(test),
        tables.drift_section(metrics, 5),
        tables.against_section(against),
        *verdicts.evaluation_notes(metrics),
        *verdicts.caveats(test),
        _outcome(test),
        *([verdicts.against_verdict(against)] if against else ()),
    ]


def _outcome(test: Assessment) -> str:
    return f"{verdicts.headline(test)} {verdicts.rates(test['detection'])}"
