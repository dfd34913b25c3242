"""The figures of a model's reports."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter, StrMethodFormatter

from flowlab.base.report import Chart, printable, shown
from flowlab.learn.scoring.results import Assessment, CostCurve, Importance
from flowlab.report.model_tables import amount, threshold_cell
from flowlab.report.render.figures import INK, MUTED

_TOP_INPUTS = 15
_EDGE = 1e-8  # a logit axis has no 0 and no 1
_ROLES = {"gate": "the gate, which raises alerts", "namer": "the namer, which tells classes apart"}
_SCORES = {"attack_probability": "P(attack)", "suspicion": "Suspicion"}


def bar_chart(
    title: str, values: Mapping[str, float], quantity: str, *, most: float | None = None, name: str = ""
) -> Chart:
    """Give `most` for a quantity that has a limit, so that a small value looks small."""

    def draw(figure: Figure) -> None:
        axes, labels = figure.subplots(), [printable(label)[:60] for label in values]
        bars = axes.barh(range(len(values)), list(values.values()), tick_label=labels)
        axes.bar_label(bars, fmt="%.3f", padding=3)
        axes.set(xlabel=quantity, xlim=(0, most), ylim=(len(values) - 0.4, -0.6))

    return Chart(title, draw, 0.8 + 0.24 * len(values), name=name)


def f1_chart(test: Assessment) -> Chart:
    classes = test["tiers"]["fine"]["classes"].items()
    values = {f"{name} ({each['support']:,})": each["f1"] or 0 for name, each in classes if each["support"]}
    return bar_chart("F1 by class, with its number of flows", values, "F1", most=1, name="f1")


def importance_charts(importance: Importance) -> list[Chart]:
    return [
        bar_chart(
            f"What matters to {_ROLES[role]}",
            dict(list(shares.items())[:_TOP_INPUTS]),
            "Share of the model's own importance",
            name=f"importance-{role}",
        )
        for role, shares in importance.items()
    ]


def ranking_charts(test: Assessment) -> list[Chart]:
    """None unless the flows hold both attacks and benign ones."""
    rankings, found = test["rankings"], test["detection"]
    if not rankings:
        return []
    recall, rate = found["recall"] or 0, found["false_alarm_rate"] or 0
    benign, *attacks = (count["flows"] for count in test["alerts"].values())
    caught = sum(attacks) - found["missed"]

    def roc(figure: Figure) -> None:
        axes = figure.subplots()
        for name, each in rankings.items():
            label = f"{_SCORES[name]}: area {each['roc_auc']:.4f}"
            axes.plot(each["false_alarm_rates"], each["recalls"], label=label, clip_on=False)
        axes.set_xscale("symlog", linthresh=10 ** np.floor(-np.log10(max(benign, 2))), linscale=0.3)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        _finish_curve(axes, (rate, recall), "False-alarm rate", "Detection rate")

    def precision_recall(figure: Figure) -> None:
        axes = figure.subplots()
        for name, each in rankings.items():
            label = f"{_SCORES[name]}: average precision {each['average_precision']:.4f}"
            axes.plot(each["recalls"], each["precisions"], label=label, drawstyle="steps-pre", clip_on=False)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        alerts = caught + found["false_alarms"]
        _finish_curve(axes, (recall, caught / alerts if alerts else 1), "Detection rate", "Precision")

    note = f"Attacks are {sum(attacks) / test['flows']:.1%} of these flows. With fewer, precision is lower."
    return [
        Chart("ROC curve", roc, 3, name="roc"),
        Chart("Precision and recall", precision_recall, 3, note, "precision-recall"),
    ]


def cost_chart(title: str, name: str, curves: dict[str, CostCurve], elkan: float) -> Chart:
    """Both axes are stretched: the minimum lies at small thresholds and far below the extremes."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for model, curve in curves.items():
            best = curve["best"]
            label = f"{model}: {shown(amount(best['cost']))} at {shown(threshold_cell(best['threshold']))}"
            [line] = axes.plot(_on_axis(curve["thresholds"]), curve["costs"], label=label)
            star = _on_axis([best["threshold"]]), [best["cost"]]
            axes.plot(*star, "*", color=line.get_color(), markersize=13, clip_on=False)
        axes.axvline(*_on_axis([elkan]), color=MUTED, linestyle=":", label=f"Elkan's threshold: {elkan:.3g}")
        axes.set(xscale="logit", xlabel="Global threshold on P(attack)", ylabel="Total cost")
        axes.set_yscale("symlog", linthresh=10)
        costs = [cost for curve in curves.values() for cost in curve["costs"]]
        axes.set_ylim(0.7 * min(costs), 1.4 * max(*costs, 1))
        ends = [10.0**-power for power in (1, 2, 3, 4, 6, 8)]
        left, right = axes.get_xlim()
        axes.set_xticks([tick for tick in (*ends, 0.5, *(1 - end for end in ends)) if left <= tick <= right])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.8g}"))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.grid()
        figure.legend(loc="outside right upper")

    note = "A star marks the best single threshold, within the budget if there is one."
    return Chart(title, draw, note=note, name=name)


def _finish_curve(axes: Axes, point: tuple[float, float], across: str, up: str) -> None:
    axes.plot(*point, "o", color=INK, label="At the thresholds", clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel=across, ylabel=up)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))


def _on_axis(thresholds: list[float]) -> list[float]:
    return list(np.clip(thresholds, _EDGE, 1 - _EDGE))
