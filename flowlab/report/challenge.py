"""What `challenge` prints and writes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flowlab.base.report import Block, Chart, Report, Section, Table, Tone, percent
from flowlab.learn.challenge.results import Across, Challenge, MeterFindings, Rates, TrialResult
from flowlab.report.data_tables import columns_table, labels_table
from flowlab.report.model_charts import bar_chart
from flowlab.report.model_verdict import stage_note

_CLOSE = 0.05  # of macro-F1: scores nearer than this count as alike
_POOR = 0.5  # a detection rate or a macro-F1


def challenge_summary(result: Challenge) -> Iterator[Block]:
    yield from _unfair(result)
    for found in result["findings"]:
        yield from (replace(each, title=_titled(each.title, found, result)) for each in _tables(found))
    yield from _across_tables(result["across"])
    yield from _notes(result)
    yield _objective(result)
    yield _headline(result)


def challenge_report(result: Challenge) -> Report:
    first, parts = result["findings"][0], list[Block]()
    for found in result["findings"]:
        unseen, splits, simpler = _tables(found)
        caught = {each["family"]: _rate(each["rates"], "detection_rate") for each in found["unseen"]}
        scores = {each["name"]: _rate(each["rates"], "macro_f1") for each in _trials(found)}
        own = [unseen, _chart("Detection of a family that training lacked", caught, "Detection rate")]
        own += [splits, simpler, _chart("The score under each test", scores, "Macro-F1 of benign and attack")]
        parts += [part and replace(part, title=_titled(part.title, found, result)) for part in own]
    parts += _across_tables(result["across"])
    for found in result["findings"]:
        parts += [
            labels_table(found["data"], _titled("Merged and renamed labels", found, result)),
            columns_table(found["data"], _titled("Columns", found, result)),
        ]
    hardest = _hardest(first)
    figures = [
        ("Detection rate, usual split", percent(first["usual"]["detection_rate"])),
        ("False-alarm rate, usual split", percent(first["usual"]["false_alarm_rate"])),
        ("Mean detection of an unseen family", percent(first["unseen_mean"])),
        ("Macro-F1, usual split", first["usual"]["macro_f1"]),
        (f"Macro-F1, {hardest['name'].lower()}", _rate(hardest["rates"], "macro_f1")),
    ]
    sources = ", ".join(found["name"] for found in result["findings"])
    verdict = Section(
        _headline(result), [*_unfair(result), *_notes(result), _objective(result)], _tone(result)
    )
    return Report(
        "Challenge", f"{result['model']}, seed {result['seed']}, on {sources}", verdict, figures, parts
    )


def _titled(title: str, found: MeterFindings, result: Challenge) -> str:
    return f"{title}: {found['name']}" if len(result["findings"]) > 1 else title


def _tables(found: MeterFindings) -> tuple[Table, Table, Table]:
    rows: list[list[object]] = [
        [
            each["family"],
            each["rates"] and each["rates"]["attacks"],
            percent(each["seen"]),
            percent(_rate(each["rates"], "detection_rate")),
            *_by_each(each["rates"]),
            percent(_rate(each["rates"], "false_alarm_rate")),
        ]
        for each in found["unseen"]
    ]
    means = percent(found["usual"]["family_mean"]), percent(found["unseen_mean"])
    rows.append(["Mean", None, *means, None, None, None])
    detected = ("Detected when trained on", "Detected when left out", "By the model", "By the stage")
    headings = ("Family", "Flows", *detected, "False alarms then")
    note = " ".join(f"Without {each['family']}: {each['note']}" for each in found["unseen"] if each["note"])
    model: TrialResult = {"name": "The model", "rates": found["usual"], "note": ""}
    return (
        Table("Unseen families", headings, rows, note),
        _trials_table("Harder splits", "Held out", found["splits"]),
        _trials_table(
            "Baselines and fewer features", "Detector", [model, *found["baselines"], *found["ablations"]]
        ),
    )


def _by_each(rates: Rates | None) -> list[object]:
    """The shares of the attacks that the model, and the stage, would detect without the other."""
    if not (rates and rates["stage"] and rates["attacks"]):
        return [percent(_rate(rates, "detection_rate")), None]
    by = rates["stage"]["detected"]
    return [
        percent((alone + by["both"]) / rates["attacks"]) for alone in (by["model_alone"], by["stage_alone"])
    ]


def _trials_table(title: str, subject: str, trials: Sequence[TrialResult]) -> Table:
    keys = ("detection_rate", "family_mean", "false_alarm_rate")
    rows = [
        [
            each["name"],
            *((each["rates"]["attacks"], each["rates"]["benign"]) if each["rates"] else (None, None)),
            *(percent(_rate(each["rates"], key)) for key in keys),
            _rate(each["rates"], "macro_f1"),
            each["note"],
        ]
        for each in trials
    ]
    headings = (subject, "Attacks", "Benign", "Detected", "Mean by family", "False alarms", "Macro-F1")
    return Table(title, (*headings, "Note"), rows)


def _across_tables(across: Across | None) -> list[Table]:
    if not across:
        return []
    sources, cells = across["sources"], {(cell["train"], cell["test"]): cell for cell in across["cells"]}

    trained = dict.fromkeys(train for train, _ in cells)

    def matrix(title: str, is_shared: bool, key: str, note: str = "") -> Table:
        rates = {
            pair: _rate(cell["shared"] if is_shared else cell["others"], key) for pair, cell in cells.items()
        }
        rows = [[train, *(percent(rates.get((train, test))) for test in sources)] for train in trained]
        headings = ("Trained on", *(f"Tested on {test}" for test in sources))
        return Table(
            f"Across sources: {title}",
            headings,
            rows if any(each is not None for each in rates.values()) else [],
            note,
        )

    features = f"With the features that all share: {', '.join(across['features'])}."
    names = [[source, *pair] for source, own in across["label_map"].items() for pair in own.items()]
    return [
        matrix("false alarms", True, "false_alarm_rate", features),
        matrix("detection of the classes that both have", True, "detection_rate"),
        matrix("detection of the other classes", False, "detection_rate"),
        Table("Label map", ("Source", "Class", "Common name"), names),
    ]


def _chart(title: str, values: dict[str, float | None], quantity: str) -> Chart | None:
    known = {name: value for name, value in values.items() if value is not None}
    return bar_chart(title, known, quantity, most=1) if known else None


def _rate(rates: Rates | None, key: str) -> float | None:
    value = dict(rates or {}).get(key)
    return value if isinstance(value, float) else None


def _trials(found: MeterFindings) -> list[TrialResult]:
    return [*found["splits"], *found["baselines"], *found["ablations"]]


def _f1(trial: TrialResult, otherwise: float) -> float:
    score = _rate(trial["rates"], "macro_f1")
    return otherwise if score is None else score


def _hardest(found: MeterFindings) -> TrialResult:
    """The first split, of random rows, is only there to compare with."""
    return min(found["splits"][1:], key=lambda trial: _f1(trial, 2))


def _headline(result: Challenge) -> str:
    found, *others = result["findings"]
    where = f" in {found['name']}" if others else ""
    usual = f"{percent(found['usual']['family_mean'])} of a family that it was trained on"
    if found["unseen_mean"] is None:
        return f"On average{where} the model detects {usual}. No family could be left out."
    unseen = f"{percent(found['unseen_mean'])} of one that it was not"
    return f"On average{where} the model detects {usual}, and {unseen}."


def _unfair(result: Challenge) -> list[str]:
    return [warning for found in result["findings"] for warning in found["data"].get("unfair", [])]


def _notes(result: Challenge) -> Iterator[str]:
    for found in result["findings"]:
        prefix = f"{found['name']}: " if len(result["findings"]) > 1 else ""
        yield from (prefix + note for note in _concerns(found))
        yield prefix + stage_note(found["usual"]["stage"])
        if (total := sum(found["data"]["parts"].values())) > found["flows"]:
            yield f"{prefix}The rates are estimated from {found['flows']:,} of {total:,} flows."
    if across := result["across"]:
        abroad = [cell for cell in across["cells"] if cell["train"] != cell["test"]]
        if scores := [score for cell in abroad if (score := cell["shared"]["macro_f1"]) is not None]:
            yield f"On another source's shared classes, macro-F1 is {min(scores):.2f} to {max(scores):.2f}."
        elif not across["note"]:
            yield "No two sources share a class. If only the names differ, give a --label-map."
        if across["note"]:
            yield across["note"]


def _concerns(found: MeterFindings) -> Iterator[str]:
    usual, hardest = found["usual"]["macro_f1"] or 0, _hardest(found)
    tried = {each["family"]: _rate(each["rates"], "detection_rate") for each in found["unseen"]}
    if missed := [family for family, rate in tried.items() if rate is not None and rate < _POOR]:
        yield f"Mostly missed when left out of training: {', '.join(missed)}."
    if _f1(hardest, usual) < usual - _CLOSE:
        name, score = hardest["name"].lower(), _f1(hardest, 0)
        yield f"With {name} held out, macro-F1 falls from {usual:.3f} to {score:.3f}."
    for each in found["baselines"]:
        if _f1(each, -1) > usual - _CLOSE:
            yield f"{each['name']} has a macro-F1 of {_f1(each, 0):.3f}, where the model has {usual:.3f}."
    for each in found["ablations"]:
        if _f1(each, usual) < usual - _CLOSE:
            yield f"{each['name']}, macro-F1 falls from {usual:.3f} to {_f1(each, 0):.3f}."


def _tone(result: Challenge) -> Tone:
    findings = result["findings"]
    if any(found["unseen_mean"] is not None and found["unseen_mean"] < _POOR for found in findings):
        return "error"
    cells = result["across"]["cells"] if result["across"] else []
    scores = [score for cell in cells if (score := cell["shared"]["macro_f1"]) is not None]
    travels = not scores or max(scores) - min(scores) < _CLOSE
    if _unfair(result) or not travels or any(list(_concerns(found)) for found in findings):
        return "warning"
    return "note" if any(found["unseen_mean"] is None for found in findings) else "good"


def _objective(result: Challenge) -> str:
    if (budget := result["max_false_alarms"]) is not None:
        return f"Each model's thresholds let at most {100 * budget:g}% of its benign validation flows alert."
    return f"A miss costs {result['fn_cost']:g} and a false alarm {result['fp_cost']:g}."
