"""A model's metrics as titled tables."""

from flowlab.base.report import Percent, Precise, Shading, Table, percent, shown
from flowlab.base.wording import counted
from flowlab.learn.data.classes import TIERS
from flowlab.learn.scoring.assessment import interval
from flowlab.learn.scoring.drift import LARGE
from flowlab.learn.scoring.results import Against, Assessment, Evaluation, Metrics, Run, TuningResult
from flowlab.schema.classes import BENIGN

_UNNAMED = "(unnamed)"
_INTERVAL = ("From", "To")


def amount(cost: float) -> float:
    """Whole costs are shown without decimals."""
    return int(cost) if cost == int(cost) else cost


def threshold_cell(threshold: float) -> Precise | str:
    return "never" if threshold > 1 else Precise(threshold)


def spread(figure: dict[str, float] | None, digits: int, seeds: int) -> str | None:
    """A mean, with the deviation if there were several seeds."""
    if figure is None:
        return None
    mean = shown(figure["mean"], digits)
    return f"{mean} \u00b1 {shown(figure['std'], digits)}" if seeds > 1 else mean


def objective(tuning: TuningResult) -> str:
    costs = tuning["costs"]
    own = ", ".join(f"{name} {cost:g}" for name, cost in costs["by_class"].items())
    miss = f"{costs['fn_cost']:g} ({own})" if own else f"{costs['fn_cost']:g}"
    prices = f"A miss costs {miss} and a false alarm {costs['fp_cost']:g}."
    if costs["max_false_alarms"] is None:
        return prices
    return f"At most {100 * costs['max_false_alarms']:g}% of the tuning benign flows may alert. {prices}"


def span(bounds: list[float] | None) -> str:
    return " to ".join(str(Percent(each)) for each in bounds) if bounds else "no flows"


def detection_table(test: Assessment) -> Table:
    found, benign = test["detection"], test["alerts"].get(BENIGN, {"flows": 0})["flows"]
    attacks = test["flows"] - benign
    rows = [
        ["Detection rate", *_share(attacks - found["missed"], attacks)],
        ["False-alarm rate", *_share(found["false_alarms"], benign)],
    ]
    for each in test["precision"]:
        title = f"Precision if {100 * each['attack_share']:g}% of flows are attacks"
        rows.append([title, None, None, *map(percent, (each["precision"], *each["interval"]))])
    note = "The 95% intervals take flows as independent. Where few connections made them, expect more spread."
    return Table("Detection", ("Figure", "Flows", "Alerts", "Value", *_INTERVAL), rows, note)


def unseen_table(test: Assessment) -> Table:
    rows = [
        [name, *_share(each["alerts"], each["flows"]), each["misnamed"]]
        for name, each in test["unseen_classes"].items()
    ]
    headings = ("Class", "Flows", "Alerts", "Detection rate", *_INTERVAL, "Given a known name")
    return Table("Classes that the model never saw", headings, rows, name="unseen-classes")


def thresholds_table(tuning: TuningResult) -> Table:
    trials = ", ".join(
        f"{shown(amount(trial['cost']))} if {kind} ({counted(trial['false_alarms'], 'false alarm')})"
        for kind, trial in tuning["trials"].items()
    )
    rows = [[name, threshold_cell(threshold)] for name, threshold in tuning["thresholds"].items()]
    if (suspicion := tuning["suspicion"]) is not None:
        rows.append(["unseen attacks, by suspicion", Precise(suspicion)])
    how = "The cost" if tuning["search"] == "grid" else "The cross-validated cost"
    return Table(
        f"Thresholds: {tuning['policy']}, tuned on {tuning['tuned_on']} ({counted(tuning['flows'], 'flow')})",
        ("Class", "Threshold"),
        rows,
        f"{objective(tuning)} {how} on these flows is {trials}.",
        "thresholds",
    )


def tiers_table(test: Assessment) -> Table:
    rows = [
        [
            name,
            tier["macro_f1"],
            tier["weighted_f1"],
            sum(bool(c["support"]) for c in tier["classes"].values()),
        ]
        for name, tier in test["tiers"].items()
    ]
    naming, note = test["naming"], "An alert that is not named counts as wrong."
    if naming["named_accuracy"] is not None:
        note += (
            f" {percent(naming['named_share'])} of alerts have a class, "
            f"and {percent(naming['named_accuracy'])} of those are right."
        )
    return Table("Tiers", ("Tier", "Macro-F1", "Weighted F1", "Classes scored"), rows, note)


def classes_table(test: Assessment) -> Table:
    """A user's own model may have no fine tier."""
    fine = test["tiers"].get("fine")
    rows = []
    for name, count in test["alerts"].items():
        scores = fine and fine["classes"][name]
        named = (scores["precision"], scores["recall"], scores["f1"]) if scores else ()
        rows.append([name, *_share(count["alerts"], count["flows"])[:3], *named])
    naming = ("Precision", "Recall", "F1") if fine else ()
    return Table("Classes", ("Class", "Support", "Alerts", "Alerting", *naming), rows)


