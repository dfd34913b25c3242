"""The report folders of `train`, `thresholds` and `evaluate`."""

from pathlib import Path

from flowlab.learn.scoring.results import Assessment, Evaluation, Metrics
from flowlab.report import model_charts as charts
from flowlab.report import model_tables as tables
from flowlab.report import model_verdict as verdicts
from flowlab.report.charts import Chart
from flowlab.report.cost_tables import cost_sections
from flowlab.report.data_tables import data_sections, data_warnings
from flowlab.report.document import write_report
from flowlab.report.sections import Section


def write_model_page(folder: Path, metrics: Metrics) -> None:
    test, tuning, runs = metrics["test"], metrics["tuning"], tables.first_seed(metrics)
    origin = "These are the test rows, which shaped neither the model nor its thresholds."
    if tuning.get("may_hold_test_rows"):
        origin = "These are the test rows."
    warnings = data_warnings(metrics)
    verdict = verdicts.verdict_of(
        test,
        [
            *warnings,
            origin,
            tables.objective(tuning),
            *verdicts.tuning_notes(tuning),
            *verdicts.training_notes(test),
        ],
    )
    curves = {run["model"]: run["tuning"]["curve"] for run in runs}
    title = "Cost curves on the first seed's validation rows, as trained"
    write_report(
        folder,
        title="Model report",
        subtitle=f"{metrics['model']}, recipe {metrics['recipe']['extends']}, "
        f"trained on {', '.join(metrics['data']['sources'])}",
        verdict=verdict._replace(tone="warning") if warnings and verdict.tone == "good" else verdict,
        figures=verdicts.key_figures(test),
        parts=[
            *assessment_parts(test),
            tables.thresholds_section(tuning),
            charts.cost_chart(
                "Cost curve on those flows", "cost", {metrics["model"]: tuning["curve"]}, tuning["elkan"]
            ),
            tables.models_section(metrics),
            charts.cost_chart(title, "costs", curves, runs[0]["tuning"]["elkan"]) if len(runs) > 1 else None,
            tables.failures_section(metrics),
            tables.class_scores_section(metrics),
            *cost_sections(metrics),
            *charts.importance_charts(metrics["importance"]),
            tables.ablation_section(metrics),
            *data_sections(metrics),
        ],
    )


def write_evaluation_page(folder: Path, metrics: Evaluation) -> None:
    test, against = metrics["test"], metrics["against"]
    notes = [*([verdicts.against_verdict(against)] if against else ()), *verdicts.evaluation_notes(metrics)]
    verdict = verdicts.verdict_of(test, notes)
    write_report(
        folder,
        title="Model evaluation",
        subtitle=f"{metrics['model']} on {', '.join(metrics['sources'])}",
        verdict=verdict._replace(tone="error") if against and against["worse"] else verdict,
        figures=verdicts.key_figures(test),
        parts=[tables.against_section(against), *assessment_parts(test), tables.drift_section(metrics, 25)],
    )


def assessment_parts(test: Assessment) -> list[Section | Chart]:
    return [
        tables.detection_section(test),
        tables.unseen_section(test),
        *charts.ranking_charts(test),
        tables.tiers_section(test),
        tables.classes_section(test),
        *([charts.f1_chart(test)] if "fine" in test["tiers"] else ()),
        tables.attempted_section(test),
        *tables.confusion_sections(test),
    ]
