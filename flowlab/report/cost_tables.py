"""The equivalents of the threshold paper's Tables 1 to 5, as mean and deviation over the seeds."""

from flowlab.base.report import Table
from flowlab.learn.scoring.results import Figures, Metrics
from flowlab.report.model_tables import spread


def cost_tables(metrics: Metrics) -> list[Table]:
    """Empty unless the recipe searched the paper's grid."""
    models = {name: each for name, each in metrics["summary"].items() if "paper" in each}
    if not models:
        return []
    name = "xgboost" if "xgboost" in models else metrics["model"]
    paper, seeds = models[name]["paper"], models[name]["seeds"]
    return [
        _fixed_and_best(models),
        _by_class(name, paper, seeds),
        _detectors(models, name),
        _by_ratio(name, paper, seeds),
    ]


def _reduction(before: Figures, after: Figures) -> str:
    return f"{1 - after['mean'] / before['mean'] if before['mean'] else 0:.2%}"


def _fixed_and_best(models: dict[str, Figures]) -> Table:
    rows: list[list[object]] = []
    for name, each in models.items():
        fixed, best, seeds = each["paper"]["fixed"], each["paper"]["global"], each["seeds"]
        rows.append([name, "threshold", "0.50", spread(each["paper"]["threshold"], 2, seeds), ""])
        for figure, digits in (("cost", 1), ("accuracy", 4), ("recall", 4)):
            gain = _reduction(fixed[figure], best[figure]) if figure == "cost" else ""
            rows.append(
                ["", figure, spread(fixed[figure], digits, seeds), spread(best[figure], digits, seeds), gain]
            )
    headings = ("Model", "Metric", "Fixed", "Best global", "Improvement")
    return Table("Table 1: a fixed threshold against the best on the grid", headings, rows)


def _detectors(models: dict[str, Figures], booster: str) -> Table:
    rows: list[list[object]] = []
    for name, each in models.items():
        paper, seeds = each["paper"], each["seeds"]
        fixed, best = spread(paper["fixed"]["cost"], 1, seeds), paper["global"]
        outcome = spread(best["cost"], 1, seeds), spread(best["recall"], 4, seeds)
        rows.append([f"{name}, global", spread(paper["threshold"], 2, seeds), fixed, *outcome])
    joined, seeds = models[booster]["paper"]["per_class"], models[booster]["seeds"]
    outcome = spread(joined["cost"], 1, seeds), spread(joined["recall"], 4, seeds)
    rows.append([f"{booster}, per class", None, None, *outcome])
    headings = ("Detector", "Threshold", "Cost at 0.5", "Tuned cost", "Tuned recall")
    return Table("Table 3: total test cost of each detector", headings, rows)


def _by_class(name: str, paper: Figures, seeds: int) -> Table:
    rows: list[list[object]] = []
    for attack, row in paper["classes"].items():
        stated = row["paper_global_cost"], row["paper_per_class_cost"]
        real = row["real_global_cost"], row["real_per_class_cost"]
        costs = [spread(figure, 1, seeds) for figure in (*stated, *real)]
        rows.append([attack, spread(row["threshold"], 2, seeds), *costs[:2], _reduction(*stated), *costs[2:]])
    alarms = [
        {key: figure * paper["fp_cost"]["mean"] for key, figure in paper[policy]["false_alarms"].items()}
        for policy in ("global", "per_class")
    ]
    totals = [paper[policy]["cost"] for policy in ("global", "per_class")]
    for label, figures in (("false alarms", alarms), ("total", totals)):
        rows.append([f"({label})", "", "", "", "", *(spread(figure, 1, seeds) for figure in figures)])
    headings = (
        "Class",
        "Threshold",
        '"Global Cost"',
        '"Per-Class Cost"',
        "Reduction",
        "Real global",
        "Real per class",
    )
    note = (
        "The quoted columns are the paper's. They apply a threshold to P(class) alone, so a flow that alerts "
        "as another attack counts as missed. The real columns are what each detector pays, and add up."
    )
    return Table(f"Tables 2 and 4: cost by class, {name}", headings, rows, note)


def _by_ratio(name: str, paper: Figures, seeds: int) -> Table:
    rows: list[list[object]] = [
        [
            ratio,
            row["elkan"]["mean"],
            spread(row["threshold"], 2, seeds),
            *(spread(row[f"{policy}_cost"], 1, seeds) for policy in ("elkan", "global", "per_class")),
            _reduction(row["global_cost"], row["per_class_cost"]),
        ]
        for ratio, row in paper["ratios"].items()
    ]
    costs = ("Cost at Elkan's", "Global cost", "Per-class cost")
    headings = ("FN:FP", "Elkan's threshold", "Best threshold", *costs, "Difference")
    return Table(f"Table 5: other cost ratios, {name}", headings, rows)
