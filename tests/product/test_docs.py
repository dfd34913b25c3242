"""`python -m tests.product.test_docs` writes docs/commands.md again."""

import re
import shlex

import click
import pytest

from flowlab.cli.main import app
from tests.support import ROOT

COMMANDS_PAGE = ROOT / "docs" / "commands.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "fixtures" / "README.md"])
INTRODUCTION = """\
# Commands

<!-- Generated from the code by: python -m tests.product.test_docs -->

Each command is also a Python function of the same name, as in `flowlab.build(...)`.
A SOURCE is a dataset, or [flows from another tool](sources.md).
Results go to stdout; progress, warnings and errors go to stderr.

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | A check failed |
| 2 | Bad input or usage |
| 130, 143 | Stopped by Ctrl-C or SIGTERM. Any earlier output is as it was |
"""


def contexts(command=app, name="flowlab", parent=None):
    context = click.Context(command, parent, name, terminal_width=110, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.get_command(context, child), child, context)


def commands_page():
    sections = (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts())
    return "\n".join([INTRODUCTION, *sections])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_current():
    assert COMMANDS_PAGE.read_text("utf-8") == commands_page(), "run: python -m tests.product.test_docs"


@pytest.mark.parametrize("context", list(contexts())[1:], ids=lambda context: context.command_path)
def test_each_help_has_an_example_that_parses(context):
    examples = re.findall(
        rf"(?m)^ +{context.command_path} (.*)|^ +{context.command_path}$", context.command.help
    )
    assert examples
    for example in examples:
        context.command.make_context(context.info_name, shlex.split(example))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"]({page})" not in readme] == []


if __name__ == "__main__":
    COMMANDS_PAGE.write_text(commands_page(), "utf-8")
