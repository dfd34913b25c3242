"""The rows of an attack log as people keep it: with headings, notes, ditto marks and blanks."""

import re
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.wording import first_few
from flowlab.labels.language.rule_reader import MAX_RULES
from flowlab.schema.classes import is_benign
from flowlab.tables.names import tidy
from flowlab.tables.options import ReadOptions
from flowlab.tables.sheets import Sheet, sheet_batches
from flowlab.truth.headers import find_columns

FORMS = (
    "--rules reads an attack log headed attacker, victim, start, end and attack (CSV or .xlsx), a list of "
    "connections, another tool's labelled flows, Suricata's eve.json, Zeek's notice.log, labels of packets, "
    "or a YAML pack."
)

_MAIN_COLUMNS = {
    "src_ip": "attacker",
    "dst_ip": "victim",
    "start_time": "start",
    "end_time": "end",
    "label": "attack",
}
_BLANKS = ("-", "\u2013", "\u2014", "n/a")
_DITTO = re.compile(
    r"[-,]* *[\"'\u201c\u201d\u3003]+ *-*|ditto|do\.|idem|same|(same )?as above", re.IGNORECASE
)
_DID_NOT_RUN = re.compile(r"cancell?ed|skipped|not run|planned|postponed", re.IGNORECASE)
_FROM_TO = re.compile(r"(\d\d?:[\d:.]+ ?(?:[ap]\.?m\.?)?) *(?:[-\u2013]|to) *(\d\d?:.+)", re.IGNORECASE)
_NARROWING = re.compile(r"(^|_)(ports?|proto(cols?)?)(_|$)")
ADDRESS = re.compile(r"\d\.\d+\.[\d*x]+\.|:.*:|(-[0-9a-fA-F]{2}){5}")
_TIME_OF_DAY = re.compile(r":|\d{9}|\d ?[ap]\.?m", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d?:\d\d")
_IPV4_LIST = re.compile(r"\d+\.\d+\.[\d./*,; -]+\.[\d./*,; -]+")
_IS_ATTACK = r"(is_)?(attack|malicious|anomaly|label)"
_PROSE = re.compile(r"[a-z]{2,}:? [a-z]{2,}", re.IGNORECASE)
WITH_REMARK = re.compile(r"([^,;\n()]*)\(([^()]*)\)")

_Column = dict[int, str]  # by the row's number
LogRow = dict[str, str]  # one row, under our names


def short_sheet(path: Path) -> Sheet | None:
    """The whole file, unless it has more rows than a pack has rules."""
    batches = sheet_batches(path)
    sheet = next(batches)
    return sheet if len(sheet.rows) < MAX_RULES and next(batches, None) is None else None


def log_columns(
    sheet: Sheet, titles: dict[str, str], path: Path, options: ReadOptions
) -> tuple[dict[str, _Column], dict[str, _Column]]:
    """Those that are read, under our names, and the others. One that is missing would match everything."""
    written = {
        title: dict(zip(sheet.rows.tolist(), map(_cell, column.to_pylist()), strict=True))
        for title, column in sheet.columns.items()
        if title not in map(tidy, options.ignore)
    }
    columns = {name: written[title] for name, title in titles.items()}
    unread = {title: column for title, column in written.items() if title not in titles.values()}
    starts = columns.get("start_time", {})
    if not {"end_time", "duration"} & columns.keys() and any(map(_FROM_TO.fullmatch, starts.values())):
        spans = {row: _FROM_TO.fullmatch(text) for row, text in starts.items()}
        columns["start_time"] = {row: span[1].strip() if span else starts[row] for row, span in spans.items()}
        columns["end_time"] = {row: span[2] if span else "" for row, span in spans.items()}
    found = {*columns, "end_time"} if "duration" in columns else {*columns}
    if "date" in found and not {"start_time", "end_time"} & found:
        found |= {"start_time", "end_time"}
    missing = [name for name in _MAIN_COLUMNS if name not in found]
    if missing and (unread or len({"start_time", "end_time"} & found) == 1):
        words = ", ".join(_MAIN_COLUMNS[name] for name in missing)
        raise FlowlabError(
            f"{path} has no column {words} among {first_few(sheet.columns, 8)}. Give --column "
            f"{missing[0]}=NAME if it has another name, or add one of * for 'any'. {FORMS}"
        )
    # Of two that may be one column, --column has chosen the other.
    chosen = options.columns.keys()
    return columns, {title: unread[title] for title in unread if not chosen & find_columns([title], path)}


def _cell(text: str) -> str:
    return "" if text.strip().lower() in _BLANKS else text.strip()


def refuse_unread(unread: dict[str, _Column], attacks: list[int], path: Path, *, has_clock: bool) -> None:
    """Notes may say anything. A column that would narrow, widen or cancel an attack is asked about."""
    for title, column in unread.items():
        cells = {row: column[row] for row in attacks if column[row]}
        for row, text in cells.items():
            is_denial = text.lower() in ("no", "false", "0") and re.fullmatch(_IS_ATTACK, title)
            if is_denial or (text.isalpha() and is_benign(text) and text.lower() != "false"):
                problem = "If the row is no attack, write BENIGN as its attack"
            elif _DID_NOT_RUN.fullmatch(text):
                problem = "If the attack did not run, remove the row"
            elif _NARROWING.search(title):
                problem = "If it narrows the row, call the column port or protocol"
            elif not has_clock and _CLOCK.match(text):
                problem = f"If it is the attack's time, give --column start_time={title}"
            elif all(map(_IPV4_LIST.fullmatch, cells.values())):
                problem = "If that host took part, add it to the attacker's or the victim's cell"
            else:
                continue
            raise FlowlabError(
                f"{path}, row {row} has {text!r} under '{title}', which changes no label. {problem}; "
                f"otherwise give --ignore-column {title}."
            )


def log_rows(columns: dict[str, _Column], path: Path) -> dict[int, LogRow]:
    """By their numbers, without blank rows and headings, and with ditto marks written out."""
    rows: dict[int, LogRow] = {}
    above: LogRow = {}
    for row in next(iter(columns.values()), {}):
        cells = {name: column[row] for name, column in columns.items()}
        cells |= {name: text for name, text in above.items() if _DITTO.fullmatch(cells[name])}
        if not _is_heading(cells):
            rows[row] = above = cells
        elif text := cells.get("label") or next(filter(None, cells.values()), ""):
            log.warning(f"{path.name}, row {row} ({text!r}) names no host or time, so it labels nothing.")
    if not rows:
        raise FlowlabError(
            f"{path} has no rows that name a host or a time, so it labels nothing. Write * for any host."
        )
    _refuse_blanks(rows, path)
    return rows


def _refuse_blanks(rows: dict[int, LogRow], path: Path) -> None:
    """A blank means any only where it cannot be a merged cell, a forgotten time or a note on the day."""
    words = {"date": "date", **_MAIN_COLUMNS, "duration": "end"}
    stated = {
        row: {word for name, word in words.items() if cells.get(name) and name != "label"}
        for row, cells in rows.items()
    }
    anywhere, hosts, above = set().union(*stated.values()), {"attacker", "victim"}, set[str]()
    for row, own in stated.items():
        expected = above | (anywhere & hosts if not own & hosts else set())
        expected |= {"start", "end"} if own & {"start", "end"} else set()
        if blank := [word for word in words.values() if word in expected - own]:
            merged = "the same as above, as merged cells leave it" if blank[0] in above else "an oversight"
            raise FlowlabError(
                f"{path}, row {row} has no {blank[0]}. That may be {merged}, or mean any. "
                "Fill it in, or write * for any, or remove the row if it is a note."
            )
        above |= own


def _is_heading(cells: LogRow) -> bool:
    """It has a date and a name at most, or one text in any cells that is more than a list of hosts."""
    texts = set(filter(None, cells.values()))
    if len(texts) == 1 and (not ADDRESS.search(min(texts)) or _PROSE.search(without_names(min(texts)))):
        return True
    tests = ("src_ip", "dst_ip", "src_port", "dst_port", "protocol", "end_time", "end_date", "duration")
    has_time = any(_TIME_OF_DAY.search(cells.get(name, "")) for name in ("date", "start_time"))
    return not (has_time or any(map(cells.get, tests)))


def without_names(cell: str) -> str:
    """Of 'Kali (10.0.0.5)' or '10.0.0.5 (Kali)', the address. Other words beside addresses stay, and fail."""

    def kept(item: re.Match[str]) -> str:
        before, inside = item.groups()
        if not ADDRESS.search(inside):
            return before
        return f" {before} {inside}" if ADDRESS.search(before) else f" {inside}"

    return WITH_REMARK.sub(kept, cell).strip() or cell
