"""What a dataset records of its labelling: the counts, and a copy of the pack."""

from pathlib import Path

import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.dataset.manifest import Manifest
from flowlab.labels.engine.tally import Tally
from flowlab.labels.language.load import require_pack
from flowlab.labels.language.pack import Pack
from flowlab.labels.language.times import format_time

RULES = "rules"


def save_labelling(folder: Path, pack: Pack | None, tally: Tally) -> Manifest:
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
        "rules": pack and _save_pack(folder / RULES, pack, tally),
    }


def stored_pack(dataset: Path, manifest: Manifest) -> Pack | None:
    """The dataset's own copy of the pack that labelled it."""
    if not manifest.get("rules"):
        return None
    path = dataset / RULES / Path(manifest["rules"]["file"]).name
    if not path.is_file():
        raise FlowlabError(
            f"{dataset} has lost {path}, its copy of the rules. Put it back, or name the pack with "
            "--rules (for an export, in a run of 'flowlab label')."
        )
    return require_pack(path)


def _save_pack(folder: Path, pack: Pack, tally: Tally) -> Manifest:
    for name, contents in pack.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return {
        "name": pack.name,
        "file": pack.path.name,
        "xxh3_128": {name: xxhash.xxh3_128_hexdigest(contents) for name, contents in pack.files.items()},
        "covers": [[format_time(each.start), format_time(each.end)] for each in pack.covers],
        "timeouts": pack.timeouts,
        "flows_by_rule": {rule.id: tally.rules[rule.id] for rule in pack.rules},
        "silent": [rule.id for rule in pack.rules if tally.is_silent(rule.id)],
    }
