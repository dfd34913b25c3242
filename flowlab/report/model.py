"""What `train`, `thresholds`, `evaluate`, `predict` and `flowlab.score` print and write."""

from collections.abc import Iterator
from dataclasses import replace

from flowlab.base.report import Block, Report, Table
from flowlab.base.wording import counted
from flowlab.learn.own import ScoreMetrics, ScoreResult
from flowlab.learn.scoring.results import Assessment, Evaluation, Metrics, PredictionCounts
from flowlab.report import model_charts as charts
from flowlab.report import model_tables as tables
from flowlab.report import model_verdict as verdicts
from flowlab.report.cost_tables import cost_tables
from flowlab.report.data_tables import data_tables, renamed_labels

_MEASURES = {
    "detection_rate": ("Detection rate, %", 100),
    "false_alarm_rate": ("False-alarm rate, %", 100),
    "cost": ("Total cost", 1),
}


def training_summary(metrics: Metrics) -> Iterator[Block]:
    test = metrics["test"]
    yield from metrics["data"]["unfair"]
    yield renamed_labels(metrics["data"])
    yield tables.classes_table(test)
    yield tables.failures_table(metrics)
    yield from verdicts.caveats(test)
    yield from verdicts.training_notes(test)
    if not (shares := test.get("stage")) or any(
        by["stage_alone"] for by in (shares["detected"], shares["false_alarms"])
    ):
        yield verdicts.stage_note(shares)
    yield f"The saved {metrics['model']} was tested on {_outcome(test)}"


def thresholds_summary(metrics: Metrics) -> Iterator[Block]:
    tuning = metrics["tuning"]
    yield tables.thresholds_table(tuning)
    yield f"It was tuned on {verdicts.headline(tuning)}"
    yield f"The model's test part has {_outcome(metrics['test'])}"
    if shares := metrics["test"].get("stage"):
        yield "The tuning counts only the model's alerts, and the test also the stage's."
        yield verdicts.stage_note(shares)
    yield from verdicts.tuning_notes(tuning)


def model_report(metrics: Metrics) -> Report:
    test, tuning, runs = metrics["test"], metrics["tuning"], tables.first_seed(metrics)
    origin = "These are the test rows, which shaped neither the model nor its thresholds."
    if tuning.get("may_hold_test_rows"):
        origin = "These are the test rows."
    warnings = metrics["data"]["unfair"]
    notes = [*verdicts.tuning_notes(tuning), *verdicts.training_notes(test)]
    verdict = verdicts.verdict_of(test, [*warnings, origin, tables.objective(tuning), *notes])
    if warnings and verdict.tone == "good":
        verdict = replace(verdict, tone="warning")
    curves = {run["model"]: run["tuning"]["curve"] for run in runs}
    title = "Cost curves on the first seed's validation rows, as trained"
    blocks = [
        _stage_table(test),
        *_assessment(test),
        *_tuning(metrics),
        tables.models_table(metrics),
        charts.cost_chart(title, "costs", curves, runs[0]["tuning"]["elkan"]) if len(runs) > 1 else None,
        tables.failures_table(metrics),
        tables.class_scores_table(metrics),
        *cost_tables(metrics),
        *charts.importance_charts(metrics["importance"]),
        tables.ablation_table(metrics),
        *data_tables(metrics["data"], metrics["recipe"]),
    ]
    sources = ", ".join(metrics["data"]["sources"])
    subtitle = f"{metrics['model']}, recipe {metrics['recipe']['extends']}, trained on {sources}"
    return Report("Model report", subtitle, verdict, verdicts.key_figures(test), blocks)


def evaluation_summary(metrics: Evaluation) -> Iterator[Block]:
    test, against = metrics["test"], metrics["against"]
    yield tables.classes_table(test)
    yield tables.unseen_table(test)
    yield tables.drift_table(metrics, 5)
    yield tables.against_table(against) if against else None
    yield from verdicts.evaluation_notes(metrics)
    yield from verdicts.caveats(test)
    yield verdicts.stage_note(test.get("stage"))
    yield _outcome(test)
    yield verdicts.against_verdict(against) if against else None


