"""From a user's options to a pack, whatever form the truth comes in."""

import glob
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import SECOND
from flowlab.labels.language.adjust import adjusted, without_files
from flowlab.labels.language.keys import FIRST_LANGUAGE
from flowlab.labels.language.load import Reading, load_pack, require_pack, shipped_packs
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, BY_NAME, RuleOptions, Rules
from flowlab.labels.recognise import recognise
from flowlab.labels.traffic import SourceReader, Traffic
from flowlab.labels.truth.clock import measure_offset
from flowlab.labels.truth.join import BLOCK
from flowlab.tables.options import ReadOptions

_MEASURED_SLACK = 1.0  # a measured offset is not exact, and a list of connections has no tolerance of its own


def choose_pack(
    options: RuleOptions, reading: ReadOptions, traffic: Traffic, read_source: SourceReader | None = None
) -> Pack | None:
    """None for "none", and for "auto" when no shipped pack fits."""
    if (pack := _find(options.rules, Reading(reading.timezone, read_source=read_source), traffic)) is None:
        return None
    pack = _with_options(pack, options, traffic)
    for table in pack.tables:
        if len(table) > BLOCK:
            table.index  # noqa: B018 - or each thread that labels might build its own
    return pack


def _with_options(pack: Pack, options: RuleOptions, traffic: Traffic) -> Pack:
    slack = float(options.slack) or pack.slack
    if not options.measures_clock:
        return adjusted(pack, slack, float(options.clock_offset) or pack.clock_offset)
    if not pack.tables or pack.name in shipped_packs():
        raise FlowlabError(
            f"--clock-offset auto compares connections, and {pack.name} has only windows. Give the seconds; "
            "'flowlab audit' looks for them."
        )
    offset = pack.clock_offset + measure_offset(pack.tables, traffic.flows()) / SECOND
    log.info(f"The clock of {pack.name} was measured against the flows: --clock-offset {round(offset, 6)}")
    is_exact = not all(table.by_overlap for table in pack.tables)
    return adjusted(pack, max(slack, _MEASURED_SLACK * is_exact), offset)


def _find(rules: Rules, reading: Reading, traffic: Traffic) -> Pack | None:
    if rules is None or isinstance(rules, Pack):
        return rules
    if rules == AUTO:
        if (fit := recognise(traffic)) is None:
            return None
        return without_files(
            require_pack(fit.pack), tuple(f"/{glob.escape(name)}" for name in fit.foreign_files)
        )
    if rules in ("none", *shipped_packs()) or not (rules in BY_NAME or Path(rules).exists()):
        return load_pack(rules)
    from flowlab.labels.drafts.any_form import pack_from  # a default build has no use for the readers

    return pack_from(rules, replace(reading, language=_language_of(Path(rules), reading)), traffic)


def _language_of(path: Path, reading: Reading) -> int:
    """A dataset's copy of its pack keeps its meaning, also when it is named by its path."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads((path.resolve().parent.parent / "manifest.json").read_bytes())["rules"]
        if path.resolve().parent.name == "rules" and stored["file"] == path.name:
            return int(stored.get("language", FIRST_LANGUAGE))
    return reading.language
