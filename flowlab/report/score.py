"""What `flowlab.score` writes, and shows in a notebook."""

from collections.abc import Iterator
from pathlib import Path

from flowlab.learn.own.comparison import ScoreMetrics, ScoreResult
from flowlab.report import model_charts as charts
from flowlab.report import model_tables as tables
from flowlab.report import model_verdict as verdicts
from flowlab.report.data_tables import data_sections, data_warnings
from flowlab.report.document import write_report
from flowlab.report.model_page import assessment_parts
from flowlab.report.notebook import Table
from flowlab.report.sections import Section, as_notebook_tables

_MEASURES = {
    "detection_rate": ("Detection rate, %", 100),
    "false_alarm_rate": ("False-alarm rate, %", 100),
    "cost": ("Total cost", 1),
}


def write_score_page(folder: Path, metrics: ScoreMetrics) -> None:
    test, tuning = metrics["test"], metrics["tuning"]
    origin = "These are the test rows. The thresholds were tuned on the validation rows alone."
    notes = [*data_warnings(metrics), *_cost_verdict(metrics), origin, tables.objective(tuning)]
    curve = {metrics["model"]: tuning["curve"]}
    write_report(
        folder,
        title="Model report",
        subtitle=f"{metrics['model']} on {', '.join(metrics['data']['sources'])}",
        verdict=verdicts.verdict_of(test, notes),
        figures=verdicts.key_figures(test),
        parts=[
            _comparison(metrics),
            *assessment_parts(test),
            tables.thresholds_section(tuning),
            charts.cost_chart("Cost curve on those flows", "cost", curve, tuning["elkan"]),
            *data_sections(metrics),
        ],
    )


def score_tables(result: ScoreResult) -> Iterator[Table]:
    metrics, test = result.metrics, result.metrics["test"]
    sections = [tables.detection_section(test), tables.tiers_section(test)]
    return as_notebook_tables(
        [
            *data_warnings(metrics),
            _comparison(metrics),
            *sections,
            tables.thresholds_section(metrics["tuning"]),
        ]
    )


def _comparison(metrics: ScoreMetrics) -> Section:
    rows: list[list[object]] = []
    if ours := metrics["ours"]:
        for name, each in ours["differences"].items():
            title, scale = _MEASURES[name]
            figures = each["yours"], each["ours"], each["difference"], each["low"], each["high"]
            rows.append([title, *(scale * figure for figure in figures)])
        for name, tier in metrics["test"]["tiers"].items():
            one, other = (scores["macro_f1"] or 0 for scores in (tier, ours["test"]["tiers"][name]))
            rows.append([f"Macro-F1, {name}", one, other, one - other, None, None])
    headings = ("On the same test rows", metrics["model"], "flowlab's model", "Difference", "From", "To")
    note = "The 95% intervals of the differences are paired, and count each connection as one draw."
    return Section("Beside flowlab's model", headings, rows, note, "comparison")


def _cost_verdict(metrics: ScoreMetrics) -> Iterator[str]:
    if metrics["ours"]:
        cost = metrics["ours"]["differences"]["cost"]
        if cost["low"] <= 0 <= cost["high"]:
            yield "These flows do not show that its mistakes cost more or less than those of flowlab's model."
        else:
            yield f"Its mistakes cost {'more' if cost['low'] > 0 else 'less'} than those of flowlab's model."
