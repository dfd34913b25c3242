"""Any form of truth as a pack."""

from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.labels.drafts.attack_log import of_attack_log, short_sheet
from flowlab.labels.drafts.draft import Draft
from flowlab.labels.drafts.names import of_names
from flowlab.labels.drafts.tables import of_alerts, of_rows
from flowlab.labels.drafts.verdicts import of_verdicts
from flowlab.labels.folders import class_folders
from flowlab.labels.language.keys import FIRST_LANGUAGE
from flowlab.labels.language.load import Reading, ground_truth_pack, require_pack
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import BY_NAME
from flowlab.labels.traffic import Traffic
from flowlab.labels.truth.alerts import read_alerts
from flowlab.labels.truth.forms import Form, form_of, read_truth
from flowlab.labels.truth.packets import read_comments, read_numbered
from flowlab.meter.capture.files import find_captures


def pack_from(rules: StrPath, reading: Reading, traffic: Traffic) -> Pack:
    if rules in BY_NAME:
        return of_names(str(rules), {**class_folders(traffic.files), **traffic.recorded_folders}).pack()
    path = Path(rules)
    if reading.language == FIRST_LANGUAGE or (form := form_of(path)) is Form.PACK:
        return require_pack(path, reading)
    if form is Form.CONNECTIONS:
        try:
            return ground_truth_pack(path, reading)
        except FlowlabError:
            # The headers are also those of an attack log, which allows networks, lists and wildcards.
            if short_sheet(path) is None:
                raise
    return _draft(form, path, reading, traffic).pack()


def _draft(form: Form, path: Path, reading: Reading, traffic: Traffic) -> Draft:
    match form:
        case Form.FLOWS | Form.MOMENTS:
            return of_rows(read_truth(path, reading.timezone, reading.read_source), "flows")
        case Form.ALERTS:
            return of_alerts(read_alerts(path, reading.zone))
        case Form.PACKET_NUMBERS:
            return of_rows(
                read_numbered(path, traffic.captures or traffic.captures_in(path.parent)), "packets"
            )
        case Form.PACKET_COMMENTS:
            return of_rows(read_comments(path, find_captures([path])[0]), "packets")
        case Form.VERDICTS:
            return of_verdicts(path)
    return of_attack_log(path, reading.timezone, traffic)
