"""What became of a source's columns, labels and flows, as tables and sentences."""

from flowlab.base.report import Table
from flowlab.learn.scoring.results import Census, RecipeEntry
from flowlab.schema.classes import BENIGN


def data_tables(data: Census, recipe: RecipeEntry) -> list[Table]:
    sampled = data["sampled"]
    headings = ["Class", "Family", "Training", "Validation", "Test"]
    rows = [[name, *each.values()] for name, each in data["classes"].items()]
    if sampled:
        headings.append("Fitted on")
        for row, (name, each) in zip(rows, data["classes"].items(), strict=True):
            row.append(sampled.get(name, each["train"]))
    return [
        Table("Split", headings, rows, _parts_text(data, recipe)),
        labels_table(data),
        columns_table(data),
    ]


def labels_table(data: Census, title: str = "Merged and renamed labels") -> Table:
    rows = [[label, name, flows] for name, own in data["labels"].items() for label, flows in own.items()]
    return Table(title, ("Label in the source", "Class", "Flows"), rows)


def columns_table(data: Census, title: str = "Columns") -> Table:
    """Those that are no input come first."""
    rows = [[name, each["role"], each["reason"]] for name, each in data["columns"].items()]
    rows = rows or [[name, "left out", reason] for name, reason in data["screened_columns"].items()]
    note = "Only inputs are learnt from. A recipe's 'keep' and 'leave_out' overrule a role."
    return Table(title, ("Column", "Role", "Reason"), sorted(rows, key=lambda row: row[1] == "input"), note)


def renamed_labels(data: Census) -> str | None:
    changes = [
        f"{' and '.join(map(repr, labels))} as {name}"
        for name, labels in data["labels"].items()
        if name != BENIGN  # the line on the source's meter and label has said it
    ]
    return f"Merged or renamed: {'; '.join(changes)}." if changes else None


def _parts_text(data: Census, recipe: RecipeEntry) -> str:
    parts = ", ".join(f"{count:,} {part}" for part, count in data["parts"].items())
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in data["left_out"].items() if count)
    text = f"Split {recipe['split']}, seed {recipe['seeds'][0]}: {parts}."
    if left_out:
        text += f" Left out: {left_out}."
    if recipe["split"] == "random":
        text += " A random split lets repeated flows flatter the scores."
    if sampled := data["sampled"]:
        samples = ", ".join(
            f"{count:,} of {data['classes'][name]['train']:,} {name}" for name, count in sampled.items()
        )
        text += (
            f" Fitted on weighted samples of the large classes ({samples}), and on all of any other."
            " Every validation and test flow is scored."
        )
    return text