def evaluation_report(metrics: Evaluation) -> Report:
    test, against = metrics["test"], metrics["against"]
    verdict = verdicts.verdict_of(test, verdicts.evaluation_notes(metrics))
    blocks = [_stage_table(test), *_assessment(test), tables.drift_table(metrics, 25)]
    if against:
        notes = [verdicts.against_verdict(against), *verdict.blocks]
        verdict = replace(verdict, blocks=notes, tone="error" if against["worse"] else verdict.tone)
        blocks.insert(0, tables.against_table(against))
    subtitle = f"{metrics['model']} on {', '.join(metrics['sources'])}"
    return Report("Model evaluation", subtitle, verdict, verdicts.key_figures(test), blocks)


def prediction_summary(counts: PredictionCounts) -> Iterator[Block]:
    yield Table("Alerts", ("Family", "Flows"), list(counts["families"].items()))
    yield f"{counts['alerts']:,} of {counted(counts['flows'], 'flow alerts', 'flows alert')}."


def score_summary(result: ScoreResult) -> Iterator[Block]:
    metrics = result.metrics
    yield from metrics["data"]["unfair"]
    yield _comparison(metrics)
    yield tables.detection_table(metrics["test"])
    yield tables.tiers_table(metrics["test"])
    yield tables.thresholds_table(metrics["tuning"])


def score_report(metrics: ScoreMetrics) -> Report:
    test = metrics["test"]
    origin = "These are the test rows. The thresholds were tuned on the validation rows alone."
    notes = [*metrics["data"]["unfair"], *_cost_verdict(metrics), origin, tables.objective(metrics["tuning"])]
    blocks = [
        _comparison(metrics),
        *_assessment(test),
        *_tuning(metrics),
        *data_tables(metrics["data"], metrics["recipe"]),
    ]
    subtitle = f"{metrics['model']} on {', '.join(metrics['data']['sources'])}"
    return Report(
        "Model report", subtitle, verdicts.verdict_of(test, notes), verdicts.key_figures(test), blocks
    )


def _outcome(test: Assessment) -> str:
    return f"{verdicts.headline(test)} {verdicts.rates(test['detection'])}"


def _assessment(test: Assessment) -> Iterator[Block]:
    yield tables.detection_table(test)
    yield tables.unseen_table(test)
    yield from charts.ranking_charts(test)
    yield tables.tiers_table(test)
    yield tables.classes_table(test)
    yield charts.f1_chart(test) if "fine" in test["tiers"] else None
    yield tables.attempted_table(test)
    yield from tables.confusion_tables(test)


def _stage_table(test: Assessment) -> Block:
    if not (shares := test.get("stage")):
        return verdicts.stage_note(None)
    alerts = {"Detections": shares["detected"], "False alarms": shares["false_alarms"]}
    rows = [[name, by["model_alone"], by["stage_alone"], by["both"]] for name, by in alerts.items()]
    return Table(
        "The model and the stage", ("Raised by", "Model alone", "Stage alone", "Both"), rows, "", "stage"
    )


def _tuning(metrics: Metrics | ScoreMetrics) -> Iterator[Block]:
    tuning = metrics["tuning"]
    yield tables.thresholds_table(tuning)
    curve = {metrics["model"]: tuning["curve"]}
    yield charts.cost_chart("Cost curve on those flows", "cost", curve, tuning["elkan"])


def _comparison(metrics: ScoreMetrics) -> Table:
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
    return Table("Beside flowlab's model", headings, rows, note, "comparison")


def _cost_verdict(metrics: ScoreMetrics) -> Iterator[str]:
    if metrics["ours"]:
        cost = metrics["ours"]["differences"]["cost"]
        if cost["low"] <= 0 <= cost["high"]:
            yield "These flows do not show that its mistakes cost more or less than those of flowlab's model."
        else:
            yield f"Its mistakes cost {'more' if cost['low'] > 0 else 'less'} than those of flowlab's model."
