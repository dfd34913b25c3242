"""What an audit reads: the flows, the pack that suits them, and the features a few columns at a time."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from flowlab.auditing.audited_flows import COLUMNS, AuditedFlows
from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.dataset.labelled import stored_pack
from flowlab.dataset.manifest import is_dataset, read_manifest
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.verdicts import YES
from flowlab.labels.language.clauses import AnyOf
from flowlab.labels.language.load import DEFAULT_PACK, load_pack, require_pack
from flowlab.labels.language.pack import Pack
from flowlab.sources.source import Source, open_source
from flowlab.tables.formats import CICIDS2017, CICIDS2018
from flowlab.tables.options import ReadOptions
from flowlab.tables.spool import Spool

FEATURE_BYTES = 150_000_000  # of features in memory at once

_PUBLISHED = {DEFAULT_PACK: CICIDS2017.meter, "cicids2018-liu": CICIDS2018.meter}


@dataclass(frozen=True)
class AuditInput:
    paths: list[Path]
    options: ReadOptions
    spool: Spool

    def open(self, rules: StrPath | None) -> tuple[AuditedFlows, Pack | None, str | None]:
        """The flows, the pack, and how the pack was chosen."""
        packs = [require_pack(name) for name in _PUBLISHED] if rules is None else [load_pack(rules)]
        wanted = COLUMNS.union(*(pack.columns for pack in packs if pack))
        source = open_source(self.paths, self.options, wanted, self.spool)
        if not len(source.row_numbers):
            raise FlowlabError(f"{source.files[0]} holds no flows, so there is nothing to audit.")
        if rules is not None:
            pack, origin = packs[0], "named"
        elif pack := _stored_pack(source):
            origin = "stored"
            source = source if pack.columns <= wanted else self._read_again(COLUMNS | pack.columns)
        else:
            pack, origin = next((each for each in packs if each and _is_of(source, each)), None), "recognised"
        audited = AuditedFlows(source, pack)
        del source  # the audited has a copy in one piece
        pa.default_memory_pool().release_unused()
        return audited, pack, origin if pack else None

    def features(self, audited: AuditedFlows) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """In the source's order. Those that the first reading did not keep are read again, in groups."""
        names = audited.source.feature_names
        spooled = {name for name in names if self.spool.rows(name) == len(audited)}
        others = self._in_groups(
            [name for name in names if name not in spooled and not audited.has(name)], audited
        )
        for name in names:
            if name in spooled:
                yield name, pa.chunked_array([self.spool.column(name)])
            else:
                yield name, audited.table[name] if audited.has(name) else next(others)

    def _in_groups(self, names: list[str], audited: AuditedFlows) -> Iterator[pa.ChunkedArray]:
        at_once = max(4, FEATURE_BYTES // (8 * len(audited)))
        for start in range(0, len(names), at_once):
            pa.default_memory_pool().release_unused()
            group = names[start : start + at_once]
            table = self._read_again(group).table
            for name in group:
                yield table[name]
                table = table.drop_columns(name)

    def _read_again(self, columns: Collection[str]) -> Source:
        """The first reading has already given its notices."""
        log.addFilter(_is_warning)
        try:
            return open_source(self.paths, self.options, columns)
        finally:
            log.removeFilter(_is_warning)


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


def recorded_mode(source: Source) -> str:
    """What the source's datasets made of attempted flows when they were labelled."""
    manifests = [read_manifest(Path(file)) for file in source.files if is_dataset(Path(file))]
    modes = {manifest.get("settings", {}).get("attempted", "keep") for manifest in manifests}
    if len(modes) > 1:
        raise FlowlabError(
            "These datasets treat attempted flows differently. Choose one way with --attempted."
        )
    return str(modes.pop()) if modes else "keep"


def _stored_pack(source: Source) -> Pack | None:
    """The pack that labelled the source, if it is datasets of ours that all have the same one."""
    folders = [Path(file) for file in source.files]
    if not all(map(is_dataset, folders)):
        return None
    packs = [stored_pack(folder, read_manifest(folder)) for folder in folders]
    if len({pack and tuple(pack.files.values()) for pack in packs}) > 1:
        raise FlowlabError("These datasets were labelled with different packs. Choose one with --rules.")
    return packs[0]


def _is_of(source: Source, pack: Pack) -> bool:
    """Most flows lie in the published dataset's days or, if there are no times, its meter made them."""
    if "start_time" not in source.column_names:
        return source.meter == _PUBLISHED[pack.name]
    covered = AnyOf(pack.covers).test(Flows(source.table))
    return bool(2 * (covered == YES).sum() > len(covered))
