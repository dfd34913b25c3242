"""The reference in docs/rules.md comes from the code. `python -m tests.rules.test_docs` renews it."""

import re

from flowlab.base import yaml_reader
from flowlab.labels import conditions
from flowlab.labels.check import check_pack
from flowlab.labels.ground_truth import HEADERS, MAX_KINDS
from flowlab.labels.keys import PACK_KEYS, RULE_KEYS
from flowlab.labels.load import load_pack
from flowlab.labels.pack import ATTEMPT_CATEGORIES
from flowlab.labels.rule_reader import MAX_CONDITION, MAX_RULES
from flowlab.labels.values import MAX_HOSTS, MAX_TEXT
from tests.rules.support import written
from tests.support import ROOT

PAGE = ROOT / "docs" / "rules.md"
LIMITS = {
    "Size of a pack file": f"{yaml_reader.MAX_BYTES >> 20} MiB",
    "Size with YAML's aliases written out": f"{yaml_reader.MAX_EXPANDED_BYTES >> 20} MiB",
    "Values with YAML's aliases written out": f"{yaml_reader.MAX_VALUES:,}",
    "Hosts with every use of a set written out": f"{MAX_HOSTS:,}",
    "Characters in one `where`": f"{MAX_CONDITION:,}",
    "Nesting of YAML": yaml_reader.MAX_DEPTH,
    "Nesting of a condition": conditions.MAX_DEPTH,
    "Rules in a pack": f"{MAX_RULES:,}",
    "Different labels in a CSV": f"{MAX_KINDS:,}",
    "Characters in a label, a family or an id": MAX_TEXT,
}


def section(title, headings, rows):
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (headings, *rows)]
    return "\n".join([f"### {title}", "", lines[0], "|---" * len(headings) + "|", *lines[1:], ""])


def current_page():
    def keyed(meanings):
        return [(f"`{key}`", meaning) for key, meaning in meanings.items()]

    categories = [(number, *row) for number, row in enumerate(keyed(ATTEMPT_CATEGORIES))]
    spellings = {
        name: ", ".join(f"`{other}`" for other in others) for name, others in HEADERS.items() if others
    }
    sections = [
        section("Keys of a pack", ("Key", "Meaning"), keyed(PACK_KEYS)),
        section("Keys of a rule", ("Key", "Meaning"), keyed(RULE_KEYS)),
        section(
            "Categories of attempt (0 to 6 are those of Liu et al.)",
            ("Number", "Name", "Meaning"),
            categories,
        ),
        section(
            "Headers of a ground-truth CSV", ("Column", "Also, in any case or punctuation"), keyed(spellings)
        ),
        section("Limits", ("What", "At most"), LIMITS.items()),
    ]
    before, rest = PAGE.read_text(encoding="utf-8").split("test_docs -->\n")
    return "\n".join([f"{before}test_docs -->\n", *sections, rest[rest.index("<!-- end generated") :]])


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page()


def test_the_pages_examples_are_sound(tmp_path):
    examples = re.findall(r"```(yaml|csv)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    problems = [check_pack(load_pack(written(tmp_path, text, f"example.{kind}"))) for kind, text in examples]
    assert problems == [[], []]


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
