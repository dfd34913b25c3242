"""What a dataset records of its labelling: the counts, and a copy of the pack."""

from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.times import format_time
from flowlab.dataset.entries import Labelling, Manifest, StoredRules
from flowlab.labels.engine.tally import Tally
from flowlab.labels.language.adjust import adjusted, without_files
from flowlab.labels.language.keys import FIRST_LANGUAGE
from flowlab.labels.language.load import Reading, require_pack
from flowlab.labels.language.pack import Pack
from flowlab.labels.truth.stored import digest_of, save_files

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


def stored_pack(dataset: Path, manifest: Manifest) -> Pack | None:
    """The dataset's own copy of the pack that labelled it, with the meaning and the options that it had."""
    if not (rules := manifest["rules"]):
        return None
    path = dataset / RULES / Path(rules["file"]).name
    if not path.is_file():
        raise FlowlabError(
            f"{dataset} has lost {path}, its copy of the rules. Put it back, or name the pack with "
            "--rules (for an export, in a run of 'flowlab label')."
        )
    pack = require_pack(path, Reading(rules.get("timezone"), rules.get("language", FIRST_LANGUAGE)))
    pack = adjusted(pack, rules.get("slack", 0.0), rules.get("clock_offset", 0.0))
    return without_files(pack, tuple(rules.get("foreign_files", ())))


def _save_pack(folder: Path, pack: Pack, tally: Tally) -> StoredRules:
    save_files(pack.files, folder)
    return {
        "name": pack.name,
        "file": next(iter(pack.files)),
        "xxh3_128": {name: digest_of(folder / name) for name in pack.files},
        "language": pack.language,
        "timezone": pack.given_timezone,
        "slack": pack.slack,
        "clock_offset": pack.clock_offset,
        "foreign_files": list(pack.foreign_files),
        "opinion": pack.opinion,
        "keep_duplicates": pack.keep_duplicates,
        "unknown": tally.unknown,
        "contested": tally.contested,
        "lacking": dict(sorted(tally.lacking.items())),
        "covers": [[format_time(each.start), format_time(each.end)] for each in pack.covers],
        "timeouts": pack.timeouts,
        "flows_by_rule": {rule.id: tally.rules[rule.id] for rule in pack.rules},
        "silent": [rule.id for rule in pack.rules if tally.is_silent(rule.id)],
    }
