"""A model's metrics as titled tables, for the terminal and the page alike."""

from flowlab.learn.data.classes import TIERS
from flowlab.learn.scoring.drift import LARGE
from flowlab.learn.scoring.metrics import interval
from flowlab.learn.scoring.results import Against, Assessment, Evaluation, Metrics, Run, TuningResult
from flowlab.report.sections import Section
from flowlab.report.wording import Percent, percent
from flowlab.schema.classes import BENIGN

_UNNAMED = "(unnamed)"
_INTERVAL = ("From", "To")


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


def objective(tuning: TuningResult) -> str:
    costs = tuning["costs"]
    own = ", ".join(f"{name} {cost:g}" for name, cost in costs["by_class"].items())
    prices = (
        f"A miss costs {costs['fn_cost']:g}{f' ({own})' * bool(own)} and a false alarm {costs['fp_cost']:g}."
    )
    if costs["max_false_alarms"] is None:
        return prices
    return f"At most {100 * costs['max_false_alarms']:g}% of the tuning benign flows may alert. {prices}"


def span(bounds: list[float] | None) -> str:
    return " to ".join(str(Percent(each)) for each in bounds) if bounds else "no flows"


def detection_section(test: Assessment) -> Section:
    found, benign = test["detection"], test["alerts"].get(BENIGN, {"flows": 0})["flows"]
    attacks = test["flows"] - benign
    rows = [
        ["Detection rate", *_share(attacks - found["missed"], attacks)],
        ["False-alarm rate", *_share(found["false_alarms"], benign)],
    ]
    for each in test.get("precision", ()):
        title = f"Precision if {100 * each['attack_share']:g}% of flows are attacks"
        rows.append([title, None, None, *map(percent, (each["precision"], *each["interval"]))])
    note = "The 95% intervals take flows as independent. Where few connections made them, expect more spread."
    return Section("Detection", ("Figure", "Flows", "Alerts", "Value", *_INTERVAL), rows, note)


def unseen_section(test: Assessment) -> Section:
    rows = [
        [name, *_share(each["alerts"], each["flows"]), each["misnamed"]]
        for name, each in test.get("unseen_classes", {}).items()
    ]
    headings = ("Class", "Flows", "Alerts", "Detection rate", *_INTERVAL, "Given a known name")
    return Section("Classes that the model never saw", headings, rows, name="unseen-classes")


def thresholds_section(tuning: TuningResult) -> Section:
    trials = ", ".join(
        f"{amount(trial['cost']):,} if {kind} ({trial['false_alarms']:,} false alarms)"
        for kind, trial in tuning["trials"].items()
    )
    rows = [[name, threshold_text(threshold)] for name, threshold in tuning["thresholds"].items()]
    if (suspicion := tuning.get("suspicion")) is not None:
        rows.append(["unseen attacks, by suspicion", f"{suspicion:.4g}"])
    how = "The cost" if tuning.get("search") == "grid" else "The cross-validated cost"
    return Section(
        f"Thresholds: {tuning['policy']}, tuned on {tuning['tuned_on']} ({tuning['flows']:,} flows)",
        ("Class", "Threshold"),
        rows,
        f"{objective(tuning)} {how} on these flows is {trials}.",
        "thresholds",
    )


def tiers_section(test: Assessment) -> Section:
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
    return Section("Tiers", ("Tier", "Macro-F1", "Weighted F1", "Classes scored"), rows, note)


def classes_section(test: Assessment) -> Section:
    """A user's own model may have no fine tier."""
    fine = test["tiers"].get("fine")
    rows = []
    for name, count in test["alerts"].items():
        scores = fine and fine["classes"][name]
        named = (scores["precision"], scores["recall"], scores["f1"]) if scores else ()
        rows.append([name, *_share(count["alerts"], count["flows"])[:3], *named])
    naming = ("Precision", "Recall", "F1") if fine else ()
    return Section("Classes", ("Class", "Support", "Alerts", "Alerting", *naming), rows)


def attempted_section(test: Assessment) -> Section:
    rows = [[name, count["flows"], count["alerts"]] for name, count in test["attempted"].items()]
    note = "They carry no attack, so they count in no other figure."
    return Section("Attempted flows", ("Class", "Flows", "Alerts"), rows, note)


def confusion_sections(test: Assessment) -> list[Section]:
    """Without the rows and columns that hold no flow."""
    sections = []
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
        sections.append(Section(f"Confusion, {title} tier", headings, rows, is_matrix=True))
    return sections


def models_section(metrics: Metrics) -> Section:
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
    return Section(title, headings, rows * (len(metrics["runs"]) > 1), note, "models")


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
    return Section(title, headings, rows, f"Least important first: {', '.join(dropped)}.", "ablation")


def drift_section(metrics: Evaluation, most: int) -> Section:
    drift = metrics["drift"]
    leading = next(iter(drift.values()))
    rows = [[name, *(each[name] for each in drift.values())] for name in list(leading)[:most]]
    moved = sum(index > LARGE for index in leading.values())
    note = (
        f"Among {next(iter(drift))} flows, {moved} of {len(leading)} features have a population stability "
        f"index (PSI) above {LARGE}, the usual mark of a large shift."
    )
    return Section("Drift since training", ("Feature", *(f"PSI, {name} flows" for name in drift)), rows, note)


def against_section(against: Against | None) -> Section:
    against = against or {"model": "", "tolerance": 0, "classes": {}, "worse": []}
    rows = [
        [
            name,
            *(pair[age][key] for key in ("f1", "gate") for age in pair),
            "WORSE" * (name in against["worse"]),
        ]
        for name, pair in against["classes"].items()
    ]
    headings = ("Class", "Old F1", "New F1", "Old accuracy", "New accuracy", "Verdict")
    note = "Accuracy is the share of a class's flows that rightly alert or stay quiet."
    return Section(f"Against {against['model']}", headings, rows, note, "against")


def first_seed(metrics: Metrics) -> list[Run]:
    return [run for run in metrics["runs"] if run["seed"] == metrics["recipe"]["seeds"][0]]


def _share(alerts: int, flows: int) -> list[object]:
    bounds = interval(alerts, flows)
    return [flows, alerts, *(map(Percent, (alerts / flows, *bounds)) if bounds else [None] * 3)]
