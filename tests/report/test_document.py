"""A report folder's tables and figures, and the verdict on a model."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest

from flowlab.learn.data.classes import Classes
from flowlab.learn.models.scores import Scored, Scores
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import GLOBAL, Policy
from flowlab.learn.thresholds.rule import Rule
from flowlab.report.charts import Chart, bars
from flowlab.report.document import write_report
from flowlab.report.model_tables import confusion_sections
from flowlab.report.model_verdict import verdict_of
from flowlab.report.sections import Section, Verdict
from flowlab.report.wording import Percent, shown

CLASSES = Classes(("BENIGN", "Flood", "Rare", "Absent"), ("BENIGN", "Flood", "Rare", "Absent"))


def test_every_table_and_figure_is_saved_and_text_stays_text(tmp_path):
    rows = [["=cmd|x", 1234, Percent(0.00125)], [r"[\input{x}] 5%_<b>", -3, None]]
    table = Section("../Two: rows", ("Class", "Flows", "Rate"), rows)
    parts = [
        table,
        Section("Empty", ("Class",), []),
        None,
        table,
        Chart("F1", bars({"<a>$": 0.1}, "F1", most=1)),
    ]
    write_report(tmp_path, title="T", subtitle="S", verdict=Verdict("<b>"), parts=parts)

    files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    tables = {f"tables/two-rows{copy}.{kind}" for copy in ("", "-2") for kind in ("csv", "tex")}
    assert files == {"report.html", "figures/f1.svg", *tables}
    with (tmp_path / "tables/two-rows.csv").open() as file:
        assert list(csv.reader(file))[1:] == [["'=cmd|x", "1234", "0.00125"], [rows[1][0], "-3", ""]]
    latex = (tmp_path / "tables/two-rows.tex").read_text()
    assert r"{[}\textbackslash{}input\{x\}] 5\%\_\textless{}b\textgreater{} & -3 & - \\" in latex
    assert r"\begin{tabular}{lrr}" in latex
    assert {"<a>$", "1.0"} <= set(ElementTree.parse(tmp_path / "figures/f1.svg").getroot().itertext())
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_percentage_never_rounds_to_none_or_all():
    shares = (0, 1, 0.5, 0.9998, 0.00004, 1 - 1e-9, 1e-9)
    expected = ["0%", "100%", "50.0%", "99.980%", "0.0040%", ">99.9999%", "<0.0001%"]
    assert [shown(Percent(each)) for each in shares] == expected


def assessed(alerting):
    """With this share of the benign, Flood and Rare flows alerting."""
    truth = np.repeat([0, 1, 2], [1000, 1000, 10])
    attack = np.concatenate(
        [np.arange(size) < share * size for size, share in zip(np.bincount(truth), alerting, strict=True)]
    )
    route = truth.clip(1)
    flows = Scored(Scores(attack.astype(float), np.eye(3)[route - 1], route), truth, truth)
    return assess(Rule(Policy(GLOBAL, (0.5,))), flows, flows.only(truth[:0]), CLASSES, Costs())


@pytest.mark.parametrize(
    ("alerting", "tone"),
    [
        ((0.005, 1, 1), "good"),
        ((0, 1, 0), "warning"),
        ((0.03, 1, 1), "warning"),
        ((0.19, 1, 1), "error"),
        ((0, 0.3, 1), "error"),
    ],
)
def test_the_colour_fits_the_result(alerting, tone):
    assert verdict_of(assessed(alerting)).tone == tone


def test_a_missed_class_is_named_and_a_matrix_has_no_empty_row_or_column():
    test = assessed((0, 1, 0))
    assert "Mostly missed: Rare (0% of 10 alert)." in verdict_of(test).notes
    fine = confusion_sections(test)[-1]
    assert fine.headings == ("True", "BENIGN", "Flood")
    assert fine.rows == [["BENIGN", 1000, 0], ["Flood", 0, 1000], ["Rare", 10, 0]]
