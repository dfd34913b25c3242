"""Captures become a temporary dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources
from flowlab.dataset.stored import dataset_at
from flowlab.meter.capture.files import STDIN, find_captures
from flowlab.meter.capture.formats import is_capture
from flowlab.meter.options import FlowOptions
from flowlab.sources.opened import Dataset, Scratch, as_text

if TYPE_CHECKING:
    from flowlab.labels.language.pack import Pack
    from flowlab.labels.traffic import Traffic

_SUFFIXES = {".pcap", ".pcapng"}


@dataclass(frozen=True)
class Metering:
    """How a caller wants captures measured. `choose` is shown the traffic, and gives the pack to label it."""

    flow: FlowOptions = FlowOptions()  # noqa: RUF009
    choose: "Callable[[Traffic], Pack | None]" = lambda _traffic: None
    attempted: str = "keep"
    resources: Resources = Resources()  # noqa: RUF009


class MeasuredCaptures(Dataset):
    def __init__(self, paths: list[Path], metering: Metering) -> None:
        from flowlab.building.captures import build_dataset  # slow to load, and tables do not need it

        scratch = Scratch()
        folder, choose = scratch.path / "dataset", metering.choose
        manifest = build_dataset(
            paths,
            folder,
            metering.flow,
            metering.resources,
            choose=choose,
            attempted=metering.attempted,
            is_temporary=True,
        )
        super().__init__(folder, manifest, scratch)
        self.path = paths[0]
        self.name = as_text(paths[0]) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def holds_captures(path: Path) -> bool:
    """Whether it is a capture or a pipe, or a folder or an archive with a capture in it."""
    if dataset_at(path):
        return False
    if path == STDIN or path.is_fifo() or is_capture(path):
        return True
    if not path.is_dir():
        return path.is_file() and not _SUFFIXES.isdisjoint(path.suffixes[-1:])  # measuring says what is wrong
    try:
        return bool(find_captures([path])[0])
    except FlowlabError:  # it finds none, or a damaged one, which measuring will report
        return any(map(is_capture, path.rglob("*")))
