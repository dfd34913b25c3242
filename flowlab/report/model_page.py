"""The pages of `train` and `evaluate`."""

from pathlib import Path

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from flowlab.report import model_tables as tables
from flowlab.report.charts import MUTED, chart
from flowlab.report.cost_tables import cost_sections
from flowlab.report.model_tables import Metrics
from flowlab.report.page import write_page
from flowlab.report.wording import printable

_TOP_INPUTS = 15
_TICKS = (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)
_ROLES = {"gate": "the gate, which raises alerts", "namer": "the namer, which tells classes apart"}


def write_model_page(path: Path, metrics: Metrics) -> None:
    tuning, runs = metrics["tuning"], tables.first_seed(metrics)
    write_page(
        path,
        "model.html",
        metrics=metrics,
        tables=tables,
        cost_sections=cost_sections(metrics),
        cost_curve=_cost_curves({metrics["model"]: tuning["curve"]}, tuning["elkan"]),
        all_curves=len(runs) > 1
        and _cost_curves({run["model"]: run["tuning"]["curve"] for run in runs}, runs[0]["tuning"]["elkan"]),
        f1_chart=_f1_chart(metrics["test"]),
        importances={
            _ROLES[role]: _bars(
                dict(list(shares.items())[:_TOP_INPUTS]), "Share of the model's own importance"
            )
            for role, shares in metrics["importance"].items()
        },
    )


def write_evaluation_page(path: Path, metrics: Metrics) -> None:
    write_page(path, "evaluation.html", metrics=metrics, tables=tables, f1_chart=_f1_chart(metrics["test"]))


def _f1_chart(test: Metrics) -> Markup:
    classes = test["tiers"]["fine"]["classes"].items()
    return _bars(
        {f"{name} ({each['support']:,})": each["f1"] for name, each in classes if each["support"]}, "F1"
    )


def _bars(values: dict[str, float], quantity: str) -> Markup:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        labels = [printable(name)[:60] for name in values]
        axes.bar_label(
            axes.barh(range(len(values)), list(values.values()), tick_label=labels), fmt="%.3f", padding=3
        )
        axes.set(xlabel=quantity, ylim=(len(values) - 0.4, -0.6))

    return chart(draw, f"Bars of {quantity}", height=0.8 + 0.24 * len(values))


def _cost_curves(curves: dict[str, Metrics], elkan: float) -> Markup:
    """Both axes are stretched: the minimum lies at small thresholds and far below the extremes."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name, curve in curves.items():
            best = curve["best"]
            label = f"{name}: {tables.amount(best['cost']):,} at {tables.threshold_text(best['threshold'])}"
            [line] = axes.plot(_on_axis(curve["thresholds"]), curve["costs"], label=label)
            axes.plot(
                _on_axis([best["threshold"]]),
                [best["cost"]],
                "*",
                color=line.get_color(),
                markersize=13,
                clip_on=False,
            )
        axes.axvline(
            _on_axis([elkan])[0], color=MUTED, linestyle=":", label=f"Elkan's threshold: {elkan:.3g}"
        )
        axes.set(xscale="logit", xlabel="Global threshold on P(attack)", ylabel="Total cost")
        axes.set_yscale("symlog", linthresh=10)
        axes.set_ylim(bottom=0.7 * min(curve["best"]["cost"] for curve in curves.values()))
        axes.set_xticks(_TICKS)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.grid()
        figure.legend(loc="outside right upper")

    return chart(draw, "Total cost by threshold, with a star at the tuned threshold")


def _on_axis(thresholds: list[float]) -> list[float]:
    return list(np.clip(thresholds, 1e-6, 1 - 1e-6))
