"""What a reader must know first of a model's scores, in sentences."""

from collections.abc import Iterable, Iterator

from flowlab.base.report import Percent, Section, Tone, percent, shown
from flowlab.base.wording import counted
from flowlab.learn.scoring.assessment import FEW_FLOWS
from flowlab.learn.scoring.results import (
    Against,
    Assessment,
    Detection,
    Evaluation,
    StageShares,
    TuningResult,
)
from flowlab.report.model_tables import amount, span
from flowlab.schema.classes import BENIGN

# A result has the first tone whose least detection rate and greatest false-alarm rate it keeps to.
_TONES: dict[Tone, tuple[float, float]] = {"good": (0.95, 0.01), "warning": (0.5, 0.05)}


def verdict_of(test: Assessment, notes: Iterable[str] = ()) -> Section:
    return Section(rates(test["detection"]), [*notes, *caveats(test)], _tone(test))


def key_figures(test: Assessment) -> list[tuple[str, object]]:
    found, tier = test["detection"], list(test["tiers"])[-1]
    figures: list[tuple[str, object]] = [
        (f"Detection rate ({span(found['recall_interval'])})", percent(found["recall"])),
        (f"False-alarm rate ({span(found['false_alarm_interval'])})", percent(found["false_alarm_rate"])),
    ]
    for each in test["precision"][:1]:
        caption = f"Precision if {each['attack_share']:.0%} of flows are attacks ({span(each['interval'])})"
        figures.append((caption, percent(each["precision"])))
    return [
        *figures,
        (f"{tier.capitalize()} macro-F1", test["tiers"][tier]["macro_f1"]),
        ("Total cost", amount(found["cost"])),
    ]


def rates(found: Detection) -> str:
    recall, rate = percent(found["recall"]), percent(found["false_alarm_rate"])
    caught = "There is no attack to detect" if recall is None else f"{recall} of attacks alert"
    return f"{caught}, and {'there is no benign flow' if rate is None else f'{rate} of benign flows do'}."


def headline(test: Assessment | TuningResult) -> str:
    found = test["detection"]
    return (
        f"{counted(test['flows'], 'flow')}: {found['missed']:,} missed, "
        f"{found['false_alarms']:,} falsely alerted, total cost {shown(amount(found['cost']))}."
    )


def caveats(test: Assessment) -> Iterator[str]:
    if missed := _mostly_missed(test):
        yield f"Mostly missed: {', '.join(missed)}."
    if test["few_flows"]:
        yield f"These scores are rough, with under {FEW_FLOWS} flows each: {', '.join(test['few_flows'])}."


def training_notes(test: Assessment) -> Iterator[str]:
    if test["unscored"]:
        yield f"Too small to score, with no flow to spare for the test: {', '.join(test['unscored'])}."
    yield (
        "The test rows come from the same network and attacks as the training rows, so expect worse on "
        "others. 'flowlab challenge' shows how much, and --benign-traffic fits the model to your network."
    )


def tuning_notes(tuning: TuningResult) -> Iterator[str]:
    if seen := tuning.get("seen"):
        yield f"{_are(seen)} left out of the tuning, as the model was fitted or tested on them."
    if tuning.get("may_hold_test_rows"):
        yield "The model remembers no rows. Any test rows that tuned it flatter these scores."
    if lost := tuning.get("lost"):
        changes = (
            f"{name} ({each['before']:,} to {each['after']:,} of {each['flows']:,})"
            for name, each in lost.items()
        )
        yield f"The new thresholds lose alerts on: {', '.join(changes)}."


def evaluation_notes(metrics: Evaluation) -> Iterator[str]:
    if metrics["seen"]:
        yield f"{_are(metrics['seen'])} left out, as rows with their features trained or tuned a model."
    if not metrics["remembers_rows"]:
        yield "The model remembers no rows. Any that trained it flatter these scores."
    if metrics["unlabelled"]:
        yield f"{_are(metrics['unlabelled'], 'unlabelled flow')} left out."
    if metrics["new_classes"]:
        yield f"The model may alert on these, but cannot name them: {', '.join(metrics['new_classes'])}."


def against_verdict(against: Against) -> str:
    if against["worse"]:
        return f"Worse than {against['model']}: {', '.join(against['worse'])}."
    return f"No class is worse than with {against['model']}."


def _are(number: int, what: str = "flow") -> str:
    return counted(number, f"{what} is", f"{what}s are")


def _tone(test: Assessment) -> Tone:
    recall, rate = test["detection"]["recall"], test["detection"]["false_alarm_rate"]
    for tone, (least, most) in _TONES.items():
        if (recall is None or recall >= least) and (rate is None or rate <= most):
            if tone == "good" and _mostly_missed(test):
                return "warning"
            return "note" if tone == "good" and None in (recall, rate) else tone
    return "error"


def _mostly_missed(test: Assessment) -> list[str]:
    return [
        f"{name} ({Percent(count['alerts'] / count['flows'])} of {count['flows']:,} alert)"
        for name, count in test["alerts"].items()
        if name != BENIGN and 2 * count["alerts"] < count["flows"]
    ]


def stage_note(shares: StageShares | None) -> str:
    if shares is None:
        return (
            "The stage that looks across flows is off. It needs flows with addresses and times, and a model "
            "that was trained with it."
        )
    detected, false_alarms = (
        "the model alone raised {model_alone:,}, the stage alone {stage_alone:,} and both {both:,}".format(
            **by
        )
        for by in (shares["detected"], shares["false_alarms"])
    )
    return f"Of the detections, {detected}. Of the false alarms, {false_alarms}."
