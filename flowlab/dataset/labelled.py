"""What a dataset records of its labelling: the counts, and a copy of the pack."""

from pathlib import Path

import numpy as np

from flowlab.base.times import format_time
from flowlab.dataset.entries import Labelling, StoredRules, Unmatched
from flowlab.labels.engine.tally import Tally, mask_of
from flowlab.labels.language.keys import LANGUAGE
from flowlab.labels.language.load import shipped_packs
from flowlab.labels.language.pack import Pack
from flowlab.labels.rows.stored import digest_of, save_files

_NAMED_ROWS = 20
RULES = "rules"


def save_labelling(folder: Path, pack: Pack | None, tally: Tally) -> Labelling:
    """Copy the pack into the dataset, and return the manifest's entries on labels.

    `flows` is the sum of `labels` and `unlabelled`. Dropped flows are counted apart, by rule.
    """
    return {
        "flows": tally.flows,
        "labels": dict(sorted(tally.labels.items())),
        "unlabelled": tally.unlabelled,
        "undecidable": tally.undecidable,
        "attempted": dict(sorted(tally.attempted.items())),
        "attempt_unknown": tally.attempt_unknown,
        "dropped": dict(sorted(tally.dropped.items())),
        "rules": _save_pack(folder / RULES, pack, tally) if pack else None,
    }


def _save_pack(folder: Path, pack: Pack, tally: Tally) -> StoredRules:
    save_files(pack.files, folder)
    return {
        "name": pack.name,
        "file": next(iter(pack.files)),
        "xxh3_128": {name: digest_of(folder / name) for name in pack.files},
        "language": LANGUAGE,
        "form": pack.form,
        "source": pack.source if pack.form != "pack" else "",
        "timezone": pack.given_timezone,
        "slack": pack.slack,
        "clock_offset": pack.clock_offset,
        "foreign_files": list(pack.foreign_files),
        "opinion": pack.opinion,
        "keep_duplicates": pack.keep_duplicates,
        "unknown": tally.unknown,
        "unmentioned": _unmentioned(pack, tally),
        "unmatched": _unmatched(pack, tally),
        "contested": tally.contested,
        "lacking": dict(sorted(tally.lacking.items())),
        "covers": [[format_time(each.start), format_time(each.end)] for each in pack.covers],
        "timeouts": pack.timeouts,
        "flows_by_rule": {rule.id: tally.rules[rule.id] for rule in pack.rules},
        "silent": [rule.id for rule in pack.rules if rule.is_attack and tally.is_silent(rule.id)],
    }


def _unmentioned(pack: Pack, tally: Tally) -> dict[str, int]:
    """The flows that no rule names, under "benign" or "unknown"."""
    if pack.rules and (last := pack.rules[-1]).takes_every_flow:
        return {"unknown": tally.rules[last.id]} if last.is_unknown else {}
    return {"benign": tally.unclaimed}


def _unmatched(pack: Pack, tally: Tally) -> list[Unmatched]:
    """For each file of the user's, the rows that hold no flow."""
    if pack.form == "attack log":
        rows = {rule.id: pack.row_of(rule) for rule in pack.rules if pack.row_of(rule)}
        idle = [row for rule_id, row in rows.items() if tally.matched_nothing(rule_id)]
        return [Unmatched(file=pack.source, rows=len(rows), count=len(idle), first=idle[:_NAMED_ROWS])]
    if pack.name in shipped_packs():
        return []
    sizes = [len(table) for table in pack.tables]
    entries = []
    for table, is_met in zip(
        pack.tables, np.split(mask_of(tally.met_rows, sum(sizes)), np.cumsum(sizes))[:-1], strict=True
    ):
        first = table.row_numbers[~is_met][:_NAMED_ROWS].tolist()
        entries.append(
            Unmatched(file=table.path.name, rows=len(table), count=int((~is_met).sum()), first=first)
        )
    return entries
