"""What `combine` made."""

from collections.abc import Iterator

from flowlab.base.report import Block, Table
from flowlab.dataset.entries import Manifest


def corpus_summary(manifest: Manifest) -> Iterator[Block]:
    origins = [(each["name"], each["flows"], each.get("pack", "")) for each in manifest["origins"]]
    yield Table("", ("Origin", "Flows", "Pack"), origins)
    classes = sorted(manifest["labels"].items(), key=lambda each: -each[1])
    unlabelled = [("(unlabelled)", manifest["unlabelled"])] if manifest["unlabelled"] else []
    yield Table("", ("Label", "Flows"), [*classes, *unlabelled])
