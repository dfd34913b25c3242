"""What became of a source's columns, labels and flows, as tables and sentences."""

from flowlab.learn.data.census import Census
from flowlab.learn.own.comparison import ScoreMetrics
from flowlab.learn.scoring.results import Metrics, RecipeEntry
from flowlab.report.sections import Section
from flowlab.schema.classes import BENIGN


def data_warnings(metrics: Metrics | ScoreMetrics) -> list[str]:
    """To be shown before any score."""
    return metrics["data"].get("unfair", [])


def data_sections(metrics: Metrics | ScoreMetrics) -> list[Section]:
    data = metrics["data"]
    sampled = data.get("sampled", {})
    rows = [
        [name, *each.values(), *[sampled.get(name, each["train"])] * bool(sampled)]
        for name, each in data["classes"].items()
    ]
    headings = ("Class", "Family", "Training", "Validation", "Test", *["Fitted on"] * bool(sampled))
    note = _parts_text(data, metrics["recipe"])
    return [Section("Split", headings, rows, note), labels_section(data), columns_section(data)]


def labels_section(data: Census, title: str = "Merged and renamed labels") -> Section:
    rows = [
        [label, name, flows] for name, own in data.get("labels", {}).items() for label, flows in own.items()
    ]
    return Section(title, ("Label in the source", "Class", "Flows"), rows)


def columns_section(data: Census, title: str = "Columns") -> Section:
    """Those that are no input come first."""
    rows = [[name, each["role"], each["reason"]] for name, each in data.get("columns", {}).items()]
    rows = rows or [[name, "left out", reason] for name, reason in data["screened_columns"].items()]
    note = "Only inputs are learnt from. A recipe's 'keep' and 'leave_out' overrule a role."
    return Section(title, ("Column", "Role", "Reason"), sorted(rows, key=lambda row: row[1] == "input"), note)


def split_text(metrics: Metrics | ScoreMetrics) -> str:
    data = metrics["data"]
    lines = [_parts_text(data, metrics["recipe"])]
    changes = [
        f"{' and '.join(map(repr, labels))} as {name}"
        for name, labels in data.get("labels", {}).items()
        if name != BENIGN  # the line on the source's meter and label has said it
    ]
    if changes:
        lines.append(f"Merged or renamed: {'; '.join(changes)}.")
    return " ".join(lines)


def _parts_text(data: Census, recipe: RecipeEntry) -> str:
    parts = ", ".join(f"{count:,} {part}" for part, count in data["parts"].items())
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in data["left_out"].items() if count)
    text = f"Split {recipe['split']}, seed {recipe['seeds'][0]}: {parts}."
    if left_out:
        text += f" Left out: {left_out}."
    if recipe["split"] == "random":
        text += " A random split lets repeated flows flatter the scores."
    if sampled := data.get("sampled"):
        samples = ", ".join(
            f"{count:,} of {data['classes'][name]['train']:,} {name}" for name, count in sampled.items()
        )
        text += (
            f" Fitted on weighted samples of the large classes ({samples}), and on all of any other."
            " Every validation and test flow is scored."
        )
    return text