def attempted_table(test: Assessment) -> Table:
    rows = [[name, count["flows"], count["alerts"]] for name, count in test["attempted"].items()]
    note = "They carry no attack, so they count in no other figure."
    return Table("Attempted flows", ("Class", "Flows", "Alerts"), rows, note)


def confusion_tables(test: Assessment) -> list[Table]:
    """Without the rows and columns that hold no flow."""
    tables = []
    for title, tier in test["tiers"].items():
        names = [*tier["classes"], _UNNAMED]
        counts = [[*row, unnamed] for row, unnamed in zip(tier["confusion"], tier["unnamed"], strict=True)]
        columns = [place for place in range(len(names)) if any(row[place] for row in counts)]
        rows = [
            [name, *(row[place] for place in columns)]
            for name, row in zip(names, counts, strict=False)
            if any(row)
        ]
        headings = ("True", *(names[place] for place in columns))
        tables.append(Table(f"Confusion, {title} tier", headings, rows, shading=Shading("True", "Predicted")))
    return tables


def models_table(metrics: Metrics) -> Table | None:
    if len(metrics["runs"]) == 1:
        return None
    rows: list[list[object]] = []
    for name, each in metrics["summary"].items():
        tiers, seeds = each["test"]["tiers"], each["seeds"]
        scores = [spread(tiers[tier][key], 3, seeds) for key in ("macro_f1", "weighted_f1") for tier in TIERS]
        cost = spread(each["test"]["detection"]["cost"], 1, seeds)
        rates = [each["test"]["detection"][key] for key in ("recall", "false_alarm_rate")]
        rows.append(
            [name, *(spread(rate, 4, seeds) for rate in rates), *scores, cost, each["seconds"]["mean"]]
        )
    headings = [f"{tier} {kind}" for kind in ("macro-F1", "weighted") for tier in TIERS]
    note = f"Of the models that may be saved, validation rows chose {metrics['model']}."
    if metrics["recipe"]["tiers"] == "separate":
        note += (
            " Here each tier is scored by a model of its own. The benchmark paper does not publish its"
            " hyperparameters, so these are flowlab's own."
        )
    title = f"Models on the test rows, as trained (seeds {', '.join(map(str, metrics['recipe']['seeds']))})"
    headings = ["Model", "Detection rate", "False-alarm rate", *headings, "Cost", "Seconds"]
    return Table(title, headings, rows, note, "models")


def failures_table(metrics: Metrics) -> Table:
    rows = [[each["model"], str(each["seed"]), each["reason"]] for each in metrics["failures"]]
    return Table("Models that could not be trained", ("Model", "Seed", "Reason"), rows)


def class_scores_table(metrics: Metrics) -> Table:
    runs = first_seed(metrics)
    scores = [run["test"]["tiers"]["fine"]["classes"] for run in runs]
    rows = [[name, each["support"], *(run[name]["f1"] for run in scores)] for name, each in scores[0].items()]
    headings = ("Class", "Support", *(run["model"] for run in runs))
    return Table("F1 by class and model, first seed", headings, rows if len(runs) > 1 else [])


def ablation_table(metrics: Metrics) -> Table | None:
    if not (ablation := metrics["ablation"]):
        return None
    rows = [
        [len(row["dropped"]), *(row["test"]["tiers"][tier]["macro_f1"] for tier in TIERS), row["seconds"]]
        for row in ablation["rows"]
    ]
    dropped: list[str] = max((row["dropped"] for row in ablation["rows"]), key=len, default=[])
    headings = ("Dropped", *(f"{tier} macro-F1" for tier in TIERS), "Seconds")
    title = f"Ablation: {ablation['model']} without its least important features"
    return Table(title, headings, rows, f"Least important first: {', '.join(dropped)}.", "ablation")


def drift_table(metrics: Evaluation, most: int) -> Table:
    drift = metrics["drift"]
    leading = next(iter(drift.values()))
    rows = [[name, *(each[name] for each in drift.values())] for name in list(leading)[:most]]
    moved = sum(index > LARGE for index in leading.values())
    note = (
        f"Among {next(iter(drift))} flows, the population stability index (PSI) is above {LARGE}, the usual "
        f"mark of a large shift, for {moved} of {counted(len(leading), 'feature')}."
    )
    return Table("Drift since training", ("Feature", *(f"PSI, {name} flows" for name in drift)), rows, note)


def against_table(against: Against) -> Table:
    rows = [
        [
            name,
            *(pair[age][key] for key in ("f1", "gate") for age in pair),
            "WORSE" if name in against["worse"] else "",
        ]
        for name, pair in against["classes"].items()
    ]
    headings = ("Class", "Old F1", "New F1", "Old accuracy", "New accuracy", "Verdict")
    note = "Accuracy is the share of a class's flows that rightly alert or stay quiet."
    return Table(f"Against {against['model']}", headings, rows, note, "against")


def first_seed(metrics: Metrics) -> list[Run]:
    return [run for run in metrics["runs"] if run["seed"] == metrics["recipe"]["seeds"][0]]


def _share(alerts: int, flows: int) -> list[object]:
    bounds = interval(alerts, flows)
    return [flows, alerts, *(map(Percent, (alerts / flows, *bounds)) if bounds else [None] * 3)]
