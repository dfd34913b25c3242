"""The manual agrees with the code and with itself."""

import re
import shlex

import pytest

from reference_pages import pages
from reference_pages.commands import contexts
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "fixtures" / "README.md"])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_the_reference_is_current(page):
    text = page.read_text("utf-8")
    assert text == pages.PAGES[page](text), "run: make docs"


@pytest.mark.parametrize("context", contexts(), ids=lambda context: context.command_path)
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
