"""A model's metrics as titled tables, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from flowlab.learn.data.classes import TIERS
from flowlab.learn.scoring.assessment import FEW_FLOWS
from flowlab.learn.scoring.drift import LARGE

Metrics = dict[str, Any]


class Section(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: list[list[object]]
    note: str = ""


def amount(cost: float) -> float:
    """Whole costs are shown without decimals."""
    return int(cost) if cost == int(cost) else cost


def threshold_text(threshold: float) -> str:
    if threshold > 1:
        return "never"
    return f"{threshold:.4g}" if threshold < 0.999 else f"{threshold:.8g}"


def spread(figure: dict[str, float] | None, digits: int, seeds: int) -> str | None:
    """A mean, with the deviation if there were several seeds."""
    if figure is None:
        return None
    return f"{figure['mean']:,.{digits}f}" + f" \u00b1 {figure['std']:,.{digits}f}" * (seeds > 1)


def objective(tuning: Metrics) -> str:
    costs = tuning["costs"]
    own = ", ".join(f"{name} {cost:g}" for name, cost in costs["by_class"].items())
    prices = (
        f"A miss costs {costs['fn_cost']:g}{f' ({own})' * bool(own)} and a false alarm {costs['fp_cost']:g}."
    )
    if costs["max_false_alarms"] is None:
        return prices
    return f"At most {100 * costs['max_false_alarms']:g}% of the tuning benign flows may alert. {prices}"


def headline(test: Metrics) -> str:
    found = test["detection"]
    return (
        f"{test['flows']:,} flows: {found['missed']:,} missed, {found['false_alarms']:,} falsely alerted, "
        f"total cost {amount(found['cost']):,}."
    )


def training_caveats(metrics: Metrics) -> Iterator[str]:
    if unscored := metrics["test"]["unscored"]:
        yield f"Too small to score, with no flow to spare for the test: {', '.join(unscored)}."
    yield from _few_flows(metrics["test"])


def evaluation_caveats(metrics: Metrics) -> Iterator[str]:
    if metrics["new_classes"]:
        yield f"The model may alert on these, but cannot name them: {', '.join(metrics['new_classes'])}."
    if metrics["unlabelled"]:
        yield f"{metrics['unlabelled']:,} unlabelled flows are left out."
    yield from _few_flows(metrics["test"])


def _few_flows(test: Metrics) -> Iterator[str]:
    if test["few_flows"]:
        yield f"Scored on fewer than {FEW_FLOWS} flows, so roughly: {', '.join(test['few_flows'])}."


def thresholds_section(tuning: Metrics) -> Section:
    trials = ", ".join(
        f"{kind} {amount(trial['cost']):,} with {trial['false_alarms']:,} false alarms"
        for kind, trial in tuning["trials"].items()
    )
    how = "Cross-validated cost" if tuning["search"] == "exact" else "Cost"
    return Section(
        f"Thresholds: {tuning['policy']}, tuned on {tuning['tuned_on']} ({tuning['flows']:,} flows)",
        ("Class", "Threshold"),
        [[name, threshold_text(threshold)] for name, threshold in tuning["thresholds"].items()],
        f"{objective(tuning)} {how} there: {trials}.",
    )


def tiers_section(test: Metrics) -> Section:
    rows: list[list[object]] = [
        [
            name,
            tier["macro_f1"],
            tier["weighted_f1"],
            sum(bool(c["support"]) for c in tier["classes"].values()),
        ]
        for name, tier in test["tiers"].items()
    ]
    naming, note = test["naming"], ""
    if naming["named_accuracy"] is not None:
        note = (
            f"The fine tier scores each alert's likeliest class. Prediction names it from a confidence of "
            f"{naming['min_confidence']:g}: for {naming['named_share']:.1%} of alerts, "
            f"{naming['named_accuracy']:.1%} of them rightly."
        )
    return Section("Tiers", ("Tier", "Macro-F1", "Weighted F1", "Classes scored"), rows, note)


def classes_section(test: Metrics) -> Section:
    rows = [
        [name, each["support"], test["alerts"][name]["alerts"], each["precision"], each["recall"], each["f1"]]
        for name, each in test["tiers"]["fine"]["classes"].items()
        if each["support"]
    ]
    return Section("Classes", ("Class", "Support", "Alerts", "Precision", "Recall", "F1"), rows)


def attempted_section(test: Metrics) -> Section:
    rows = [[name, count["flows"], count["alerts"]] for name, count in test["attempted"].items()]
    note = "They carry no attack, so they count in no other figure."
    return Section("Attempted flows", ("Class", "Flows", "Alerts"), rows, note)


def split_section(metrics: Metrics) -> Section:
    data = metrics["data"]
    rows = [[name, *each.values()] for name, each in data["classes"].items()]
    return Section("Split", ("Class", "Family", "Training", "Validation", "Test"), rows, split_text(metrics))


def split_text(metrics: Metrics) -> str:
    data, recipe = metrics["data"], metrics["recipe"]
    parts = ", ".join(f"{count:,} {part}" for part, count in data["parts"].items())
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in data["left_out"].items() if count)
    text = f"Split {recipe['split']}, seed {recipe['seeds'][0]}: {parts}."
    if left_out:
        text += f" Left out: {left_out}."
    if recipe["split"] == "random":
        text += " A random split lets repeated flows flatter the scores."
    return text


def models_section(metrics: Metrics) -> Section:
    rows: list[list[object]] = []
    for name, each in metrics["summary"].items():
        tiers, seeds = each["test"]["tiers"], each["seeds"]
        scores = [spread(tiers[tier][key], 3, seeds) for key in ("macro_f1", "weighted_f1") for tier in TIERS]
        cost = spread(each["test"]["detection"]["cost"], 1, seeds)
        rows.append([name, *scores, cost, each["seconds"]["mean"]])
    headings = [f"{tier} {kind}" for kind in ("macro-F1", "weighted") for tier in TIERS]
    note = f"Validation rows chose {metrics['model']}, which is saved."
    if metrics["recipe"]["tiers"] == "separate":
        note += (
            " Here each tier is scored by a model of its own. The benchmark paper does not publish its"
            " hyperparameters, so these are flowlab's own."
        )
    title = f"Models on the test rows, as trained (seeds {', '.join(map(str, metrics['recipe']['seeds']))})"
    return Section(title, ("Model", *headings, "Cost", "Seconds"), rows * (len(metrics["runs"]) > 1), note)


def failures_section(metrics: Metrics) -> Section:
    rows = [[each["model"], str(each["seed"]), each["reason"]] for each in metrics["failures"]]
    return Section("Models that could not be trained", ("Model", "Seed", "Reason"), rows)


def class_scores_section(metrics: Metrics) -> Section:
    runs = first_seed(metrics)
    scores = [run["test"]["tiers"]["fine"]["classes"] for run in runs]
    rows = [[name, each["support"], *(run[name]["f1"] for run in scores)] for name, each in scores[0].items()]
    headings = ("Class", "Support", *(run["model"] for run in runs))
    return Section("F1 by class and model, first seed", headings, rows * (len(runs) > 1))


def ablation_section(metrics: Metrics) -> Section:
    ablation = metrics["ablation"] or {"model": "", "rows": []}
    rows = [
        [len(row["dropped"]), *(row["test"]["tiers"][tier]["macro_f1"] for tier in TIERS), row["seconds"]]
        for row in ablation["rows"]
    ]
    dropped: list[str] = max((row["dropped"] for row in ablation["rows"]), key=len, default=[])
    headings = ("Dropped", *(f"{tier} macro-F1" for tier in TIERS), "Seconds")
    title = f"Ablation: {ablation['model']} without its least important features"
    return Section(title, headings, rows, f"Least important first: {', '.join(dropped)}.")


def drift_section(metrics: Metrics, most: int) -> Section:
    drift = metrics["drift"]
    leading = next(iter(drift.values()))
    rows = [[name, *(each[name] for each in drift.values())] for name in list(leading)[:most]]
    moved = sum(index > LARGE for index in leading.values())
    note = (
        f"Among {next(iter(drift))} flows, {moved} of {len(leading)} features have a population stability "
        f"index (PSI) above {LARGE}, the usual mark of a large shift."
    )
    return Section("Drift since training", ("Feature", *(f"PSI, {name} flows" for name in drift)), rows, note)


def against_section(metrics: Metrics) -> Section:
    against = metrics["against"] or {"model": "", "classes": {}}
    rows = [
        [
            name,
            *(pair[age][key] for key in ("f1", "gate") for age in pair),
            "WORSE" * (name in against["worse"]),
        ]
        for name, pair in against["classes"].items()
    ]
    headings = ("Class", "Old F1", "New F1", "Old gate", "New gate", "")
    note = "Gate is the share of a class's flows that rightly alert or stay quiet."
    return Section(f"Against {against['model']}", headings, rows, note)


def against_verdict(against: Metrics) -> str:
    if against["worse"]:
        return f"Worse than {against['model']}: {', '.join(against['worse'])}."
    return f"No class is worse than with {against['model']}."


def first_seed(metrics: Metrics) -> list[Metrics]:
    return [run for run in metrics["runs"] if run["seed"] == metrics["recipe"]["seeds"][0]]
