"""The keys, headers and limits in docs/rules.md."""

from flowlab.base import yaml_reader
from flowlab.labels.language import conditions
from flowlab.labels.language.keys import PACK_KEYS, RULE_KEYS
from flowlab.labels.language.pack import ATTEMPT_CATEGORIES
from flowlab.labels.language.rule_reader import MAX_CONDITION, MAX_RULES
from flowlab.labels.language.values import MAX_HOSTS, MAX_TEXT
from flowlab.truth.rows import MAX_KINDS

LIMITS = {
    "Size of a pack file": f"{yaml_reader.MAX_BYTES >> 20} MiB",
    "Size with YAML's aliases written out": f"{yaml_reader.MAX_EXPANDED_BYTES >> 20} MiB",
    "Values with YAML's aliases written out": f"{yaml_reader.MAX_VALUES:,}",
    "Hosts with every use of a set written out": f"{MAX_HOSTS:,}",
    "Characters in one `where`": f"{MAX_CONDITION:,}",
    "Nesting of YAML": yaml_reader.MAX_DEPTH,
    "Nesting of a condition": conditions.MAX_DEPTH,
    "Rules in a pack, or rows in an attack log": f"{MAX_RULES:,}",
    "Different labels in a table": f"{MAX_KINDS:,}",
    "Characters in a label, a family or an id": MAX_TEXT,
}


def section(title, headings, rows):
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (headings, *rows)]
    return "\n".join([f"### {title}", "", lines[0], "|---" * len(headings) + "|", *lines[1:], ""])


def current(page):
    def keyed(meanings):
        return [(f"`{key}`", meaning) for key, meaning in meanings.items()]

    categories = [(number, *row) for number, row in enumerate(keyed(ATTEMPT_CATEGORIES))]
    sections = [
        section("Keys of a pack", ("Key", "Meaning"), keyed(PACK_KEYS)),
        section("Keys of a rule", ("Key", "Meaning"), keyed(RULE_KEYS)),
        section(
            "Categories of attempt (0 to 6 are those of Liu et al.)",
            ("Number", "Name", "Meaning"),
            categories,
        ),
        section("Limits", ("What", "At most"), LIMITS.items()),
    ]
    before, rest = page.split("make docs -->\n")
    return "\n".join([f"{before}make docs -->\n", *sections, rest[rest.index("<!-- end generated") :]])
