"""Which pack a SOURCE gets. Every command asks here."""

from typing import Literal, NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.dataset.labelled import stored_pack
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.verdicts import YES
from flowlab.labels.language.clauses import AnyOf
from flowlab.labels.language.load import load_pack, require_pack
from flowlab.labels.language.pack import Pack
from flowlab.sources.flow_source import FlowSource
from flowlab.tables.formats import CICIDS2017, CICIDS2018

_PUBLISHED = {"cicids2017": CICIDS2017.meter, "cicids2018-liu": CICIDS2018.meter}


class ChosenPack(NamedTuple):
    pack: Pack | None
    origin: Literal["named", "stored", "recognised"] | None


def pack_for(source: FlowSource, rules: StrPath | None = None) -> ChosenPack:
    """The pack that `rules` names. For None or "auto": the datasets' own, or a shipped one that fits."""
    if rules not in (None, "auto"):
        pack = load_pack(rules)
        return ChosenPack(pack, "named" if pack else None)
    if pack := _stored(source):
        return ChosenPack(pack, "stored")
    pack = next((each for each in map(require_pack, _PUBLISHED) if _fits(source, each)), None)
    return ChosenPack(pack, "recognised" if pack else None)


def attempted_mode(source: FlowSource) -> str:
    """What the source's datasets made of attempted flows when they were labelled."""
    modes = {each.settings.get("attempted", "keep") for each in source.datasets}
    if len(modes) > 1:
        raise FlowlabError(
            "These datasets treat attempted flows differently. Choose one way with --attempted."
        )
    return str(modes.pop()) if modes else "keep"


def _stored(source: FlowSource) -> Pack | None:
    """The pack that labelled the source, if it is datasets of ours that all have the same one."""
    if len(source.datasets) < len(source.members):
        return None
    packs = [stored_pack(each.folder, each.manifest) for each in source.datasets]
    if len({pack and tuple(pack.files.values()) for pack in packs}) > 1:
        raise FlowlabError("These datasets were labelled with different packs. Choose one with --rules.")
    return packs[0]


def _fits(source: FlowSource, pack: Pack) -> bool:
    """Most flows lie in the published dataset's days or, if there are no times, its meter made them."""
    if "start_time" not in source.column_names:
        return source.meter == _PUBLISHED[pack.name]
    days = AnyOf(pack.covers)
    covered = sum(
        int((days.test(Flows(batch.table)) == YES).sum()) for batch in source.batches(["start_time"])
    )
    return 2 * covered > source.row_count()
