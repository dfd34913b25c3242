"""An analyst's verdicts on the incidents of `flowlab watch`."""

from collections import defaultdict
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.labels.language.values import parse_name
from flowlab.labels.rows.stored import contents_of
from flowlab.schema.classes import ANY_ATTACK, BENIGN, Taxonomy, folded
from flowlab.tables.sheets import read_sheet
from flowlab.truth.packs import Draft, Entries

_NO_INCIDENT = "none"
_IDS_PER_RULE = 150  # so that a condition stays within its limit
_VERDICTS = {
    **dict.fromkeys(("falsepositive", "falsealarm", "fp"), BENIGN),
    **dict.fromkeys(("attack", "confirmed", "truepositive", "tp"), ANY_ATTACK),
}


def of_verdicts(path: Path) -> Draft:
    sheet = read_sheet(path)
    verdict = next((name for name in ("verdict", "label") if name in sheet.columns), None)
    if verdict is None:
        raise FlowlabError(f"{path} has no column verdict. Head it incident_id,verdict.")
    ids, id_codes = sheet.parsed("incident_id" if "incident_id" in sheet.columns else "incident", _incident)
    words, codes = sheet.parsed(verdict, lambda text: _VERDICTS.get(folded(text), parse_name(text)))
    classes = Taxonomy().classes_of(words)
    labels: dict[str, str] = {}
    for row, id_code, code in zip(sheet.rows, id_codes, codes, strict=True):
        if (label := classes[code]) and labels.setdefault(ids[id_code], label) != label:
            raise FlowlabError(
                f"{path}, row {row}: incident {ids[id_code]} already has another verdict. Keep one."
            )
    if not labels:
        raise FlowlabError(
            f"{path} has no verdict yet. Fill in its column {verdict}, as with benign or attack."
        )
    quiet = labels.pop(_NO_INCIDENT, "unknown")
    rules: list[Entries] = [{"id": "no-incident", "label": quiet, "where": "incident_id is null"}]
    members = defaultdict(list)
    for incident, label in labels.items():
        members[label].append(incident)
    for label, incidents in members.items():
        for start in range(0, len(incidents), _IDS_PER_RULE):
            where = f"incident_id in [{', '.join(incidents[start : start + _IDS_PER_RULE])}]"
            rules.append({"id": f"verdict-{len(rules)}", "label": label, "where": where})
    head: Entries = {"title": "Verdicts on incidents", "source": path.name, "extra_columns": "incident_id"}
    return Draft("verdicts", path, head, rules, originals={path.name: contents_of(path)})


def _incident(text: str) -> str:
    number = text.removesuffix(".0")
    if text.lower() != _NO_INCIDENT and not (number.isdecimal() and len(number) <= 18):
        raise ValueError(f"{text!r} is not an incident's number. Write the number, or {_NO_INCIDENT}.")
    return str(int(number)) if number.isdecimal() else _NO_INCIDENT
