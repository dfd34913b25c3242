"""Every renderer keeps data as text, and gives the same bytes each time."""

import csv
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from flowlab.base.markdown import as_markdown
from flowlab.base.report import Percent, Precise, Report, Section, Shading, Table, shown
from flowlab.report.model_charts import bar_chart
from flowlab.report.render.files import write_report
from flowlab.report.render.html import as_fragment
from flowlab.report.render.text import as_text

AWKWARD = ["<script>alert(1)</script>", '"><b>', "$5 or $\\frac$", "`a` & [b](c)", "[bold]x :smile:", "攻撃"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.texts.append(data)


def written(folder, *blocks, text="T"):
    folder.mkdir(exist_ok=True)
    write_report(folder, Report(text, text, Section(text, [text], "error"), [(text, 1234)], blocks))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def sample(folder, names):
    table = Table(names[0], names, [names], names[1])
    counts = Table(
        "Counts", ["old", *names], [[name, *range(6)] for name in names], shading=Shading("a", "b")
    )
    chart = bar_chart(names[1], dict.fromkeys(names, 1), names[0])
    return written(
        folder, *names, Section(names[0], [table], "error", names[1]), counts, chart, text=names[0]
    )


@pytest.mark.filterwarnings("error")
def test_data_adds_nothing_to_a_page_which_is_the_same_whatever_the_users_matplotlib_settings(tmp_path):
    files = sample(tmp_path / "awkward", AWKWARD)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert sample(tmp_path / "again", AWKWARD) == files
    awkward = Parsed(files["report.html"].decode())
    assert awkward.tags == Parsed(sample(tmp_path / "plain", list("abcdef"))["report.html"].decode()).tags
    assert set(AWKWARD) <= set(awkward.texts)
    assert set(AWKWARD) <= set(ElementTree.fromstring(files["figures/b.svg"]).itertext())


def test_every_table_and_figure_is_saved(tmp_path):
    rows = [["=cmd|x", 1234, Percent(0.00125)], [r"[\input{x}] 5%_<b>", -3, None]]
    table = Table("../Two: rows", ("Class", "Flows", "Rate"), rows)
    empty = Table("Empty", ("Class",), [])
    files = written(
        tmp_path, table, empty, None, Section("Inner", [table]), bar_chart("F1", {"a": 0.1}, "F1")
    )

    tables = {f"tables/two-rows{copy}.{kind}" for copy in ("", "-2") for kind in ("csv", "tex")}
    assert files.keys() == {"report.html", "figures/f1.svg", "figures/f1.pdf", *tables}
    assert all(f'href="{name}"'.encode() in files["report.html"] for name in files.keys() - {"report.html"})
    cells = list(csv.reader(files["tables/two-rows.csv"].decode().splitlines()))
    assert cells[1:] == [["'=cmd|x", "1234", "0.00125"], [rows[1][0], "-3", ""]]
    latex = files["tables/two-rows.tex"].decode()
    assert r"{[}\textbackslash{}input\{x\}] 5\%\_\textless{}b\textgreater{} & -3 & - \\" in latex
    assert r"\begin{tabular}{lrr}" in latex
    assert files["figures/f1.pdf"].startswith(b"%PDF") and b"/Type3" not in files["figures/f1.pdf"]


def test_a_terminal_shows_markup_and_escapes_as_text_and_lines_up_wide_letters():
    table = Table("", ["[red]label", "flows"], [["[/bold] :smile:", 1234], ["\x1b[2J\n", 5], ["攻撃", 6]])
    before, blank, heading, _rule, *rows = as_text(["Before.", table]).splitlines()
    assert (before, blank, heading.split()) == ("Before.", "", ["[red]label", "flows"])
    assert rows == ["[/bold] :smile:   1,234", "\\x1b[2J\\n             5", "攻撃                  6"]


def test_markdown_holds_no_markup_of_the_users():
    text = as_markdown(Section("# a", ["<b>[x](y)", Table("", ["Label", "Flows"], [["a|`b", 1234]])]))
    expected = [
        r"# \# a",
        r"\<b\>\[x\](y)",
        "| Label | Flows |",
        "| --- | --- |",
        r"| `a\x7c\x60b` | 1,234 |",
    ]
    assert list(filter(None, text.splitlines())) == expected


def test_what_is_to_be_typed_is_set_as_code():
    html = as_fragment(["The pack's fault: run 'flowlab rules check' with --date-order."])
    assert "pack's fault: run <code>flowlab rules check</code> with <code>--date-order</code>." in html


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        ([Percent(1), Percent(0.5), Percent(0.9998), None], ["100.000%", "50.000%", "99.980%", "-"]),
        ([Percent(0), Percent(1)], ["0%", "100%"]),
        ([Precise(0.5), Precise(0.01234567), "never"], ["0.50000", "0.01235", "never"]),
        ([1200, 0.5, float("nan")], ["1,200.000", "0.500", "-"]),
        ([np.int64(2**62 + 1), True], ["4,611,686,018,427,387,905", "yes"]),
    ],
)
def test_a_column_has_one_precision(column, texts):
    assert [text for (text,) in Table("", (), [[cell] for cell in column]).texts()] == texts


def test_a_percentage_never_rounds_to_none_or_all():
    shares = (0, 1, 0.5, 0.9998, 0.00004, 1 - 1e-9, 1e-9)
    expected = ["0%", "100%", "50.0%", "99.980%", "0.0040%", ">99.9999%", "<0.0001%"]
    assert [shown(Percent(each)) for each in shares] == expected
