"""Pages, charts and terminal tables keep data as text, and give the same bytes each time."""

from html.parser import HTMLParser

import jinja2
import matplotlib
import numpy as np
import pytest

from flowlab.report import page, terminal
from flowlab.report.charts import chart
from flowlab.report.wording import shown

AWKWARD = ["<script>alert(1)</script>", '"><b>', "$5 or $\\frac$", "{{ 7 * 7 }}", "[bold]x :smile:", "攻撃"]
SAMPLE = """
{% extends "base.html" %}{% import "macros.html" as show %}
{% block title %}{{ names[0] }}{% endblock %}
{% block content %}
{% call show.verdict(names[0], "error") %}<p>{{ names[1] }}</p>{% endcall %}
{{ show.figures([(names[0], 1234)]) }}
{{ show.table(names, [names]) }}
{{ show.matrix(names, names, counts, "old", "new") }}
{{ drawing }}
{% endblock %}
"""


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def bars(names):
    return chart(lambda figure: figure.subplots().barh(names, range(len(names))), names[1])


def sample_page(names) -> str:
    template: jinja2.Template = page._environment().from_string(SAMPLE)
    return template.render(names=names, counts=np.ones((len(names),) * 2, int), drawing=bars(names))


def test_data_adds_no_elements_to_a_page():
    awkward, plain = Parsed(sample_page(AWKWARD)), Parsed(sample_page(list("abcdef")))
    assert awkward.tags == plain.tags
    assert set(AWKWARD) <= set(awkward.texts)


@pytest.mark.filterwarnings("error")
def test_chart_labels_stay_text():
    assert set(AWKWARD) <= set(Parsed(bars(AWKWARD)).texts)


def test_a_page_is_the_same_whatever_the_users_matplotlib_settings():
    first = sample_page(AWKWARD)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert sample_page(AWKWARD) == first


def test_terminal_tables_show_markup_and_escapes_as_text():
    text = terminal.table(["[red]label", "flows"], [["[/bold] :smile:", 1234], ["\x1b[2J\n", 5]])
    heading, _rule, *rows = text.splitlines()
    assert heading.split() == ["[red]label", "flows"]
    assert rows == ["[/bold] :smile:   1,234", "\\x1b[2J\\n             5"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(np.int64(12345), "12,345"), (0.5, "0.500"), (None, "-"), (float("nan"), "-"), (True, "yes")],
)
def test_values_are_shown_for_reading(value, text):
    assert shown(value) == text
