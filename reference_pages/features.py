"""The tables of columns in docs/features.md."""

import re
from itertools import groupby

import flowlab

YES = {True: "yes", False: "no"}


def table(features):
    rows = (
        f"| `{each.name}` | `{each.type}` | {each.unit} | {YES[each.is_model_input]} | {each.meaning} |"
        for each in features
    )
    return "\n".join(["| Column | Type | Unit | Model input | Meaning |", "|---|---|---|---|---|", *rows])


def current(page):
    groups = groupby(flowlab.FEATURES, lambda feature: feature.group)
    blocks = {"default": "\n\n".join(f"### {name.title()}\n\n{table(group)}" for name, group in groups)}
    blocks |= {name: table(features) for name, features in flowlab.FEATURE_SETS.items()}
    for name, block in blocks.items():
        page, found = re.subn(
            f"(?s)(<!-- generated: {name} -->\n).*?(<!-- end -->)", f"\\1{block}\n\\2", page
        )
        assert found == 1, name
    return page
