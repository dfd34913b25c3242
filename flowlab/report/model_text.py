"""What `train`, `thresholds`, `evaluate` and `predict` print."""

from collections.abc import Iterable

from flowlab.report import model_tables as tables
from flowlab.report.cost_tables import cost_sections
from flowlab.report.model_tables import Metrics, Section
from flowlab.report.terminal import table
from flowlab.report.wording import printable


def training_text(metrics: Metrics) -> str:
    test = metrics["test"]
    sections: list[Section | str] = [
        tables.split_text(metrics),
        tables.models_section(metrics),
        tables.failures_section(metrics),
        tables.ablation_section(metrics),
        tables.thresholds_section(metrics["tuning"]),
        *_scores(test),
        *cost_sections(metrics),
        *tables.training_caveats(metrics),
        f"The saved {metrics['model']} on its test rows: {tables.headline(test)}",
    ]
    return _joined(sections)


def thresholds_text(metrics: Metrics) -> str:
    tuning = metrics["tuning"]
    return _joined(
        [
            tables.thresholds_section(tuning),
            f"On the flows that tuned it: {tables.headline(tuning)}",
            f"On the model's test rows: {tables.headline(metrics['test'])}",
        ]
    )


def evaluation_text(metrics: Metrics) -> str:
    sections: list[Section | str] = [
        *_scores(metrics["test"]),
        tables.drift_section(metrics, 5),
        tables.against_section(metrics),
        *tables.evaluation_caveats(metrics),
        tables.headline(metrics["test"]),
    ]
    if metrics["against"]:
        sections.append(tables.against_verdict(metrics["against"]))
    return _joined(sections)


def prediction_text(summary: Metrics) -> str:
    rows: list[list[object]] = [list(item) for item in summary["families"].items()]
    total = f"{summary['alerts']:,} of {summary['flows']:,} flows alert."
    return _joined([Section("Alerts", ("Family", "Flows"), rows), total])


def _scores(test: Metrics) -> list[Section]:
    return [tables.tiers_section(test), tables.classes_section(test), tables.attempted_section(test)]


def _joined(parts: Iterable[Section | str]) -> str:
    """A section without rows does not apply."""
    blocks = []
    for part in parts:
        if not isinstance(part, Section):
            blocks.append(printable(part))
        elif part.rows:
            lines = printable(part.title), table(part.headings, part.rows), printable(part.note)
            blocks.append("\n".join(lines).rstrip())
    return "\n\n".join(blocks)
