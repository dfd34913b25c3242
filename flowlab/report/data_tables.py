"""What became of a source's columns, labels and flows, as tables and sentences."""

from flowlab.learn.scoring.results import Metrics
from flowlab.report.sections import Section


def data_warnings(metrics: Metrics) -> list[str]:
    """To be shown before any score."""
    return metrics["data"].get("unfair", [])


def data_sections(metrics: Metrics) -> list[Section]:
    data = metrics["data"]
    rows = [[name, *each.values()] for name, each in data["classes"].items()]
    return [
        Section("Split", ("Class", "Family", "Training", "Validation", "Test"), rows, split_text(metrics)),
        Section("Columns that are left out", ("Column", "Reason"), list(data["screened_columns"].items())),
    ]


def split_text(metrics: Metrics) -> str:
    data, recipe = metrics["data"], metrics["recipe"]
    parts = ", ".join(f"{count:,} {part}" for part, count in data["parts"].items())
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in data["left_out"].items() if count)
    text = f"Split {recipe['split']}, seed {recipe['seeds'][0]}: {parts}."
    if left_out:
        text += f" Left out: {left_out}."
    if recipe["split"] == "random":
        text += " A random split lets repeated flows flatter the scores."
    return text
